package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestACheckModeRunIsNotApplied(t *testing.T) {
	t.Parallel()
	ansible := lab.Program(t, "ansible-playbook")
	r := newPaperFleet(t)
	r.Write(t, "site.yml", fmt.Sprintf(`
- hosts: localhost
  gather_facts: false
  tasks:
    - shell: echo installed >>%s
    - {fail: {}, when: ansible_check_mode}`, r.Path("notes")))
	step := func(args string) string {
		return fmt.Sprintf(`
inventory {
  group "all" { vars = { ansible_connection = "local" } }
}
ansible { venv = "venv" }
step "install" {
  type     = "ansible"
  playbook = "site.yml"
  args     = [%s]
  options { exit_codes = [0, 2] }
}`, args)
	}
	r.configure(step(`"--diff", "-vC"`))
	lab.Contains(t, r.Expect(t, 2, "validate").Stderr, "muster.hcl:9", "--check", "muster diff")

	// validate cannot see what a wrapper adds, and the good code 2 must not excuse it.
	wrap := func(flags string) {
		r.Write(t, "venv/bin/ansible-playbook", fmt.Sprintf("#!/bin/sh\nexec %s %s \"$@\"\n", ansible, flags))
		lab.Must(t, os.Chmod(r.Path("venv/bin/ansible-playbook"), 0o700))
	}
	r.configure(step(""))
	wrap("--check")
	lab.Contains(t, r.apply(1).Output(), "in check mode", "muster diff")
	wrap("")
	r.apply(0, "installed")
}

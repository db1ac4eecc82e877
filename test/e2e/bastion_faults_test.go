package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// smallDisk mounts 256 kB in a namespace of its own, and returns the way into it.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=256k tmpfs "$0" && echo && read -r _`, dir)
	if os.Geteuid() == 0 {
		holder.Args = append(holder.Args[:1], holder.Args[2:]...)
	}
	input, err := holder.StdinPipe()
	lab.Must(t, err)
	ready, err := holder.StdoutPipe()
	lab.Must(t, err)
	err = holder.Start()
	if err == nil {
		t.Cleanup(func() {
			input.Close()
			_ = holder.Wait()
		})
		_, err = ready.Read(make([]byte, 1))
	}
	if err != nil {
		lab.Unavailable(t, "a full disk needs unshare and a mount namespace")
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
}

func TestABrokenBastionIsDiagnosedAndKeepsItsInventory(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	for fault, c := range map[string]struct {
		cause func(t *testing.T, bastion *lab.Host, dir string)
		says  []string
		// pushes is set where the new inventory can still arrive.
		pushes bool
	}{
		"no ansible-playbook": {func(t *testing.T, bastion *lab.Host, _ string) {
			programs, _ := filepath.Glob("/usr/bin/*")
			for _, program := range programs {
				if name := filepath.Base(program); !strings.HasPrefix(name, "ansible") {
					lab.Must(t, os.Symlink(program, bastion.Path("bin/"+name)))
				}
			}
			bastion.Env["PATH"] = bastion.Path("bin")
		}, []string{"ansible-playbook was not found on the bastion", "venv"}, true},
		"no SFTP": {func(_ *testing.T, bastion *lab.Host, _ string) { bastion.NoSFTP = true }, []string{"SFTP"}, false},
		"no forwarding": {func(_ *testing.T, bastion *lab.Host, _ string) {
			bastion.Config = []string{"AllowTcpForwarding no"}
		}, []string{"AllowTcpForwarding"}, true},
		"full disk": {func(t *testing.T, _ *lab.Host, dir string) {
			if os.WriteFile(dir+"/ballast", make([]byte, 1<<20), 0o600) == nil {
				t.Fatal("the disk did not fill")
			}
		}, []string{"bastion", "No space left"}, false},
		"no key of its own": {func(t *testing.T, bastion *lab.Host, _ string) {
			delete(bastion.Env, "SSH_AUTH_SOCK")
		}, []string{"Permission denied", `credentials = "copy"`, `mode = "jump"`}, true},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t, lab.Options{Nodes: 2})
			dir := l.Bastion.Path("muster")
			if fault == "full disk" {
				dir = smallDisk(t)
			}
			m := newHandOff(t, l, fmt.Sprintf(`
bastion { dir = %q }
step "join" {
  on       = ["add"]
  type     = "ansible"
  hosts    = "muster_added"
  playbook = "site.yml"
}`, dir))
			lab.Must(t, os.WriteFile(l.Bastion.Path("site.yml"), []byte("- {hosts: all, gather_facts: false, tasks: [raw: id]}"), 0o644))
			state := l.State()
			state.Machines = state.Machines[:2]
			m.WriteState(t, state)
			m.Expect(t, 0, "apply")
			file := dir + "/muster/default/inventory.ini"
			before, err := os.ReadFile(file)
			lab.Must(t, err)

			c.cause(t, l.Bastion, dir)
			lab.Must(t, l.Bastion.Restart())
			state.Machines = l.State().Machines
			m.WriteState(t, state)
			lab.Contains(t, m.Expect(t, 1, "apply").Stderr, c.says...)

			after, err := os.ReadFile(file)
			lab.Must(t, err)
			for line := range strings.Lines(string(before)) {
				lab.Contains(t, string(after), line)
			}
			if !c.pushes && string(after) != string(before) {
				t.Errorf("the inventory changed to:\n%s", after)
			}
		})
	}
}

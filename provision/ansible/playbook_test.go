package ansible_test

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/provision/local"
	"github.com/muster/muster/test/lab"
)

const hostsINI = `[masters]
m1
[nodes]
n1
n2
n3
[lb]
[all:vars]
ansible_connection=local
`

// installer has what real ones have: groups built on localhost, plays on empty and
// undefined groups, a role found through ansible.cfg, and failures that are none.
const installer = `
- hosts: localhost
  gather_facts: false
  tasks:
    - add_host: {name: "{{ item }}", groups: to_configure}
      with_items: "{{ groups.nodes }}"
- {hosts: "lb:nfs", gather_facts: false, tasks: [fail: {}]}
- hosts: to_configure
  gather_facts: false
  roles: [node]
  tasks:
    - {fail: {}, ignore_errors: true}
    - {block: [fail: {}], rescue: [debug: {}]}
    - assert: {that: "text | b64encode == 'e3sgMSArIDEgfX0gJChpZCkgIicK'"}
`

const threeFailures = `
- hosts: all
  gather_facts: false
  tasks:
    - {name: Join, fail: {msg: "no \e[31mtoken\nleft"}, when: inventory_hostname == 'n1'}
    - {name: Loop, fail: {msg: "bad {{ item }}"}, with_items: [a, b], when: inventory_hostname == 'n2' and item == 'b'}
    - {name: Hidden, fail: {msg: hunter2}, no_log: true, when: inventory_hostname == 'n3'}
- {hosts: masters, gather_facts: false, tasks: [debug: {}]}
`

func play(hosts, rest string) string {
	return "- {hosts: " + hosts + ", gather_facts: false, " + rest + "}\n"
}

// rig is a project folder, and the executor that runs its playbooks.
type rig struct {
	*ansible.Playbook
	ex     provision.Executor
	output bytes.Buffer
	runs   int
}

func newRig(t *testing.T, venv, playbook string) *rig {
	home := t.TempDir()
	r := &rig{ex: local.New(home+"/jobs", home), Playbook: &ansible.Playbook{
		Path: "site.yml", Dir: home + "/the project", Home: home, WorkDir: home + "/it's work", Venv: venv,
		Inventory: home + "/the project/hosts.ini", Hosts: []string{"m1", "n1", "n2", "n3"}, GalaxyDir: home + "/galaxy",
		Env: map[string]string{"HOME": home},
	}}
	r.write(t, "site.yml", playbook)
	r.write(t, "hosts.ini", hostsINI)
	r.write(t, "ansible.cfg", "[defaults]\nroles_path = ./lib/roles\n")
	r.write(t, "lib/roles/node/tasks/main.yml", "- debug: {msg: from the role}\n")
	return r
}

func (r *rig) write(t *testing.T, name, content string) {
	lab.Must(t, r.ex.Put(t.Context(), filepath.Join(r.Dir, name), strings.NewReader(content), 0o600))
}

func (r *rig) run(t *testing.T) (ansible.Report, error) {
	project, err := r.Inspect(t.Context(), r.ex)
	if err == nil {
		err = r.Install(t.Context(), r.ex, project)
	}
	if err != nil {
		return ansible.Report{}, err
	}
	r.runs++
	r.output.Reset()
	id := strings.Repeat("x", r.runs)
	lab.Must(t, r.ex.Start(t.Context(), id, provision.Job{Interpreter: "sh", Script: r.Script(), Dir: r.Dir, Env: r.Env}))
	exit, err := r.ex.Attach(t.Context(), id, 0, &r.output)
	lab.Must(t, err)
	t.Log(r.output.String())
	return r.Judge(t.Context(), r.ex, exit.Code, nil)
}

// versions gives the prefixes of Debian's Ansible and conda-forge's, or the one
// that MUSTER_TEST_ANSIBLE names.
func versions(t *testing.T) map[string]string {
	if prefix := os.Getenv("MUSTER_TEST_ANSIBLE"); prefix != "" {
		return map[string]string{"named": prefix}
	}
	prefix := func(program string) string { return filepath.Dir(filepath.Dir(lab.Program(t, program))) }
	return map[string]string{"system": prefix("ansible-playbook"), "newest": prefix("ansible/bin/ansible-playbook")}
}

func TestJudgingRealRuns(t *testing.T) {
	failOnN1 := "tasks: [{name: Join, fail: {}, when: inventory_hostname == 'n1'}, debug: {}]"
	cases := []struct {
		name, playbook, inventory string
		limit, exclude, args      []string
		passed, failed            []string
		says, prints              []string
		tolerable                 bool
	}{
		{name: "installer under a limit", playbook: installer, limit: []string{"n1", "n2"}, exclude: []string{"n1"},
			passed: []string{"n2"}, prints: []string{"PLAY RECAP", "from the role"}},
		{name: "installer with a host left out", playbook: installer, exclude: []string{"n2"}, passed: []string{"n1", "n3"}},
		{name: "a host left out that has its group's name", playbook: play("all", "tasks: [assert: {that: 'ansible_play_hosts == [\"n1\"]'}]"),
			inventory: "web\n192.0.2.1\n2001:db8::1\n[web]\nweb\nn1\n[all:vars]\nansible_connection=local\n",
			exclude:   []string{"web", "192.0.2.1", "2001:db8::1"}, passed: []string{"n1"}},
		{name: "empty and unknown groups", playbook: play("lb", "tasks: [debug: {}]") + play("nodez", "tasks: [debug: {}]"),
			says: []string{"matched no host", "lb, nodez"}},
		{name: "only localhost under a limit", playbook: installer, limit: []string{"m1"}, says: []string{"no host but localhost", "(m1)"}},
		{name: "inventory broken half-way", playbook: play("all", "tasks: [debug: {}]"), inventory: "[nodes]\nn1\nn2 oops\n",
			says: []string{"before its first play"}, prints: []string{"oops"}},
		{name: "no run at all", playbook: installer, args: []string{"--list-hosts"}, says: []string{"code 0 but ran no play"}},
		{name: "failing tasks", playbook: threeFailures, passed: []string{"m1"}, failed: []string{"n1", "n2", "n3"}, tolerable: true,
			says: []string{`n1: task "Join": no \x1b[31mtoken left`, `n2: task "Loop": bad b`, `n3: task "Hidden": the output is hidden by no_log`}},
		{name: "any_errors_fatal", playbook: play("nodes", "any_errors_fatal: true, "+failOnN1), failed: []string{"n1"},
			says: []string{"stopped before its end", `n1: task "Join"`}},
		{name: "max_fail_percentage", playbook: play("nodes", "max_fail_percentage: 10, "+failOnN1), failed: []string{"n1"},
			says: []string{"stopped before its end"}},
		{name: "a whole serial batch fails", playbook: play("nodes", "serial: 1, "+failOnN1), failed: []string{"n1"},
			says: []string{"stopped before its end"}},
	}
	for version, prefix := range versions(t) {
		for _, c := range cases {
			t.Run(version+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, prefix, c.playbook)
				r.Limit, r.Exclude, r.Args = c.limit, c.exclude, c.args
				r.ExtraVars = inventory.Vars{"text": "{{ 1 + 1 }} $(id) \"'\n"}
				if c.inventory != "" {
					r.write(t, "hosts.ini", c.inventory)
				}
				report, err := r.run(t)
				if (err != nil) != (c.says != nil) || errors.Is(err, ansible.ErrHostsFailed) != c.tolerable {
					t.Fatalf("got the error %v", err)
				}
				if err != nil {
					lab.Contains(t, err.Error(), c.says...)
				}
				lab.Contains(t, r.output.String(), c.prints...)
				if failed := slices.Sorted(maps.Keys(report.Failed)); !slices.Equal(report.Passed, c.passed) || !slices.Equal(failed, c.failed) {
					t.Errorf("passed %v and failed %v, want %v and %v", report.Passed, failed, c.passed, c.failed)
				}
				if strings.Contains(r.output.String(), "muster_events") || strings.Contains(r.output.String(), "DEPRECATION") {
					t.Error("Ansible complains of muster's plugin or settings")
				}
			})
		}
	}
}

func TestGalaxyRunsWhenRequirementsChange(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", play("m1", "tasks: [debug: {msg: \"{{ 1 | lab.tools.greeting }}\"}]"))
	lab.Program(t, "ansible-galaxy")
	r.Requirements = filepath.Join(r.Dir, "requirements.yml")
	r.write(t, "tools/galaxy.yml", "{namespace: lab, name: tools, version: 1.0.0, readme: README.md, authors: [lab]}\n")
	r.write(t, "tools/plugins/filter/greeting.py", "class FilterModule:\n  def filters(self): return {'greeting': lambda _: 'from the collection'}\n")
	r.write(t, "requirements.yml", "collections: [{name: ./tools, type: dir}]\n")
	for _, installs := range []bool{true, false} {
		_, err := r.run(t)
		lab.Must(t, err)
		lab.Contains(t, r.output.String(), "from the collection")
		if strings.Contains(r.output.String(), "Installing 'lab.tools") != installs {
			t.Errorf("installing should be %v", installs)
		}
	}
	r.write(t, "requirements.yml", "collections: [{name: ./gone, type: dir}]\n")
	if _, err := r.run(t); err == nil || !strings.Contains(err.Error(), "ansible-galaxy could not install") {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	for want, breakIt := range map[ansible.Requisite]func(*rig){
		ansible.Directory: func(r *rig) { r.Dir += "/gone" },
		ansible.Program:   func(r *rig) { r.Venv = r.Home },
		ansible.File:      func(r *rig) { r.Path = "gone.yml" },
	} {
		lab.Program(t, "ansible-playbook")
		r := newRig(t, "", "")
		breakIt(r)
		var missing *ansible.MissingError
		if _, err := r.run(t); !errors.As(err, &missing) || missing.What != want {
			t.Errorf("got %v, want a missing %s", err, want)
		}
	}
}

func TestALimitInArgsCannotReplaceMusters(t *testing.T) {
	r := newRig(t, "", "")
	r.Exclude, r.Args = []string{"n1"}, []string{"--limit=nodes"}
	if err := r.Install(t.Context(), r.ex, &ansible.Project{}); err == nil || !strings.Contains(err.Error(), "in hosts instead") {
		t.Errorf("got %v", err)
	}
}

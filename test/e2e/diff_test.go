package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

const configureStep = `
step "configure" {
  type     = "ansible"
  hosts    = "nodes"
  upload   = "project"
  playbook = "site.yml"
}
`

const motdPlay = `
- hosts: nodes
  gather_facts: false
  tasks:
    - name: Write the motd
      copy: {dest: $HOME/motd, content: "welcome\nto {{ greeting | default('work') }}\nfrom {{ inventory_dir }}\n"}
`

// filesOn gives every file's content, less what any login or lock leaves.
func filesOn(t *testing.T, hosts ...*lab.Host) map[string]string {
	files := map[string]string{}
	for _, host := range hosts {
		maps.Copy(files, filesUnder(t, host.Home))
	}
	passing := regexp.MustCompile(`/(\.ansible|\.muster|lock)(/|$)`)
	maps.DeleteFunc(files, func(path, _ string) bool { return passing.MatchString(path) })
	return files
}

func expectSameFiles(t *testing.T, before, after map[string]string) {
	t.Helper()
	maps.DeleteFunc(after, func(path, content string) bool {
		was, known := before[path]
		delete(before, path)
		return known && was == content
	})
	if len(before)+len(after) > 0 {
		t.Errorf("files are gone: %q\nfiles are new or changed: %q", slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
	}
}

func decodeJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	lab.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func statusOf(t *testing.T, m *lab.Muster) agent.Status {
	return decodeJSON[struct{ Pipelines []agent.Status }](t, m.Expect(t, 0, "status", "--json").Stdout).Pipelines[0]
}

func TestDiffShowsAnEditByHandAndTheServiceMendsThatHostAlone(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 2})
	m := newStepRig(t, l, configureStep)
	m.Write(t, "project/site.yml", motdPlay)
	lab.Contains(t, m.Expect(t, 0, "apply").Output(), "ok=1 changed=1 failed=0  node1, node2")
	lab.Contains(t, m.Expect(t, 0, "logs").Stdout, "$ ansible-playbook --inventory")
	applied := l.Nodes[1].Read("motd")
	lab.Must(t, os.WriteFile(l.Nodes[1].Path("motd"), []byte(strings.Replace(applied, "to work", "to play", 1)), 0o644))

	files := filesOn(t, l.Hosts()...)
	plan := m.Expect(t, 0, "plan").Output()
	shown := m.Expect(t, 4, "diff", "--exit-code").Stdout
	lab.Contains(t, shown, "  node2\n    ~ configure: Write the motd", "/motd\n", "-to play\n", "+to work\n", "1 of 2 hosts would change")
	if strings.Contains(shown, "node1") || strings.Contains(shown, "+from") {
		t.Errorf("more is shown than the edit:\n%s", shown)
	}
	expectSameFiles(t, files, filesOn(t, l.Hosts()...))
	if after := m.Expect(t, 0, "plan").Output(); after != plan || statusOf(t, m).LastRun.ID != "1" {
		t.Errorf("the diff has left its mark on the plan or the runs:\n%s", after)
	}

	var posted lab.SharedBuffer
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&posted, r.Body) }))
	defer receiver.Close()
	writeSteps(t, m, l, configureStep+fmt.Sprintf(`
drift {
  steps    = ["configure"]
  schedule = "@every 2s"
  repair   = true
}
notify {
  url = %q
  on  = ["drift"]
}`, receiver.URL))
	m.Background(t, "serve", "--listen", "127.0.0.1:0")
	lab.Eventually(t, "both reports", func() bool { return strings.Contains(posted.String(), "mended on node2") })
	lab.Contains(t, posted.String(), "drift on node2")
	lab.Eventually(t, "the repair's end", func() bool { return statusOf(t, m).LastRun.Result == agent.ResultPassed })
	status := statusOf(t, m)
	hosts := status.LastRun.Steps[0].Hosts
	if l.Nodes[1].Read("motd") != applied || len(hosts) != 1 || hosts[0].Name != "node2" || len(status.Drift.Hosts) > 0 {
		t.Errorf("the repair was %+v, and left the drift %+v", status.LastRun, status.Drift)
	}
	lab.Contains(t, m.Expect(t, 0, "history", "node2").Stdout, "run 2 (drift) passed", "~ Write the motd")
	if history := m.Expect(t, 0, "history", "node1").Stdout; strings.Contains(history, "drift") {
		t.Errorf("node1 was touched:\n%s", history)
	}
}

func TestWhatTheDiffOfAHeldChangeShowsIsWhatChanges(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 2})
	// Whoever keeps variables on the bastion must see them in the diff too.
	m := newStepRig(t, l, configureStep)
	m.Write(t, "project/site.yml", motdPlay)
	m.Expect(t, 0, "apply")
	lab.Must(t, os.MkdirAll(l.Bastion.Path("muster/muster/default/host_vars"), 0o700))
	lab.Must(t, os.WriteFile(l.Bastion.Path("muster/muster/default/host_vars/node1.yml"), []byte("greeting: town"), 0o600))
	writeSteps(t, m, l, configureStep+"guard { approve = true }\n"+bashStep("after", "true"))
	m.Write(t, "project/site.yml", motdPlay+`
    - name: Write the list
      copy: {dest: "$HOME/{{ item }}", content: "{{ item }}\n"}
      loop: [a, b]
`)
	m.Expect(t, 3, "apply")

	files := filesOn(t, l.Hosts()...)
	diff := decodeJSON[agent.Diff](t, m.Expect(t, 0, "diff", "--json").Stdout)
	expectSameFiles(t, maps.Clone(files), filesOn(t, l.Hosts()...))
	if len(diff.Changes) != 2 || !slices.Equal(diff.Changes[1].Hosts, []string{"node1", "node2"}) || !slices.Equal(diff.Unpreviewed, []string{"after"}) {
		t.Fatalf("the diff is %+v", diff)
	}
	lab.Contains(t, m.Expect(t, 0, "status").Stdout, "held", "2 of 2 hosts would change", "+to town")

	m.Expect(t, 0, "approve")
	m.Expect(t, 0, "apply")
	for _, node := range l.Nodes {
		shown := map[string]string{}
		for _, change := range diff.Changes {
			for _, file := range change.Files {
				if slices.Contains(change.Hosts, node.Name) {
					shown[node.Path(filepath.Base(file.Path))] = textAfter(file.Diff)
				}
			}
		}
		changed := filesOn(t, node)
		maps.DeleteFunc(changed, func(path, content string) bool { return files[path] == content })
		if !maps.Equal(shown, changed) {
			t.Errorf("%s was shown %q, and got %q", node.Name, shown, changed)
		}
	}
}

// textAfter is the new side of a diff whose file fits in one hunk.
func textAfter(diff string) (text string) {
	for line := range strings.Lines(diff) {
		if line[0] == '+' || line[0] == ' ' {
			text += line[1:]
		}
	}
	return text
}

const awkwardPlay = `
- hosts: nodes
  gather_facts: false
  tasks:
    - {name: command, command: "true"}
    - {name: commands, command: "true", loop: [1, 2]}
    - {name: guarded, debug: {}, when: not ansible_check_mode}
    - {name: excused, fail: {}, ignore_errors: true}
    - {name: not here, command: "true", when: false}
    - {name: none, command: "true", loop: []}
    - {name: all false, command: "true", loop: [1], when: false}
    - {name: real, command: touch $HOME/real, check_mode: false, changed_when: false}
    - {name: secret, copy: {dest: $HOME/secret, content: "user=app\npassword={{ password }}\n"}}
    - {name: quiet, copy: {dest: $HOME/quiet, content: "unspeakable\n"}, no_log: true}
    - {name: no diff, copy: {dest: $HOME/undiffed, content: "unspeakable\n"}, diff: false}
    - {name: binary, copy: {dest: $HOME/binary, src: /bin/true}}
    - {name: folder, file: {path: $HOME/folder, state: directory}, notify: reload}
    - {name: breaks, fail: {msg: not in check mode}, when: inventory_hostname == 'node2'}
  handlers:
    - {name: reload, debug: {}, changed_when: true}
`

func TestDiffSaysWhatItCouldNotJudgeAndHidesSecrets(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"ansible-playbook", "ansible/bin/ansible-playbook"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			venv := filepath.Dir(filepath.Dir(lab.Program(t, program)))
			l := lab.New(t, lab.Options{Nodes: 2})
			m := lab.NewMuster(t, l)
			m.WriteState(t, l.State())
			m.Write(t, "muster.hcl", l.SSHBlock()+fmt.Sprintf(`
ansible {
  venv       = %q
  accelerate = true
}
step "site" {
  type       = "ansible"
  playbook   = "site.yml"
  batch      = 1
  extra_vars = { password = sensitive("new-password") }
}`, venv))
			m.Write(t, "site.yml", awkwardPlay)
			lab.Must(t, os.WriteFile(l.Nodes[0].Path("secret"), []byte("user=app\npassword=old-password\n"), 0o600))

			ran := m.Expect(t, 1, "diff", "--json", "--exit-code")
			diff := decodeJSON[agent.Diff](t, ran.Stdout)
			names := func(tasks []agent.TaskDiff) string {
				var names []string
				for _, task := range tasks {
					names = append(names, task.Task)
				}
				return strings.Join(slices.Compact(names), ",")
			}
			got := []string{names(diff.Changes), names(diff.Unjudged), names(diff.Ran)}
			if want := []string{"secret,quiet,no diff,binary,folder,reload", "command,commands,guarded,excused", "real"}; !slices.Equal(got, want) {
				t.Errorf("changed, unjudged and run are %q, want %q", got, want)
			}
			if len(diff.Failures) != 1 || diff.Failures[0].Host != "node2" {
				t.Errorf("the failures are %+v", diff.Failures)
			}
			lab.Contains(t, ran.Stdout, "+password=", "hidden by no_log", "it is binary", `+  \"state\": \"directory\"`)
			m.Write(t, "shown", ran.Output())
			lab.Must(t, os.Remove(m.Path("muster.hcl")))
			lab.Must(t, os.Remove(m.Path("site.yml")))
			expectInNoFile(t, []string{m.Dir}, "new-password", "old-password", "unspeakable")
		})
	}
}

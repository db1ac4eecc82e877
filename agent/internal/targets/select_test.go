package targets_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

const (
	script   = "type = \"bash\"\ncontent = \"true\"\n"
	playbook = "type = \"ansible\"\nplaybook = \"site.yml\"\n"
)

// estate has the masters m1 and m2 and the nodes n1 to n3, of which n3 is skipped.
// The applied inventory also has the master m0, and the node old at n1's address.
func estate(t *testing.T, body string) (*targets.RunInventory, *config.Stage) {
	file := filepath.Join(t.TempDir(), "muster.hcl")
	text := "inventory { skip = host.name == \"n3\" }\nstep \"s\" {\n" + body + "\n}\n"
	lab.Must(t, os.WriteFile(file, []byte(text), 0o600))
	for name, hosts := range map[string]string{"site.yml": "all", "forget.yml": "muster_removed", "any.yml": "'{{ target }}'"} {
		play := "- hosts: " + hosts + "\n  tasks: [debug: {msg: '{{ 1 }}'}]\n"
		lab.Must(t, os.WriteFile(filepath.Join(filepath.Dir(file), name), []byte(play), 0o600))
	}
	pipelines, err := config.Load(file)
	lab.Must(t, err)

	live := []lab.Machine{
		{Name: "m1", Role: "master", Address: "10.0.0.1"}, {Name: "m2", Role: "master", Address: "10.0.0.2"},
		{Name: "n1", Role: "node", Address: "10.0.1.1"}, {Name: "n2", Role: "node", Address: "10.0.1.2"},
		{Name: "n3", Role: "node", Address: "10.0.1.3"},
	}
	gone := []lab.Machine{{Name: "m0", Role: "master", Address: "10.0.0.9"}, {Name: "old", Role: "node", Address: "10.0.1.1"}}
	build := func(machines []lab.Machine) *targets.RunInventory {
		document := (&lab.State{Machines: machines}).JSON()
		reader, err := desired.Open(pipelines[0], desired.Options{Sources: []string{"-"}, Stdin: bytes.NewReader(document)})
		lab.Must(t, err)
		state, err := reader.Read(t.Context())
		lab.Must(t, err)
		built, err := state.Build(desired.BuildOptions{})
		lab.Must(t, err)
		return &targets.RunInventory{Built: built, Desired: built.Inventory, Connections: byAddress}
	}
	inv := build(live)
	applied := build(append(gone, live[0], live[1], live[3], live[4])).Desired
	inv.Applied = func() *inventory.Inventory { return applied }
	return inv, pipelines[0].Stages[0]
}

func byAddress(*inventory.Inventory) func(*inventory.Host) targets.Connection {
	return func(host *inventory.Host) targets.Connection {
		return targets.Connection{Endpoint: func() string { return host.Address }}
	}
}

// spell writes batches apart by "|", a shared task in brackets with "!" if it is
// limited, and an inherited task in parentheses.
func spell(selection *targets.Selection) string {
	if len(selection.Tasks) == 0 {
		return "skipped: " + selection.Skipped
	}
	var words []string
	for i, task := range selection.Tasks {
		if i > 0 && task.Batch != selection.Tasks[i-1].Batch {
			words = append(words, "|")
		}
		word := targets.Label(task.Target, config.OnBastion)
		if task.IsShared() {
			word = fmt.Sprint(task.Hosts) + map[bool]string{true: "!"}[task.Limited]
		}
		if task.Inherited {
			word = "(" + word + ")"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestSelect(t *testing.T) {
	removal := plan.Work{Events: []string{plan.Remove}, Removed: []string{"m0", "old"}}
	pending := targets.History{Pending: map[string]*plan.Pending{"n1": {}}}
	for _, c := range []struct {
		name, body string
		work       plan.Work
		dropped    []string
		past       targets.History
		want       string
	}{
		{name: "no pattern", body: script, want: "the bastion"},
		{name: "localhost", body: script + `hosts = "localhost"`, want: "localhost"},
		{name: "skipped hosts are left out", body: script + `hosts = "nodes"`, want: "n1 n2"},
		{name: "batches", body: script + "hosts = \"all\"\nbatch = 3", want: "m1 m2 n1 | n2"},
		{name: "a small share is one host", body: script + "hosts = \"masters\"\nbatch = \"10%\"", want: "m1 | m2"},
		{name: "a playbook", body: playbook, want: "[m1 m2 n1 n2]"},
		{name: "a playbook with a pattern", body: playbook + `hosts = "masters"`, want: "[m1 m2]!"},
		{name: "a playbook in batches", body: playbook + "batch = 2", want: "[m1 m2]! | [n1 n2]!"},
		{name: "a run's group", body: script + `hosts = "muster_added"`, work: plan.Work{Added: []string{"n2"}}, want: "n2"},
		{name: "an empty run's group", body: script + `hosts = "muster_added"`, want: "skipped: no host of this run matches"},
		{name: "a misspelt group", body: script + `hosts = "mastres"`, want: "matches no host"},
		{name: "dropped hosts", body: script + `hosts = "nodes"`, dropped: []string{"n1"}, want: "n2"},
		{name: "a false condition", body: script + "when = false", want: "skipped: its condition is false"},
		{name: "a condition on each host", body: script + "hosts = \"all\"\nwhen = host.name != \"m2\"", want: "m1 n1 n2"},
		{name: "a script is resumed", body: script + `hosts = "masters"`, past: targets.History{Passed: []string{"m1"}}, want: "(m1) m2"},
		{name: "a playbook is resumed", body: playbook, past: targets.History{Passed: []string{"m1", "m2"}}, want: "[n1 n2]!"},
		{name: "pending hosts wait", body: script + `hosts = "nodes"`, past: pending, want: "n2"},
		{name: "and catch up alone", body: script + `hosts = "all"`, work: plan.Work{Only: []string{"n1"}}, want: "n1"},
		{name: "a gate keeps to its batch", body: script + `hosts = "masters"`, past: targets.History{Among: []string{"m2", "n1"}}, want: "m2"},
		{name: "or else takes all", body: script + `hosts = "masters"`, past: targets.History{Among: []string{"n1"}}, want: "m1 m2"},
		{
			name: "once", body: script + "options { once = true }", want: "skipped: it has run before, and once is set",
			past: targets.History{Record: &plan.Record{Progress: plan.Progress{Once: []string{"s"}}}},
		},
		{name: "sick hosts go first", body: script + "hosts = \"all\"\nbatch = 2", past: targets.History{Sick: []string{"n2"}}, want: "n2 m1 | m2 n1"},
		{
			name: "but after those that are done", body: script + "hosts = \"all\"\nmax_unavailable = 1",
			past: targets.History{Sick: []string{"m1", "n2"}, Passed: []string{"m2"}}, want: "(m2) | m1 | n2 | n1",
		},
		{name: "a playbook leaves removed hosts alone", body: playbook + `hosts = "masters"`, work: removal, want: "[m1 m2]!"},
		{name: "unless it names them", body: playbook + `hosts = "masters:muster_removed"`, work: removal, want: "[m0 m1 m2 old]!"},
		{name: "a playbook that can be read", body: playbook, work: removal, want: "[m1 m2 n2]"},
		{name: "with their names in a variable", body: playbook + "extra_vars = { node = group.muster_removed[*].name }", work: removal, want: "[m0 m1 m2 n2 old]"},
		{name: "with a play for them", body: strings.Replace(playbook, "site", "forget", 1), work: removal, want: "[m0 m1 m2 n2 old]"},
		{name: "with a play for a variable", body: strings.Replace(playbook, "site", "any", 1), work: removal, want: "[m0 m1 m2 n2 old]"},
		{name: "that cannot be read", body: strings.Replace(playbook, "site", "remote", 1), work: removal, want: "[m0 m1 m2 n2 old]"},
		{name: "the first master that stays", body: script + `hosts = "masters[0]"`, work: removal, want: "m1"},
		{name: "a reused address is not dialled", body: script + `hosts = "muster_removed"`, work: removal, want: "m0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inv, stage := estate(t, c.body)
			selection, err := inv.View(c.work, c.dropped, nil).Select(stage, c.past)
			if err != nil {
				lab.Contains(t, err.Error(), c.want)
			} else if got := spell(selection); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestOnlyAStepThatNamesRemovedHostsSeesAMadeUpAddress(t *testing.T) {
	removal := plan.Work{Events: []string{plan.Remove}, Removed: []string{"m0", "old"}}
	for pattern, want := range map[string]string{
		playbook + `hosts = "masters"`:              "10.0.1.1 false",
		strings.Replace(playbook, "site", "any", 1): "10.0.1.1 false",
		playbook + `hosts = "muster_removed"`:       "address-reused.invalid <nil>",
	} {
		inv, stage := estate(t, pattern)
		old := inv.View(removal, nil, nil).Staged(stage).Host("old")
		if got := fmt.Sprint(old.Address, " ", old.Vars["ansible_ssh_executable"]); got != want {
			t.Errorf("%s\ngets %q, want %q", pattern, got, want)
		}
	}
}

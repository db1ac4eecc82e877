package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// fleetRig is a pipeline whose steps note, in one file, that they ran and for whom.
type fleetRig struct {
	*lab.Muster
	t     *testing.T
	lab   *lab.Lab
	state *lab.State
	read  int
}

// newPaperFleet has three masters and three nodes that exist only in the state,
// for steps that run where muster does.
func newPaperFleet(t *testing.T) *fleetRig {
	state := &lab.State{Lineage: "first"}
	for i := range 3 {
		state.Machines = append(state.Machines, paperMachine("master", i), paperMachine("node", i))
	}
	return newFleetRig(t, nil, state)
}

func paperMachine(role string, index int) lab.Machine {
	subnet := map[string]int{"master": 1, "node": 2, "infra": 3}[role]
	return lab.Machine{
		Name: fmt.Sprint(role, index), Role: role, Resource: role, Key: index, Address: fmt.Sprintf("127.9.%d.%d", subnet, index+1),
	}
}

func newFleetRig(t *testing.T, l *lab.Lab, state *lab.State) *fleetRig {
	r := &fleetRig{Muster: lab.NewMuster(t, l), t: t, lab: l, state: state}
	r.save()
	return r
}

func (r *fleetRig) configure(blocks ...string) {
	if r.lab != nil {
		blocks = append(blocks, r.lab.SSHBlock())
	}
	r.Write(r.t, "muster.hcl", strings.Join(blocks, "\n")+"\n")
}

func (r *fleetRig) save() { r.WriteState(r.t, r.state) }

func (r *fleetRig) machine(name string) *lab.Machine {
	return &r.state.Machines[slices.IndexFunc(r.state.Machines, func(m lab.Machine) bool { return m.Name == name })]
}

func (r *fleetRig) destroy(names ...string) {
	r.state.Machines = slices.DeleteFunc(r.state.Machines, func(m lab.Machine) bool { return slices.Contains(names, m.Name) })
	r.save()
}

func (r *fleetRig) create(machines ...lab.Machine) {
	r.state.Machines = append(r.state.Machines, machines...)
	r.save()
}

// noting is a step that notes its name and a group's members, and then fails if
// the file fail-NAME exists.
func (r *fleetRig) noting(name, on, group string) string {
	return r.step(name, on, fmt.Sprintf(`join(",", group.%s[*].name)`, group), "")
}

// onHosts is a step that notes its name on each host of a pattern.
func (r *fleetRig) onHosts(name, on, pattern, more string) string {
	return r.step(name, on, "host.name", fmt.Sprintf("hosts = %q\n%s", pattern, more))
}

func (r *fleetRig) step(name, on, who, more string) string {
	events, _ := json.Marshal(strings.Fields(on))
	return fmt.Sprintf(`
step %[1]q {
  on      = %[2]s
  type    = "bash"
  content = "echo %[1]s $WHO >>%[3]s/notes; while [ -e %[3]s/stall-%[1]s ]; do sleep 0.05; done; [ ! -e %[3]s/fail-%[1]s ]"
  %[5]s
  options {
    attempts              = 1
    timeout               = "5m"
    environment_variables = { WHO = %[4]s }
  }
}`, name, events, r.Dir, who, more)
}

// lifecycle has a step for each event that a change of state fires.
func (r *fleetRig) lifecycle() string {
	return r.noting("install", "create", "muster_added") + r.noting("join", "add", "muster_added") +
		r.noting("tune", "update", "muster_updated") + r.noting("leave", "remove", "muster_removed")
}

// switchedCheck passes unless the file fail-check exists.
func (r *fleetRig) switchedCheck(more string) string {
	return fmt.Sprintf(`
check "up" {
  timeout = "1ms"
  %s
  script_health {
    type   = "bash"
    period = "200ms"
    script = "[ ! -e %s/fail-check ]"
    options { attempts = 1 }
  }
}`, more, r.Dir)
}

func (r *fleetRig) set(flag string)   { r.Write(r.t, flag, "") }
func (r *fleetRig) clear(flag string) { lab.Must(r.t, os.Remove(r.Path(flag))) }

func (r *fleetRig) unread() []string {
	notes, _ := os.ReadFile(r.Path("notes"))
	return strings.FieldsFunc(string(notes[r.read:]), func(c rune) bool { return c == '\n' })
}

// ran asserts what the steps have noted since it was last called. Hosts of one
// step run at once, so their notes are sorted.
func (r *fleetRig) ran(want ...string) {
	r.t.Helper()
	got := r.unread()
	for _, note := range got {
		r.read += len(note) + 1
	}
	for start := 0; start < len(got); {
		step, _, _ := strings.Cut(got[start], " ")
		end := start + 1
		for end < len(got) && strings.HasPrefix(got[end], step+" ") {
			end++
		}
		slices.Sort(got[start:end])
		start = end
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the steps noted %q, want %q", got, want)
	}
}

func (r *fleetRig) awaitNotes(count int) {
	r.t.Helper()
	lab.Eventually(r.t, fmt.Sprint(count, " notes"), func() bool { return len(r.unread()) >= count })
}

// apply asserts the exit code, and what the steps noted.
func (r *fleetRig) apply(code int, want ...string) lab.Ran {
	r.t.Helper()
	ran := r.Expect(r.t, code, "apply")
	r.ran(want...)
	return ran
}

func (r *fleetRig) status() agent.Status {
	r.t.Helper()
	var document struct{ Pipelines []agent.Status }
	lab.Must(r.t, json.Unmarshal([]byte(r.Expect(r.t, 0, "status", "--json").Stdout), &document))
	return document.Pipelines[0]
}

func (r *fleetRig) await(what string, holds func(agent.Status) bool) {
	r.t.Helper()
	lab.Eventually(r.t, what, func() bool { return holds(r.status()) })
}

func (r *fleetRig) awaitApplied() {
	r.t.Helper()
	r.await("the state to be applied", func(s agent.Status) bool {
		return s.Phase == "idle" && s.Applied != nil && *s.Applied.Serial == int64(r.state.Serial)
	})
}

func (r *fleetRig) serve() *lab.Process { return r.Background(r.t, "serve", "--listen", "127.0.0.1:0") }

func (r *fleetRig) preview(code int, args ...string) (preview agent.Preview) {
	r.t.Helper()
	lab.Must(r.t, json.Unmarshal([]byte(r.Expect(r.t, code, append([]string{"plan", "--json"}, args...)...).Stdout), &preview))
	return preview
}

const paperHosts = "master0,master1,master2,node0,node1,node2"

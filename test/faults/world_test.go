package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

// world is the machines, their state, and a daemon that looks after them.
type world struct {
	*lab.Muster
	t           *testing.T
	random      *rand.Rand
	lab         *lab.Lab
	mode        mode
	hasPlaybook bool
	// bastion is nil when muster dials the nodes itself.
	bastion *lab.Host
	state   *lab.State
	// daemon is nil while it is dead.
	daemon *lab.Process
	// outcomeMayBeLost is set from a power cut until the daemon has next converged.
	outcomeMayBeLost bool
	// issued numbers incarnations and revisions, so that none comes back.
	issued int
	// ended are the runs that have ended, by their ID.
	ended map[string]run
	// lostUntil is when the daemon last moved to a machine without its journal.
	lostUntil time.Time
	tally     map[string]int
}

// mode is how the nodes are reached, and where Ansible runs.
type mode string

const (
	direct    mode = "direct"
	onBastion mode = "bastion"
	jump      mode = "jump"
)

// newWorld takes the kind of its last step: "script" or "playbook".
func newWorld(t *testing.T, mode mode, kind string, random *rand.Rand) *world {
	l := lab.New(t, lab.Options{Nodes: 4})
	w := &world{
		Muster: lab.NewMuster(t, l), t: t, random: random, lab: l, mode: mode, hasPlaybook: kind == "playbook", ended: map[string]run{},
		state: &lab.State{Lineage: "faults"}, tally: map[string]int{},
	}
	w.Env = append(w.Env, "NOTES="+w.Path("notes"))
	blocks := l.SSHBlock()
	if mode != direct {
		w.bastion = l.Bastion
		w.state.Machines = append(w.state.Machines, l.Bastion.Machine("bastion"))
		blocks += fmt.Sprintf("bastion { mode = %q }\n", mode)
	}
	for _, name := range []string{"pipeline", "configure-" + kind, "check"} {
		blocks += w.read("testdata/" + name + ".hcl")
	}
	w.Write(t, "muster.hcl", blocks)
	w.Write(t, "playbook/configure.yml", w.read("testdata/configure.yml"))
	w.Write(t, "note.sh", w.read("testdata/note.sh"))
	w.Write(t, "notes", "")
	w.state.Machines = append(w.state.Machines, w.newMachine(l.Nodes[0]), w.newMachine(l.Nodes[1]))
	w.WriteState(t, w.state)
	t.Cleanup(func() { t.Logf("seed %d: %v", *seed, w.tally) })
	return w
}

func (w *world) read(path string) string {
	content, err := os.ReadFile(path)
	lab.Must(w.t, err)
	return string(content)
}

func (w *world) issue() string {
	w.issued++
	return strconv.Itoa(w.issued)
}

func (w *world) newMachine(host *lab.Host) lab.Machine {
	machine := host.Machine("node")
	machine.ID = fmt.Sprintf("%s.%s", host.Name, w.issue())
	machine.Tags = map[string]string{"Revision": w.issue()}
	return machine
}

func (w *world) nodes() []lab.Machine {
	return slices.DeleteFunc(slices.Clone(w.state.Machines), func(m lab.Machine) bool { return m.Role != "node" })
}

// changeState adds, removes, replaces or updates a node. The first is only ever
// updated, so that the cluster is created once and no guard has cause to hold.
func (w *world) changeState() {
	host := w.lab.Nodes[w.random.IntN(len(w.lab.Nodes))]
	at := slices.IndexFunc(w.state.Machines, func(m lab.Machine) bool { return m.Name == host.Name })
	switch kind := w.random.IntN(4); {
	case at < 0:
		w.tally["adds"]++
		w.state.Machines = append(w.state.Machines, w.newMachine(host))
	case kind == 0 || host == w.lab.Nodes[0]:
		w.tally["updates"]++
		w.state.Machines[at].Tags["Revision"] = w.issue()
	case kind == 1:
		w.tally["removals"]++
		w.state.Machines = slices.Delete(w.state.Machines, at, at+1)
	default:
		w.tally["replacements"]++
		w.state.Machines[at] = w.newMachine(host)
		// The key and the state cannot change in one instant, which only a dead daemon misses.
		// It would also cut the links of a playbook, which no daemon can mend.
		if w.daemon == nil && !w.hasPlaybook {
			host.PowerOff()
			lab.Must(w.t, host.Rekey())
		}
	}
	w.WriteState(w.t, w.state)
}

func (w *world) restartSSHD() {
	host := w.lab.Nodes[w.random.IntN(len(w.lab.Nodes))]
	if w.bastion != nil && w.chance(50) {
		host = w.bastion
		w.tally["sshd restarts on the bastion"]++
	} else {
		w.tally["sshd restarts on nodes"]++
	}
	host.Stop()
	w.pause(100 * time.Millisecond)
	lab.Must(w.t, host.Start())
}

// cutPower kills the nodes' jobs, whose outcome nobody can then know.
func (w *world) cutPower() {
	w.tally["power cuts"]++
	w.outcomeMayBeLost = true
	for _, host := range w.lab.Nodes {
		host.PowerOff()
	}
	for _, host := range w.lab.Nodes {
		lab.Must(w.t, host.Start())
	}
}

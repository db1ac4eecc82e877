package reconcile_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/test/lab"
)

var histories = flag.Int("histories", 12, "how many random histories the model test plays")

// model plays one random history on a served pipeline, and remembers what the
// operators were promised.
type model struct {
	*world
	random *rand.Rand
	story  []string
	// seen counts the kinds of event over all histories, to show that they mean something.
	seen map[string]int

	paused bool
	// unpoked is set when the state has changed since the last poke.
	unpoked bool
	// retried is the token of the latest change when a retry was accepted.
	retried string
	// approved is the hold that was last approved, while the state stays the same.
	approved string
	// cancelled is the token of the run that was last cancelled.
	cancelled string
}

func TestRandomHistories(t *testing.T) {
	blocks := []string{
		withBastion,
		step("install", "create", "all"),
		step("join", "add", "muster_added", "batch = 1", "tolerate = 1"),
		step("leave", "remove", ""),
		step("peers", "after_remove", ""),
		step("evict", "drain", ""),
		portCheck,
	}
	seen := map[string]int{}
	count := *histories
	if testing.Short() {
		count = 3
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, 3, blocks, func(w *world) {
				m := &model{world: w, random: rand.New(rand.NewPCG(seed, 14)), seen: seen}
				defer m.tellIfFailed()
				w.source.pokeOnly = seed%3 == 0
				m.play()
			})
		})
	}
	for _, kind := range []string{"retry", "approval", "cancellation", "drain", "idle", "failed", "held", "waiting"} {
		if seen[kind] == 0 && !testing.Short() {
			t.Errorf("no history had a case of %q: %v", kind, seen)
		}
	}
}

func (m *model) tellIfFailed() {
	if m.t.Failed() {
		m.t.Log(strings.Join(m.story, "\n"))
	}
}

func (m *model) play() {
	m.serve()
	m.poke()
	actions := m.actions()
	for turn := range 60 {
		action := actions[m.random.IntN(len(actions))]
		action.do()
		m.pass(time.Second + time.Duration(m.random.IntN(15))*time.Second)
		phase := m.status().Phase
		m.story = append(m.story, fmt.Sprintf("%s -> %s: %s", action.name, phase.Name, phase.Reason))
		m.expectPhaseAgreesWithPlan()
		if turn%10 == 9 {
			m.endOutages()
			m.expectRequestsCarriedOut()
		}
	}
	m.converge()
	m.expectEachAttemptStartedOnce()
	m.expectEveryHostSetUp()
}

type action struct {
	name string
	do   func()
}

func (m *model) actions() []action {
	toggle := func(flag *bool) func() { return func() { m.estate.set(func() { *flag = !*flag }) } }
	return []action{
		{"add", m.changing(m.add)},
		{"add", m.changing(m.add)},
		{"remove", m.changing(func() { m.state.Machines = m.state.Machines[min(1, len(m.state.Machines)-1):] })},
		{"remove most", m.changing(func() { m.state.Machines = m.state.Machines[len(m.state.Machines)-1:] })},
		{"replace", m.changing(func() { m.anyMachine().ID = fmt.Sprint("i-", m.state.Serial) })},
		{"source outage", func() { m.breakSource([]error{errLocked, errDown, errMissing}[m.random.IntN(3)]) }},
		{"source back", m.mendSource},
		{"source back", m.mendSource},
		{"partial state", m.showPartialState},
		{"host down", func() { m.estate.set(func() { m.estate.down[m.anyMachine().Name] = true }) }},
		{"bastion down or up", toggle(&m.estate.bastionDown)},
		{"copy unwritable or not", toggle(&m.estate.copyUnwritable)},
		{"step breaks", func() { m.fail([]string{"install", "join", "leave"}[m.random.IntN(3)], true) }},
		{"steps mended", func() { m.estate.set(func() { clear(m.estate.failing) }) }},
		{"pause or resume", m.togglePause},
		{"poke", m.poke},
		{"retry", m.retry},
		{"retry", m.retry},
		{"approve", m.approve},
		{"approve", m.approve},
		{"cancel", m.cancel},
		{"drain", m.drain},
		{"reload", func() { m.service.Reload(m.load()) }},
		{"restart", m.serve},
		{"new runner", m.newRunner},
	}
}

func (m *model) anyMachine() *lab.Machine {
	return &m.state.Machines[m.random.IntN(len(m.state.Machines))]
}

func (m *model) changing(change func()) func() {
	return func() {
		change()
		m.save()
		m.unpoked = m.source.pokeOnly
		m.approved = ""
	}
}

func (m *model) showPartialState() {
	partial := m.stateOf(m.state.Machines[:m.random.IntN(len(m.state.Machines))])
	m.source.set(func() { m.source.unsettled = partial })
}

func (m *model) mendSource() {
	m.source.set(func() {
		m.source.problem = nil
		m.source.unsettled = nil
	})
}

func (m *model) sourceIsWell() bool { return m.source.problem == nil && m.source.unsettled == nil }

func (m *model) poke() {
	m.served.Poke()
	m.unpoked = false
}

func (m *model) togglePause() {
	m.paused = !m.paused
	if m.paused {
		lab.Must(m.t, m.muster().Pause(m.t.Context(), journal.PauseTerms{}))
	} else {
		lab.Must(m.t, m.muster().Resume(m.t.Context()))
	}
}

func (m *model) retry() {
	last := m.status().LastChange
	result, err := m.muster().Retry(m.t.Context())
	if err == nil && result.Delegated && last.IsUnfinished() && !last.IsOpen() {
		m.retried = last.Token
		m.seen["retry"]++
	}
}

func (m *model) approve() {
	hold := m.status().Phase.Hold
	if hold == nil || !m.sourceIsWell() {
		return
	}
	if _, err := m.muster().Approve(m.t.Context(), hold.ID); err == nil {
		m.approved = hold.ID
		m.seen["approval"]++
	}
}

// cancel gives up after a while, as an operator with Ctrl-C would.
func (m *model) cancel() {
	open := m.status().Latest
	if !open.IsOpen() {
		return
	}
	ctx, stop := context.WithTimeout(m.t.Context(), time.Minute)
	defer stop()
	_, _ = m.muster().Cancel(ctx)
	m.cancelled = open.Token
	m.retried = ""
	m.seen["cancellation"]++
}

func (m *model) drain() {
	if m.status().Phase.Name == gate.PhaseRunning {
		return
	}
	result, _ := m.muster().Drain(m.t.Context(), []string{m.anyMachine().Name})
	m.seen["drain"] += len(result.Runs)
	m.approved = "" // the drained host makes it another change
}

// newRunner loses the journal, and with it the requests. The bastion's copy is all that is left.
func (m *model) newRunner() {
	m.stop()
	m.stateDir = m.t.TempDir()
	*m = model{world: m.world, random: m.random, story: m.story, seen: m.seen}
	lab.Must(m.t, m.muster().Resume(m.t.Context()))
	m.serve()
	m.poke()
}

// endOutages leaves failing steps as they are, and waits out the longest back-off.
func (m *model) endOutages() {
	m.estate.set(func() {
		clear(m.estate.down)
		m.estate.bastionDown = false
		m.estate.copyUnwritable = false
	})
	m.mendSource()
	m.pass(10 * time.Minute)
	for m.status().Phase.Name == gate.PhaseRunning {
		m.pass(time.Second)
	}
	m.story = append(m.story, "outages end -> "+m.status().Phase.Reason)
	m.expectPhaseAgreesWithPlan()
}

func (m *model) expectPhaseAgreesWithPlan() {
	status := m.status()
	phase := status.Phase
	m.seen[phase.Name]++
	// With trigger = "poke" the daemon has not seen what nobody told it of.
	if !m.sourceIsWell() || m.unpoked || status.Latest.IsOpen() || m.muster().Journal.Empty() {
		return
	}
	if m.source.pokeOnly && (phase.Name == gate.PhaseWaiting || phase.Hold != nil && phase.Hold.Guards[0].Name == "missing") {
		return
	}
	preview, err := m.muster().Plan(m.t.Context())
	lab.Must(m.t, err)
	due := len(preview.Events) > 0
	var agrees bool
	switch {
	case m.paused:
		agrees = phase.Name == gate.PhasePaused
	case preview.Hold != nil:
		agrees = phase.Hold != nil && phase.Hold.ID == preview.Hold.ID
	case phase.Name == gate.PhaseIdle:
		agrees = !due || len(preview.Changes) == 0 && len(status.Pending) > 0
	case phase.Name == gate.PhaseFailed:
		// A state that needs no run still has to reach the bastion.
		agrees = due || strings.Contains(phase.Reason, "connection was lost") || strings.Contains(phase.Reason, "cannot be written")
	}
	if !agrees {
		m.t.Fatalf("the phase is %s (%s), and plan has the events %v and the hold %+v", phase.Name, phase.Reason, preview.Events, preview.Hold)
	}
}

func (m *model) expectRequestsCarriedOut() {
	status := m.status()
	if status.Latest.IsOpen() && status.Latest.Token == m.cancelled {
		m.t.Fatalf("run %s was not cancelled", status.Latest.ID)
	}
	if m.paused {
		return
	}
	if hold := status.Phase.Hold; hold != nil && hold.ID == m.approved {
		m.t.Fatalf("the approval of %s was lost", hold.ID)
	}
	if status.Phase.Name == gate.PhaseFailed && status.LastChange.Token == m.retried {
		m.t.Fatalf("the retry of run %s was lost", status.LastChange.ID)
	}
	if !m.unpoked && strings.Contains(status.Phase.Reason, "leaves it for a webhook") && len(status.Latest.Dropped) == 0 {
		m.t.Fatal("a poke was lost")
	}
}

// converge is an operator who mends everything, and does what status says.
func (m *model) converge() {
	m.estate.set(func() { clear(m.estate.failing) })
	if m.paused {
		m.togglePause()
	}
	for range 6 {
		m.poke()
		m.endOutages()
		if status := m.status(); status.Phase.Name == gate.PhaseIdle && len(status.Pending) == 0 {
			return
		}
		m.approve()
		m.retry()
	}
	m.t.Fatalf("the pipeline stays %+v", m.status().Phase)
}

func (m *model) expectEachAttemptStartedOnce() {
	started := map[string]bool{}
	for _, job := range m.estate.started {
		if started[job.id] {
			m.t.Fatalf("the attempt %s of %s was started twice", job.id, job.step)
		}
		started[job.id] = true
	}
}

func (m *model) expectEveryHostSetUp() {
	for _, member := range m.status().Record.Members {
		setUp := slices.ContainsFunc(m.estate.started, func(job *job) bool {
			return job.incarnation == member.Host.Incarnation && job.code == 0 && !job.isCancelled()
		})
		if member.Applied && !member.Host.Drained && !setUp {
			m.t.Errorf("%s is applied, and no step has passed on it", member.Host.Name)
		}
	}
}

package health

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/secret"
)

// monitorParallel is generous because a dead host holds its turn for a whole timeout.
const monitorParallel = 256

// Subject is what a Monitor's checks are aimed at.
type Subject struct {
	View    *targets.View
	Secrets *secret.Masker
	// Link may be shared with the Subject before.
	Link *Link
}

// Link is the connections that rounds share.
type Link struct {
	Hosts Hosts
	// Close is called once the link is no longer aimed at and no round uses it.
	Close func()
	users sync.WaitGroup
}

// Monitor repeats a pipeline's checks. Each check keeps its own period, which
// neither a new state nor a run disturbs.
type Monitor struct {
	Verdicts *Verdicts
	// Running reports whether this process is carrying out a run.
	Running func() bool
	// Alarm is called after each round that leaves a repair due.
	Alarm func()

	mu      sync.Mutex
	subject *Subject
	// runs counts those that have ended. Their gates have given newer verdicts.
	runs    int
	closing sync.WaitGroup
}

// Run blocks until ctx ends, or passes on the panic of a check.
func (m *Monitor) Run(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var checks conc.WaitGroup
	for _, stage := range m.Verdicts.Pipeline.Stages {
		if stage.IsCheck {
			checks.Go(func() {
				defer stop()
				m.repeat(ctx, stage)
			})
		}
	}
	checks.Wait()
}

// Close ends the connections. Call it once Run has returned, after the last Aim.
func (m *Monitor) Close() {
	m.Aim(nil)
	m.closing.Wait()
}

// Aim turns the checks to another subject. With nil they rest.
func (m *Monitor) Aim(next *Subject) {
	m.mu.Lock()
	was := m.subject
	m.subject = next
	m.mu.Unlock()
	if was != nil && (next == nil || next.Link != was.Link) {
		// The pipeline must not wait for a round that a dead host is holding up.
		m.closing.Go(func() {
			was.Link.users.Wait()
			was.Link.Close()
		})
	}
}

// RunEnded makes each check start again from the verdict that the run has left.
func (m *Monitor) RunEnded() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.runs++
}

// borrow gives the subject, or nil, and the count of runs. The caller must tell
// the link's users when it is done.
func (m *Monitor) borrow() (subject *Subject, runs int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.subject != nil {
		m.subject.Link.users.Add(1)
	}
	return m.subject, m.runs
}

func (m *Monitor) repeat(ctx context.Context, check *config.Stage) {
	ticker := time.NewTicker(check.Period)
	defer ticker.Stop()
	var streaks map[string]*streak
	runsSeen := -1
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		subject, runs := m.borrow()
		if subject == nil {
			continue
		}
		if runs != runsSeen {
			runsSeen = runs
			streaks = m.recordedStreaks(check)
		}
		streaks = m.round(ctx, check, subject, streaks)
	}
}

// recordedStreaks starts from the journal's verdict, so that neither a restart
// nor a run makes a failing host look well.
func (m *Monitor) recordedStreaks(check *config.Stage) map[string]*streak {
	streaks := map[string]*streak{}
	if health, err := m.Verdicts.Journal.Health(); err == nil {
		for _, failure := range health.Checks[check.Name].Failing {
			streaks[failure.Host] = &streak{failing: true, reason: failure.Reason}
		}
	}
	return streaks
}

// round probes every target once, gives the subject back, and returns the streaks of those targets.
func (m *Monitor) round(ctx context.Context, check *config.Stage, subject *Subject, before map[string]*streak) map[string]*streak {
	defer subject.Link.users.Done()
	started := time.Now()
	disturbed := m.Running()
	found := probeAll(ctx, check, subject)
	if ctx.Err() != nil || len(found.targets) == 0 {
		return before
	}
	failed := cmp.Or(found.errs...) != nil
	m.report(check, failed, time.Since(started))
	// Steps restart services, so what fails during a run is for its gates to judge.
	if disturbed || m.Running() || failed && m.anotherRuns() {
		return before
	}

	round := Round{Check: check.Name, Watched: true, Targets: found.targets, Failures: map[string]string{}}
	streaks := make(map[string]*streak, len(found.targets))
	for i, target := range found.targets {
		label := targets.Label(target, m.Verdicts.Pipeline.Bastion)
		streaks[label] = cmp.Or(before[label], &streak{})
		if streaks[label].observe(found.errs[i], check) {
			round.Failures[target] = subject.Secrets.Hide(streaks[label].reason)
		}
	}
	round.Healthy = len(round.Failures) <= found.tolerance
	m.Verdicts.Record(round)
	if !round.Healthy {
		if due, _ := m.Verdicts.RepairDue(time.Now()); len(due.Checks) > 0 {
			m.Alarm()
		}
	}
	return streaks
}

func (m *Monitor) report(check *config.Stage, failed bool, took time.Duration) {
	event := progress.Event{
		Kind: progress.CheckRound, Step: check.Name, Result: plan.Passed, Duration: took, Missed: int(took / check.Period),
	}
	if failed {
		event.Result = plan.Failed
	}
	m.Verdicts.Observe(event)
}

func (m *Monitor) anotherRuns() bool {
	open, err := m.Verdicts.Journal.OpenRun()
	return err == nil && open != nil
}

// probed has one error, or nil, for each target.
type probed struct {
	targets   []string
	errs      []error
	tolerance int
}

// probeAll gives a check whose targets cannot be selected as one failure, on the controller.
func probeAll(ctx context.Context, check *config.Stage, subject *Subject) probed {
	selection, err := subject.View.Select(check, targets.History{})
	if err != nil {
		return probed{targets: []string{plan.Controller}, errs: []error{err}}
	}
	found := probed{errs: make([]error, len(selection.Tasks)), tolerance: selection.Tolerance}
	prober := NewProber(subject.Link.Hosts, check, subject.View, subject.Secrets, cmp.Or(check.Parallel, monitorParallel))
	var probes conc.WaitGroup
	for i, task := range selection.Tasks {
		found.targets = append(found.targets, task.Target)
		probes.Go(func() { found.errs[i] = prober.Once(ctx, task.Target) })
	}
	probes.Wait()
	return found
}

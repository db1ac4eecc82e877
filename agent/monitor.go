package agent

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// monitorParallel is generous because a dead host holds its turn for a whole timeout.
const monitorParallel = 256

// monitor repeats a pipeline's checks on its applied hosts. Each check keeps its
// own beat, which neither a new state nor a run disturbs.
type monitor struct {
	*Reconciler
	// alarm is called after each round of a check that is unhealthy.
	alarm func()

	mu    sync.Mutex
	watch *watched
	// runs counts those that have ended. Their gates have given newer verdicts.
	runs int
}

// watched is what the checks are aimed at.
type watched struct {
	survey *survey
	record *plan.Record
	view   *stageView
	mask   *masker
	link   *link
}

// link is a session that rounds share, and that the last to use it closes.
type link struct {
	*session
	users sync.WaitGroup
}

func newMonitor(r *Reconciler, alarm func()) *monitor { return &monitor{Reconciler: r, alarm: alarm} }

func (m *monitor) run(ctx context.Context) {
	var beats sync.WaitGroup
	for _, check := range m.checks() {
		beats.Go(func() { m.repeat(ctx, check) })
	}
	beats.Wait()
	<-ctx.Done()
	m.aim(nil)
}

// follow aims the checks at a survey's hosts.
func (m *monitor) follow(s *survey, ran bool) {
	if len(m.checks()) == 0 {
		return
	}
	m.mu.Lock()
	was := m.watch
	if ran {
		m.runs++
	}
	m.mu.Unlock()
	record, err := m.journal.Record()
	if err != nil || s == nil || record.Time.IsZero() || len(record.Members) == 0 {
		m.aim(nil)
		return
	}
	if was != nil && was.record == record && was.survey.state == s.state {
		return
	}
	next, err := m.prepare(s, record, was)
	if err != nil {
		m.log.Error("cannot run the checks", "error", err)
	}
	m.aim(next)
}

func (m *monitor) prepare(s *survey, record *plan.Record, was *watched) (*watched, error) {
	f := m.newFleet(s, s.desired, nil)
	known := record.Counterparts(s.desired)
	for _, host := range f.desired.Hosts {
		member := known[host.Name]
		host.Skip = host.Skip || member == nil || !member.Applied || member.Pending != nil || member.Host.Drained
	}
	book, err := m.openLedger(&journal.Run{}, nil)
	if err != nil {
		return nil, err
	}
	next := &watched{survey: s, record: record, mask: book.mask, view: f.view(plan.Work{}, nil, book.scopeResults(f.desired))}
	access, err := m.access(s.built, f.desired)
	if err != nil {
		return nil, err
	}
	book.learn(s, access, f.desired)

	// Connections are kept unless one of them leads to a machine that is gone.
	if was != nil && reflect.DeepEqual(was.link.access, access) && len(plan.Leaving(was.survey.desired, s.desired)) == 0 {
		next.link = was.link
		next.link.Use(f.desired)
		return next, nil
	}
	sess, err := m.openSession(s.built, f.desired)
	if err != nil {
		return nil, err
	}
	next.link = &link{session: sess}
	return next, nil
}

func (m *monitor) aim(next *watched) {
	m.mu.Lock()
	was := m.watch
	m.watch = next
	m.mu.Unlock()
	if was != nil && (next == nil || next.link != was.link) {
		// The pipeline must not wait for a round that a dead host is holding up.
		go func() {
			was.link.users.Wait()
			was.link.close()
		}()
	}
}

// streak is one place's run of results that disagree with its health.
type streak struct {
	failing bool
	count   int
	reason  string
}

// observe reports whether the place counts as failing after this result.
func (s *streak) observe(err error, check *config.Stage) bool {
	threshold := check.FailureThreshold
	if s.failing {
		threshold = check.SuccessThreshold
	}
	if s.count++; (err != nil) == s.failing {
		s.count = 0
	} else if s.count >= threshold {
		s.failing, s.count = !s.failing, 0
	}
	if err != nil {
		s.reason = err.Error()
	}
	return s.failing
}

func (m *monitor) repeat(ctx context.Context, check *config.Stage) {
	ticker := time.NewTicker(check.Period)
	defer ticker.Stop()
	var streaks map[string]*streak
	for runs := -1; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		m.mu.Lock()
		watch, ended := m.watch, m.runs
		if watch != nil {
			watch.link.users.Add(1)
		}
		m.mu.Unlock()
		if watch == nil {
			continue
		}
		if runs != ended {
			runs, streaks = ended, m.recordedStreaks(check)
		}
		streaks = m.round(ctx, check, watch, streaks)
		watch.link.users.Done()
	}
}

// recordedStreaks starts from the journal's verdict, so that neither a restart
// nor a run makes a failing host look well.
func (m *monitor) recordedStreaks(check *config.Stage) map[string]*streak {
	streaks := map[string]*streak{}
	if health, err := m.journal.Health(); err == nil {
		for _, failure := range health.Checks[check.Name].Failing {
			streaks[failure.Host] = &streak{failing: true, reason: failure.Reason}
		}
	}
	return streaks
}

// round probes every place once, and returns the streaks of those places.
func (m *monitor) round(ctx context.Context, check *config.Stage, watch *watched, before map[string]*streak) map[string]*streak {
	started, disturbed := time.Now(), m.running.Load()
	tasks, tolerance, errs := m.probeRound(ctx, check, watch)
	if ctx.Err() != nil || len(tasks) == 0 {
		return before
	}
	event := Event{Kind: CheckRound, Step: check.Name, Result: ResultPassed, Duration: time.Since(started)}
	event.Missed = int(event.Duration / check.Period)
	if slices.ContainsFunc(errs, func(err error) bool { return err != nil }) {
		event.Result = ResultFailed
	}
	m.emit(event)
	// Steps restart services, so what fails during a run is for its gates to judge.
	if disturbed || m.running.Load() || event.Result == ResultFailed && m.anotherRuns() {
		return before
	}

	streaks, failing := make(map[string]*streak, len(tasks)), 0
	for i, task := range tasks {
		place := placeName(task.Host, m.pipeline.Bastion)
		streaks[place] = cmp.Or(before[place], &streak{})
		if streaks[place].observe(errs[i], check) {
			task.Result, task.Message = journal.Failed, watch.mask.hide(streaks[place].reason)
			failing++
		}
	}
	verdict := verdictOf(tasks, failing <= tolerance, m.pipeline.Bastion)
	verdict.Watched = true
	m.recordVerdict(check.Name, verdict)
	if health, err := m.journal.Health(); err == nil && failing > tolerance {
		if checks, _ := m.wantsRepair(health, time.Now()); len(checks) > 0 {
			m.alarm()
		}
	}
	return streaks
}

func (m *monitor) anotherRuns() bool {
	open, err := m.openRun()
	return err == nil && open != nil
}

// probeRound gives a check that cannot be laid out as one failure, at no host.
func (m *monitor) probeRound(ctx context.Context, check *config.Stage, watch *watched) ([]*journal.Task, int, []error) {
	l, err := watch.view.lay(check, history{})
	if err != nil {
		return []*journal.Task{{}}, 0, []error{err}
	}
	errs := make([]error, len(l.tasks))
	indexes := make([]int, len(l.tasks))
	for i := range indexes {
		indexes[i] = i
	}
	forEach(indexes, cmp.Or(check.Parallel, monitorParallel), func(i int) {
		place := l.tasks[i].Host
		if errs[i] = probe(ctx, watch.link.session, check, watch.view, place); errs[i] != nil {
			watch.mask.add(check.Secrets(watch.view.scope, watch.view.hosts[place]))
		}
	})
	return l.tasks, l.tolerance, errs
}

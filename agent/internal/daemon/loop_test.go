package daemon_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/daemon"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/test/lab"
)

// script is an engine and a source that answer as the test says.
type script struct {
	pipeline *daemon.Pipeline
	pokeOnly bool
	changes  chan struct{}

	mu       sync.Mutex
	decision gate.Decision
	failure  error
	takes    time.Duration
	stamp    string
	turns    []turn
	repairs  int

	awaitsHosts bool
	panics      bool
	halted      string
	events      []string
}

type turn struct {
	at        time.Time
	backedOff bool
}

func (s *script) Apply(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
	s.mu.Lock()
	s.turns = append(s.turns, turn{time.Now(), request.Trigger.BackedOff})
	takes, panics := s.takes, s.panics
	s.mu.Unlock()
	if panics {
		panic("a fault")
	}
	time.Sleep(takes)
	s.mu.Lock()
	defer s.mu.Unlock()
	return reconcile.Result{Decision: s.decision}, s.failure
}

func (s *script) Repair(context.Context) (reconcile.Result, error) {
	s.set(func() { s.repairs++ })
	return reconcile.Result{}, nil
}

func (s *script) FilesStamp() (stamp string) {
	s.set(func() { stamp = s.stamp })
	return stamp
}

func (s *script) Watch(ctx context.Context, changed func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changes:
			changed()
		}
	}
}

func (s *script) Poke()          { s.changes <- struct{}{} }
func (s *script) PokeOnly() bool { return s.pokeOnly }
func (s *script) Running() bool  { return false }

func (s *script) AwaitsHosts() (awaits bool) {
	s.set(func() { awaits = s.awaitsHosts })
	return awaits
}

func (s *script) Halt(reason string) { s.set(func() { s.halted = reason }) }

func (s *script) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// within gives the turns that the loop takes in the next d.
func (s *script) within(d time.Duration) (turns []turn) {
	time.Sleep(d)
	synctest.Wait()
	s.set(func() {
		turns = s.turns
		s.turns = nil
	})
	return turns
}

func serveAll(t *testing.T, scripts ...*script) (service *daemon.Service, stop func()) {
	var pipelines []*daemon.Pipeline
	for _, s := range scripts {
		s.changes = make(chan struct{})
		s.pipeline = &daemon.Pipeline{
			Engine: s, Source: s, Journal: journal.Open(t.TempDir(), journal.Name{}), Verdicts: &health.Verdicts{Pipeline: config.Empty(t.TempDir())},
			Observe: s.observe, Subject: func() (*health.Subject, error) { return nil, nil }, Log: slog.New(slog.DiscardHandler),
		}
		pipelines = append(pipelines, s.pipeline)
	}
	service = daemon.NewService(pipelines)
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() { service.Run(ctx) })
	return service, func() {
		cancel()
		running.Wait()
	}
}

func serve(t *testing.T, s *script, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		_, stop := serveAll(t, s)
		defer stop()
		test(t)
	})
}

func TestWhatIsTriedAgain(t *testing.T) {
	const never, backingOff, eachSecond = 1, 4, 21
	for name, c := range map[string]struct {
		script *script
		// turns is the count in twenty seconds, and mayRepeat whether they may repeat work.
		turns              int
		mayRepeat, repairs bool
	}{
		"nothing due":             {script: &script{}, turns: never, repairs: true},
		"a step that failed":      {script: &script{decision: gate.FailedIn(&plan.Run{})}, turns: never},
		"a check that failed":     {script: &script{decision: gate.FailedIn(&plan.Run{Repeatable: true})}, turns: backingOff, mayRepeat: true},
		"a repair that failed":    {script: &script{decision: gate.FailedIn(&plan.Run{Repeatable: true, Kind: plan.RepairRun})}, turns: never},
		"a bastion that is down":  {script: &script{failure: errors.New("refused")}, turns: backingOff, mayRepeat: true},
		"a guard's hold":          {script: &script{decision: gate.HeldBy(&gate.Hold{Guards: []plan.Guard{{Name: "serial"}}})}, turns: never},
		"a bastion that is ahead": {script: &script{decision: gate.HeldBy(gate.AheadHold("w", 1))}, turns: backingOff, mayRepeat: true},
		"a pause":                 {script: &script{decision: gate.WaitForResume()}, turns: never},
		"another muster":          {script: &script{decision: gate.WaitFor(gate.Busy, "busy")}, turns: eachSecond},
		"an outage":               {script: &script{decision: gate.Unreadable(errors.New("down"))}, turns: backingOff},
		"an outage and no poke":   {script: &script{decision: gate.Unreadable(errors.New("down")), pokeOnly: true}, turns: never},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, c.script, func(t *testing.T) {
				turns := c.script.within(20 * time.Second)
				if len(turns) != c.turns || turns[0].backedOff || turns[len(turns)-1].backedOff != c.mayRepeat {
					t.Errorf("the turns were %v", turns)
				}
				if (c.script.repairs > 0) != c.repairs {
					t.Errorf("a repair was considered %d times", c.script.repairs)
				}
			})
		})
	}
}

func TestPausesDoubleUpToFiveMinutesAndOtherTurnsDoNotShortenThem(t *testing.T) {
	s := &script{failure: errors.New("refused")}
	serve(t, s, func(t *testing.T) {
		var turns []turn
		for range 30 {
			turns = append(turns, s.within(time.Minute)...)
			s.Poke()
		}
		last := turns[0].at
		want := 2 * time.Second
		for _, turn := range turns[1:] {
			if !turn.backedOff {
				continue
			}
			if pause := turn.at.Sub(last); pause < want || pause > want+want/4 {
				t.Errorf("a pause of %s, want %s and up to a quarter more", pause, want)
			}
			last = turn.at
			want = min(2*want, 5*time.Minute)
		}
		if want != 5*time.Minute {
			t.Errorf("the pauses only reached %s", want)
		}
	})
}

func TestWhatWakesTheLoop(t *testing.T) {
	for name, c := range map[string]struct {
		cause func(*testing.T, *script)
		turns int
	}{
		"nothing":        {func(*testing.T, *script) {}, 0},
		"a new state":    {func(_ *testing.T, s *script) { s.Poke() }, 1},
		"an edited file": {func(_ *testing.T, s *script) { s.set(func() { s.stamp = "edited" }) }, 1},
		"a request":      {func(t *testing.T, s *script) { lab.Must(t, s.pipeline.Journal.Ask(journal.Retry)) }, 1},
		"another apply":  {func(t *testing.T, s *script) { lab.Must(t, s.pipeline.Journal.SaveRecord(&plan.Record{})) }, 1},
		"many changes during a run": {func(_ *testing.T, s *script) {
			s.set(func() { s.takes = 10 * time.Second })
			for range 5 {
				s.Poke()
				time.Sleep(time.Second)
			}
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{stamp: "as it was"}
			serve(t, s, func(t *testing.T) {
				s.within(time.Minute)
				c.cause(t, s)
				if turns := s.within(time.Minute); len(turns) != c.turns {
					t.Errorf("got %d turns, want %d", len(turns), c.turns)
				}
			})
		})
	}
}

func TestAPanicStopsOnlyItsOwnPipeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken, sound := &script{panics: true}, &script{}
		_, stop := serveAll(t, broken, sound)
		defer stop()
		sound.within(time.Second)
		sound.Poke()
		if len(sound.within(time.Second)) != 1 || len(broken.within(time.Hour)) != 1 {
			t.Error("the sound pipeline has stopped, or the broken one has not")
		}
		broken.set(func() { lab.Contains(t, broken.halted, "a fault") })
	})
}

func TestALoopIsStuckUnlessItWaitsForHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{takes: 4 * daemon.StuckAfter, awaitsHosts: true}
		service, stop := serveAll(t, s)
		defer stop()
		expect := func(after time.Duration, stuck bool) {
			t.Helper()
			if s.within(after); service.Stuck() != stuck {
				t.Errorf("stuck is %t", !stuck)
			}
		}
		expect(2*daemon.StuckAfter, false)
		s.set(func() { s.awaitsHosts = false })
		expect(daemon.StuckAfter-time.Second, false)
		expect(2*time.Second, true)
		expect(daemon.StuckAfter, false)
	})
}

func (*script) RunDue(context.Context) (reconcile.Result, bool, error) {
	return reconcile.Result{}, false, nil
}
func (*script) NextAlarm(time.Time) time.Time { return time.Time{} }

func (s *script) observe(event progress.Event) {
	s.set(func() { s.events = append(s.events, string(event.Kind)+" "+event.Result+": "+event.Text) })
}

func TestAnOutageIsAnnouncedOnceAndOnlyIfItLasts(t *testing.T) {
	s := &script{}
	serve(t, s, func(t *testing.T) {
		outage := func(lasts time.Duration) {
			s.set(func() { s.decision = gate.Unreadable(errors.New("no route")) })
			s.Poke()
			s.within(lasts)
			s.set(func() { s.decision = gate.Decision{} })
			s.within(10 * time.Minute)
		}
		outage(5 * time.Second)
		outage(20 * time.Minute)
		want := []string{"trouble failed: the state cannot be read: no route", "trouble passed: muster can work again"}
		if !slices.Equal(s.events, want) {
			t.Errorf("the events are %q, want %q", s.events, want)
		}
	})
}

package reconcile_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/check"
)

// fakeSource is a state that the test changes, locks and takes down.
type fakeSource struct {
	pokeOnly bool

	mu    sync.Mutex
	state *desired.State
	// unsettled, if set, is what a look sees before the quiet period is over.
	unsettled *desired.State
	problem   error
	delay     time.Duration
	reads     int
	watchers  []chan struct{}
}

var (
	errLocked  = &desired.WaitError{Reason: "the state is locked", Locked: true}
	errMissing = &desired.WaitError{Source: "default", Reason: "there is no state", Missing: true}
	errDown    = errors.New("the backend is down")
)

// set changes the source, which a watch notices unless it waits for a poke.
func (s *fakeSource) set(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	if !s.pokeOnly {
		s.Poke()
	}
}

func (s *fakeSource) look(ctx context.Context, settled bool) (*desired.State, error) {
	s.mu.Lock()
	s.reads++
	delay := s.delay
	s.mu.Unlock()
	if err := wait.Sleep(ctx, delay); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.problem != nil:
		return nil, s.problem
	case s.unsettled != nil && settled:
		return nil, &desired.WaitError{Reason: "the state may still be changing"}
	}
	return cmp.Or(s.unsettled, s.state), nil
}

func (s *fakeSource) Read(ctx context.Context) (*desired.State, error)    { return s.look(ctx, false) }
func (s *fakeSource) Settled(ctx context.Context) (*desired.State, error) { return s.look(ctx, true) }
func (s *fakeSource) Locations() []string                                 { return []string{"the fake"} }
func (s *fakeSource) PokeOnly() bool                                      { return s.pokeOnly }

func (s *fakeSource) Await(ctx context.Context, _ time.Duration, _ func(*desired.WaitError)) (*desired.State, error) {
	return s.look(ctx, true)
}

func (s *fakeSource) Foresee(context.Context, []io.Reader) (*desired.Foresight, error) {
	return nil, errors.ErrUnsupported
}

func (s *fakeSource) Poke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, watcher := range s.watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

func (s *fakeSource) Watch(ctx context.Context, changed func()) {
	signals := make(chan struct{}, 1)
	s.mu.Lock()
	s.watchers = append(s.watchers, signals)
	s.mu.Unlock()
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			changed()
		}
	}
}

// estate is the machines, which outlive every muster that works on them.
type estate struct {
	mu sync.Mutex
	// jobs are the folders on the machines, and started is every job ever launched.
	jobs    map[string]*job
	started []*job
	// down is by host name. failing is by step name, and by "step host".
	down    map[string]bool
	failing map[string]bool
	sick    map[string]bool
	symptom string
	takes   time.Duration

	journalCopy    map[string][]byte
	pause          string
	audit          []byte
	copyUnwritable bool
	bastionDown    bool
	bastionLocked  bool
}

type job struct {
	id, step, host, incarnation string
	ends                        time.Time
	code                        int
	cancelled                   chan struct{}
}

func (e *estate) set(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

func (j *job) isCancelled() bool {
	select {
	case <-j.cancelled:
		return true
	default:
		return false
	}
}

// fakeHosts is one session with an estate. Steps go through the real step kinds and
// provision.Run, so only the shell on the machine is made up.
type fakeHosts struct {
	estate    *estate
	keepsCopy bool
}

func (h fakeHosts) machine(task steps.Task) fakeMachine {
	m := fakeMachine{estate: h.estate, host: cmp.Or(task.Host, &inventory.Host{Name: "controller"})}
	if task.Step != nil {
		m.step = task.Step.Name
	}
	return m
}

func (h fakeHosts) Run(ctx context.Context, task steps.Task) (steps.Outcome, error) {
	return steps.Of(task.Step.Type).Run(ctx, h.machine(task), task)
}

func (h fakeHosts) Release(ctx context.Context, task steps.Task) {
	_ = steps.Of(task.Step.Type).Release(ctx, h.machine(task), task)
}

func (h fakeHosts) Cancel(ctx context.Context, task steps.Task) error {
	return provision.Cancel(ctx, h.machine(task), task.ID, task.Tracker.Progress)
}

func (h fakeHosts) Probe(_ context.Context, _ check.Probe, host *inventory.Host, _ bool) error {
	h.estate.mu.Lock()
	defer h.estate.mu.Unlock()
	if h.estate.down[host.Name] || h.estate.sick[host.Name] {
		return errors.New(cmp.Or(h.estate.symptom, "no answer"))
	}
	return nil
}

func (h fakeHosts) LockBastion(context.Context, bool) (hosts.BastionLock, error) {
	e := h.estate
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case !h.keepsCopy:
		return hosts.BastionLock{Unlock: func() {}}, nil
	case e.bastionDown:
		return hosts.BastionLock{}, provision.ErrLinkLost
	case e.bastionLocked:
		return hosts.BastionLock{Holder: "another runner"}, nil
	}
	e.bastionLocked = true
	return hosts.BastionLock{Unlock: func() { e.set(func() { e.bastionLocked = false }) }}, nil
}

func (h fakeHosts) FetchCopy(_ context.Context, name string) ([]byte, string, error) {
	h.estate.mu.Lock()
	defer h.estate.mu.Unlock()
	return h.estate.journalCopy[name], "the copy", nil
}

func (h fakeHosts) StoreCopy(_ context.Context, name string, content []byte) error {
	h.estate.mu.Lock()
	defer h.estate.mu.Unlock()
	if h.estate.copyUnwritable || h.estate.bastionDown {
		return errors.New("the copy cannot be written")
	}
	if h.estate.journalCopy == nil {
		h.estate.journalCopy = map[string][]byte{}
	}
	h.estate.journalCopy[name] = content
	return nil
}

func (h fakeHosts) ListCopy(_ context.Context, dir string) ([]string, error) {
	h.estate.mu.Lock()
	defer h.estate.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(h.estate.journalCopy)), func(name string) bool { return path.Dir(name) != dir }), nil
}

func (h fakeHosts) RemoveCopy(_ context.Context, names []string) error {
	h.estate.set(func() {
		maps.DeleteFunc(h.estate.journalCopy, func(name string, _ []byte) bool { return slices.Contains(names, name) })
	})
	return nil
}

func (h fakeHosts) FetchPause(context.Context) (string, error) {
	h.estate.mu.Lock()
	defer h.estate.mu.Unlock()
	if h.estate.bastionDown {
		return "", provision.ErrLinkLost
	}
	return h.estate.pause, nil
}

func (h fakeHosts) StorePause(_ context.Context, text string) error {
	h.estate.set(func() { h.estate.pause = text })
	return nil
}

func (h fakeHosts) FetchAudit(context.Context) ([]byte, error) {
	h.estate.mu.Lock()
	defer h.estate.mu.Unlock()
	return slices.Clone(h.estate.audit), nil
}

func (h fakeHosts) AppendAudit(_ context.Context, lines []byte) error {
	h.estate.set(func() { h.estate.audit = append(h.estate.audit, lines...) })
	return nil
}

// Confirm takes a host for pinned once a job has run on it.
func (h fakeHosts) Confirm(_ context.Context, doubted []*inventory.Host) (found hosts.Confirmation, _ error) {
	h.estate.mu.Lock()
	defer h.estate.mu.Unlock()
	for _, host := range doubted {
		if !slices.ContainsFunc(h.estate.started, func(job *job) bool { return job.host == host.Name }) {
			found.Unpinned = append(found.Unpinned, host.Name)
		} else if h.estate.down[host.Name] {
			found.Silent = append(found.Silent, host.Name)
		}
	}
	return found, nil
}

func (h fakeHosts) KeepsCopy() bool                                         { return h.keepsCopy }
func (fakeHosts) PlaceOf(string) string                                     { return "" }
func (fakeHosts) FindsPod(context.Context, steps.Task) bool                 { return false }
func (fakeHosts) LacksJob(context.Context, steps.Task) bool                 { return false }
func (fakeHosts) ExportPins() []byte                                        { return nil }
func (fakeHosts) ImportPins([]byte) error                                   { return nil }
func (fakeHosts) Follow(route.Input, *inventory.Inventory) bool             { return true }
func (fakeHosts) Use(*inventory.Inventory)                                  {}
func (fakeHosts) Stage(context.Context, string, *inventory.Inventory) error { return nil }
func (fakeHosts) Publish(context.Context, *inventory.Inventory) error       { return nil }
func (fakeHosts) Finish(context.Context, bool) error                        { return nil }
func (fakeHosts) CheckRunner(context.Context, *config.Stage) error          { return nil }
func (fakeHosts) Verify(context.Context, []*inventory.Host) error           { return nil }
func (fakeHosts) Close() error                                              { return nil }

func (fakeHosts) Shell(context.Context, *inventory.Host, string, io.Reader, io.Writer, io.Writer) (int, error) {
	return 0, errors.ErrUnsupported
}

func (fakeHosts) StageIn(hosts.Staging) {}

func (fakeHosts) Exec(context.Context, *inventory.Host, []string, io.Writer) (int, error) {
	return 0, errors.ErrUnsupported
}

func (fakeHosts) Workbench(context.Context, *inventory.Inventory, string) (*hosts.Workbench, error) {
	return nil, errors.ErrUnsupported
}

// fakeMachine keeps the contract of provision.Executor for jobs. A script calls
// none of its other methods.
type fakeMachine struct {
	provision.Executor
	estate *estate
	host   *inventory.Host
	step   string
}

func (m fakeMachine) Jobs() provision.Executor                 { return m }
func (fakeMachine) RunsMuster() bool                           { return false }
func (fakeMachine) WorkingDir(*config.Step, string) string     { return "" }
func (fakeMachine) Upload(context.Context, *config.Step) error { return nil }
func (fakeMachine) Playbook(steps.Task) steps.PlaybookFiles    { return nil }

func (fakeMachine) Environment(context.Context, *config.Step) (map[string]string, error) {
	return nil, nil
}

// reach gives the job with that id, which may be nil. The caller holds the lock.
func (m fakeMachine) reach(id string) (*job, error) {
	if m.estate.down[m.host.Name] {
		return nil, provision.NotStarted(provision.ErrLinkLost)
	}
	return m.estate.jobs[id], nil
}

func (m fakeMachine) Start(_ context.Context, id string, _ provision.Job) error {
	e := m.estate
	e.mu.Lock()
	defer e.mu.Unlock()
	if known, err := m.reach(id); known != nil || err != nil {
		return err
	}
	started := &job{
		id: id, step: m.step, host: m.host.Name, incarnation: m.host.Incarnation,
		ends: time.Now().Add(e.takes), cancelled: make(chan struct{}),
	}
	if e.failing[m.step] || e.failing[m.step+" "+m.host.Name] {
		started.code = 1
	}
	e.jobs[id] = started
	e.started = append(e.started, started)
	return nil
}

func (m fakeMachine) Attach(ctx context.Context, id string, _ int64, _ io.Writer) (provision.Exit, error) {
	m.estate.mu.Lock()
	known, err := m.reach(id)
	m.estate.mu.Unlock()
	if known == nil {
		return provision.Exit{}, cmp.Or(err, provision.ErrNoJob)
	}
	select {
	case <-ctx.Done():
		return provision.Exit{}, context.Cause(ctx)
	case <-known.cancelled:
	case <-time.After(time.Until(known.ends)):
	}
	if known.isCancelled() {
		return provision.Exit{Code: -1, Cancelled: true}, nil
	}
	return provision.Exit{Code: known.code}, nil
}

func (m fakeMachine) Cancel(_ context.Context, id string) error {
	m.estate.mu.Lock()
	defer m.estate.mu.Unlock()
	known, err := m.reach(id)
	if known != nil && time.Now().Before(known.ends) && !known.isCancelled() {
		close(known.cancelled)
	}
	return err
}

func (m fakeMachine) Discard(_ context.Context, ids ...string) error {
	m.estate.set(func() {
		for _, id := range ids {
			delete(m.estate.jobs, id)
		}
	})
	return nil
}

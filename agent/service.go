package agent

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// heartbeat is how often the Service looks for what commands have left in the
// journals. One timer serves every pipeline, so that idling costs next to nothing.
const heartbeat = 500 * time.Millisecond

// Service keeps many pipelines, each on its own: one that fails or hangs does
// not hold up another.
type Service struct {
	mu          sync.Mutex
	reconcilers []*Reconciler
	reloaded    chan struct{}
	ready       chan struct{}
	lastBeat    atomic.Pointer[time.Time]
}

// NewService starts nothing before Run.
func NewService(reconcilers []*Reconciler) *Service {
	return &Service{reconcilers: reconcilers, reloaded: make(chan struct{}, 1), ready: make(chan struct{})}
}

// Run blocks until ctx ends. Steps that are running then are left to finish,
// and the next Service or apply reattaches to them.
func (s *Service) Run(ctx context.Context) error {
	var working sync.WaitGroup
	defer working.Wait()
	watchers := map[*Reconciler]*watcher{}
	follow := func() {
		wanted := s.Reconcilers()
		for r, w := range watchers {
			if !slices.Contains(wanted, r) {
				w.retire()
				delete(watchers, r)
			}
		}
		for _, r := range wanted {
			if watchers[r] == nil {
				w := newWatcher(ctx, r)
				watchers[r] = w
				working.Go(func() { w.run(ctx) })
			}
		}
	}
	follow()
	s.lastBeat.Store(new(time.Now()))
	close(s.ready)

	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.reloaded:
			follow()
		case now := <-ticker.C:
			for _, w := range watchers {
				w.glance(now)
			}
			s.lastBeat.Store(&now)
		}
	}
}

// Reload replaces the pipelines. A run that is under way finishes as it was
// configured, and its successor waits for that.
func (s *Service) Reload(reconcilers []*Reconciler) {
	s.mu.Lock()
	s.reconcilers = reconcilers
	s.mu.Unlock()
	signal(s.reloaded)
}

// Reconcilers lists the pipelines that are served now.
func (s *Service) Reconcilers() []*Reconciler {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reconcilers
}

// Ready is closed once every pipeline is being watched.
func (s *Service) Ready() <-chan struct{} { return s.ready }

// Alive reports whether the Service's own loop is turning, for a watchdog.
func (s *Service) Alive() bool {
	last := s.lastBeat.Load()
	return last != nil && time.Since(*last) < 60*heartbeat
}

// signal wakes whoever reads the channel, which has room for one.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

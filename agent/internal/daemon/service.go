package daemon

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Service keeps many pipelines, each in a loop of its own: one that fails or hangs
// does not hold up another.
type Service struct {
	mu        sync.Mutex
	pipelines []*Pipeline
	reloaded  chan struct{}
	ready     chan struct{}
	lastBeat  atomic.Pointer[time.Time]
	stuck     atomic.Bool
}

// NewService starts nothing before Run.
func NewService(pipelines []*Pipeline) *Service {
	return &Service{pipelines: pipelines, reloaded: make(chan struct{}, 1), ready: make(chan struct{})}
}

// Run blocks until ctx ends. Steps that are running then are left to finish.
func (s *Service) Run(ctx context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	loops := map[*Pipeline]*loop{}
	startAndRetire := func() {
		s.mu.Lock()
		wanted := s.pipelines
		s.mu.Unlock()
		// New loops start first, so that a journal is never left unserved.
		for _, pipeline := range wanted {
			if loops[pipeline] == nil {
				l := newLoop(ctx, pipeline)
				loops[pipeline] = l
				working.Go(func() { l.run(ctx) })
			}
		}
		for pipeline, l := range loops {
			if !slices.Contains(wanted, pipeline) {
				l.retire()
				delete(loops, pipeline)
			}
		}
	}
	startAndRetire()
	s.lastBeat.Store(new(time.Now()))
	close(s.ready)

	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.reloaded:
			startAndRetire()
		case now := <-ticker.C:
			stuck := false
			for _, l := range loops {
				l.beat(now)
				stuck = l.isStuck(now) || stuck
			}
			s.stuck.Store(stuck)
			s.lastBeat.Store(&now)
		}
	}
}

// Reload replaces the pipelines. A run that is under way finishes as it was
// configured, and its successor waits for that.
func (s *Service) Reload(pipelines []*Pipeline) {
	s.mu.Lock()
	s.pipelines = pipelines
	s.mu.Unlock()
	signal(s.reloaded)
}

// Ready is closed once every pipeline is being watched.
func (s *Service) Ready() <-chan struct{} { return s.ready }

// Alive reports whether the Service's own loop is turning.
func (s *Service) Alive() bool {
	last := s.lastBeat.Load()
	return last != nil && time.Since(*last) < 60*heartbeat
}

// Stuck reports whether the loop of any pipeline has been at one turn for too long.
func (s *Service) Stuck() bool { return s.stuck.Load() }

// signal wakes whoever reads the channel, which has room for one.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

package agent

import (
	"context"
	"sync"

	"github.com/muster/muster/agent/internal/daemon"
)

// Service keeps many pipelines, each on its own: one that fails or hangs does
// not hold up another.
type Service struct {
	mu          sync.Mutex
	reconcilers []*Reconciler
	daemon      *daemon.Service
}

// NewService starts nothing before Run.
func NewService(reconcilers []*Reconciler) *Service {
	return &Service{reconcilers: reconcilers, daemon: daemon.NewService(pipelinesOf(reconcilers))}
}

func pipelinesOf(reconcilers []*Reconciler) []*daemon.Pipeline {
	pipelines := make([]*daemon.Pipeline, len(reconcilers))
	for i, r := range reconcilers {
		pipelines[i] = r.served
	}
	return pipelines
}

// Run blocks until ctx ends. Steps that are running then are left to finish,
// and the next Service or apply reattaches to them.
func (s *Service) Run(ctx context.Context) error {
	s.daemon.Run(ctx)
	return nil
}

// Reload replaces the pipelines. A run that is under way finishes as it was
// configured, and its successor waits for that.
func (s *Service) Reload(reconcilers []*Reconciler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reconcilers = reconcilers
	s.daemon.Reload(pipelinesOf(reconcilers))
}

// Reconcilers lists the pipelines that are served now.
func (s *Service) Reconcilers() []*Reconciler {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reconcilers
}

// Ready is closed once every pipeline is being watched.
func (s *Service) Ready() <-chan struct{} { return s.daemon.Ready() }

// Alive reports whether the Service's own loop is turning, for a watchdog.
func (s *Service) Alive() bool { return s.daemon.Alive() }

// Stuck reports whether any pipeline has made no progress for minutes, other than
// by waiting for its sources or its hosts. The log names it.
func (s *Service) Stuck() bool { return s.daemon.Stuck() }

package run

import (
	"context"
	"sync"

	"github.com/sourcegraph/conc"

	"github.com/muster/muster/agent/internal/steps"
)

const copyIsBehind = "the bastion's copy of the journal is behind"

// releases clears finished jobs from their hosts, but only once the bastion's copy
// of the journal has their outcome. A muster that starts from an older copy then
// finds each job where it was, and does not start it again.
type releases struct {
	hosts   Hosts
	replica Replica

	mu       sync.Mutex
	finished []steps.Task
	working  conc.WaitGroup
}

// add takes a task whose outcome is about to be saved.
func (r *releases) add(task steps.Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = append(r.finished, task)
}

func (r *releases) any() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.finished) > 0
}

// pushAndRelease is for when no task is at work and the run has been saved. If
// the copy cannot be written, the jobs are kept for the next call.
func (r *releases) pushAndRelease(ctx context.Context) error {
	ctx, stop := tidying(ctx)
	if err := r.replica.Push(ctx); err != nil {
		stop()
		return err
	}
	r.mu.Lock()
	finished := r.finished
	r.finished = nil
	r.mu.Unlock()
	r.working.Go(func() {
		defer stop()
		forEach(finished, defaultParallel, func(task steps.Task) { r.hosts.Release(ctx, task) })
	})
	return nil
}

func (r *releases) wait() { r.working.Wait() }

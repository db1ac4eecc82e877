package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// cancelPoll is how often a run looks for `muster cancel`.
const cancelPoll = 200 * time.Millisecond

// WatchCancellation calls cancel once the run's cancellation has been asked for.
// If it stands already, that is before WatchCancellation returns.
func WatchCancellation(store *journal.Journal, run *plan.Run, cancel func()) (stop func()) {
	request := journal.Cancellation(run)
	if store.Asked(request) {
		cancel()
		return func() {}
	}
	ctx, end := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for wait.Sleep(ctx, cancelPoll) == nil {
			if store.Asked(request) {
				cancel()
				return
			}
		}
	})
	return func() {
		end()
		watching.Wait()
	}
}

// Abort ends the jobs of an open run that nobody follows, and marks it cancelled.
// It evaluates no step, so it needs neither the state nor the configuration. The
// caller saves the run. With an error some job may still be running.
func Abort(ctx context.Context, hosts Hosts, run *plan.Run, inv func(*plan.RunStep) *inventory.Inventory) error {
	for index, step := range run.Steps {
		if step.Result != plan.Running {
			continue
		}
		if err := abortStep(ctx, hosts, run, index, inv(step)); err != nil {
			return err
		}
		step.Result = plan.Cancelled
		step.Message = "was stopped: cancelled"
		step.Ended = time.Now()
	}
	run.Result = plan.Cancelled
	run.Error = "cancelled"
	run.Ended = time.Now()
	return nil
}

func abortStep(ctx context.Context, hosts Hosts, run *plan.Run, index int, inv *inventory.Inventory) error {
	hosts.Use(inv)
	byName := inv.ByName()
	var mu sync.Mutex
	var failures []error
	forEach(run.Steps[index].Tasks, defaultParallel, func(task *plan.Task) {
		if task.Result != plan.Running {
			return
		}
		job := steps.Task{ID: jobID(run, index, task), Host: byName[task.Target], Tracker: provision.Tracker{Progress: task.Progress}}
		job.Localhost = job.Host == nil && task.Target == plan.Localhost
		err := fmt.Errorf("the journal does not say where %s is", task.Target)
		if job.Host != nil || job.Localhost || task.Target == plan.Controller {
			err = hosts.Cancel(ctx, job)
		}
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failures = append(failures, err)
			return
		}
		task.Result = plan.Cancelled
		task.Message = provision.ErrCancelled.Error()
	})
	return errors.Join(failures...)
}

package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// cancelPoll is how often a run looks for `muster cancel`.
const cancelPoll = 200 * time.Millisecond

// WatchRequest calls cancel once a cancellation has been asked for. If it stands
// already, that is before WatchRequest returns.
func WatchRequest(store *journal.Journal, request journal.Request, cancel func()) (stop func()) {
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

// Abandoned is an open run that nobody follows.
type Abandoned struct {
	Run     *plan.Run
	Desired *plan.Desired
	// Pipeline may lack the run's steps.
	Pipeline *config.Pipeline
	// InventoryOf gives the hosts of one of its steps.
	InventoryOf func(*plan.RunStep) *inventory.Inventory
}

// Abort ends the jobs of such a run, and closes it. It evaluates no step, so it
// needs neither the state nor the configuration. With an error some job may still
// be running, and the run stays open.
func Abort(ctx context.Context, hosts Hosts, store *journal.Journal, abandoned Abandoned) error {
	run := abandoned.Run
	if err := RequirePods(ctx, hosts, run); err != nil {
		return err
	}
	run.Result = plan.Cancelled
	run.Error = "cancelled"
	for index, step := range run.Steps {
		if step.Result != plan.Running {
			continue
		}
		if err := abortStep(ctx, hosts, run, index, abandoned.InventoryOf(step)); err != nil {
			return err
		}
		step.Ended = time.Now()
		step.Result = plan.Cancelled
		step.Message = "was stopped: cancelled"
		if step.HasTask(plan.Unknown) {
			step.Result = plan.Unknown
			step.Message = "could not be followed to its end on " + plan.JoinNotes(unknownTasks(step, abandoned.Pipeline))
			run.Result = plan.Unknown
			run.Error = fmt.Sprintf("step %q %s", step.Name(), step.Message)
		}
		err := store.EditRecord(func(record *plan.Record) {
			record.Note(passesOf(abandoned.Desired, run, step, targets.StageOf(abandoned.Pipeline, step)))
		})
		if err != nil {
			return err
		}
	}
	run.Ended = time.Now()
	return store.SaveRun(run)
}

func unknownTasks(step *plan.RunStep, pipeline *config.Pipeline) []plan.Note {
	var notes []plan.Note
	for _, task := range step.Tasks {
		if task.Result == plan.Unknown {
			notes = append(notes, plan.Note{Host: targets.TaskLabel(task, pipeline.Bastion), Reason: task.Message})
		}
	}
	return notes
}

func abortStep(ctx context.Context, hosts Hosts, run *plan.Run, index int, inv *inventory.Inventory) error {
	hosts.Use(inv)
	byName := inv.ByName()
	var mu sync.Mutex
	var failures []error
	forEach(run.Steps[index].Tasks, defaultParallel, func(task *plan.Task) {
		job := steps.Task{ID: jobID(run, index, task), Host: byName[task.Target], Runner: task.Runner, Tracker: provision.Tracker{Progress: task.Progress}}
		if task.Result != plan.Running {
			// A pod is made before its task begins, and removed after that has ended.
			if task.Runner != "" && !task.Inherited {
				hosts.Release(ctx, job)
			}
			return
		}
		job.Localhost = job.Host == nil && task.Target == plan.Localhost
		err := fmt.Errorf("the journal does not say where %s is", task.Target)
		if job.Host != nil || job.Localhost || task.Target == plan.Controller {
			err = hosts.Cancel(ctx, job)
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			task.Result = plan.Cancelled
			task.Message = provision.ErrCancelled.Error()
		case errors.Is(err, provision.ErrOutcomeUnknown):
			task.Result = plan.Unknown
			task.Message = err.Error()
		default:
			failures = append(failures, err)
		}
	})
	return errors.Join(failures...)
}

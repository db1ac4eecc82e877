package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/provision"
)

// DiffRequest is what `muster diff` is asked for.
type DiffRequest struct {
	// Steps may be empty, and Limit is a pattern or empty.
	Steps []string
	Limit string
}

// Diff runs playbooks in check mode: those of the change that is due, held or not, or
// else those that keep the hosts configured. It applies nothing and picks up no run.
func (e *Engine) Diff(ctx context.Context, request DiffRequest) (*plan.Diff, Result, error) {
	op := &operation{engine: e, request: command()}
	var tried *plan.Run
	var diff *plan.Diff
	result, err := op.perform(ctx,
		op.restoreJournal,
		op.refuseOpenRun,
		op.readState,
		op.forceIfHeldSo,
		func(context.Context) (err error) {
			tried, diff, err = op.chooseDiff(request)
			return err
		},
		op.connect,
		func(ctx context.Context) error { return op.takeDiff(ctx, tried, diff) },
	)
	if err != nil || result.Decision.Stops() {
		return nil, result, err
	}
	return diff, result, nil
}

func (op *operation) forceIfHeldSo(context.Context) (err error) {
	if op.engine.heldWithForce(op.eval) {
		op.eval, err = op.engine.evaluator.evaluate(op.eval.state, evaluateOptions{force: true})
	}
	return err
}

// chooseDiff gives the run to try, and the Diff with all but its steps.
func (op *operation) chooseDiff(request DiffRequest) (*plan.Run, *plan.Diff, error) {
	eval := op.eval
	for _, name := range request.Steps {
		if stage := eval.pipeline.Step(name); stage == nil {
			return nil, nil, noSuchStep(eval.pipeline, name)
		} else if stage.Type != config.Ansible {
			return nil, nil, invalid(fmt.Sprintf("step %q is of type %s, and only a playbook has a check mode", name, stage.Type))
		}
	}
	limit, err := selectHosts(request.Limit, eval.built.Inventory)
	if err != nil {
		return nil, nil, err
	}
	diff := &plan.Diff{Partial: len(request.Steps) > 0 || limit != nil}
	due, err := op.duePlaybooks(diff)
	if err != nil {
		return nil, nil, err
	}

	names := request.Steps
	if len(names) > 0 {
		due = slices.DeleteFunc(due, func(step *plan.RunStep) bool { return !slices.Contains(names, step.Name()) })
	} else if len(due) == 0 {
		names = configuringPlaybooks(eval.pipeline)
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(due, func(step *plan.RunStep) bool { return step.Name() == name })
	})
	tried := plan.ScheduleAlone(plan.DiffRun, eval.plan, plan.Everywhere(plan.Manual, eval.desired), stagesNamed(eval.pipeline, names)...)
	if len(due) == 0 {
		diff.Events = nil
		diff.Holds = nil
	}
	tried.Steps = slices.Concat(due, tried.Steps)
	if len(tried.Steps) == 0 {
		return nil, nil, conflict(`no playbook is due, and none has on = ["update"]; name the steps to try, as in ` + "`muster diff STEP`")
	}
	for _, step := range tried.Steps {
		step.Work = step.Work.Within(limit)
	}
	return tried, diff, nil
}

// duePlaybooks are those that an apply would start, with the same hosts.
func (op *operation) duePlaybooks(diff *plan.Diff) ([]*plan.RunStep, error) {
	eval := op.eval
	if len(eval.plan.Events) == 0 {
		return nil, eval.unfetched
	}
	if eval.invalid != nil {
		return nil, eval.invalid
	}
	change, _, err := op.engine.schedule(eval)
	if err != nil {
		return nil, err
	}
	selections, err := eval.runInventory(eval.desired, change.Drained).Rehearse(eval.pipeline, change, eval.record)
	if err != nil {
		return nil, err
	}
	diff.Events = change.Events
	diff.Holds = []string{eval.change().ID(), eval.change().WindowID()}
	if eval.promotion.blocks {
		diff.Holds = append(diff.Holds, eval.promotion.id)
	}
	var playbooks []*plan.RunStep
	for i, step := range change.Steps {
		switch {
		case step.IsCheck() || !plan.HasWork(selections[i].Tasks):
		case step.Type == config.Ansible:
			playbooks = append(playbooks, step)
		default:
			diff.Unpreviewed = append(diff.Unpreviewed, step.Name())
		}
	}
	return playbooks, nil
}

// configuringPlaybooks are the drift block's, or else those that `apply --force` would run.
func configuringPlaybooks(pipeline *config.Pipeline) (names []string) {
	if pipeline.Drift != nil {
		return pipeline.Drift.Steps
	}
	for _, stage := range pipeline.Stages {
		if stage.Type == config.Ansible && slices.Contains(stage.On, plan.Update) {
			names = append(names, stage.Name)
		}
	}
	return names
}

// stagesNamed are in file order.
func stagesNamed(pipeline *config.Pipeline, names []string) []plan.Stage {
	return slices.DeleteFunc(targets.Stages(pipeline), func(stage plan.Stage) bool {
		return stage.Type == plan.CheckType || !slices.Contains(names, stage.Name)
	})
}

func (op *operation) takeDiff(ctx context.Context, tried *plan.Run, diff *plan.Diff) error {
	found, err := op.tryInCheckMode(ctx, tried)
	if err != nil {
		return err
	}
	diff.Time = found.Time
	diff.Steps = found.Steps
	if !slices.ContainsFunc(diff.Steps, func(step plan.StepDiff) bool { return step.Skipped == "" }) {
		return conflict(fmt.Sprintf("step %q would run on no host, so nothing was compared: %s", diff.Steps[0].Name, diff.Steps[0].Skipped))
	}
	if len(diff.Holds) > 0 {
		if err := op.engine.Journal.SaveDiff(diff); err != nil || !op.eval.plan.Repairs {
			return err
		}
	}
	// A look by hand adds no drift, which would start a repair. It may show that some is gone.
	for _, step := range diff.Steps {
		if err := op.engine.Verdicts.Mend(step.Name, step.Unchanged(), false); err != nil {
			return err
		}
	}
	return nil
}

// tryInCheckMode has nothing to pick up later, so whatever ends ctx also ends its jobs.
func (op *operation) tryInCheckMode(ctx context.Context, tried *plan.Run) (*plan.Diff, error) {
	engine := op.engine
	tried.Token = journal.NewToken(time.Now())
	options, err := engine.runOptions(op.eval, op.session, tried, op.eval.desired)
	if err != nil {
		return nil, err
	}
	options.Pipeline = run.InCheckMode(options.Pipeline)
	for _, step := range tried.Steps {
		if err := op.checkRunner(ctx, options.Pipeline, step); err != nil {
			return nil, err
		}
	}
	if err := engine.Journal.Withdraw(journal.StopChecks); err != nil {
		return nil, err
	}
	release, err := engine.Journal.AnnounceDiff()
	if err != nil {
		return nil, err
	}
	defer release()
	defer engine.awaitHosts()()

	trying, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	cancel := func() { stop(provision.ErrCancelled) }
	defer context.AfterFunc(ctx, cancel)()
	defer run.WatchRequest(engine.Journal, journal.StopChecks, cancel)()

	op.session.hosts.StageIn(hosts.InCopy)
	steps, err := run.Diff(trying, options, tried, op.eval.record)
	return &plan.Diff{Time: time.Now(), Steps: steps}, err
}

func isCancellation(err error) bool { return errors.Is(err, provision.ErrCancelled) }

package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory"
)

// Errand is what `muster run` is asked for.
type Errand struct {
	// Step names one. With AnyPlaybook it may name a playbook instead.
	Step        string
	AnyPlaybook bool
	// Limit is a pattern, or empty.
	Limit string
	Tags  []string
	Vars  map[string]string
}

// RunErrand runs one step now. It works during a pause, and applies nothing.
func (e *Engine) RunErrand(ctx context.Context, errand Errand) (Result, error) {
	op := &operation{engine: e, request: command(), vars: errand.Vars}
	var asked *plan.Run
	describe := func(context.Context) (err error) {
		asked, err = op.describeErrand(errand)
		return err
	}
	return op.perform(ctx,
		op.restoreJournal,
		op.readState,
		describe, // so that a mistake in the request disturbs nothing
		func(ctx context.Context) error { return op.finishOpenRunOrBe(ctx, asked) },
		op.readState,
		op.decideErrand,
		op.connect,
		describe,
		func(ctx context.Context) error { return op.audit(ctx, "run", describeAsked(asked)) },
		func(ctx context.Context) error { return op.startRun(ctx, asked, describeOverrides(asked)) },
	)
}

// finishOpenRunOrBe takes a request that is made again after a kill for the one that
// is still open, so that the step does not run twice.
func (op *operation) finishOpenRunOrBe(ctx context.Context, asked *plan.Run) error {
	store := op.engine.Journal
	open, err := store.OpenRun()
	if open == nil {
		return err
	}
	vars, err := store.Vars(open.ID)
	if err != nil {
		return err
	}
	isSame := open.IsSameErrand(asked) && slices.Equal(open.Overrides.Vars, asked.Overrides.Vars) && (vars == nil || maps.Equal(vars, op.vars))
	err = op.finishOpenRun(ctx)
	op.done = op.done || isSame && !op.restored
	return err
}

func (op *operation) decideErrand(context.Context) error {
	if err := op.takeApprovals(); err != nil {
		return err
	}
	facts, err := op.engine.facts(op.eval)
	finding, unread := op.engine.Journal.Finding()
	if err := cmp.Or(err, unread, op.eval.unfetched); err != nil {
		return err
	}
	if op.engine.holdOutlastsIdling(op.eval) && !op.engine.Journal.Asked(journal.Approval(finding.Hold.ID)) {
		facts.Hold = cmp.Or(facts.Hold, finding.Hold)
	}
	op.result.Decision = gate.DecideErrand(facts, op.request.Trigger)
	return nil
}

func (op *operation) describeErrand(errand Errand) (*plan.Run, error) {
	eval := op.eval
	if eval.unfetched != nil {
		return nil, eval.unfetched
	}
	overrides := plan.Overrides{Tags: errand.Tags, Vars: slices.Sorted(maps.Keys(errand.Vars))}
	pipeline := eval.pipeline
	stage := pipeline.Step(errand.Step)
	if stage == nil && errand.AnyPlaybook {
		overrides.Playbook = pipeline.FindPlaybook(errand.Step, eval.scope)
	}
	if stage == nil && overrides.Playbook == nil {
		return nil, noSuchStep(pipeline, errand.Step)
	}
	var err error
	if stage == nil {
		if pipeline, stage, err = pipeline.WithPlaybook(overrides.Playbook); err != nil {
			return nil, err
		}
	}
	if err := checkOverrides(stage, overrides); err != nil {
		return nil, err
	}

	work := plan.Everywhere(plan.Manual, eval.desired)
	work.Reason = "an operator asked for it"
	if work.Limit, err = selectHosts(errand.Limit, eval.built.Inventory); err != nil {
		return nil, err
	}
	if work.Limit != nil {
		work.Updated = work.Limit
	}
	run := plan.ScheduleAlone(plan.ManualRun, eval.plan, work, targets.Describe(stage))
	run.Overrides = overrides
	selections, err := eval.runInventory(eval.desired, run.Drained).Rehearse(pipeline, run, eval.record)
	if err == nil && len(selections[0].Tasks) == 0 {
		err = conflict(fmt.Sprintf("step %q would run on no host: %s", stage.Name, selections[0].Skipped))
	}
	return run, err
}

func checkOverrides(stage *config.Stage, overrides plan.Overrides) error {
	if len(overrides.Tags) > 0 && stage.Type != config.Ansible {
		return invalid(fmt.Sprintf("tags are for playbooks, and step %q is of type %s", stage.Name, stage.Type))
	}
	for _, name := range overrides.Vars {
		if name == "" || inventory.GroupName(name) != name {
			return invalid(fmt.Sprintf("%q is no name for a variable: write letters, digits and underscores, and no digit first", inventory.Printable(name)))
		}
	}
	return nil
}

func describeAsked(run *plan.Run) string {
	if overrides := describeOverrides(run); overrides != "" {
		return run.Steps[0].Name() + ", " + overrides
	}
	return run.Steps[0].Name()
}

// describeOverrides is the first line of the run's log.
func describeOverrides(run *plan.Run) string {
	var parts []string
	if limit := run.Steps[0].Work.Limit; limit != nil {
		parts = append(parts, "limited to "+plan.Summarise(limit))
	}
	if tags := run.Overrides.Tags; len(tags) > 0 {
		parts = append(parts, "with the tags "+strings.Join(tags, ", "))
	}
	if vars := run.Overrides.Vars; len(vars) > 0 {
		parts = append(parts, "with values for "+strings.Join(vars, ", "))
	}
	if playbook := run.Overrides.Playbook; playbook != nil && playbook.Upload != "" {
		parts = append(parts, "uploading "+playbook.Upload)
	}
	return strings.Join(parts, "; ")
}

// selectHosts gives nil for an empty pattern. A name that matches nothing is an error
// even beside others that do, since it is most likely misspelt.
func selectHosts(text string, inv *inventory.Inventory) ([]string, error) {
	if text == "" {
		return nil, nil
	}
	pattern, err := inventory.ParsePattern(text)
	if err != nil {
		return nil, invalid(err.Error())
	}
	for _, term := range pattern.Terms() {
		isName := !strings.ContainsAny(term, "*?[~")
		if isName && term != inventory.All && term != "ungrouped" && term != plan.Localhost && inv.Host(term) == nil && inv.Group(term) == nil {
			return nil, notFound(fmt.Sprintf("there is no host or group %q; `muster hosts` lists them", inventory.Printable(term)))
		}
	}
	names := plan.HostNames(pattern.Select(inv))
	if pattern.Names(plan.Localhost) && inv.Host(plan.Localhost) == nil {
		names = append(names, plan.Localhost)
	}
	if len(names) == 0 {
		return nil, notFound(fmt.Sprintf("%q matches no host; `muster hosts` lists the hosts and their groups", inventory.Printable(text)))
	}
	return names, nil
}

func noSuchStep(pipeline *config.Pipeline, name string) error {
	var names []string
	for _, stage := range pipeline.Stages {
		if !stage.IsCheck {
			names = append(names, stage.Name)
		}
	}
	if len(names) == 0 {
		return notFound(fmt.Sprintf("there is no step or playbook %q, and %s has no step", inventory.Printable(name), pipeline.Name))
	}
	return notFound(fmt.Sprintf("there is no step or playbook %q. %s", inventory.Printable(name), attr.Suggest(name, names)))
}

// pipelineOf adds the step of a playbook that was run by hand.
func (e *Engine) pipelineOf(run *plan.Run) (*config.Pipeline, error) {
	if run.Overrides.Playbook == nil {
		return e.pipeline, nil
	}
	pipeline, _, err := e.pipeline.WithPlaybook(run.Overrides.Playbook)
	return pipeline, err
}

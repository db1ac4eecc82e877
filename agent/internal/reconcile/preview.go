package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
)

// Preview is what an Apply would do.
type Preview struct {
	Changes []plan.Change
	Events  []string
	// Hold has no ID in the preview of a Terraform plan, which cannot be approved.
	Hold     *gate.Hold
	Steps    []PlannedStep
	Checks   []string
	Skipped  []plan.Note
	Warnings []string
	// AgainstState is set when the present state has stood in for an empty journal.
	AgainstState bool
	// Unknown says what only the Terraform apply will tell.
	Unknown []string
}

// PlannedStep is a step that would start.
type PlannedStep struct {
	Name, Type string
	Events     []string
	// Hosts is empty for a step on the controller, and a playbook with no limit.
	Hosts  []string
	Reason string
}

// Plan says what an Apply would do, and connects to the source alone.
func (e *Engine) Plan(ctx context.Context) (*Preview, error) {
	// A large record takes about as long to read as its state, so read both at once.
	verified := make(chan error, 1)
	go func() { verified <- e.Journal.Verify() }()
	state, unreadable := e.source.Read(ctx)
	if err := <-verified; err != nil {
		return nil, err
	}
	if unreadable != nil {
		if hold, _, _ := e.missingHold(unreadable); hold != nil {
			return &Preview{Changes: hold.Changes, Hold: hold}, nil
		}
		return nil, unreadable
	}
	e.fetch(ctx, always)
	eval, err := e.evaluateAsHeld(state, evaluateOptions{readOnly: true})
	if err == nil && (len(eval.plan.Guards) > 0 || e.delay(eval) != nil) && e.Journal.Empty() {
		// This stores the key, so that approve and apply will find the ID that is shown.
		eval, err = e.evaluator.evaluate(state, evaluateOptions{})
	}
	if err != nil {
		return nil, err
	}
	hold, err := e.previewHold(eval)
	if err != nil {
		return nil, err
	}
	preview := previewOf(eval, hold)
	if e.Journal.Empty() && e.pipeline.Bastion == config.OnBastion {
		preview.Warnings = append(preview.Warnings,
			"the journal is empty; if the bastion has a copy, apply starts from that, which plan does not connect to see")
	}
	err = e.previewSteps(eval, preview)
	if err != nil && hold == nil {
		return nil, err
	}
	if err != nil {
		// What is held is worth showing even so.
		preview.Warnings = append(preview.Warnings, stepsUnknown+err.Error())
	}
	return preview, nil
}

const stepsUnknown = "the steps cannot be worked out: "

// previewOf has no steps yet. The hold may be nil.
func previewOf(eval *evaluation, hold *gate.Hold) *Preview {
	preview := &Preview{
		Changes: eval.plan.Changes, Events: eval.plan.Events, Hold: hold, Skipped: eval.plan.Skipped,
		Warnings: slices.Clone(eval.built.Warnings),
	}
	if awaited := eval.promotion.hold; awaited != nil && (hold == nil || hold.ID != awaited.ID) {
		preview.Warnings = append(preview.Warnings, awaited.Guards[0].Reason)
	}
	return preview
}

func (e *Engine) previewHold(eval *evaluation) (*gate.Hold, error) {
	hold, err := e.standingHold(eval)
	if hold != nil || err != nil {
		return hold, err
	}
	finding, err := e.Journal.Finding()
	if finding.Hold.FoundByConnecting() && !e.Journal.Asked(journal.Approval(finding.Hold.ID)) {
		return finding.Hold, nil
	}
	if len(eval.plan.Events) == 0 {
		return eval.promotion.hold, err
	}
	return e.delay(eval), err
}

func (e *Engine) previewSteps(eval *evaluation, preview *Preview) error {
	if eval.invalid != nil || len(eval.plan.Events) == 0 {
		return eval.invalid
	}
	change, resumed, err := e.schedule(eval)
	if err != nil {
		return err
	}
	inv := eval.runInventory(eval.desired, change.Drained)
	selections, err := inv.Rehearse(e.pipeline, change, eval.record)
	if err != nil {
		return err
	}
	for i, step := range change.Steps {
		tasks := selections[i].Tasks
		if !plan.HasWork(tasks) {
			continue
		}
		if step.IsCheck() {
			preview.Checks = append(preview.Checks, step.Name())
			continue
		}
		planned := PlannedStep{Name: step.Name(), Type: step.Type, Events: step.Work.Events, Reason: step.Work.Reason}
		if !tasks[0].IsShared() || tasks[0].Limited || tasks[0].Slice > 0 {
			planned.Hosts = plan.HostsOf(tasks)
		}
		if resumed != nil && len(preview.Steps) == 0 {
			planned.Reason += "; resumes run " + resumed.ID
		}
		if selections[i].Conditional {
			planned.Reason += "; if its condition holds"
		}
		preview.Steps = append(preview.Steps, planned)
		if tasks[0].IsShared() && e.seesOldInventory(step, inv) {
			preview.Warnings = append(preview.Warnings, fmt.Sprintf("step %q runs its playbook on the hosts that stay, with an inventory "+
				`that still lists %s; to give it the new inventory, use on = ["after_remove"]`, step.Name(), plan.Summarise(step.Work.Removed)))
		}
		if strings.Contains(step.Work.Reason, plan.RepeatsCreate) {
			preview.Warnings = append(preview.Warnings, fmt.Sprintf("the create step %q has passed, and would run again; if it is not "+
				"safe to repeat, undo the edit, or give the step an upload or an ignore of its own", step.Name()))
		}
	}
	if gone := unnoticedRemovals(eval.plan, preview.Steps); len(gone) > 0 {
		preview.Warnings = append(preview.Warnings, fmt.Sprintf("%s would go, and no step would notice; "+
			`on = ["remove"] cleans up after a host, and on = ["after_remove"] tells the others`, plan.Summarise(gone)))
	}
	return nil
}

// seesOldInventory reports whether a playbook of the remove pass is not about the removed hosts.
func (e *Engine) seesOldInventory(step *plan.RunStep, inv *targets.RunInventory) bool {
	if !step.Work.Is(plan.Remove) {
		return false
	}
	names, _ := inv.View(step.Work, nil, nil).NamesRemoved(e.pipeline.Step(step.Name()))
	return !names
}

// unnoticedRemovals names the hosts that go, if no step that could act on that would start.
func unnoticedRemovals(planned *plan.Plan, steps []PlannedStep) []string {
	notices := func(event string) bool {
		return event == plan.Remove || event == plan.AfterRemove || event == plan.Update
	}
	if slices.ContainsFunc(steps, func(step PlannedStep) bool { return slices.ContainsFunc(step.Events, notices) }) {
		return nil
	}
	var gone []string
	for _, change := range planned.Changes {
		if change.Action == plan.Remove {
			gone = append(gone, change.Name)
		}
	}
	return gone
}

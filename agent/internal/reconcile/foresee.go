package reconcile

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// Foresee says what an Apply would do once some Terraform plans have been applied. It
// needs no journal: with an empty one, the present state counts as applied.
func (e *Engine) Foresee(ctx context.Context, terraformPlans []io.Reader) (*Preview, error) {
	if err := e.Journal.Verify(); err != nil {
		return nil, err
	}
	sight, err := e.source.Foresee(ctx, terraformPlans)
	if err != nil {
		return nil, err
	}
	e.fetch(ctx, always)
	options := evaluateOptions{readOnly: true}
	var warnings []string
	againstState := e.Journal.Empty()
	if againstState {
		present, err := e.evaluatePresent(ctx, sight)
		if err != nil {
			return nil, fmt.Errorf("the journal is empty, and the present state cannot stand in for it: %w", err)
		}
		warnings = present.state.Warnings
		options.key = present.key
		options.record = &plan.Record{}
		present.adoptInto(options.record)
	}
	eval, unknown, err := e.evaluateForeseen(sight, options)
	if err != nil {
		return nil, err
	}
	for _, doubt := range sight.Doubts(eval.built, len(unknown) > 0) {
		unknown = append(unknown, doubt.Sentence)
		if doubt.HidesHosts {
			eval.plan.Guards = append(eval.plan.Guards, unknownGuards(sight, doubt.Sentence)...)
		}
	}
	preview := previewOf(eval, nil)
	if len(eval.plan.Guards) > 0 {
		preview.Hold = &gate.Hold{Guards: eval.plan.Guards}
	}
	preview.AgainstState = againstState
	preview.Unknown = unknown
	if err := e.foreseeSteps(ctx, sight, eval, preview); err != nil {
		return nil, err
	}
	preview.Skipped = slices.DeleteFunc(preview.Skipped, func(note plan.Note) bool { return note.Reason == unknownReason })
	for _, warning := range warnings {
		if !slices.Contains(preview.Warnings, warning) {
			preview.Warnings = append(preview.Warnings, warning)
		}
	}
	return preview, nil
}

// foreseeSteps fails if it is the plans that leave the steps unable to run. What was wrong
// before, such as a secret that only this job lacks, or may be mended by a value that is
// not known yet, is reported as unknown.
func (e *Engine) foreseeSteps(ctx context.Context, sight *desired.Foresight, eval *evaluation, preview *Preview) error {
	problem := e.previewSteps(eval, preview)
	if problem == nil && preview.AgainstState && len(eval.plan.Events) == 0 {
		// Without a journal no edit is an event, so nothing has been rehearsed.
		problem = e.rehearseCreate(eval.state)
	}
	if problem == nil {
		return nil
	}
	if preview.Hold == nil && sight.IsCertain() {
		if present, err := sight.Present(ctx); err == nil && e.rehearseCreate(present) == nil {
			return fmt.Errorf("after the Terraform apply, no step could run: %w", problem)
		}
	}
	preview.Unknown = append(preview.Unknown, stepsUnknown+problem.Error())
	return nil
}

func (e *Engine) rehearseCreate(state *desired.State) error {
	eval, err := e.evaluator.evaluate(state, evaluateOptions{readOnly: true, record: &plan.Record{}})
	if err != nil {
		return err
	}
	return e.previewSteps(eval, &Preview{})
}

func (e *Engine) evaluatePresent(ctx context.Context, sight *desired.Foresight) (*evaluation, error) {
	state, err := sight.Present(ctx)
	if err != nil {
		return nil, err
	}
	return e.evaluator.evaluate(state, evaluateOptions{readOnly: true})
}

const unknownReason = "known only after the Terraform apply"

// evaluateForeseen keeps the hosts that seem to go only because an output is not known
// yet, and gives sentences that say so. They are held if their going would be, and the
// plans do destroy something.
func (e *Engine) evaluateForeseen(sight *desired.Foresight, options evaluateOptions) (eval *evaluation, unknown []string, err error) {
	planned, unlistable := e.evaluator.evaluate(sight.Planned, options)
	if sight.Assumed == nil {
		return planned, nil, unlistable
	}
	assumed, err := e.evaluator.evaluate(sight.Assumed, options)
	if err != nil {
		return planned, nil, unlistable //nolint:nilerr // An assumption that does not work out is left aside.
	}
	outputs := "the output " + plan.Summarise(sight.Unknown) + " will be known only after the Terraform apply"
	if len(sight.Unknown) > 1 {
		outputs = "the outputs " + plan.Summarise(sight.Unknown) + " will be known only after the Terraform apply"
	}
	if unlistable != nil {
		sentence := outputs + ", so any host may come, change or go"
		assumed.plan.Guards = append(assumed.plan.Guards, unknownGuards(sight, sentence)...)
		return assumed, []string{sentence}, nil //nolint:nilerr // hosts that cannot be listed yet are what the preview reports
	}

	var names []string
	for _, host := range goneOnlyFrom(planned, assumed) {
		names = append(names, host.Name)
		options.unknown = append(options.unknown, plan.Absent{Host: host, Reason: unknownReason})
	}
	if len(names) == 0 {
		return planned, nil, nil
	}
	if eval, err = e.evaluator.evaluate(sight.Planned, options); err != nil {
		return nil, nil, err
	}
	sentence := outputs + ", so it is unknown what becomes of " + plan.Summarise(names)
	if len(planned.plan.Guards) > len(eval.plan.Guards) {
		eval.plan.Guards = append(eval.plan.Guards, unknownGuards(sight, sentence)...)
	}
	return eval, []string{sentence}, nil
}

// unknownGuards are none for plans that destroy nothing, since no machine can go then.
func unknownGuards(sight *desired.Foresight, sentence string) []plan.Guard {
	if len(sight.Destroyed) == 0 {
		return nil
	}
	return []plan.Guard{{Name: "unknown_hosts", Reason: sentence + ", and the plan destroys or replaces " + plan.Summarise(sight.Destroyed)}}
}

// goneOnlyFrom lists the applied hosts that one evaluation removes, and another keeps.
func goneOnlyFrom(one, other *evaluation) (hosts []*inventory.Host) {
	kept := other.record.Survivors(other.desired)
	members := one.record.ByName()
	for _, change := range one.plan.Changes {
		if change.Action == plan.Remove && kept[change.Name] && members[change.Name] != nil {
			hosts = append(hosts, members[change.Name].Host)
		}
	}
	return hosts
}

// Leaving names the live hosts that a Terraform plan would destroy or replace.
func (e *Engine) Leaving(ctx context.Context, terraformPlan io.Reader) ([]string, error) {
	sight, err := e.source.Foresee(ctx, []io.Reader{terraformPlan})
	if err != nil {
		return nil, err
	}
	before, err := e.evaluateNow(ctx)
	if err != nil {
		return nil, err
	}
	options := evaluateOptions{readOnly: true, key: before.key, record: &plan.Record{}}
	before.adoptInto(options.record)
	_, unknown, err := e.evaluateForeseen(sight, options)
	switch {
	case err != nil:
		return nil, err
	case len(sight.Destroyed) == 0 && len(unknown) > 0:
		return nil, nil
	case sight.Uncounted && len(unknown) > 0:
		// An address that turns unknown marks its host. A list that does marks none.
		return nil, fmt.Errorf("%s; name the hosts to drain", unknown[0])
	}
	after, err := e.evaluator.evaluate(sight.Planned, evaluateOptions{readOnly: true})
	if err != nil {
		return nil, err
	}
	return plan.Leaving(before.desired, after.desired), nil
}

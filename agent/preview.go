package agent

import (
	"context"
	"io"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// Plan says what an apply would do, and connects to the source alone. Given a
// Terraform plan, it says what would follow once that has been applied.
func (r *Reconciler) Plan(ctx context.Context, terraformPlan io.Reader) (*Preview, error) {
	// A large record takes about as long to read as its state, so read both at once.
	verified := make(chan error, 1)
	go func() { verified <- r.journal.Verify() }()
	state, err := r.stateToPreview(ctx, terraformPlan)
	if failure := <-verified; failure != nil {
		return nil, failure
	}
	if err != nil {
		if hold, _, _ := r.missingHold(err); hold != nil {
			return r.describe(hold.Changes, hold), nil
		}
		return nil, err
	}
	s, err := r.survey(state, surveyOptions{readOnly: true})
	if err == nil && len(s.plan.Guards) > 0 && terraformPlan == nil && r.journal.Empty() {
		// The ID that is shown must be the one that approve and apply will find.
		s, err = r.survey(state, surveyOptions{})
	}
	if err != nil {
		return nil, err
	}
	hold, err := r.previewHold(s, terraformPlan != nil)
	if err != nil {
		return nil, err
	}
	preview := r.describe(s.plan.Changes, hold)
	preview.Events = append(preview.Events, s.plan.Events...)
	preview.Skipped, preview.Warnings = viewNotes(s.plan.Skipped), s.built.Warnings

	if r.journal.Empty() && r.pipeline.Bastion == config.OnBastion {
		preview.Warnings = append(slices.Clone(preview.Warnings),
			"the journal is empty; if the bastion has a copy, apply starts from that, which plan does not connect to see")
	}

	if err = s.invalid; err == nil && len(s.plan.Events) > 0 {
		err = r.previewSteps(s, preview)
	}
	switch {
	case err == nil:
	case hold == nil && terraformPlan == nil:
		return nil, err
	default:
		// What is held, or not yet known, is worth showing even so.
		preview.Warnings = append(slices.Clone(preview.Warnings), "the steps cannot be worked out: "+err.Error())
	}
	return preview, nil
}

func (r *Reconciler) stateToPreview(ctx context.Context, terraformPlan io.Reader) (*desired.State, error) {
	if terraformPlan != nil {
		return r.reader.Preview(ctx, terraformPlan)
	}
	return r.reader.Read(ctx)
}

func (r *Reconciler) previewHold(s *survey, hypothetical bool) (*journal.Hold, error) {
	if hypothetical {
		if len(s.plan.Guards) == 0 {
			return nil, nil
		}
		return &journal.Hold{Guards: s.plan.Guards}, nil
	}
	hold, err := r.standingHold(s)
	if hold != nil || err != nil {
		return hold, err
	}
	phase, err := r.journal.Phase()
	if hold = phase.Hold; hold != nil && foundByConnecting(hold) && !r.journal.Asked(journal.Approval(hold.ID)) {
		return hold, err
	}
	return nil, err
}

func (r *Reconciler) describe(changes []plan.Change, hold *journal.Hold) *Preview {
	preview := &Preview{
		Added: []Change{}, Updated: []Change{}, Replaced: []Change{}, Removed: []Change{},
		Steps: []PlannedStep{}, Events: []string{}, Checks: []string{}, Skipped: []HostNote{},
	}
	if hold != nil {
		preview.Held = viewHold(hold)
		preview.Held.Changes = nil
	}
	lists := map[string]*[]Change{
		plan.Add: &preview.Added, plan.Update: &preview.Updated, plan.Replace: &preview.Replaced, plan.Remove: &preview.Removed,
	}
	for _, change := range changes {
		*lists[change.Action] = append(*lists[change.Action], Change(change))
	}
	return preview
}

func (r *Reconciler) previewSteps(s *survey, preview *Preview) error {
	run := r.schedule(s)
	last, err := r.journal.LatestChange()
	if err != nil {
		return err
	}
	resumed := resume(run, last)
	layouts, err := r.rehearse(run, r.newFleet(s, s.desired, run.Drained), s.record)
	if err != nil {
		return err
	}
	for i, step := range run.Steps {
		l := layouts[i]
		if !slices.ContainsFunc(l.tasks, func(task *journal.Task) bool { return !task.Inherited }) {
			continue
		}
		if step.Type == journal.CheckType {
			preview.Checks = append(preview.Checks, step.Step)
			continue
		}
		planned := PlannedStep{Name: step.Step, Type: step.Type, Events: step.Events, Hosts: []string{}, Reason: step.Reason}
		if step.Type != config.Ansible || l.tasks[0].Limited {
			planned.Hosts = append(planned.Hosts, placesOf(l.tasks)...)
		}
		if resumed && len(preview.Steps) == 0 {
			planned.Reason += "; resumes run " + last.ID
		}
		if l.conditional {
			planned.Reason += "; if its condition holds"
		}
		preview.Steps = append(preview.Steps, planned)
	}
	return nil
}

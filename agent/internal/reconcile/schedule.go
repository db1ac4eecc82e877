package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/filetree"
	"github.com/muster/muster/internal/timetable"
)

// Appointment is a step's schedule, or the drift block's, and where it stands.
type Appointment struct {
	journal.Appointment
	// Name is the step's, or journal.DriftAppointment.
	Name string
	// Next is in the past while it is due. However many times were missed, it is due once.
	Next time.Time
}

// clockSetBack is how far in the future a start must lie to be put down to a wrong clock.
// A smaller step back must not bring the same time round again.
const clockSetBack = 24 * time.Hour

// Appointments are in file order, with drift last. A schedule that is new counts from now.
func (e *Engine) Appointments(now time.Time) ([]Appointment, error) {
	var appointments []Appointment
	var stored journal.Appointments
	var err error
	add := func(name string, schedule *timetable.Schedule) {
		if schedule == nil {
			return
		}
		if appointments == nil {
			stored, err = e.Journal.Appointments()
		}
		known := stored[name]
		if known.Schedule != schedule.String() || known.Since.Sub(now) > clockSetBack {
			known = journal.Appointment{Schedule: schedule.String(), Since: now}
		}
		appointments = append(appointments, Appointment{Appointment: known, Name: name, Next: schedule.Next(known.Since)})
	}
	for _, stage := range e.pipeline.Stages {
		add(stage.Name, stage.Schedule)
	}
	if drift := e.pipeline.Drift; drift != nil {
		add(journal.DriftAppointment, drift.Schedule)
	}
	return appointments, err
}

// NextAlarm is when the clock alone next gives the daemon something to do. It is zero for never.
func (e *Engine) NextAlarm(now time.Time) time.Time {
	// A journal that cannot be read is reported by RunDue.
	appointments, _ := e.Appointments(now)
	pause, _ := e.Journal.Paused(now)
	times := []time.Time{pause.Until}
	if window := e.pipeline.Window; window != nil {
		times = append(times, window.Opens.Next(now))
	}
	for _, appointment := range appointments {
		times = append(times, appointment.Next)
	}
	times = slices.DeleteFunc(times, func(moment time.Time) bool { return !moment.After(now) })
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// RunDue runs the scheduled step that has been due longest, or looks for drift. One that
// cannot start stays due, and the others go first. It reports whether any was carried out.
func (e *Engine) RunDue(ctx context.Context) (result Result, done bool, err error) {
	due, err := e.dueAppointments(time.Now())
	for _, appointment := range due {
		op := &operation{engine: e}
		var obstacle string
		var failure error
		result, failure = op.perform(ctx,
			op.finishOpenRun,
			op.readState,
			op.decideErrand,
			func(context.Context) error {
				obstacle = op.obstacleTo(appointment.Name)
				op.done = obstacle != ""
				return nil
			},
			op.connect,
			op.decideErrand, // the bastion may have brought a pause
			func(ctx context.Context) error { return op.keep(ctx, appointment.Name) },
		)
		if failure == nil && op.changed || ctx.Err() != nil {
			return result, true, failure
		}
		if failure != nil {
			obstacle = failure.Error()
		}
		unnoted := e.editAppointment(appointment.Name, func(a *journal.Appointment) { a.Problem = cmp.Or(obstacle, result.Decision.Reason) })
		err = cmp.Or(err, failure, unnoted)
	}
	return result, false, err
}

// dueAppointments also stores those that are new, so that their first time is not lost to a restart.
func (e *Engine) dueAppointments(now time.Time) ([]Appointment, error) {
	appointments, err := e.Appointments(now)
	if err != nil {
		return nil, err
	}
	if len(appointments) == 0 {
		return nil, e.Journal.DropAppointments()
	}
	err = e.Journal.EditAppointments(func(stored journal.Appointments) bool {
		before := len(stored)
		maps.DeleteFunc(stored, func(name string, _ journal.Appointment) bool {
			return !slices.ContainsFunc(appointments, func(appointment Appointment) bool { return appointment.Name == name })
		})
		changed := len(stored) < before
		for _, appointment := range appointments {
			if was := stored[appointment.Name]; was.Schedule != appointment.Schedule || was.Since.Sub(now) > clockSetBack {
				stored[appointment.Name] = appointment.Appointment
				changed = true
			}
		}
		return changed
	})
	if err != nil {
		return nil, err
	}
	due := slices.DeleteFunc(appointments, func(appointment Appointment) bool { return appointment.Next.After(now) })
	slices.SortStableFunc(due, func(a, b Appointment) int { return a.Next.Compare(b.Next) })
	return due, nil
}

func (e *Engine) editAppointment(name string, edit func(*journal.Appointment)) error {
	return e.Journal.EditAppointments(func(stored journal.Appointments) bool {
		was, known := stored[name]
		if !known {
			return false
		}
		now := was
		edit(&now)
		stored[name] = now
		return now != was
	})
}

// noteErrand is called when a scheduled run starts or is picked up, and when it ends.
func (e *Engine) noteErrand(run *plan.Run) error {
	if run.Kind != plan.ScheduledRun {
		return nil
	}
	return e.editAppointment(run.Steps[0].Name(), func(a *journal.Appointment) {
		*a = journal.Appointment{Schedule: a.Schedule, Since: run.Started, Run: run.ID, Result: run.Result}
	})
}

// obstacleTo says why an appointment must wait although no hold stands, if it must.
func (op *operation) obstacleTo(name string) string {
	eval := op.eval
	switch {
	case eval.record.Time.IsZero():
		return "nothing is applied yet"
	case name == journal.DriftAppointment && op.hasRepairFailed():
		return "the last repair has not passed; `muster retry` goes on with it"
	case !eval.plan.HasChange():
		return ""
	case name == journal.DriftAppointment:
		return "a change is not applied yet, and would be taken for drift"
	case op.wouldApplyEarly(eval.pipeline.Step(name)):
		return "it would carry out part of a change that is not applied yet"
	}
	return ""
}

// hasRepairFailed matters since a new look would find the files in order, and so hide the failure.
func (op *operation) hasRepairFailed() bool {
	last, _ := op.engine.Journal.LatestChange() // the decision has read it
	return op.eval.plan.Repairs && last.IsUnfinished() && last.Digest == op.eval.plan.Digest
}

// wouldApplyEarly reports whether the step, or one that shares a file with it, is due as an update.
func (op *operation) wouldApplyEarly(stage *config.Stage) bool {
	eval := op.eval
	// A step whose files cannot be named fails by itself.
	own, _, _ := eval.files.roots(stage, eval.scope)
	return slices.ContainsFunc(eval.plan.Work, func(work plan.Work) bool {
		others, _, _ := eval.files.roots(eval.pipeline.Step(work.Step), eval.scope)
		return work.Is(plan.Update) && (work.Step == stage.Name || filetree.Overlap(own, others))
	})
}

func (op *operation) keep(ctx context.Context, name string) error {
	if name == journal.DriftAppointment {
		return op.lookForDrift(ctx)
	}
	eval := op.eval
	stage := eval.pipeline.Step(name)
	work := plan.OnApplied(plan.Scheduled, eval.record, eval.desired)
	work.Reason = "its schedule is " + stage.Schedule.String()
	return op.startRun(ctx, plan.ScheduleAlone(plan.ScheduledRun, eval.plan, work, targets.Describe(stage)), "")
}

func (op *operation) lookForDrift(ctx context.Context) error {
	engine := op.engine
	eval := op.eval
	work := plan.OnApplied(plan.Drift, eval.record, eval.desired)
	stages := stagesNamed(engine.pipeline, engine.pipeline.Drift.Steps)
	diff, err := op.tryInCheckMode(ctx, plan.ScheduleAlone(plan.DiffRun, eval.plan, work, stages...))
	if ctx.Err() != nil || err != nil && !isCancellation(err) {
		return err
	}
	if err == nil {
		diff.Skipped = eval.plan.Skipped
		for i, step := range diff.Steps {
			if step.Skipped != "" && step.Skipped != targets.ConditionIsFalse {
				diff.Steps[i].Problem = fmt.Sprintf("step %q ran on no host: %s", step.Name, step.Skipped)
			}
		}
		if err := engine.Verdicts.RecordDrift(diff); err != nil {
			return err
		}
	}
	op.changed = true
	return engine.editAppointment(journal.DriftAppointment, func(a *journal.Appointment) {
		*a = journal.Appointment{Schedule: a.Schedule, Since: time.Now()}
	})
}

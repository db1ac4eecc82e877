package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/provision/ssh"
)

// mandate is who asks for a reconcile, and what they allow.
type mandate struct {
	ApplyOptions
	// attended is an operator's command, which repeats a failed run and runs
	// the checks even when nothing has changed. The daemon does neither.
	attended bool
	// retry is an operator's word, left for the daemon, to repeat a failed run.
	retry bool
	// backedOff lets the daemon repeat what is safe to: a check, a step that
	// never started, and the steps that pending hosts owe.
	backedOff bool
	// unpoked keeps a daemon with trigger = "poke" from taking up a new change.
	unpoked bool
	// errand, if set, is done once the journal is in step with the bastion's, in
	// place of planning.
	errand func(context.Context, *survey, *session) error
}

// errAgain asks for another look, because the journal has moved on.
var errAgain = errors.New("look again")

// reconcile is one pass of the loop. The caller holds the journal's lock.
func (r *Reconciler) reconcile(ctx context.Context, m mandate) (outcome Outcome, err error) {
	for {
		if err = r.pass(ctx, m, &outcome); !errors.Is(err, errAgain) {
			return outcome, err
		}
	}
}

func (r *Reconciler) pass(ctx context.Context, m mandate, outcome *Outcome) error {
	open, err := r.openRun()
	if err != nil {
		return err
	}
	if open == nil {
		if err := r.takeApprovals(); err != nil {
			return err
		}
	}
	state, err := r.settledState(ctx, m)
	if err != nil {
		if err = r.withoutState(err, open == nil && m.errand == nil); err == nil {
			outcome.Recorded = "the hosts of the missing state have been forgotten"
		}
		return err
	}
	s, err := r.survey(state, surveyOptions{force: m.Force})
	if err != nil {
		return err
	}
	r.publishSurvey(s)

	// What can be decided here is, so that a hold needs no bastion. An empty
	// journal decides nothing before it has seen the bastion's.
	if open == nil && m.errand == nil && (!r.journal.Empty() || r.pipeline.Bastion != config.OnBastion) {
		if proceed, err := r.decide(s, m); !proceed {
			return err
		}
	}
	if open == nil && m.errand == nil && s.plan.Vacant {
		return r.vacate(ctx, s, m, outcome)
	}

	sess, err := r.join(ctx, s)
	if err != nil {
		return err
	}
	defer sess.close()
	switch {
	case open != nil:
		if err := r.continueRun(ctx, s, sess, open, outcome); err != nil {
			return err
		}
		return errAgain
	case m.errand != nil:
		return m.errand(ctx, s, sess)
	}
	if proceed, err := r.decide(s, m); !proceed {
		return r.shareHold(ctx, sess, err)
	}
	if len(s.plan.Events) > 0 {
		return r.startRun(ctx, s, sess, m, outcome)
	}
	if err := r.note(ctx, s, sess); err != nil || !m.attended || len(outcome.Runs) > 0 {
		return err
	}
	outcome.Checks, err = r.runChecks(ctx, s, sess, untilTimeout)
	return err
}

func (r *Reconciler) openRun() (*journal.Run, error) {
	run, err := r.journal.Latest(nil)
	if err != nil || run == nil || run.Result != journal.Running {
		return nil, err
	}
	return run, nil
}

func (r *Reconciler) settledState(ctx context.Context, m mandate) (*desired.State, error) {
	if !m.attended {
		return r.reader.Settled(ctx)
	}
	return r.reader.Await(ctx, m.Wait, func(wait *desired.WaitError) { r.notice(wait.Reason) })
}

func (r *Reconciler) publishSurvey(s *survey) {
	if was := r.latest.Swap(s); was == nil || !slices.Equal(was.built.Warnings, s.built.Warnings) {
		for _, warning := range s.built.Warnings {
			r.warn(warning)
		}
	}
}

// decide says whether there is anything to do, or why it may not be done.
func (r *Reconciler) decide(s *survey, m mandate) (proceed bool, err error) {
	if r.journal.Asked(journal.Pause) {
		return false, &WaitingError{pausedReason}
	}
	if err := r.guard(s); err != nil {
		return false, err
	}
	if s.invalid != nil {
		return false, s.invalid
	}
	if m.ExpectApplied && (r.journal.Empty() || slices.Contains(s.plan.Events, plan.Create) && !s.plan.CatchUp) {
		return false, &WaitingError{"nothing is recorded as applied, so this would be a create, which --expect-applied forbids; " +
			"restore the state directory, or run `muster adopt` if these hosts are set up"}
	}
	if m.attended {
		return true, nil
	}
	if len(s.plan.Events) == 0 {
		return !s.plan.Recorded, nil
	}
	if s.plan.CatchUp {
		return m.retry || m.backedOff, nil
	}
	last, err := r.journal.LatestChange()
	if err != nil {
		return false, err
	}
	if last != nil && last.Basis == s.plan.Basis && last.Result != journal.Passed {
		if m.retry || last.Approved || last.Repeatable && m.backedOff {
			return true, nil
		}
		return false, runError{last}
	}
	if m.unpoked && !m.retry {
		return false, &WaitingError{`there is a change to apply, and trigger = "poke" leaves it for a webhook or for ` + "`muster apply`"}
	}
	return true, nil
}

// join opens a session, takes the bastion's lock, and brings this journal in
// step with the bastion's.
func (r *Reconciler) join(ctx context.Context, s *survey) (*session, error) {
	sess, err := r.openSession(s.built, s.built.Inventory)
	if err != nil {
		return nil, err
	}
	if err := r.catchUp(ctx, sess); err != nil {
		sess.close()
		return nil, keyHoldOr(err)
	}
	return sess, nil
}

func (r *Reconciler) catchUp(ctx context.Context, sess *session) error {
	if err := sess.lockBastion(ctx); err != nil {
		return err
	}
	mirror, err := sess.fetchMirror(ctx)
	if mirror == nil {
		return err
	}
	if !r.journal.Empty() {
		if !r.journal.Behind(mirror) {
			return nil
		}
		hold := aheadHold(mirror)
		if !r.journal.Asked(journal.Approval(hold.ID)) {
			return holdError(hold)
		}
	}
	if err := sess.restore(mirror); err != nil {
		return err
	}
	r.notice("the journal has been restored from the bastion")
	return errAgain
}

// shareHold leaves the key on the bastion when the very first change is held.
// The hold's ID depends on it, and the approval may come from another runner.
func (r *Reconciler) shareHold(ctx context.Context, sess *session, cause error) error {
	if _, held := errors.AsType[*HeldError](cause); held && r.journal.Empty() {
		if err := sess.mirror(ctx); err != nil {
			r.warn(err.Error())
		}
	}
	return cause
}

// note records a state that starts no run, such as a new serial or a moved
// block. sess may be nil.
func (r *Reconciler) note(ctx context.Context, s *survey, sess *session) error {
	if err := r.writeLocalCopy(s.built.Inventory); err != nil || s.plan.Recorded {
		return err
	}
	if sess != nil {
		if err := sess.Publish(ctx, s.built.Inventory); err != nil {
			return err
		}
	}
	if err := r.editRecord(func(record *plan.Record) { record.Accept(s.desired, time.Now()) }); err != nil {
		return err
	}
	if err := r.moveOn(); err != nil || sess == nil {
		return err
	}
	return sess.mirror(ctx)
}

// vacate records that the hosts are all gone. No step could run on nothing, and
// the bastion may well be gone with them.
func (r *Reconciler) vacate(ctx context.Context, s *survey, m mandate, outcome *Outcome) error {
	sess, err := r.join(ssh.WithWait(ctx, 0), s)
	_, waiting := errors.AsType[*WaitingError](err)
	_, held := errors.AsType[*HeldError](err)
	switch {
	case err == nil:
		defer sess.close()
	case waiting || held || errors.Is(err, errAgain):
		return err
	}
	if proceed, err := r.decide(s, m); !proceed {
		return err
	}
	if len(s.record.Members) > 0 && !s.plan.Recorded {
		if len(s.plan.Changes) > 0 {
			outcome.Recorded = "no applied host is left, so no step ran; the next hosts to appear are a create"
		}
		return errors.Join(r.note(ctx, s, sess), r.forgetHealth())
	}
	if r.journal.Empty() && len(s.built.Inventory.Hosts) == 0 {
		r.warn("the state has no hosts and no clusters, so no step runs; `muster hosts` says what it holds")
	} else if err := r.note(ctx, s, sess); err != nil {
		return err
	}
	if m.attended && sess != nil && r.journal.Empty() {
		outcome.Checks, err = r.runChecks(ctx, s, sess, untilTimeout)
		return err
	}
	return nil
}

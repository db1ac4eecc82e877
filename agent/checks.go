package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// persistence is how long checks outside a run are tried.
type persistence bool

const (
	untilTimeout persistence = true
	justOnce     persistence = false
)

// A gate asks again soon at first, since most services come up at once.
const (
	firstProbePause   = 200 * time.Millisecond
	longestProbePause = 3 * time.Second
)

// Check runs every check once, changes nothing on the hosts, and needs no lock.
// It gives an error when any of them fails.
func (r *Reconciler) Check(ctx context.Context) ([]RunStep, error) {
	if err := r.journal.Verify(); err != nil {
		return nil, err
	}
	state, err := r.reader.Read(ctx)
	if err != nil {
		return nil, err
	}
	s, err := r.survey(state, surveyOptions{readOnly: true})
	if err != nil {
		return nil, err
	}
	sess, err := r.openSession(s.built, s.built.Inventory)
	if err != nil {
		return nil, err
	}
	defer sess.close()
	return r.runChecks(ctx, s, sess, justOnce)
}

func (r *Reconciler) checks() []*config.Stage {
	return slices.DeleteFunc(slices.Clone(r.pipeline.Stages), func(stage *config.Stage) bool { return !stage.IsCheck })
}

// runChecks is a run that has only checks, and so leaves no entry in the journal.
func (r *Reconciler) runChecks(ctx context.Context, s *survey, sess *session, how persistence) ([]RunStep, error) {
	run := newRun(nil)
	for _, check := range r.checks() {
		run.Steps = append(run.Steps, newStep(check, plan.Work{}))
	}
	if len(run.Steps) == 0 {
		return nil, nil
	}
	f := r.newFleet(s, s.desired, s.plan.Drained)
	layouts, err := r.rehearse(run, f, s.record)
	if err != nil {
		return nil, err
	}
	if err := sess.Verify(ctx, hostsToVerify(run, layouts, f)); err != nil && how == untilTimeout {
		return nil, keyHoldOr(err)
	}
	book, err := r.openLedger(run, func(error) {})
	if err != nil {
		return nil, err
	}
	book.learn(s, sess.access, f.desired)
	x := &execution{Reconciler: r, ledger: book, sess: sess, fleet: f, record: s.record, seen: s.state, once: how == justOnce}

	var failures []error
	for i := range run.Steps {
		if err := x.step(ctx, i); err != nil {
			failures = append(failures, errors.New(book.mask.hide(err.Error())))
			if how == untilTimeout || ctx.Err() != nil {
				break
			}
		}
	}
	return viewRun(run).Steps, errors.Join(failures...)
}

// probeAll waits for a check to pass at each of its places.
func (s *stepRun) probeAll(ctx context.Context, check *config.Stage, view *stageView, tasks []*journal.Task) {
	deadline := time.Now().Add(check.Timeout)
	// Every place waits at once, so that none is out of time before its turn;
	// only the probes themselves are limited.
	turns := make(chan struct{}, cmp.Or(check.Parallel, defaultParallel))
	forEach(tasks, -1, func(task *journal.Task) {
		started := time.Now()
		if check == s.stage {
			s.emit(Event{Kind: HostStarted, Step: check.Name, Host: task.Host})
		}
		s.mask.add(check.Secrets(view.scope, view.hosts[task.Host]))
		err := s.await(ctx, check, task.Host, deadline, func() error {
			turns <- struct{}{}
			defer func() { <-turns }()
			return probe(ctx, s.sess, check, view, task.Host)
		})
		s.edit(func() {
			switch {
			case err == nil:
				task.Result, task.Message = journal.Passed, ""
			case errors.Is(err, errVanished):
				task.Result, task.Message = journal.Skipped, err.Error()
			case ctx.Err() != nil:
				task.Result = journal.Cancelled
			default:
				task.Result, task.Message, s.causes[task] = journal.Failed, s.mask.hide(err.Error()), err
				task.Tolerable = view.hosts[task.Host] != nil
			}
		})
		if check == s.stage {
			s.emit(Event{
				Kind: HostEnded, Step: check.Name, Host: task.Host, Result: task.Result, Text: task.Message, Duration: time.Since(started),
			})
		}
	})
}

// await repeats a probe until it has passed often enough in a row. A try that
// is under way at the deadline may finish, so the error is always the probe's.
func (s *stepRun) await(ctx context.Context, check *config.Stage, place string, deadline time.Time, try func() error) error {
	var told string
	passes := 0
	for pause := firstProbePause; ; pause = min(2*pause, longestProbePause, max(check.Period, firstProbePause)) {
		err := try()
		if passes++; err != nil {
			passes = 0
		}
		_, misconfigured := errors.AsType[*config.Error](err)
		switch {
		case passes >= check.SuccessThreshold && err == nil || s.once || misconfigured || len(changedKeys(err)) > 0:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && !time.Now().Before(deadline):
			return fmt.Errorf("%w (tried for %s)", err, check.Timeout)
		case err != nil && err.Error() != told:
			told = err.Error()
			s.remark(s.entry.Step, place, "not yet: "+told)
		}
		if err := sleep(ctx, min(pause, max(time.Until(deadline), firstProbePause))); err != nil {
			return err
		}
		if place != nowhere && s.hasVanished(ctx, place) {
			return errVanished
		}
	}
}

// probe tries each of a check's probes once, from one place.
func probe(ctx context.Context, sess *session, check *config.Stage, view *stageView, place string) error {
	host := view.hosts[place]
	probes, err := check.Probes(view.scope, host)
	if err != nil {
		return err
	}
	for _, p := range probes {
		if err := sess.Probe(ctx, p, host, host == nil && place == journal.Localhost); err != nil {
			return err
		}
	}
	return nil
}

func verdictOf(tasks []*journal.Task, healthy bool, mode config.BastionMode) journal.Verdict {
	verdict := journal.Verdict{Healthy: healthy}
	for _, task := range tasks {
		if task.Host != nowhere {
			verdict.Probed = append(verdict.Probed, task.Host)
		}
		if task.Result == journal.Failed {
			verdict.Failing = append(verdict.Failing, plan.Note{Host: placeName(task.Host, mode), Reason: task.Message})
		}
	}
	slices.SortFunc(verdict.Probed, inventory.NaturalCompare)
	return verdict
}

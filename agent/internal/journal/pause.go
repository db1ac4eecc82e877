package journal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

// These requests say how a pause stands with the bastion. With neither, a pause is
// this journal's alone, as are those of the first release.
const (
	// pauseShared is there while the bastion is known to have the pause too.
	pauseShared Request = "pause-shared"
	// resumePrefix and a time are there from a resume until the bastion has been told.
	resumePrefix = "resume-"
)

// The bastion keeps resumed, or pausedPrefix and the time at which it was told.
const (
	pausedPrefix = "paused "
	resumed      = "resumed"
)

// stamp gives texts that sort as their times do.
func stamp(t time.Time) string { return t.UTC().Format("20060102T150405.000") }

// Pause keeps runs from starting.
func (j *Journal) Pause() error {
	// The pause may be newer than a resume that another muster has left on the bastion.
	if err := j.Withdraw(append(j.requestsOf(resumePrefix), pauseShared)...); err != nil {
		return err
	}
	return j.Ask(Pause)
}

// Resume ends a pause. With shared, the bastion has yet to be told.
func (j *Journal) Resume(shared bool) error {
	if shared {
		if err := j.Ask(Request(resumePrefix + stamp(time.Now()))); err != nil {
			return err
		}
	}
	return j.Withdraw(Pause, pauseShared)
}

// PauseNeedsBastion reports whether there is a pause or a resume for SyncPause to settle.
func (j *Journal) PauseNeedsBastion() bool {
	return j.Asked(Pause) || len(j.requestsOf(resumePrefix)) > 0
}

// SyncPause tells the bastion of a pause or a resume that was made here, and
// otherwise follows the bastion. It needs no lock.
func (r *Replica) SyncPause(ctx context.Context) error {
	if !r.bastion.KeepsCopy() {
		return nil
	}
	j := r.journal
	there, err := r.bastion.FetchPause(ctx)
	if err != nil {
		return err
	}
	pausedAt, pausedThere := strings.CutPrefix(there, pausedPrefix)
	if resumes := j.requestsOf(resumePrefix); len(resumes) > 0 {
		// A resume that could not be told in time must not end a later pause.
		if !pausedThere || string(slices.Max(resumes)) >= resumePrefix+pausedAt {
			return r.tell(ctx, resumed, func() error { return j.Withdraw(resumes...) })
		}
		if err := j.Withdraw(resumes...); err != nil {
			return err
		}
	}
	pausedHere := j.Asked(Pause)
	shared := j.Asked(pauseShared)
	switch {
	case pausedHere && shared && there == resumed:
		return j.Withdraw(Pause, pauseShared)
	// A bastion that says nothing may be a new one, which must not end a pause.
	case pausedHere && (!pausedThere || !shared):
		return r.tell(ctx, pausedPrefix+stamp(time.Now()), func() error { return j.Ask(pauseShared) })
	case pausedThere && !pausedHere:
		return errors.Join(j.Ask(pauseShared), j.Ask(Pause))
	}
	return nil
}

func (r *Replica) tell(ctx context.Context, text string, then func() error) error {
	if err := r.bastion.StorePause(ctx, text); err != nil {
		return err
	}
	return then()
}

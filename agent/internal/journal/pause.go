package journal

import (
	"context"
	"errors"
)

// These two requests say how a pause stands with the bastion. With neither, a pause
// is this journal's alone, as are those of the first release.
const (
	// pauseShared is there while the bastion is known to have the pause too.
	pauseShared Request = "pause-shared"
	// resumeUnshared is there from a resume until the bastion has been told of it.
	resumeUnshared Request = "resume"
)

// What the bastion keeps.
const (
	paused  = "paused"
	resumed = "resumed"
)

// Pause keeps runs from starting.
func (j *Journal) Pause() error {
	// The pause may be newer than a resume that another muster has left on the bastion.
	if err := j.Withdraw(pauseShared, resumeUnshared); err != nil {
		return err
	}
	return j.Ask(Pause)
}

// Resume ends a pause. With shared, the bastion has yet to be told.
func (j *Journal) Resume(shared bool) error {
	if shared {
		if err := j.Ask(resumeUnshared); err != nil {
			return err
		}
	}
	return j.Withdraw(Pause, pauseShared)
}

// PauseNeedsBastion reports whether SyncPause could change anything but by finding a
// pause that is new.
func (j *Journal) PauseNeedsBastion() bool { return j.Asked(Pause) || j.Asked(resumeUnshared) }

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
	pausedHere := j.Asked(Pause)
	switch {
	case j.Asked(resumeUnshared):
		return r.tell(ctx, resumed, func() error { return j.Withdraw(resumeUnshared) })
	case pausedHere && j.Asked(pauseShared) && there == resumed:
		return j.Withdraw(Pause, pauseShared)
	// A bastion that says nothing may be a new one, which must not end a pause.
	case pausedHere && there != paused:
		return r.tell(ctx, paused, func() error { return j.Ask(pauseShared) })
	case there == paused && !j.Asked(pauseShared), there == paused && !pausedHere:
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

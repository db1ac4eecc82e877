package journal

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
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

// The bastion keeps resumed, or pausedPrefix, the time at which it was told, and any terms.
const (
	pausedPrefix = "paused "
	resumed      = "resumed"
)

// stamp gives texts that sort as their times do.
func stamp(t time.Time) string { return t.UTC().Format("20060102T150405.000") }

// PauseTerms may be zero: such a pause lasts until it is resumed.
type PauseTerms struct {
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

func (t PauseTerms) encode() []byte {
	if t == (PauseTerms{}) {
		return nil
	}
	text, _ := json.Marshal(t) // a time that a clock can show always encodes
	return text
}

// decodeTerms takes what it cannot read for a pause with no end.
func decodeTerms(text []byte) (terms PauseTerms) {
	if json.Unmarshal(text, &terms) != nil {
		return PauseTerms{}
	}
	return terms
}

func (t PauseTerms) holdAt(now time.Time) bool { return t.Until.IsZero() || now.Before(t.Until) }

// Pause keeps runs from starting. It takes the place of any earlier pause.
func (j *Journal) Pause(terms PauseTerms) error {
	// The pause may be newer than a resume that another muster has left on the bastion.
	if err := j.Withdraw(append(j.requestsOf(resumePrefix), pauseShared)...); err != nil {
		return err
	}
	err := j.storePause(terms)
	if errors.Is(err, syscall.ENOSPC) && terms.Until.IsZero() {
		// An empty file needs no space, and stopping matters more than who did.
		return j.Ask(Pause)
	}
	return err
}

func (j *Journal) storePause(terms PauseTerms) error {
	return writeFile(j.path("requests", string(Pause)), terms.encode())
}

// Paused reports whether a pause holds at that time.
func (j *Journal) Paused(now time.Time) (PauseTerms, bool) {
	text, err := os.ReadFile(j.path("requests", string(Pause)))
	terms := decodeTerms(text)
	if err != nil && !j.Asked(Pause) || !terms.holdAt(now) {
		return PauseTerms{}, false
	}
	return terms, true
}

// IsPaused is Paused for now.
func (j *Journal) IsPaused() bool {
	_, paused := j.Paused(time.Now())
	return paused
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
	return j.IsPaused() || len(j.requestsOf(resumePrefix)) > 0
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
	rest, pausedThere := strings.CutPrefix(there, pausedPrefix)
	pausedAt, told, _ := strings.Cut(rest, " ")
	termsThere := decodeTerms([]byte(told))
	if resumes := j.requestsOf(resumePrefix); len(resumes) > 0 {
		// A resume that could not be told in time must not end a later pause.
		if !pausedThere || string(slices.Max(resumes)) >= resumePrefix+pausedAt {
			return r.tell(ctx, resumed, func() error { return j.Withdraw(resumes...) })
		}
		if err := j.Withdraw(resumes...); err != nil {
			return err
		}
	}
	now := time.Now()
	terms, pausedHere := j.Paused(now)
	shared := j.Asked(pauseShared)
	switch {
	case pausedHere && shared && there == resumed:
		return j.Withdraw(Pause, pauseShared)
	// A bastion that says nothing may be a new one, which must not end a pause.
	case pausedHere && (!pausedThere || !shared):
		text := strings.TrimSpace(pausedPrefix + stamp(now) + " " + string(terms.encode()))
		return r.tell(ctx, text, func() error { return j.Ask(pauseShared) })
	case pausedHere && told != string(terms.encode()), pausedThere && !pausedHere && termsThere.holdAt(now):
		return errors.Join(j.Ask(pauseShared), j.storePause(termsThere))
	}
	return nil
}

func (r *Replica) tell(ctx context.Context, text string, then func() error) error {
	if err := r.bastion.StorePause(ctx, text); err != nil {
		return err
	}
	return then()
}

package journal

import (
	"context"
	"time"
)

// Bastion is the machine that keeps a copy of the journal.
type Bastion interface {
	// KeepsCopy reports whether there is one. If not, nothing else is called.
	KeepsCopy() bool
	// FetchCopy returns the copy and a name for it in messages. The content is nil
	// when there is none yet.
	FetchCopy(ctx context.Context) (content []byte, place string, err error)
	// StoreCopy replaces the copy whole, or not at all.
	StoreCopy(ctx context.Context, content []byte) error
	// FetchPause and StorePause keep a short text beside the copy. They need no lock,
	// so that a pause gets through while another muster is at work.
	FetchPause(ctx context.Context) (string, error)
	StorePause(ctx context.Context, text string) error
	// The pinned host keys travel with the copy.
	ExportPins() []byte
	ImportPins(content []byte) error
}

// Replica is the bastion's copy of a journal. Its user holds both the journal's
// lock and the bastion's.
type Replica struct {
	journal *Journal
	bastion Bastion
	// fetched is what Compare last found.
	fetched *mirror
}

// Replica connects to nothing.
func (j *Journal) Replica(bastion Bastion) *Replica { return &Replica{journal: j, bastion: bastion} }

// CopyState is how the copy compares with the journal.
type CopyState int

const (
	// InStep means that the copy has nothing that the journal lacks.
	InStep CopyState = iota
	// Outdated means that this journal failed to write its latest copy.
	Outdated
	// Ahead means that another journal has written work into the copy.
	Ahead
)

// Compare fetches the copy. Its stamp names it when it is Ahead.
func (r *Replica) Compare(ctx context.Context) (CopyState, Stamp, error) {
	if !r.bastion.KeepsCopy() {
		return InStep, Stamp{}, nil
	}
	content, place, err := r.bastion.FetchCopy(ctx)
	if content == nil || err != nil {
		return InStep, Stamp{}, err
	}
	r.fetched = &mirror{}
	if err := decode(place, content, r.fetched); err != nil {
		return InStep, Stamp{}, err
	}
	var sync syncDocument
	if _, err := read(r.journal.path(syncFile), &sync); err != nil {
		return InStep, Stamp{}, err
	}
	stamp := r.fetched.Stamp
	switch {
	case stamp.Writer == sync.Own.Writer && stamp.Generation < sync.Own.Generation:
		return Outdated, stamp, nil
	case stamp == sync.Restored && sync.Own.Generation > 0:
		return Outdated, stamp, nil
	case stamp == sync.Own || stamp == sync.Restored:
		return InStep, stamp, nil
	case r.journal.Empty() || r.journal.isBehind(r.fetched):
		return Ahead, stamp, nil
	}
	return InStep, stamp, nil
}

// Restore takes the copy that Compare found Ahead for this journal's own.
func (r *Replica) Restore() error {
	if r.fetched.Pins != "" {
		if err := r.bastion.ImportPins([]byte(r.fetched.Pins)); err != nil {
			return err
		}
	}
	return r.journal.restore(r.fetched, time.Now())
}

// Push brings the copy up to date.
func (r *Replica) Push(ctx context.Context) error {
	if !r.bastion.KeepsCopy() {
		return nil
	}
	content, err := r.journal.export(r.bastion.ExportPins())
	if err != nil {
		return err
	}
	return r.bastion.StoreCopy(ctx, content)
}

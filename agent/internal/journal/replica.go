package journal

import (
	"bytes"
	"cmp"
	"context"
)

// Bastion is the machine that keeps a copy of the journal.
type Bastion interface {
	// KeepsCopy reports whether there is one. If not, nothing else is called.
	KeepsCopy() bool
	// FetchCopy returns a file of the copy and a name for it in messages. The content
	// is nil when there is no such file.
	FetchCopy(ctx context.Context, name string) (content []byte, place string, err error)
	// StoreCopy replaces a file whole, or not at all.
	StoreCopy(ctx context.Context, name string, content []byte) error
	// ListCopy names the files in a folder, which may be missing, as the other methods take them.
	ListCopy(ctx context.Context, dir string) ([]string, error)
	RemoveCopy(ctx context.Context, names []string) error
	// FetchPause and StorePause keep a short text beside the copy. They need no lock,
	// so that a pause gets through while another muster is at work.
	FetchPause(ctx context.Context) (string, error)
	StorePause(ctx context.Context, text string) error
	// FetchAudit and AppendAudit keep a text that only grows. They need no lock either.
	FetchAudit(ctx context.Context) ([]byte, error)
	AppendAudit(ctx context.Context, lines []byte) error
	// The pinned host keys travel with the copy.
	ExportPins() []byte
	ImportPins(content []byte) error
}

// Replica is the bastion's copy of a journal. Its user holds both the journal's
// lock and the bastion's.
type Replica struct {
	journal *Journal
	bastion Bastion
	// known is what Compare last found or Push last wrote. It may be nil.
	known *mirror
	// parts are those that the bastion has. It is nil until one is needed.
	parts map[string]bool
	// runs are the IDs of those that were last pushed.
	runs []string
}

const syncFile = "sync.json"

type syncDocument struct {
	Header
	// Own is the stamp of the last mirror made here, whether or not it arrived.
	Own Stamp `json:"own"`
	// Restored is the stamp of the last mirror taken over.
	Restored Stamp `json:"restored,omitzero"`
	// LastRun is the highest number that another journal is known to have given a run.
	LastRun int `json:"last_run,omitempty"`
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
	content, place, err := r.bastion.FetchCopy(ctx, mirrorFile)
	if content == nil || err != nil {
		return InStep, Stamp{}, err
	}
	fetched := &mirror{}
	if err := decode(place, bytes.NewReader(content), fetched); err != nil {
		return InStep, Stamp{}, err
	}
	var sync syncDocument
	if _, err := read(r.journal.path(syncFile), &sync); err != nil {
		return InStep, Stamp{}, err
	}
	r.known = fetched
	stamp := fetched.Stamp
	switch {
	case stamp.Writer == sync.Own.Writer && stamp.Generation < sync.Own.Generation:
		return Outdated, stamp, nil
	case stamp == sync.Restored && sync.Own.Generation > 0:
		return Outdated, stamp, nil
	case stamp == sync.Own || stamp == sync.Restored:
		return InStep, stamp, nil
	case r.journal.Empty():
		return Ahead, stamp, nil
	}
	news, err := r.hasNews(ctx)
	if news && err == nil {
		return Ahead, stamp, nil
	}
	return InStep, stamp, cmp.Or(err, r.journal.countOnFrom(fetched.LastRun))
}

// countOnFrom makes the next run's number higher than that of another journal's run.
func (j *Journal) countOnFrom(number int) error {
	var sync syncDocument
	if _, err := read(j.path(syncFile), &sync); err != nil || number <= sync.LastRun {
		return err
	}
	sync.LastRun = number
	return write(j.path(syncFile), &sync)
}

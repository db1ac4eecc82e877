package discover

import (
	"errors"

	"github.com/muster/muster/inventory/state"
)

// ErrNoOutput means that an output named in Options is not in the snapshot.
var ErrNoOutput = errors.New("no such output")

// Keep says what Find needs of a state.
func Keep(options Options) state.Keep { return state.Keep{} }

// Find returns the machines and clusters of a snapshot that was read with Keep.
func Find(snapshot *state.Snapshot, options Options) (*Found, error) {
	return nil, errors.New("not written yet")
}

// Diagnose explains why a snapshot gave no hosts: it says what the state does
// hold, and shows the configuration that would use it. It says most about a
// snapshot that was read with Keep.Survey.
func Diagnose(snapshot *state.Snapshot) string { return "" }

type place struct{}

func (place) name() string { return "" }

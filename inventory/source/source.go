// Package source finds where Terraform or OpenTofu keeps a state, and reads it
// without writing to it or taking its lock.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/muster/muster/inventory/source/internal/backend"
)

type (
	// Revision identifies one version of a state. The zero value matches none.
	Revision = backend.Revision
	// BusyError means that the state is not that of a finished apply.
	BusyError = backend.BusyError
	// Traits says how a source is to be watched.
	Traits = backend.Traits

	environment = backend.Env
)

var (
	// ErrUnchanged means that the state is still the previous revision.
	ErrUnchanged = backend.ErrUnchanged
	// ErrNoState means that nothing has been written there, or that it is gone.
	ErrNoState = backend.ErrNoState
	// ErrUninitialised comes with ErrNoState from a directory that has a backend and
	// has had no `init`. There may well be a state in that backend.
	ErrUninitialised = errors.New("run `terraform init` or `tofu init` there first")
)

// DefaultTimeout bounds one fetch if the Spec has no Timeout.
const DefaultTimeout = 2 * time.Minute

// Source is one workspace's state.
type Source struct {
	spec      Spec
	workspace string
	backend   backend.Backend
	// tree is set, and is the backend, if the source is a path that can have units.
	tree *tree
}

// Open works out where the state is. It connects to nothing, and the state need
// not exist yet. A mistake in spec is a *SpecError.
func Open(spec Spec) (*Source, error) {
	opened, workspace, err := locate(spec)
	if err == nil {
		err = checkWorkspace(workspace)
	}
	if err != nil {
		return nil, &SpecError{err.Error()}
	}
	units, err := treeAt(spec, opened, workspace)
	if err != nil {
		return nil, &SpecError{err.Error()}
	}
	if units != nil {
		opened = units
	}
	return &Source{spec: spec, workspace: workspace, backend: opened, tree: units}, nil
}

// Workspace is the name of the workspace that is read. It stays the same when
// another is selected in the working directory afterwards.
func (s *Source) Workspace() string { return s.workspace }

// Traits can change after a Fetch, as when a directory is initialised anew.
func (s *Source) Traits() Traits { return s.backend.Traits() }

// Fetch gives the state as it was at a moment when no apply held its lock, or
// ErrUnchanged, ErrNoState or a *BusyError. The caller closes the stream, and
// discards what it read if that fails: the state was written to meanwhile.
// Calls must not overlap. Errors hold no credentials.
func (s *Source) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	timeout := cmp.Or(s.spec.Timeout, DefaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	explain := func(err error) error {
		if ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
			return errTimedOut(timeout)
		}
		return err
	}
	body, revision, err := s.backend.Fetch(limited, previous)
	if err != nil {
		defer cancel()
		return nil, Revision{}, explain(err)
	}
	return &limitedStream{body: body, cancel: cancel, explain: explain}, revision, nil
}

func errTimedOut(timeout time.Duration) error {
	return fmt.Errorf("no complete answer within %s; the source's timeout sets this limit", timeout)
}

// limitedStream keeps the deadline of a fetch running until the state is read.
type limitedStream struct {
	body    io.ReadCloser
	cancel  context.CancelFunc
	explain func(error) error
	failure error
}

func (s *limitedStream) Read(p []byte) (int, error) {
	n, err := s.body.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader gives io.EOF itself
		s.failure = fmt.Errorf("read the state: %w", s.explain(err))
		return n, s.failure
	}
	return n, err
}

// Close returns the error of a failed read again, so that a broken link is not
// taken for a half-written state.
func (s *limitedStream) Close() error {
	defer s.cancel()
	return cmp.Or(s.body.Close(), s.failure)
}

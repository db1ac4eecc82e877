package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// pullFallback reads a working directory's backend directly, and leaves to
// `state pull` only a state that the program decrypts or upgrades. The first
// release read these backends with `state pull` alone, so it could open both.
type pullFallback struct {
	direct backend.Backend
	pull   *statePull
	// initialised is false for settings that Terragrunt gave. In that directory
	// `state pull` would read another state, or none.
	initialised bool
}

// withPull adds the fallback to the backend of this kind that open gives.
func withPull(kind string, open func(backend.Block) (backend.Backend, error)) func(backend.Block) (backend.Backend, error) {
	return func(block backend.Block) (backend.Backend, error) {
		direct, err := open(block)
		if err != nil {
			return nil, err
		}
		dir := workdir{dir: block.Dir, workspace: block.Workspace, env: block.Env}
		record, _ := dir.record()
		initialised := record.Backend.Type == kind && reflect.DeepEqual(record.Backend.Config, block.Settings)
		return &pullFallback{direct: direct, pull: &statePull{workdir: dir, kind: kind, seen: true}, initialised: initialised}, nil
	}
}

// Traits names the state by its directory, as `state pull` does. The cache's key
// and the choice among bastions follow the location, and must outlast an upgrade.
func (f *pullFallback) Traits() Traits {
	traits := f.direct.Traits()
	traits.Location = f.pull.Traits().Location
	return traits
}

func (f *pullFallback) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	body, revision, err := f.direct.Fetch(ctx, previous)
	if err != nil {
		return nil, Revision{}, err
	}
	buffered := bufio.NewReader(body)
	head, err := buffered.Peek(buffered.Size())
	if err != nil && err != io.EOF { //nolint:errorlint // a download that broke off can wrap io.EOF
		body.Close()
		return nil, Revision{}, fmt.Errorf("the download broke off: %w", backend.RequestFailed(err))
	}
	stored := struct {
		io.Reader
		io.Closer
	}{buffered, body}
	if _, missing := f.pull.program(); missing != nil || !f.initialised || isPlainState(head) {
		return stored, revision, nil //nolint:nilerr // without the program, muster opens what it can
	}

	pulled, _, err := f.pull.Fetch(ctx, Revision{})
	if err != nil && bytes.Contains(head, []byte(`"key_provider.pbkdf2.`)) {
		return stored, revision, nil // the source may have a passphrase that the program lacks
	}
	body.Close()
	if err == nil {
		err = f.confirm(ctx, revision)
	}
	if err != nil {
		return nil, Revision{}, err
	}
	return pulled, revision, nil
}

// confirm checks that no apply began or wrote while the program was reading.
func (f *pullFallback) confirm(ctx context.Context, revision Revision) error {
	newer, _, err := f.direct.Fetch(ctx, revision)
	switch {
	case errors.Is(err, ErrUnchanged):
		return nil
	case err != nil:
		return err
	}
	newer.Close()
	return backend.Changing()
}

// isPlainState tells from its start whether a document is what `state pull` would print.
func isPlainState(head []byte) bool {
	return bytes.HasPrefix(bytes.Join(bytes.Fields(head), nil), []byte(`{"version":4,`))
}

package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/muster/muster/agent/config"
	site "github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/provision/ssh"
)

// session is the way to a pipeline's hosts, and to the bastion's copy of its journal.
type session struct {
	*site.Site
	journal *journal.Journal
	access  *config.Access
	pins    *ssh.Pins
	// unlock is set while the bastion's lock is held.
	unlock func()
}

// openSession dials nothing.
func (r *Reconciler) openSession(built *rules.Result, inv *inventory.Inventory) (*session, error) {
	access, err := r.access(built, inv)
	if err != nil {
		return nil, err
	}
	pins, err := ssh.OpenPins(r.journal.PinsPath())
	if err != nil {
		return nil, err
	}
	opened, err := site.Open(site.Options{
		Pipeline: r.pipeline, Workspace: r.Workspace(), StateDir: r.options.StateDir,
		Access: access, Inventory: inv, Pins: pins, Log: r.log,
	})
	if err != nil {
		return nil, err
	}
	return &session{Site: opened, journal: r.journal, access: access, pins: pins}, nil
}

func (r *Reconciler) access(built *rules.Result, inv *inventory.Inventory) (*config.Access, error) {
	stored, err := r.journal.Results()
	if err != nil {
		return nil, err
	}
	return r.pipeline.Access(config.NewScope(built, inv, scopeResults(stored, inv)))
}

func (s *session) close() {
	if s.unlock != nil {
		s.unlock()
	}
	// Closing only ends connections, so a failure leaves nothing to mend.
	_ = s.Close()
}

// lockBastion makes this muster the one writer among all that share the bastion.
func (s *session) lockBastion(ctx context.Context) error {
	bastion, dir := s.Bastion()
	if bastion == nil {
		return nil
	}
	machine, _ := os.Hostname()
	unlock, err := bastion.Lock(ctx, path.Join(dir, "journal", "lock"), fmt.Sprintf("process %d on %s", os.Getpid(), machine))
	if locked, ok := errors.AsType[*ssh.LockedError](err); ok {
		return &busyError{WaitingError{"another muster (" + locked.Holder + ") is at work on the bastion; waiting for it to finish"}}
	}
	s.unlock = unlock
	return err
}

// busyError is a wait for another muster, which ends by itself.
type busyError struct{ WaitingError }

func (e *busyError) Unwrap() error { return &e.WaitingError }

func mirrorPath(dir string) string { return path.Join(dir, "journal", "mirror.json") }

// fetchMirror returns the bastion's copy of the journal, if it has one that
// this journal has neither written nor taken over.
func (s *session) fetchMirror(ctx context.Context) (*journal.Mirror, error) {
	bastion, dir := s.Bastion()
	if bastion == nil {
		return nil, nil
	}
	file, err := bastion.Get(ctx, mirrorPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return nil, fmt.Errorf("read %s on the bastion: %w", mirrorPath(dir), err)
	}
	mirror, err := journal.ParseMirror(mirrorPath(dir)+" on the bastion", content)
	if err != nil {
		return nil, err
	}
	if known, err := s.journal.Knows(mirror); known || err != nil {
		return nil, err
	}
	return mirror, nil
}

func (s *session) restore(mirror *journal.Mirror) error {
	if mirror.Pins != "" {
		if err := s.pins.Import([]byte(mirror.Pins)); err != nil {
			return err
		}
	}
	return s.journal.Restore(mirror, time.Now())
}

// mirror brings the bastion's copy of the journal up to date.
func (s *session) mirror(ctx context.Context) error {
	bastion, dir := s.Bastion()
	if bastion == nil {
		return nil
	}
	content, err := s.journal.Export(s.pins.Export())
	if err != nil {
		return err
	}
	return bastion.Put(ctx, mirrorPath(dir), bytes.NewReader(content), 0o600)
}

// tidyTimeout bounds the housekeeping that follows a run, however that ended.
const tidyTimeout = 30 * time.Second

// tidying is a context for work that is due even when ctx has been cancelled,
// and that should not wait for a machine that is down.
func tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ssh.WithWait(context.WithoutCancel(ctx), tidyTimeout/3), tidyTimeout)
}

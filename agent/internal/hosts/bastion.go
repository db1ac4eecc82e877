package hosts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
)

// KeepsCopy reports whether Ansible runs on a bastion, which then has a copy of
// the journal, and a lock.
func (s *Session) KeepsCopy() bool { return s.onBastion() }

// BastionLock is the outcome of LockBastion. Exactly one field is set.
type BastionLock struct {
	Unlock func()
	// Holder is the other muster that has the lock.
	Holder string
}

// LockBastion makes this muster the one writer among all that share the bastion.
// With patient, it waits for a bastion that is still coming up.
func (s *Session) LockBastion(ctx context.Context, patient bool) (BastionLock, error) {
	if !s.onBastion() {
		return BastionLock{Unlock: func() {}}, nil
	}
	if !patient {
		ctx = brief(ctx)
	}
	machine, _ := os.Hostname()
	holder := fmt.Sprintf("process %d on %s", os.Getpid(), machine)
	unlock, err := s.gate.Lock(ctx, s.lockPath(), holder)
	if locked, isLocked := errors.AsType[*ssh.LockedError](err); isLocked {
		return BastionLock{Holder: locked.Holder}, nil
	}
	s.locked.Store(err == nil)
	return BastionLock{Unlock: unlock}, err
}

func (s *Session) lockPath() string { return s.copyPath("lock") }

func (s *Session) copyPath(name string) string { return path.Join(s.control.dir, "journal", name) }

// FetchCopy reads a file of the bastion's copy of the journal, or gives nil if there is none.
func (s *Session) FetchCopy(ctx context.Context, name string) (content []byte, location string, err error) {
	location = s.copyPath(name) + " on the bastion"
	file, err := s.control.Get(ctx, s.copyPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, location, nil
	}
	if err != nil {
		return nil, location, err
	}
	defer file.Close()
	content, err = io.ReadAll(file)
	if err != nil {
		return nil, location, fmt.Errorf("read %s: %w", location, err)
	}
	return content, location, nil
}

// StoreCopy replaces a file of the copy.
func (s *Session) StoreCopy(ctx context.Context, name string, content []byte) error {
	return s.control.Put(withinDeadline(ctx), s.copyPath(name), bytes.NewReader(content), 0o600)
}

// ListCopy names the files in a folder of the copy.
func (s *Session) ListCopy(ctx context.Context, dir string) ([]string, error) {
	script := fmt.Sprintf(`cd -- %s 2>/dev/null || exit 0; for name in %s/*; do [ ! -f "$name" ] || echo "$name"; done`,
		provision.Quote(s.copyPath("")), provision.Quote(dir))
	listing, err := s.control.Output(withinDeadline(ctx), script)
	return strings.Fields(string(listing)), err
}

// RemoveCopy removes files of the copy.
func (s *Session) RemoveCopy(ctx context.Context, names []string) error {
	const perCommand = 500
	var script strings.Builder
	for some := range slices.Chunk(names, perCommand) {
		script.WriteString("rm -f --")
		for _, name := range some {
			script.WriteString(" " + provision.Quote(s.copyPath(name)))
		}
		script.WriteString("\n")
	}
	_, err := s.control.Output(brief(ctx), script.String())
	return err
}

// withinDeadline keeps work that has a deadline from spending all of its time
// waiting for a machine that is down.
func withinDeadline(ctx context.Context) context.Context {
	deadline, limited := ctx.Deadline()
	if !limited {
		return ctx
	}
	return waiting(ctx, min(knownMachineWait, time.Until(deadline)/3))
}

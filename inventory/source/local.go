package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory/source/internal/backend"
)

// localFile is the local backend, or any document on this machine.
type localFile struct{ path string }

func (l localFile) Traits() Traits {
	return Traits{Location: l.path, File: l.path, ShowsLock: true, Interval: 5 * time.Second}
}

// Fetch takes the file's revision and then checks that it is not locked. Close
// checks that the revision has not changed. So what was read in between is what
// the file held while no apply was running.
func (l localFile) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	// O_NONBLOCK keeps a named pipe that appears here from blocking for ever.
	file, err := os.OpenFile(l.path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Revision{}, fmt.Errorf("%w: the file does not exist", ErrNoState)
	}
	if err != nil {
		return nil, Revision{}, err
	}
	revision, err := l.inspect(ctx, file)
	if err == nil && revision.ID == previous.ID {
		err = ErrUnchanged
	}
	if err != nil {
		file.Close()
		return nil, Revision{}, err
	}
	return &fileStream{file: file, revision: revision.ID}, revision, nil
}

func (l localFile) inspect(ctx context.Context, file *os.File) (Revision, error) {
	revision, changed, err := revisionOf(file)
	if err != nil {
		return Revision{}, err
	}
	held, knowable := lockHeld(file)
	record, hasRecord := readLockInfo(l.path)
	switch lock := backend.ParseLock(record); {
	case held, hasRecord && !knowable:
		if err := lock.Busy(); err != nil {
			return Revision{}, err
		}
	case hasRecord && !lock.IsPlan():
		revision.Warning = fmt.Sprintf("%s is left from an operation that was killed%s, so the state may be unfinished",
			lockInfoPath(l.path), lock.Holder())
	}
	return revision, outlastTick(ctx, changed)
}

func revisionOf(file *os.File) (revision Revision, changed time.Time, err error) {
	var status unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &status); err != nil {
		return Revision{}, time.Time{}, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	changed = time.Unix(status.Ctim.Unix())
	return Revision{
		ID:       fmt.Sprintf("%d %d %d %d", status.Ino, status.Size, status.Mtim.Nano(), changed.UnixNano()),
		Modified: time.Unix(status.Mtim.Unix()),
	}, changed, nil
}

// outlastTick waits until the file system's clock has moved on from the file's
// last change. A second write within one tick would leave the same revision.
func outlastTick(ctx context.Context, changed time.Time) error {
	tick := 11 * time.Millisecond
	if changed.Nanosecond() == 0 {
		tick += time.Second
	}
	age := time.Since(changed)
	if age < 0 || age >= tick {
		return nil
	}
	return wait.Sleep(ctx, tick-age)
}

// lockHeld asks whether a read lock would conflict, which takes no lock. A file
// system without locks cannot say.
func lockHeld(file *os.File) (held, knowable bool) {
	query := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &query); err != nil {
		return false, false
	}
	return query.Type != unix.F_UNLCK, true
}

func lockInfoPath(state string) string {
	dir, name := filepath.Split(state)
	return filepath.Join(dir, "."+strings.TrimPrefix(name, ".")+".lock.info")
}

func readLockInfo(state string) (record []byte, found bool) {
	file, err := os.Open(lockInfoPath(state))
	if err != nil {
		// Terraform puts the record beside the path that it knows the state by.
		target, linkErr := os.Readlink(state)
		if linkErr != nil {
			return nil, false
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(state), target)
		}
		file, err = os.Open(lockInfoPath(target))
		if err != nil {
			return nil, false
		}
	}
	defer file.Close()
	record, _ = io.ReadAll(io.LimitReader(file, backend.LockLimit))
	return record, true
}

type fileStream struct {
	file     *os.File
	revision string
}

func (s *fileStream) Read(p []byte) (int, error) { return s.file.Read(p) }

func (s *fileStream) Close() error {
	defer s.file.Close()
	now, _, err := revisionOf(s.file)
	if err == nil && now.ID != s.revision {
		return backend.Changing()
	}
	return err
}

package journal

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process, or another part of this one, is writing.
var ErrLocked = errors.New("the journal is locked")

// Lock makes the caller the journal's one writer, or returns ErrLocked. The
// kernel lets go when the process dies, so there is no stale lock.
func (j *Journal) Lock() (unlock func(), err error) {
	unlock, err = j.take("lock", (*flock.Flock).TryLock)
	if err != nil {
		return nil, err
	}
	// A crash can leave the temporary file of a write behind.
	for _, pattern := range []string{".*.json*", "runs/*/.*.json*", "results/.*.json*", "secrets/.*.json*"} {
		leftovers, _ := filepath.Glob(j.path(pattern))
		for _, path := range leftovers {
			if !unlockedWrite(filepath.Base(path)) {
				os.Remove(path)
			}
		}
	}
	return unlock, nil
}

// unlockedWrite tells the temporary files of documents that are written without
// the Lock, which may be in use right now.
func unlockedWrite(name string) bool {
	for _, document := range []string{keyFile, healthFile, pinsFile, schedulesFile, driftFile} {
		if matched, _ := filepath.Match("."+document+"*", name); matched {
			return true
		}
	}
	return false
}

// Locked reports whether a writer is at work.
func (j *Journal) Locked() bool { return j.isTaken("lock") }

// AnnounceDiff is for as long as playbooks run in check mode, which no run records.
func (j *Journal) AnnounceDiff() (end func(), err error) { return j.take("diff.lock", waitForLock) }

// Diffing reports whether they do.
func (j *Journal) Diffing() bool { return j.isTaken("diff.lock") }

func (j *Journal) isTaken(name string) bool {
	probe := j.probe(name)
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// Serve announces a daemon for as long as the process lives, or until stop.
func (j *Journal) Serve() (stop func(), err error) {
	return j.take("served", func(lock *flock.Flock) (bool, error) { return true, lock.RLock() })
}

// Served reports whether a daemon watches this journal.
func (j *Journal) Served() bool {
	probe := j.probe("served")
	defer probe.Close()
	if free, err := probe.TryLock(); free || err != nil {
		return false
	}
	// That may only have been another command asking the same. A shared lock waits
	// for such a command, and does not wait for a daemon.
	if probe.RLock() != nil || probe.Unlock() != nil {
		return false
	}
	free, err := probe.TryLock()
	return err == nil && !free
}

// probe is for asking about a lock, which must not create its file.
func (j *Journal) probe(name string) *flock.Flock {
	return flock.New(j.path(name), flock.SetFlag(os.O_RDONLY))
}

// take gives ErrLocked when acquire reports false.
func (j *Journal) take(name string, acquire func(*flock.Flock) (bool, error)) (unlock func(), err error) {
	dir := filepath.Dir(j.path(name))
	if err := makeDir(dir); err != nil {
		return nil, writeError(dir, err)
	}
	lock := flock.New(j.path(name), flock.SetFlag(os.O_RDWR|os.O_CREATE))
	acquired, err := acquire(lock)
	if err != nil {
		return nil, writeError(j.path(name), err)
	}
	if !acquired {
		return nil, ErrLocked
	}
	// Closing the file ends the lock even if unlocking it fails.
	return func() { _ = lock.Close() }, nil
}

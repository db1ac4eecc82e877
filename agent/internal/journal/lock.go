package journal

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// ErrLocked means that another process, or another part of this one, is writing.
var ErrLocked = errors.New("the journal is locked")

// Lock makes the caller the journal's one writer, or returns ErrLocked. The
// kernel lets go when the process dies, so there is no stale lock.
func (j *Journal) Lock() (unlock func(), err error) {
	if unlock, err = j.flock("lock", syscall.LOCK_EX); err != nil {
		return nil, err
	}
	// A crash can leave the temporary file of a write behind.
	for _, pattern := range []string{".*.json*", "runs/*/.*.json*", "results/.*.json*", "secrets/.*.json*"} {
		leftovers, _ := filepath.Glob(j.path(pattern))
		for _, path := range leftovers {
			if base := filepath.Base(path); !unlockedWrite(base) {
				os.Remove(path)
			}
		}
	}
	return unlock, nil
}

// unlockedWrite tells the temporary files of documents that are written without
// the Lock, which may be in use right now.
func unlockedWrite(name string) bool {
	for _, document := range []string{keyFile, healthFile, phaseFile, "pins.json"} {
		if matched, _ := filepath.Match("."+document+"*", name); matched {
			return true
		}
	}
	return false
}

// Locked reports whether a writer is at work.
func (j *Journal) Locked() bool { return j.taken("lock", syscall.LOCK_SH) }

// Serve announces a daemon for as long as the process lives, or until stop.
func (j *Journal) Serve() (stop func(), err error) { return j.flock("served", syscall.LOCK_SH) }

// Served reports whether a daemon watches this journal.
func (j *Journal) Served() bool { return j.taken("served", syscall.LOCK_EX) }

func (j *Journal) flock(name string, how int) (unlock func(), err error) {
	if err := makeDir(j.dir); err != nil {
		return nil, writeError(j.dir, err)
	}
	file, err := os.OpenFile(j.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, writeError(j.path(name), err)
	}
	if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, writeError(j.path(name), err)
	}
	return func() {
		// A child between fork and exec shares the descriptor, and would
		// otherwise keep the lock alive for that moment.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		file.Close()
	}, nil
}

func (j *Journal) taken(name string, how int) bool {
	file, err := os.Open(j.path(name))
	if err != nil {
		return false
	}
	defer file.Close()
	lock := func(how int) error { return syscall.Flock(int(file.Fd()), how) }
	err = lock(how | syscall.LOCK_NB)
	if err != nil && how == syscall.LOCK_EX {
		// That may only have been another command asking the same. A shared lock
		// waits for it, and does not wait for a daemon.
		if err = lock(syscall.LOCK_SH); err == nil {
			err = lock(how | syscall.LOCK_NB)
		}
	}
	_ = lock(syscall.LOCK_UN)
	return err != nil
}

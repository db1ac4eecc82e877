// Package provision runs steps on hosts so that they outlive the connection
// that started them, and so that muster can pick them up again by id.
package provision

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"syscall"
	"time"
)

// Executor is one machine on which work can be done. It is safe for concurrent
// use. A relative path starts at the login's home.
//
// There is no blocking Run, because none could survive a dropped link.
type Executor interface {
	// Put writes a file under a temporary name and renames it, making parent
	// folders 0700 as needed. After a failure the old file is whole.
	Put(ctx context.Context, path string, content io.Reader, mode fs.FileMode) error
	// Get opens a file. A missing one gives an error that is fs.ErrNotExist.
	Get(ctx context.Context, path string) (io.ReadCloser, error)
	// Dial connects from that machine, so 127.0.0.1 is the machine itself.
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	// Start launches a job apart from the connection. It is idempotent: an id
	// that was started before, by any process, is never started again.
	Start(ctx context.Context, id string, job Job) error
	// Attach copies the job's output, from a byte offset, until the job ends.
	// When ctx ends, the job goes on. It returns ErrNoJob or ErrJobLost where
	// there is no outcome to wait for.
	Attach(ctx context.Context, id string, offset int64, output io.Writer) (Exit, error)
	// Cancel ends the job's whole process group, and waits for that.
	Cancel(ctx context.Context, id string) error
}

// Job is one launch of a program.
type Job struct {
	// Interpreter runs Script, which it is given as a file: "sh", "bash" or
	// "python", which means python3, else python.
	Interpreter string
	Script      string
	// Env travels in a private file that is gone once the job has started.
	Env map[string]string
	Dir string
	// User and Group are reached with sudo. Empty means the login's.
	User, Group string

	// The host enforces Timeout, so it holds while muster is away.
	Timeout     time.Duration
	StopSignal  syscall.Signal
	StopTimeout time.Duration
}

// Exit is how a job ended.
type Exit struct {
	Code      int
	TimedOut  bool
	Cancelled bool
}

var (
	// ErrNoJob means that the host has no trace of the id.
	ErrNoJob = errors.New("the host has no record of the job")
	// ErrJobLost means that the job's processes are gone and left no exit
	// code, as after a power cut.
	ErrJobLost = errors.New("the job ended without recording an exit code")
)

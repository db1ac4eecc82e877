// Package provision runs steps on hosts so that they outlive the connection
// that started them, and so that muster can pick them up again by id.
package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/inventory"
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
	// Cancel ends the job's whole process group, and waits for that. An id
	// that is not known yet can then never be started.
	Cancel(ctx context.Context, id string) error
	// Discard removes the folders of jobs whose outcomes are safely recorded,
	// and of any that ended long ago. The host then knows the ids no more.
	Discard(ctx context.Context, ids ...string) error
	// Output runs a short sh script in the login's home and returns its
	// standard output. It is for housekeeping that is safe to repeat or to lose
	// half-way. The script appears in no process list and on no disk. If it
	// exits with another code than 0, the error is a *ScriptError.
	Output(ctx context.Context, script string) ([]byte, error)
	// Home is the absolute path at which relative paths start.
	Home(ctx context.Context) (string, error)
	// JobDir is the job's folder, which a job of the login user knows as
	// $MUSTER_JOB_DIR and may write to.
	JobDir(id string) string
}

// MaxResult is the most that is kept of a job's standard output, in bytes.
const MaxResult = 1 << 20

const (
	// DefaultOutputLimit is the OutputLimit of a step that sets none.
	DefaultOutputLimit = 16 << 20
	// LeastOutputLimit is the smallest that leaves room for a head and a tail.
	LeastOutputLimit = 1000
	// Omission ends the line at which output beyond the limit was left out.
	Omission = "muster: output is left out here, to keep within log_limit"
)

// Job is one launch of a program.
type Job struct {
	// Interpreter runs Script, which it is given as a file: "sh", "bash" or
	// "python", which means python3, else python.
	Interpreter string
	Script      string
	// Env reaches the job through pipes, never in arguments or a file.
	Env map[string]string
	// Dir is the working directory; empty means the login's home.
	Dir string
	// KeepStdout asks for Exit.Stdout.
	KeepStdout bool
	// OutputLimit, unless zero, is how many bytes of output the host keeps: the first
	// half, which Attach copies as it comes, and the last, which follows at the end.
	OutputLimit int64
	// User and Group are reached with sudo. Empty means the login's.
	User, Group string

	// The host enforces Timeout, so it holds while muster is away. Zero means
	// none. StopSignal defaults to SIGTERM; SIGKILL follows after StopTimeout.
	Timeout     time.Duration
	StopSignal  syscall.Signal
	StopTimeout time.Duration
}

// Exit is how a job ended.
type Exit struct {
	// Code is -1 after a timeout or a cancel, and 128+N after signal N.
	Code      int
	TimedOut  bool
	Cancelled bool
	// Stdout is the last MaxResult bytes of standard output, if it was kept.
	Stdout []byte
	// OutputLost means that the host could not store all of the output.
	OutputLost bool
}

var (
	// ErrNoJob means that the host has no trace of the id.
	ErrNoJob = errors.New("the host has no record of the job")
	// ErrJobLost means that the job's processes are gone and left no exit
	// code, as after a power cut.
	ErrJobLost = errors.New("the job ended without recording an exit code")
	// ErrLinkLost means that the machine could not be reached, or that the
	// connection broke. The call may be made again.
	ErrLinkLost = errors.New("the connection was lost")
	// ErrNotStarted marks a failure after which the job is known not to run.
	ErrNotStarted = errors.New("not started")
)

// NotStarted marks an error as ErrNotStarted, and leaves its text alone.
func NotStarted(err error) error { return notStarted{err} }

type notStarted struct{ error }

func (e notStarted) Unwrap() []error { return []error{e.error, ErrNotStarted} }

// ScriptError is the failure of a script given to Output.
type ScriptError struct {
	Code   int
	Stderr string
}

func (e *ScriptError) Error() string {
	if text := strings.TrimSpace(e.Stderr); text != "" {
		return inventory.Printable(strings.ReplaceAll(text, "\n", "; "))
	}
	return fmt.Sprintf("exit code %d", e.Code)
}

// Quote makes text one literal word for a POSIX shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

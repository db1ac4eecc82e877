package ssh

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/muster/muster/provision"
)

// Pool keeps one connection to each machine.
type Pool struct{}

// NewPool dials nothing.
func NewPool(Options) *Pool { return &Pool{} }

// Executor is the same for the same target. It dials when used, and again after a loss.
func (p *Pool) Executor(Target) *Executor { return &Executor{} }

// Bastion is the executor for Options.Via, or nil.
func (p *Pool) Bastion() *Executor { return nil }

// Close ends every connection. Jobs go on.
func (p *Pool) Close() error { return nil }

// WithWait replaces Options.Wait for the calls made with the context.
func WithWait(ctx context.Context, wait time.Duration) context.Context { return ctx }

// Executor is one machine.
type Executor struct{ provision.Executor }

// Connect logs in, unless that has been done.
func (e *Executor) Connect(ctx context.Context) error { return errors.ErrUnsupported }

// VerifyHostKey checks and pins the machine's key without logging in.
func (e *Executor) VerifyHostKey(ctx context.Context) error { return errors.ErrUnsupported }

// Home is the absolute path of the login's home.
func (e *Executor) Home(ctx context.Context) (string, error) { return "", errors.ErrUnsupported }

// Shell runs a command, or a login shell, and returns its exit code.
func (e *Executor) Shell(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	return 0, errors.ErrUnsupported
}

// Lock takes a lock on the machine, which lapses when this process dies.
func (e *Executor) Lock(ctx context.Context, path, holder string) (release func(), err error) {
	return nil, errors.ErrUnsupported
}

// LockedError means that another process has the lock.
type LockedError struct{ Host, Path, Holder string }

func (e *LockedError) Error() string { return e.Holder }

// Pins are the host keys seen so far.
type Pins struct{}

// OpenPins reads the file, which need not exist.
func OpenPins(path string) (*Pins, error) { return &Pins{}, nil }

// Export is the content of the file.
func (p *Pins) Export() []byte { return nil }

// Import adds exported pins. Those already here win.
func (p *Pins) Import([]byte) error { return nil }

// KnownHosts is a known_hosts file with the latest key for each address.
func (p *Pins) KnownHosts() []byte { return nil }

// Has tells whether the target's key is pinned at its address.
func (p *Pins) Has(Target) bool { return false }

// Accept lets the machine show the key with that fingerprint in place of its pin.
func (p *Pins) Accept(identity, fingerprint string) error { return nil }

// KeyChangedError means that a machine shows another key than its pin.
type KeyChangedError struct {
	Host, Identity string
	HasIncarnation bool
	Fingerprint    string
}

func (e *KeyChangedError) Error() string { return e.Host }

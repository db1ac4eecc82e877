// Package check probes health: a port, an HTTP endpoint, a script, Kubernetes
// objects and Flux. A probe is one try. Gates, periods and thresholds are the
// caller's.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

const (
	// defaultTimeout limits one try of a probe that sets no Timeout.
	defaultTimeout = 10 * time.Second
	// clusterTimeout also leaves time for a cloud's credential plugin.
	clusterTimeout = 30 * time.Second
	// defaultHost is the probing machine itself.
	defaultHost = "127.0.0.1"
)

// Probe is one health condition.
type Probe interface {
	// Probe tries once. The error is the operator's message, safe to print.
	Probe(ctx context.Context, from From) error
}

// From is where a probe stands.
type From struct {
	// Executor makes every connection, so 127.0.0.1 is its machine.
	Executor provision.Executor
	// Env is laid under a script's own variables.
	Env map[string]string
	// Kubeconfig is called only by the Kubernetes and Flux probes, on each try.
	Kubeconfig func(ctx context.Context) (Kubeconfig, error)
	// Logins, when set, saves running a credential plugin on every try.
	Logins *Logins
}

// Kubeconfig says how to reach a cluster.
type Kubeconfig struct {
	// Content is a whole kubeconfig. When it is nil, Path is read.
	Content []byte
	Path    string
	// Remote, when set, is the machine that holds Path and the files that it
	// names. Its credential plugin then runs there, never where muster runs.
	Remote provision.Executor
	// Context replaces the current context, and Token the user's credentials.
	Context, Token string
}

// limit bounds one try. When the time is up, the context's cause says how long that was.
func limit(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	timeout = cmp.Or(timeout, defaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
}

// networkCause strips the layers that would repeat the address.
func networkCause(ctx context.Context, err error) error {
	if errors.Is(err, provision.ErrLinkLost) {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if operation, ok := err.(*net.OpError); ok { //nolint:errorlint // a wrapper's own words are worth keeping
		if call, ok := errors.AsType[*os.SyscallError](operation); ok {
			return call.Err
		}
	}
	return err
}

// printableError is a failure whose text came partly from a server.
type printableError struct{ error }

func (e printableError) Error() string { return inventory.Printable(e.error.Error()) }

func (e printableError) Unwrap() error { return e.error }

func printable(err error) error {
	if err == nil {
		return nil
	}
	return printableError{err}
}

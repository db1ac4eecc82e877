// Package check probes health: a port, an HTTP endpoint, a script, Kubernetes
// objects and Flux. A probe is one try. Gates, periods and thresholds are the
// caller's.
package check

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/provision"
)

// DefaultTimeout limits one try of a probe that sets no Timeout.
const DefaultTimeout = 10 * time.Second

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
}

// Kubeconfig says how to reach a cluster.
type Kubeconfig struct {
	// Content is a whole kubeconfig. When it is nil, Path is read.
	Content []byte
	Path    string
	// Remote, when set, is the machine that holds Path and the files that it
	// names. Such a kubeconfig may not name a program for muster to run.
	Remote provision.Executor
	// Context replaces the current context, and Token the user's credentials.
	Context, Token string
}

// limit bounds one try, and makes the end of that time read as what it is.
func limit(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	timeout = cmp.Or(timeout, DefaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
}

package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// headStart is how long one of several equals may take before the next is tried too.
const headStart = time.Second

// Answered is the one of Route().Via through which the machine was last
// reached, by a login or by VerifyHostKey. It is nil until then, and on a
// route with no jump host.
func (e *Executor) Answered() *Executor { return e.shared.answered.Load() }

// FirstToAnswer logs in to one of several equal machines, and returns it. It
// prefers one that is connected, and then the order given. While none is up, it
// waits as long as the first would be waited for.
func FirstToAnswer(ctx context.Context, equals ...*Executor) (*Executor, error) {
	if len(equals) == 0 {
		return nil, errors.New("there is no machine to choose from")
	}
	var chosen *Executor
	err := equals[0].awaitSSHD(ctx, func() (err error) {
		chosen, err = connectAny(ctx, equals)
		return err
	})
	return chosen, err
}

// connectAny makes at most one try at each of the equals.
func connectAny(ctx context.Context, equals []*Executor) (*Executor, error) {
	if i := slices.IndexFunc(equals, (*Executor).Connected); i >= 0 {
		return equals[i], nil
	}
	var tries sync.WaitGroup
	defer tries.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	failed := make(failures, len(equals))
	ended := make(chan int, len(equals))
	started := 0
	for finished := 0; finished < len(equals); {
		var tryNext <-chan time.Time
		if started < len(equals) {
			i := started
			tries.Go(func() {
				_, failed[i] = equals[i].connectOnce(ctx)
				ended <- i
			})
			started++
			tryNext = time.After(headStart)
		}
		select {
		case <-tryNext:
		case i := <-ended:
			if failed[i] == nil {
				return equals[i], nil
			}
			finished++
			if len(equals) > 1 && errors.Is(failed[i], ErrHostKey) {
				equals[i].pool.options.Log.Warn("passing over a jump host", "error", failed[i])
			}
		}
	}
	return nil, failed.err()
}

// dialThroughJump tries the equal jump hosts until one reaches the machine. A
// jump host's failure is reported as its own, and does not use up the machine's time.
func (e *Executor) dialThroughJump(ctx context.Context) (net.Conn, *Executor, error) {
	var failed failures
	for left := slices.Clone(e.route.Via); len(left) > 0; {
		jump, err := connectAny(ctx, left)
		if err != nil {
			failed = append(failed, err)
			break
		}
		conn, err := e.dialWith(ctx, jump.Waiting(0).Dial, " from "+jump.login.String())
		if err == nil {
			return conn, jump, nil
		}
		failed = append(failed, err)
		left = slices.DeleteFunc(left, func(other *Executor) bool { return other == jump })
	}
	return nil, nil, failed.err()
}

// dialWith opens a TCP connection to sshd. from says in an error where the try started.
func (e *Executor) dialWith(ctx context.Context, dial func(context.Context, string, string) (net.Conn, error), from string) (net.Conn, error) {
	ctx, stop := context.WithTimeout(ctx, connectTimeout)
	defer stop()
	conn, err := dial(ctx, "tcp", e.login.endpoint())
	var errno syscall.Errno
	switch {
	case err == nil || errors.Is(err, errNoForwarding):
		return conn, err
	case ctx.Err() != nil:
		err = fmt.Errorf("no answer in %s", connectTimeout)
	case errors.As(err, &errno):
		err = errno
	}
	return nil, linkError{fmt.Errorf("%s is unreachable%s: %w", e.login, from, err)}
}

// failures are the errors of equals, on one line.
type failures []error

func (f failures) err() error {
	if len(f) == 1 {
		return f[0]
	}
	return f
}

func (f failures) Error() string { return strings.ReplaceAll(errors.Join(f...).Error(), "\n", "; ") }

func (f failures) Unwrap() []error { return f }

package ssh

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/provision"
)

const (
	missedKeepAlives = 3
	// keyGrace is how long a machine that has just come up may refuse the key:
	// cloud-init can install it after sshd has started.
	keyGrace = 30 * time.Second
)

var errClosed = errors.New("the connections have been closed")

// connection is one try at connecting and, if that worked, its result. All who
// need the machine meanwhile share the try.
type connection struct {
	// ready is closed when client or err is set, and gone when it is of no more use.
	ready, gone chan struct{}
	client      *ssh.Client
	err         error

	filesMu sync.Mutex
	files   *sftp.Client
}

type waitKey struct{}

// WithWait replaces Options.Wait for the calls made with the context.
//
// Deprecated: This is for muster's own use. Executor.Waiting does the same as a
// plain option, and wins over this.
func WithWait(ctx context.Context, wait time.Duration) context.Context {
	return context.WithValue(ctx, waitKey{}, wait)
}

// Connect logs in, unless that has been done.
func (e *Executor) Connect(ctx context.Context) error {
	_, err := e.connect(ctx)
	return err
}

// VerifyHostKey checks and pins the machine's key without logging in.
func (e *Executor) VerifyHostKey(ctx context.Context) error {
	if e.Connected() {
		return nil
	}
	return e.awaitSSHD(ctx, func() error {
		leave, err := e.pool.room.enter(ctx, e)
		if err != nil {
			return err
		}
		defer leave()
		_, err = e.handshake(ctx, false)
		return err
	})
}

// Connected reports whether it is logged in now.
func (e *Executor) Connected() bool {
	e.shared.mu.Lock()
	defer e.shared.mu.Unlock()
	return e.shared.current != nil && isClosed(e.shared.current.ready) && !isClosed(e.shared.current.gone)
}

func (e *Executor) connect(ctx context.Context) (conn *connection, err error) {
	err = e.awaitSSHD(ctx, func() (err error) {
		conn, err = e.connectOnce(ctx)
		return err
	})
	return conn, err
}

// waitLimit is how long sshd may take to come up.
func (e *Executor) waitLimit(ctx context.Context) time.Duration {
	if e.wait != nil {
		return *e.wait
	}
	if limit, given := ctx.Value(waitKey{}).(time.Duration); given {
		return limit
	}
	return e.pool.options.Wait
}

// awaitSSHD repeats a try while the machine is unreachable and there is time left.
func (e *Executor) awaitSSHD(ctx context.Context, try func() error) error {
	limit := e.waitLimit(ctx)
	began := time.Now()
	var lastDown time.Time
	pauses := wait.Doubling(100*time.Millisecond, 2*time.Second)
	for {
		err := try()
		switch {
		case err == nil:
			return nil
		case errors.Is(err, provision.ErrLinkLost):
			if lastDown.IsZero() && limit > 0 {
				e.pool.options.Log.Info("waiting for sshd", "host", e.login.String(), "limit", limit, "reason", err)
			}
			lastDown = time.Now()
		case !errors.As(err, new(authError)) || time.Since(lastDown) > keyGrace:
			return provision.NotStarted(err)
		}
		left := limit - time.Since(began)
		if left <= 0 {
			// A single try has no wait to report, but its time counts towards the next.
			if waited := e.shared.noteWait(began, limit); limit > 0 {
				err = fmt.Errorf("%w (waited %s)", err, waited)
			}
			return provision.NotStarted(err)
		}
		if cause := wait.Sleep(ctx, min(pauses.NextBackOff(), left)); cause != nil {
			return provision.NotStarted(fmt.Errorf("%w: %w", err, cause))
		}
	}
}

// noteWait gives how long a wait that has just failed took, together with those that
// led straight to it. That can be well over the limit, since no try is cut short.
// Where it is not, the limit reads better, and is the same in each retry.
func (s *shared) noteWait(began time.Time, limit time.Duration) time.Duration {
	const straight, slack = 2 * time.Second, 3 * time.Second
	s.mu.Lock()
	defer s.mu.Unlock()
	if began.Sub(s.waitEnded) > straight {
		s.waitBegan = began
	}
	s.waitEnded = time.Now()
	if took := s.waitEnded.Sub(s.waitBegan); took > limit+slack {
		return took.Truncate(time.Second)
	}
	return limit
}

func (e *Executor) connectOnce(ctx context.Context) (*connection, error) {
	e.shared.mu.Lock()
	if e.shared.current == nil || isClosed(e.shared.current.gone) {
		fresh := &connection{ready: make(chan struct{}), gone: make(chan struct{})}
		started := e.pool.spawn(func() { e.maintain(fresh) })
		if !started {
			e.shared.mu.Unlock()
			return nil, errClosed
		}
		e.shared.current = fresh
	}
	conn := e.shared.current
	e.shared.mu.Unlock()
	select {
	case <-conn.ready:
		return conn, conn.err
	case <-ctx.Done():
		return nil, fmt.Errorf("connecting to %s: %w", e.login, context.Cause(ctx))
	}
}

// maintain makes the connection, and sends keep-alives for as long as it lasts.
func (e *Executor) maintain(conn *connection) {
	var leave func()
	leave, conn.err = e.pool.room.enter(e.pool.life, e)
	if conn.err == nil {
		defer leave()
		conn.client, conn.err = e.handshake(e.pool.life, true)
	}
	if conn.err != nil {
		close(conn.gone)
		close(conn.ready)
		return
	}
	close(conn.ready)
	hangUp := func() { conn.client.Close() }
	defer context.AfterFunc(e.pool.life, hangUp)()

	var pinger sync.WaitGroup
	pinger.Go(func() {
		interval := e.pool.options.KeepAlive
		for {
			select {
			case <-conn.gone:
				return
			case <-time.After(interval):
			}
			silence := time.AfterFunc(missedKeepAlives*interval, hangUp)
			// A refusal is an answer too, and a failure shows in Wait.
			_, _, _ = conn.client.SendRequest("keepalive@openssh.com", true, nil)
			silence.Stop()
		}
	})
	_ = conn.client.Wait()
	hangUp()
	close(conn.gone)
	pinger.Wait()
}

// lost is the error for a call that the end of the connection cut short.
func (e *Executor) lost() error {
	return linkError{fmt.Errorf("the connection to %s was lost", e.login)}
}

// retire closes a connection that has failed a call, and waits until the next
// call would make a new one.
func (c *connection) retire(ctx context.Context) {
	c.client.Close()
	select {
	case <-c.gone:
	case <-ctx.Done():
	}
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/internal/shell"
)

const (
	// maxSessions leaves room in sshd's default ten for SFTP. sshd frees a closed
	// session a moment late, so a refusal is still tried again.
	maxSessions = 8
	// maxAttaches keeps long waits from shutting out the short calls.
	maxAttaches = 5
	// sessionPatience is how long a server with a lower MaxSessions is asked again.
	sessionPatience = time.Minute
)

var errNoForwarding = errors.New("TCP forwarding is turned off")

type machine = shell.Machine

// Executor is one machine, as a provision.Executor.
type Executor struct {
	machine
	pool  *Pool
	login login
	route Route
	// unusable is why the login or the route could not be worked out.
	unusable error
	// wait is set by Waiting.
	wait   *time.Duration
	shared *shared
}

// shared is the state that an executor has in common with those that Waiting makes of it.
type shared struct {
	sessions, attaches *semaphore.Weighted
	answered           atomic.Pointer[Executor]
	// displaced is set once another process has taken a lock that we held.
	displaced atomic.Pointer[LockedError]

	mu      sync.Mutex
	current *connection
	// calls counts those that are using the connection.
	calls int
	// waitBegan and waitEnded are of the latest waits for sshd that failed.
	waitBegan, waitEnded time.Time
	home                 string
}

var _ provision.Executor = (*Executor)(nil)

// Waiting is the same machine on the same connection, but its calls wait for
// sshd as long as given, in place of Options.Wait and WithWait. Zero means one try.
func (e *Executor) Waiting(limit time.Duration) *Executor {
	waiting := *e
	waiting.wait = &limit
	waiting.Session = waiting.session
	return &waiting
}

// Resolved is the target with the address, port, user and HostKeyAlias that
// are used, after ~/.ssh/config and the defaults.
func (e *Executor) Resolved() Target { return e.login.Target }

// Home implements provision.Executor.
func (e *Executor) Home(ctx context.Context) (string, error) {
	e.shared.mu.Lock()
	home := e.shared.home
	e.shared.mu.Unlock()
	if home != "" {
		return home, nil
	}
	output, err := e.Output(ctx, `printf %s "$home"`)
	if err != nil {
		return "", err
	}
	e.shared.mu.Lock()
	defer e.shared.mu.Unlock()
	e.shared.home = string(output)
	return e.shared.home, nil
}

// Start implements provision.Executor.
func (e *Executor) Start(ctx context.Context, id string, job provision.Job) error {
	if locked := e.shared.displaced.Load(); locked != nil {
		return provision.NotStarted(locked)
	}
	return e.machine.Start(ctx, id, job)
}

// Attach implements provision.Executor.
func (e *Executor) Attach(ctx context.Context, id string, offset int64, output io.Writer) (provision.Exit, error) {
	if e.shared.attaches.Acquire(ctx, 1) != nil {
		return provision.Exit{}, context.Cause(ctx)
	}
	defer e.shared.attaches.Release(1)
	return e.machine.Attach(ctx, id, offset, output)
}

// Dial implements provision.Executor.
func (e *Executor) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	defer e.use()()
	for retried := false; ; retried = true {
		conn, err := e.connect(ctx)
		if err != nil {
			return nil, err
		}
		stream, err := conn.client.DialContext(ctx, network, address)
		var refusal *ssh.OpenChannelError
		switch {
		case err == nil:
			return usedConn{stream, e.use()}, nil
		case errors.As(err, &refusal) && refusal.Reason == ssh.Prohibited:
			return nil, fmt.Errorf("%w on %s, so %s cannot be reached from it: set AllowTcpForwarding yes in its sshd_config, and check PermitOpen and the key's options",
				errNoForwarding, e.login, inventory.Printable(address))
		case refusal != nil:
			return nil, fmt.Errorf("dial %s: %s", inventory.Printable(address), inventory.Printable(strings.ToLower(refusal.Message)))
		case ctx.Err() != nil || conn.answers():
			return nil, fmt.Errorf("dial %s: %w", inventory.Printable(address), err)
		}
		conn.retire(ctx)
		if retried {
			return nil, e.lost()
		}
	}
}

// answers reports whether the connection is alive, which tells a failed call from a lost link.
func (c *connection) answers() bool {
	_, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil)
	return err == nil
}

// openSession connects again if the connection turns out to have died while idle.
func (e *Executor) openSession(ctx context.Context) (*connection, *ssh.Session, error) {
	for retried := false; ; retried = true {
		conn, err := e.connect(ctx)
		if err != nil {
			return nil, nil, err
		}
		session, err := e.newSession(ctx, conn)
		if !errors.Is(err, provision.ErrLinkLost) || retried {
			return conn, session, err
		}
	}
}

func (e *Executor) newSession(ctx context.Context, conn *connection) (*ssh.Session, error) {
	giveUp := time.Now().Add(sessionPatience)
	pauses := wait.Doubling(5*time.Millisecond, 500*time.Millisecond)
	for {
		session, err := unlessDone(ctx, conn.client.NewSession, func(late *ssh.Session) { late.Close() })
		var refusal *ssh.OpenChannelError
		switch {
		case err == nil || ctx.Err() != nil:
			return session, err
		case !errors.As(err, &refusal):
			conn.retire(ctx)
			return nil, e.lost()
		case time.Now().After(giveUp):
			return nil, fmt.Errorf("%s refuses another session: raise MaxSessions in its sshd_config", e.login)
		}
		if err := wait.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return nil, err
		}
	}
}

// unlessDone stops waiting for a call that takes no context when ctx ends. The
// call itself ends with its connection at the latest, and a late result is discarded.
func unlessDone[T any](ctx context.Context, call func() (T, error), discard func(T)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome)
	go func() {
		value, err := call()
		select {
		case done <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}

// session is a shell.Session.
func (e *Executor) session(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	if e.shared.sessions.Acquire(ctx, 1) != nil {
		return 0, provision.NotStarted(context.Cause(ctx))
	}
	defer e.shared.sessions.Release(1)
	defer e.use()()
	conn, session, err := e.openSession(ctx)
	if err != nil {
		return 0, provision.NotStarted(err)
	}
	// This is the one command that every login shell, csh and fish too, understands alike.
	return e.run(ctx, conn, session, func() error { return session.Start("exec sh") }, stdin, stdout, stderr)
}

// run starts a session, waits for its exit code, and closes it.
func (e *Executor) run(ctx context.Context, conn *connection, session *ssh.Session, start func() error, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	out := &valve{to: stdout}
	errOut := &valve{to: stderr}
	defer out.shut()
	defer errOut.shut()
	session.Stdout = out
	session.Stderr = errOut
	// On a stalled link, closing can block until the keep-alives give up.
	defer func() { go session.Close() }()
	_, err := unlessDone(ctx, func() (none struct{}, err error) {
		input, err := session.StdinPipe()
		if err != nil {
			return none, err
		}
		if err := start(); err != nil {
			return none, err
		}
		go func() {
			_, _ = io.Copy(input, stdin)
			input.Close()
		}()
		return none, session.Wait()
	}, nil)
	var exited *ssh.ExitError
	switch {
	case err == nil || ctx.Err() != nil:
		return 0, err
	case errors.As(err, &exited) && exited.Signal() != "":
		return -1, nil
	case exited != nil:
		return exited.ExitStatus(), nil
	case !errors.As(err, new(*ssh.ExitMissingError)) && conn.answers():
		return 0, fmt.Errorf("running a command on %s: %w", e.login, err)
	}
	return 0, e.lost()
}

// valve is a writer that can be shut from another goroutine.
type valve struct {
	mu sync.Mutex
	to io.Writer
}

func (v *valve) Write(p []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.to == nil {
		return len(p), nil
	}
	return v.to.Write(p)
}

func (v *valve) shut() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.to = nil
}

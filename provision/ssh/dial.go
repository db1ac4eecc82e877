package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

const (
	connectTimeout   = 10 * time.Second
	handshakeTimeout = 30 * time.Second
)

// linkError is a provision.ErrLinkLost in other words.
type linkError struct{ error }

func (e linkError) Unwrap() []error { return []error{e.error, provision.ErrLinkLost} }

// authError is a refused login.
type authError struct{ error }

// errOnlyVerifying ends a handshake once the host key has been seen.
var errOnlyVerifying = errors.New("no login was wanted")

// handshake makes one try at a connection. Without logIn it stops after the
// host key and returns no client.
func (e *Executor) handshake(ctx context.Context, logIn bool) (*ssh.Client, error) {
	if e.unusable != nil {
		return nil, e.unusable
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	check, err := e.pool.newKeyCheck(e.login)
	if err != nil {
		return nil, err
	}
	release, err := acquire(ctx, e.pool.handshakeSlots(e.login.endpoint()))
	if err != nil {
		return nil, err
	}
	defer release()
	conn, err := e.transport(ctx)
	if err != nil {
		return nil, err
	}
	limit := time.AfterFunc(handshakeTimeout, done)
	defer limit.Stop()
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })

	exchange := &exchange{check: check, keys: func() (*keyring, error) {
		if !logIn {
			return nil, errOnlyVerifying
		}
		return gatherKeys(ctx, e.login, e.pool.options.AgentSocket)
	}}
	client, channels, requests, err := ssh.NewClientConn(conn, e.login.endpoint(), &ssh.ClientConfig{
		User: e.login.User, HostKeyAlgorithms: check.algorithms(), HostKeyCallback: exchange.hostKey,
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(exchange.signers)},
	})
	if err == nil && keepOpen() {
		return ssh.NewClient(client, channels, requests), nil
	}
	if ctx.Err() != nil {
		err = errors.New("no answer from sshd")
	}
	return nil, exchange.explain(e.login, err)
}

// exchange is what happened in the callbacks of one handshake.
type exchange struct {
	check *keyCheck
	keys  func() (*keyring, error)

	mu       sync.Mutex
	firstKey string
	ring     *keyring
	refusal  error
}

func (x *exchange) hostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	// The callback comes again whenever the connection renews its keys.
	if x.firstKey != "" {
		if x.firstKey != keyText(key) {
			return ErrHostKey
		}
		return nil
	}
	x.firstKey = keyText(key)
	if x.refusal = x.check.verify(key); x.refusal == nil {
		x.ring, x.refusal = x.keys()
	}
	return x.refusal
}

func (x *exchange) signers() ([]ssh.Signer, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.ring.signers, nil
}

func (x *exchange) explain(l login, err error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	// The library has no type for a refused login.
	said := strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")
	var mismatch *ssh.AlgorithmNegotiationError
	switch {
	case errors.Is(x.refusal, errOnlyVerifying):
		return nil
	case errors.Is(x.refusal, ErrHostKey):
		return x.refusal
	case x.refusal != nil:
		return fmt.Errorf("logging in to %s: %w", l, x.refusal)
	case x.ring != nil && (strings.Contains(said, "unable to authenticate") || strings.Contains(said, "authentication failures")):
		return authError{fmt.Errorf("authentication failed: %s refuses the user %s with %s; check the user and the key in the ssh block",
			l, inventory.Printable(l.User), strings.Join(x.ring.origins, ", "))}
	case errors.As(err, &mismatch):
		return fmt.Errorf("connecting to %s: %s", l, inventory.Printable(said))
	}
	return linkError{fmt.Errorf("%s is unreachable: the SSH handshake failed: %s", l, inventory.Printable(said))}
}

// transport opens the stream over which SSH is spoken.
func (e *Executor) transport(ctx context.Context) (net.Conn, error) {
	if e.via == nil && e.login.proxyCommand != "" {
		return e.pool.startProxy(e.login.proxyCommand)
	}
	dial, way := new(net.Dialer).DialContext, ""
	if e.via != nil {
		// Its own failure is reported as its own, and does not use up our time.
		if _, err := e.via.connectOnce(ctx); err != nil {
			return nil, err
		}
		dial, way = e.via.Dial, " from "+e.via.login.String()
	}
	limited, stop := context.WithTimeout(WithWait(ctx, 0), connectTimeout)
	defer stop()
	conn, err := dial(limited, "tcp", e.login.endpoint())
	var errno syscall.Errno
	switch {
	case err == nil || errors.Is(err, errNoForwarding):
		return conn, err
	case limited.Err() != nil:
		err = fmt.Errorf("no answer in %s", connectTimeout)
	case errors.As(err, &errno):
		err = errno
	}
	return nil, linkError{fmt.Errorf("%s is unreachable%s: %w", e.login, way, err)}
}

// startProxy runs a ProxyCommand on one end of a socket pair, and returns the other.
func (p *Pool) startProxy(command string) (net.Conn, error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "proxy"), os.NewFile(uintptr(pair[1]), "proxy")
	defer ours.Close()
	defer theirs.Close()
	proxy := exec.CommandContext(p.life, "/bin/sh", "-c", "exec "+command)
	proxy.Stdin, proxy.Stdout, proxy.Stderr = theirs, theirs, os.Stderr
	if err := proxy.Start(); err != nil {
		return nil, fmt.Errorf("starting the ProxyCommand: %w", err)
	}
	if !p.spawn(func() { _ = proxy.Wait() }) {
		_ = proxy.Wait()
	}
	return net.FileConn(ours)
}

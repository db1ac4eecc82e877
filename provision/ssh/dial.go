package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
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
	slots := e.pool.handshakeSlots(e.login)
	if slots.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer slots.Release(1)
	conn, jump, err := e.transport(ctx)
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
	password := &passwordLogin{password: e.login.Password}
	client, channels, requests, err := ssh.NewClientConn(conn, e.login.endpoint(), &ssh.ClientConfig{
		User: e.login.User, HostKeyAlgorithms: check.algorithms(), HostKeyCallback: exchange.hostKey,
		Auth: append([]ssh.AuthMethod{ssh.PublicKeysCallback(exchange.signers)}, password.methods()...),
	})
	if err == nil && keepOpen() {
		e.shared.answered.Store(jump)
		return ssh.NewClient(client, channels, requests), nil
	}
	if ctx.Err() != nil {
		err = errors.New("no answer from sshd")
	}
	err = exchange.explain(e.login, err)
	if err == nil {
		e.shared.answered.Store(jump)
	}
	if through, ok := conn.(*tunnel); ok && errors.Is(err, provision.ErrLinkLost) {
		err = through.explain(e.login, err)
	}
	return nil, err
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
	x.refusal = x.check.verify(key)
	if x.refusal == nil {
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
	said := strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")
	var mismatch *ssh.AlgorithmNegotiationError
	switch {
	case errors.Is(x.refusal, errOnlyVerifying):
		return nil
	case errors.Is(x.refusal, ErrHostKey):
		return x.refusal
	case x.refusal != nil:
		return fmt.Errorf("logging in to %s: %w", l, x.refusal)
	case errors.Is(err, errOtherQuestion):
		return fmt.Errorf("logging in to %s: %w", l, errOtherQuestion)
	case x.ring != nil && isRefusedLogin(err):
		offered := strings.Join(x.ring.origins, ", ")
		secret := "key"
		if l.Password != "" {
			offered = strings.TrimPrefix(offered+" or the password", " or ")
			secret = "key or password"
		}
		return authError{fmt.Errorf("authentication failed: %s refuses the user %s with %s; check the user and the %s in the ssh block",
			l, inventory.Printable(l.User), offered, secret)}
	case errors.As(err, &mismatch):
		return fmt.Errorf("connecting to %s: %s", l, inventory.Printable(said))
	}
	return linkError{fmt.Errorf("%s is unreachable: the SSH handshake failed: %s", l, inventory.Printable(said))}
}

// isRefusedLogin goes by the text, because the library has no type for it.
func isRefusedLogin(err error) bool {
	return errors.Is(err, errPasswordRefused) ||
		strings.Contains(err.Error(), "unable to authenticate") || strings.Contains(err.Error(), "authentication failures")
}

// transport opens the stream over which SSH is spoken, and says which jump host carries it.
func (e *Executor) transport(ctx context.Context) (conn net.Conn, jump *Executor, err error) {
	switch {
	case len(e.route.Via) > 0:
		return e.dialThroughJump(ctx)
	case e.route.Direct:
		conn, err = e.dialWith(ctx, new(net.Dialer).DialContext, "")
		return conn, nil, err
	}
	through, err := e.startTunnel()
	if err != nil {
		return nil, nil, err
	}
	return through, nil, nil
}

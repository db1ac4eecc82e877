package loan

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Each service has a socket of its own, since several may share a state directory.
// The dot keeps the names apart from those of pipelines.
const (
	socketPrefix = ".service-"
	socketSuffix = ".sock"
)

// patience is how long either side waits for the other.
const patience = 5 * time.Second

// Lender answers on one socket.
type Lender struct {
	// Path is the socket's.
	Path     string
	listener *net.UnixListener
	serving  sync.WaitGroup
}

// Lend answers this user and root from a new socket in the folder, until Close. It
// removes the sockets of services that have died.
func Lend(dir string, describe func() Loan) (*Lender, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for _, path := range socketsIn(dir) {
		if conn, err := dial(path); err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			os.Remove(path)
		}
	}

	// It gets its name once it listens, or a service that starts now would take it for dead.
	draft := filepath.Join(dir, socketPrefix+strings.ToLower(rand.Text()[:10]))
	lender := &Lender{Path: draft + socketSuffix}
	err := withAddress(draft, func(address *net.UnixAddr) (err error) {
		lender.listener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	lender.listener.SetUnlinkOnClose(false)
	if err := errors.Join(os.Chmod(draft, 0o600), os.Rename(draft, lender.Path)); err != nil {
		os.Remove(draft)
		lender.Close()
		return nil, err
	}
	lender.serving.Go(func() { lender.serve(describe) })
	return lender, nil
}

// Close ends the lending, and removes the socket.
func (l *Lender) Close() {
	os.Remove(l.Path)
	l.listener.Close()
	l.serving.Wait()
}

func (l *Lender) serve(describe func() Loan) {
	for {
		conn, err := l.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// The process is out of files for now.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		l.serving.Go(func() { answer(conn, describe) })
	}
}

func answer(conn *net.UnixConn, describe func() Loan) {
	defer conn.Close()
	peer, err := peerOf(conn)
	if err != nil || peer.UID != 0 && peer.UID != os.Geteuid() {
		return
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	// The borrower reports an answer that is cut short.
	_ = json.NewEncoder(conn).Encode(describe())
}

// socketsIn is empty for a folder that cannot be read.
func socketsIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		name := entry.Name()
		if entry.Type() == os.ModeSocket && strings.HasPrefix(name, socketPrefix) && strings.HasSuffix(name, socketSuffix) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func dial(path string) (conn *net.UnixConn, err error) {
	err = withAddress(path, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	return conn, err
}

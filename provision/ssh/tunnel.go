package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/inventory"
)

const (
	// tunnelGrace is how long a tunnel has to end by itself once its pipes are
	// closed, and then again after SIGTERM.
	tunnelGrace = time.Second
	// longestComplaint is how much of the end of a tunnel's standard error is kept.
	longestComplaint = 2 << 10
)

// tunnel is a connection through the standard input and output of a process.
type tunnel struct {
	// name is the program's. Its arguments stay out of messages, since one may be a token.
	name     string
	from, to *os.File
	hangUp   context.CancelFunc

	// ended is closed once the process is gone. Only then may stderr and exitCode be read.
	ended    chan struct{}
	stderr   tail
	exitCode int
}

// startTunnel runs the route's Command or ProxyCommand.
func (e *Executor) startTunnel() (*tunnel, error) {
	t := &tunnel{name: "the ProxyCommand", ended: make(chan struct{})}
	words := []string{"/bin/sh", "-c", "exec " + strings.ReplaceAll(e.route.ProxyCommand, "%%", "%")}
	if len(e.route.Command) > 0 {
		words = e.route.Command
		t.name = inventory.Printable(filepath.Base(words[0]))
	}
	running, terminate := context.WithCancel(context.Background())
	process := exec.CommandContext(running, words[0], words[1:]...)
	process.Dir = e.route.Dir
	process.Stderr = &t.stderr
	process.WaitDelay = tunnelGrace
	signal := func(signal syscall.Signal) error { return syscall.Kill(-process.Process.Pid, signal) }
	if e.route.ProxyCommand != "" && term.IsTerminal(int(os.Stderr.Fd())) {
		// As under ssh, it may ask the operator for a passphrase or a second factor.
		process.Stderr = io.MultiWriter(&t.stderr, os.Stderr)
		signal = func(signal syscall.Signal) error { return process.Process.Signal(signal) }
	} else {
		// Vendors' commands start others, and a session of their own lets all be ended.
		process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	process.Cancel = func() error { return signal(syscall.SIGTERM) }
	if err := t.start(process); err != nil {
		terminate()
		if errors.Is(err, exec.ErrNotFound) {
			return nil, fmt.Errorf("the route to %s needs the program %s, which is not on the PATH: install it", e.login, t.name)
		}
		return nil, fmt.Errorf("the route to %s needs the program %s, which cannot be started: %w", e.login, t.name, err)
	}

	open, hangUp := context.WithCancel(e.pool.life)
	t.hangUp = hangUp
	// The process is not waited for any sooner, so that its id stays the group's.
	cleanUp := func() {
		<-open.Done()
		t.from.Close()
		t.to.Close()
		defer terminate()
		defer time.AfterFunc(tunnelGrace, terminate).Stop()
		_ = process.Wait()
		_ = signal(syscall.SIGKILL)
		t.exitCode = process.ProcessState.ExitCode()
		close(t.ended)
	}
	if !e.pool.spawn(cleanUp) {
		cleanUp()
		return nil, errClosed
	}
	return t, nil
}

// start gives the process pipes of its own. Those of exec.Cmd would close at
// its end, and lose what is still unread.
func (t *tunnel) start(process *exec.Cmd) error {
	stdin, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	from, stdout, err := os.Pipe()
	if err != nil {
		to.Close()
		return err
	}
	defer stdout.Close()
	process.Stdin = stdin
	process.Stdout = stdout
	if err := process.Start(); err != nil {
		to.Close()
		from.Close()
		return err
	}
	t.to = to
	t.from = from
	return nil
}

// explain ends the tunnel, and adds its own words to a handshake that it cut short.
func (t *tunnel) explain(l login, cause error) error {
	t.hangUp()
	<-t.ended
	said := strings.Join(strings.Fields(string(t.stderr.kept)), " ")
	if said != "" {
		said = ": " + inventory.Printable(said)
	}
	switch {
	case t.exitCode == 126 || t.exitCode == 127:
		// These are a shell's codes for a program that it cannot run, and waiting would not help.
		return fmt.Errorf("the route to %s needs a program that is missing: %s exited with code %d%s", l, t.name, t.exitCode, said)
	case t.exitCode > 0:
		return linkError{fmt.Errorf("%s is unreachable: %s exited with code %d%s", l, t.name, t.exitCode, said)}
	case said != "":
		return fmt.Errorf("%w; %s said%s", cause, t.name, said)
	}
	return fmt.Errorf("%w; %s gave no reason", cause, t.name)
}

func (t *tunnel) Read(p []byte) (int, error)  { return t.from.Read(p) }
func (t *tunnel) Write(p []byte) (int, error) { return t.to.Write(p) }

// Close does not wait for the process. Closing the pool does.
func (t *tunnel) Close() error {
	t.hangUp()
	return nil
}

func (t *tunnel) LocalAddr() net.Addr  { return &net.TCPAddr{} }
func (t *tunnel) RemoteAddr() net.Addr { return &net.TCPAddr{} }

func (t *tunnel) SetReadDeadline(at time.Time) error  { return t.from.SetReadDeadline(at) }
func (t *tunnel) SetWriteDeadline(at time.Time) error { return t.to.SetWriteDeadline(at) }
func (t *tunnel) SetDeadline(at time.Time) error {
	return errors.Join(t.SetReadDeadline(at), t.SetWriteDeadline(at))
}

// tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-longestComplaint):]
	return len(p), nil
}

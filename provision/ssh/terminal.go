package ssh

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"
)

// Shell runs a command, or with none a login shell, and returns its exit code.
// If stdin and stdout are both terminals, the other end gets one too.
func (e *Executor) Shell(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	defer e.use()()
	conn, session, err := e.openSession(ctx)
	if err != nil {
		return 0, err
	}
	in, _ := stdin.(*os.File)
	out, _ := stdout.(*os.File)
	if in != nil && out != nil && term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(out.Fd())) {
		restore, err := lendTerminal(session, int(in.Fd()))
		if err != nil {
			session.Close()
			return 0, err
		}
		defer restore()
	}
	if stdin == nil {
		stdin = strings.NewReader("")
	}
	start := session.Shell
	if command != "" {
		start = func() error { return session.Start(command) }
	}
	code, err := e.run(ctx, conn, session, start, stdin, stdout, stderr)
	if code < 0 {
		// What ssh exits with when the command dies of a signal.
		code = 255
	}
	return code, err
}

// lendTerminal passes keys and size changes on, until restore is called.
func lendTerminal(session *ssh.Session, fd int) (restore func(), err error) {
	width, height, err := term.GetSize(fd)
	if err != nil {
		return nil, err
	}
	if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil); err != nil {
		return nil, err
	}
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	var resizer sync.WaitGroup
	resizer.Go(func() {
		for range resized {
			if width, height, err := term.GetSize(fd); err == nil {
				_ = session.WindowChange(height, width)
			}
		}
	})
	return func() {
		signal.Stop(resized)
		close(resized)
		resizer.Wait()
		_ = term.Restore(fd, before)
	}, nil
}

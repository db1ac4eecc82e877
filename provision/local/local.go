// Package local runs jobs on the machine that muster runs on. They are in
// sessions of their own, and so outlive muster.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/draft"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/internal/shell"
)

type machine = shell.Machine

// Executor is this machine, as a provision.Executor. Jobs inherit muster's environment.
type Executor struct{ machine }

var _ provision.Executor = (*Executor)(nil)

// New keeps job folders in jobsDir. Relative paths start at home.
func New(jobsDir, home string) *Executor {
	if absolute, err := filepath.Abs(home); err == nil {
		home = absolute
	}
	return &Executor{machine{Session: session, Base: home, JobsDir: jobsDir}}
}

// Home implements provision.Executor.
func (e *Executor) Home(context.Context) (string, error) { return e.Base, nil }

func (e *Executor) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.Base, homedir.Relative(path))
}

// Put implements provision.Executor.
func (e *Executor) Put(ctx context.Context, path string, content io.Reader, mode fs.FileMode) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := put(e.resolve(path), content, mode)
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("writing %s: the disk is full: %w", path, syscall.ENOSPC)
	}
	return err
}

func put(path string, content io.Reader, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(path), draft.Name())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	_, err = io.Copy(file, content)
	if err := cmp.Or(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// Get implements provision.Executor.
func (e *Executor) Get(_ context.Context, path string) (io.ReadCloser, error) {
	file, err := os.Open(e.resolve(path))
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Dial implements provision.Executor.
func (e *Executor) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}

func session(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	sh := exec.CommandContext(ctx, "/bin/sh")
	sh.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	sh.Stdout = stdout
	sh.Stderr = stderr
	// A job must not speak to systemd in muster's name.
	sh.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "NOTIFY_SOCKET=") || strings.HasPrefix(pair, "WATCHDOG_")
	})
	input, err := sh.StdinPipe()
	if err != nil {
		return 0, provision.NotStarted(err)
	}
	// A shell that is starting a job survives this signal, and finishes.
	sh.Cancel = func() error { return sh.Process.Signal(syscall.SIGHUP) }
	sh.WaitDelay = 10 * time.Second
	if err := sh.Start(); err != nil {
		return 0, provision.NotStarted(err)
	}
	go func() {
		_, _ = io.Copy(input, stdin)
		input.Close()
	}()
	err = sh.Wait()
	var exited *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case errors.As(err, &exited):
		return exited.ExitCode(), nil
	}
	return 0, err
}

package lab

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// buildEnv is read before any test replaces HOME, under which Go keeps its caches.
var buildEnv = append(os.Environ(), "CGO_ENABLED=0")

// BuildMuster builds the checkout's binary, once per process, and returns its
// path. MUSTER_BINARY names one to use instead.
var BuildMuster = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("MUSTER_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	// The path is the same for every process, so Go links only after a change.
	checkout := sha256.Sum256([]byte(Root()))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("muster-build-%d-%x", os.Getuid(), checkout[:4]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "muster")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/muster")
	build.Dir = Root()
	build.Env = buildEnv
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building muster: %w\n%s", err, output)
	}
	return path, nil
})

// Muster runs the built binary in a folder.
type Muster struct {
	Binary string
	Dir    string
	Env    []string
	// Launcher is a command, such as unshare, that runs the binary.
	Launcher []string
}

// NewMuster has an empty folder and an empty HOME. With a lab, which may be
// nil, it has that lab's Env.
func NewMuster(t testing.TB, l *Lab) *Muster {
	t.Helper()
	Slow(t, "builds the binary")
	binary, err := BuildMuster()
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	m := &Muster{Binary: binary, Dir: t.TempDir(), Env: Env(home)}
	dirs := []string{m.Dir, home}
	t.Cleanup(func() { clearAway(t, "HOME="+home, dirs) })
	if l != nil {
		m.Env = l.Env()
	}
	return m
}

// Path is a file in the folder.
func (m *Muster) Path(name string) string { return filepath.Join(m.Dir, name) }

// Write puts a file in the folder.
func (m *Muster) Write(t testing.TB, name, content string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(m.Path(name)), 0o755))
	Must(t, os.WriteFile(m.Path(name), []byte(content), 0o644))
}

// WriteState writes terraform.tfstate in the folder, with the next serial.
func (m *Muster) WriteState(t testing.TB, state *State) {
	t.Helper()
	Must(t, state.Write(m.Path("terraform.tfstate")))
}

// Command prepares a run, which dies with this process.
func (m *Muster) Command(args ...string) *exec.Cmd {
	words := slices.Concat(m.Launcher, []string{m.Binary}, args)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = m.Dir
	cmd.Env = slices.Clone(m.Env)
	cmd.SysProcAttr = tiedToParent()
	return cmd
}

// Ran is a finished run. Code is -1 after a signal.
type Ran struct {
	Code           int
	Stdout, Stderr string
}

// Output is both streams, one after the other.
func (r Ran) Output() string { return r.Stdout + r.Stderr }

// Run runs a command to its end, or kills it after five minutes.
func (m *Muster) Run(args ...string) (Ran, error) {
	process, err := m.Start(args...)
	if err != nil {
		return Ran{}, err
	}
	return process.Wait(), nil
}

// Expect runs a command and ends the test unless it exits with that code.
func (m *Muster) Expect(t testing.TB, code int, args ...string) Ran {
	t.Helper()
	ran, err := m.Run(args...)
	Must(t, err)
	if ran.Code != code {
		t.Fatalf("muster %s: exit code %d, want %d\n%s", strings.Join(args, " "), ran.Code, code, ran.Output())
	}
	return ran
}

// Process is a muster in the background.
type Process struct {
	*os.Process
	// Done is closed when it has ended.
	Done           chan struct{}
	code           int
	stdout, stderr SharedBuffer
}

// Start runs a command in the background.
func (m *Muster) Start(args ...string) (*Process, error) {
	p := &Process{Done: make(chan struct{})}
	cmd := m.Command(args...)
	cmd.Stdout = &p.stdout
	cmd.Stderr = &p.stderr
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.Process = cmd.Process
	go func() {
		_ = cmd.Wait()
		p.code = cmd.ProcessState.ExitCode()
		close(p.Done)
	}()
	return p, nil
}

// Background is Start for a test, with which the process ends. If the test
// fails, the process's output is shown.
func (m *Muster) Background(t testing.TB, args ...string) *Process {
	t.Helper()
	p, err := m.Start(args...)
	Must(t, err)
	t.Cleanup(func() {
		if ran := p.Stop(syscall.SIGKILL); t.Failed() {
			t.Logf("muster %s:\n%s", strings.Join(args, " "), ran.Output())
		}
	})
	return p
}

// Output is what it has printed so far.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Wait waits for its end, and kills it after five minutes.
func (p *Process) Wait() Ran {
	limit := time.AfterFunc(5*time.Minute, func() { _ = p.Kill() })
	defer limit.Stop()
	<-p.Done
	return Ran{p.code, p.stdout.String(), p.stderr.String()}
}

// Stop sends a signal and waits.
func (p *Process) Stop(signal syscall.Signal) Ran {
	if err := p.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		_ = p.Kill()
	}
	return p.Wait()
}

// SharedBuffer may be read while it is written to.
type SharedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *SharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *SharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

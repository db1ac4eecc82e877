package ssh_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

func target(l *lab.Lab, host *lab.Host) ssh.Target {
	return ssh.Target{Name: host.Name, Address: host.Address, Port: l.Port, User: l.User, KeyFile: l.KeyFile, Identity: host.Name}
}

// newPool has nothing of the user who runs the tests.
func newPool(t testing.TB, l *lab.Lab, options ssh.Options) *ssh.Pool {
	if options.Home == "" {
		options.Home = l.Home
	}
	if options.AgentSocket == "" {
		options.AgentSocket = "none"
	}
	pool := ssh.NewPool(options)
	t.Cleanup(func() { pool.Close() })
	return pool
}

// connect logs in afresh, as a new process would.
func connect(t *testing.T, l *lab.Lab, options ssh.Options, to ssh.Target) error {
	pool := newPool(t, l, options)
	defer pool.Close()
	return pool.Executor(to).Connect(t.Context())
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", parts)
	}
	lab.Contains(t, err.Error(), parts...)
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	lab.Must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	lab.Must(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	lab.Must(t, err)
	return strings.TrimSpace(string(content))
}

func keygen(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command(lab.Program(t, "ssh-keygen"), append([]string{"-q"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen: %v: %s", err, output)
	}
}

func newKey(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	_, err := lab.WriteKey(path)
	lab.Must(t, err)
	return path
}

package provision_test

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/local"
	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

// stubborn ignores SIGTERM, and has a child, a grandchild and an orphan that do too.
const stubborn = `trap '' TERM
sleep 600 &
sh -c 'sleep 600; :' &
(sleep 600 &)
while :; do sleep 0.2; done`

// machine is an executor whose files and processes the test can see.
type machine struct {
	provision.Executor
	home string
	// bare means that it has no ps, awk or setsid.
	bare bool
	// hasWC is for a bare one.
	hasWC      bool
	cannotDial bool
	// scratch is set if the machine sees only this folder of the test's.
	scratch string
}

func (m *machine) tempDir(t *testing.T) string {
	if m.scratch == "" {
		return t.TempDir()
	}
	dir, err := os.MkdirTemp(m.scratch, "")
	lab.Must(t, err)
	return dir
}

func machineKinds() map[string]func(*testing.T) *machine {
	return map[string]func(*testing.T) *machine{
		"local": func(t *testing.T) *machine {
			lab.Slow(t, "needs a shell")
			home := t.TempDir()
			return &machine{Executor: local.New("jobs", home), home: home}
		},
		"pod": podMachine,
		"ssh through a bastion": func(t *testing.T) *machine {
			l := lab.New(t, lab.Options{Nodes: 1})
			bastion := target(l, l.Bastion.Address)
			return &machine{Executor: newPool(t, l, ssh.Options{Via: &bastion}).Executor(target(l, l.Nodes[0].Address)), home: l.Nodes[0].Home}
		},
		"ssh where sh is bash and the login is noisy": func(t *testing.T) *machine {
			_, host, m := sshMachine(t)
			lab.Must(t, os.Symlink(lab.Program(t, "bash"), host.Path("bin/sh")))
			write(t, host.Path(".bashrc"), "echo welcome; printf 'no newline'")
			return m
		},
		"ssh with few programs": func(t *testing.T) *machine {
			_, host, m := sshMachine(t)
			for name := range strings.FieldsSeq("sh cat dd find mkdir mkfifo mv rm rmdir sleep tail tee") {
				lab.Must(t, os.Symlink(lab.Program(t, name), host.Path("bin/"+name)))
			}
			host.Env["PATH"], m.bare = host.Path("bin"), true
			lab.Must(t, host.Restart())
			return m
		},
	}
}

func target(l *lab.Lab, address string) ssh.Target {
	return ssh.Target{Address: address, Port: l.Port, User: l.User, KeyFile: l.KeyFile}
}

func newPool(t testing.TB, l *lab.Lab, options ssh.Options) *ssh.Pool {
	options.Home = l.Home
	pool := ssh.NewPool(options)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func sshMachine(t *testing.T) (*lab.Lab, *lab.Host, *machine) {
	l := lab.New(t, lab.Options{Nodes: -1})
	return l, l.Bastion, &machine{Executor: newPool(t, l, ssh.Options{}).Executor(target(l, l.Bastion.Address)), home: l.Bastion.Home}
}

// start, attach and run name the job after the test.
func (m *machine) start(t *testing.T, job provision.Job) {
	t.Helper()
	lab.Must(t, m.Start(t.Context(), t.Name(), job))
}

func (m *machine) attach(t *testing.T, offset int64) (provision.Exit, string) {
	t.Helper()
	var log bytes.Buffer
	exit, err := m.Attach(t.Context(), t.Name(), offset, &log)
	lab.Must(t, err)
	return exit, log.String()
}

func (m *machine) run(t *testing.T, job provision.Job) (provision.Exit, string) {
	t.Helper()
	m.start(t, job)
	return m.attach(t, 0)
}

func (m *machine) folder(id string) string { return filepath.Join(m.home, m.JobDir(id)) }

// assertGone wants no process with the MARK to be left. Without ps the host
// cannot wait for the kill to take effect.
func (m *machine) assertGone(t *testing.T, mark string) {
	t.Helper()
	if m.bare {
		lab.Eventually(t, "the kill", func() bool { return len(lab.ProcessesWith("MARK="+mark)) == 0 })
	}
	if left := lab.ProcessesWith("MARK=" + mark); len(left) > 0 {
		t.Errorf("the processes %v are left", left)
	}
}

// assertHidden looks in the process list and in the files under dir.
func assertHidden(t *testing.T, secret, dir string) {
	t.Helper()
	list, err := exec.Command(lab.Program(t, "ps"), "-Aww", "-o", "args").Output()
	lab.Must(t, err)
	if bytes.Contains(list, []byte(secret)) {
		t.Error("the secret is in the process list")
	}
	_ = filepath.WalkDir(dir, func(name string, file fs.DirEntry, err error) error {
		if err == nil && file.Type().IsRegular() && strings.Contains(read(name), secret) {
			t.Errorf("the secret is in %s", name)
		}
		return nil
	})
}

func newMark() string { return rand.Text() }

// awaitFile is a command that ends when the file exists, or when its folder no longer does.
func awaitFile(name string) string {
	return "while [ ! -e " + provision.Quote(name) + " ] && [ -d " + provision.Quote(filepath.Dir(name)) + " ]; do sleep 0.1; done"
}

func write(t *testing.T, name, content string) {
	t.Helper()
	lab.Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	lab.Must(t, os.WriteFile(name, []byte(content), 0o755))
}

func read(name string) string {
	content, _ := os.ReadFile(name)
	return string(content)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func nodeMachines(t *testing.T, l *lab.Lab) (machines []*machine) {
	pool := newPool(t, l, ssh.Options{})
	for _, node := range l.Nodes {
		machines = append(machines, &machine{Executor: pool.Executor(target(l, node.Address)), home: node.Home})
	}
	return machines
}

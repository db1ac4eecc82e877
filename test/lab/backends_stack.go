package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// stackSource can be stopped in the middle: a plan by a named pipe in place of
// the file "plan-gate", an apply by the file "hold".
const stackSource = `
variable "nodes" { default = 3 }
variable "generation" { default = 1 }
variable "delay" { default = 0 }
variable "note" { default = "" }

resource "terraform_data" "network" {
  input            = file("plan-gate")
  triggers_replace = var.generation
  provisioner "local-exec" { command = "sleep ${var.delay}" }
}

resource "terraform_data" "node" {
  count            = var.nodes
  input            = "127.0.0.${11 + count.index}"
  triggers_replace = count.index == 0 ? "kept" : terraform_data.network.id
  provisioner "local-exec" {
    command = "touch holding; while [ -e hold ]; do sleep 0.05; done"
  }
}

output "note" { value = var.note }

output "nodes" {
  value = [for i, node in terraform_data.node : { name = "${terraform.workspace}-${i}", id = node.id, ip = node.output }]
}
`

// Stack is a real OpenTofu project on a Backend. Its output "nodes" lists the
// hosts WORKSPACE-0 and so on. Its variables are nodes (3); generation, a change
// of which replaces all but the first; delay, the seconds between destroying the
// old nodes and making the new; and note, which changes only an output.
type Stack struct{ Project }

// NewStack writes the project into dir and initialises it. program is "tofu" or "terraform".
func NewStack(t testing.TB, program, dir string, backend *Backend) *Stack {
	t.Helper()
	s := &Stack{Project{Dir: dir, StateFile: filepath.Join(dir, "terraform.tfstate"), Program: Program(t, program), Env: backend.Reach}}
	Must(t, os.MkdirAll(dir, 0o755))
	Must(t, os.WriteFile(s.path("main.tf"), []byte("terraform {\n"+backend.Block+"\n}\n"+stackSource), 0o644))
	Must(t, os.WriteFile(s.path("plan-gate"), nil, 0o644))
	s.Do(t, "init")
	return s
}

func (s *Stack) path(name string) string { return filepath.Join(s.Dir, name) }

// Do runs a command of the program, which must succeed.
func (s *Stack) Do(t testing.TB, args ...string) string {
	t.Helper()
	output, err := s.Run(args...)
	Must(t, err)
	return output
}

// Apply applies with variables such as "nodes=2".
func (s *Stack) Apply(t testing.TB, variables ...string) {
	t.Helper()
	s.Do(t, withVariables(variables, "apply", "-auto-approve")...)
}

func withVariables(variables []string, args ...string) []string {
	for _, variable := range variables {
		args = append(args, "-var", variable)
	}
	return args
}

// HoldApply starts an apply and returns while it is making a node. It goes on
// when finish is called, which waits for its end.
func (s *Stack) HoldApply(t testing.TB, variables ...string) (finish func()) {
	t.Helper()
	Must(t, os.RemoveAll(s.path("holding")))
	Must(t, os.WriteFile(s.path("hold"), nil, 0o644))
	return s.hold(t, withVariables(variables, "apply", "-auto-approve"),
		func() bool { _, err := os.Stat(s.path("holding")); return err == nil },
		func() error { return os.Remove(s.path("hold")) })
}

// HoldPlan is HoldApply for a plan, which it stops while that holds the lock.
func (s *Stack) HoldPlan(t testing.TB, variables ...string) (finish func()) {
	t.Helper()
	gate := s.path("plan-gate")
	Must(t, os.Rename(gate, gate+".plain"))
	Must(t, syscall.Mkfifo(gate, 0o644))
	var pipe *os.File
	return s.hold(t, withVariables(variables, "plan"),
		func() bool { // this succeeds only once the plan has the other end
			var err error
			pipe, err = os.OpenFile(gate, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return err == nil
		},
		func() error { return errors.Join(os.Rename(gate+".plain", gate), pipe.Close()) })
}

func (s *Stack) hold(t testing.TB, args []string, reached func() bool, release func() error) (finish func()) {
	t.Helper()
	ended := make(chan error, 1)
	go func() {
		_, err := s.Run(args...)
		ended <- err
	}()
	finish = sync.OnceFunc(func() {
		if err := errors.Join(release(), <-ended); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(finish)
	Eventually(t, fmt.Sprint(args, " to get under way"), func() bool { return len(ended) > 0 || reached() })
	if len(ended) > 0 {
		finish()
		t.Fatal(args, "ended without waiting")
	}
	return finish
}

// LockState holds a local state's lock as Terraform does, with this lock record
// beside it, until release is called or the test ends.
func LockState(t testing.TB, path string, record []byte) (release func()) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	Must(t, err)
	// F_OFD_SETLK: unlike a plain lock, this one is seen from this process too,
	// and outlasts the closing of other descriptors of the file.
	setLock := map[string]int{"linux": 37, "darwin": 90}[runtime.GOOS]
	Must(t, unix.FcntlFlock(file.Fd(), setLock, &unix.Flock_t{Type: unix.F_WRLCK}))
	info := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock.info")
	Must(t, os.WriteFile(info, record, 0o600))
	release = sync.OnceFunc(func() {
		unlock := &unix.Flock_t{Type: unix.F_UNLCK}
		if err := errors.Join(os.Remove(info), unix.FcntlFlock(file.Fd(), setLock, unlock), file.Close()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(release)
	return release
}

// PathTo is a PATH setting under which a program under test finds the stack's program first.
func (s *Stack) PathTo() string {
	return "PATH=" + filepath.Dir(s.Program) + string(os.PathListSeparator) + os.Getenv("PATH")
}

package hosts

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/test/lab"
)

// TestMain keeps the tests away from the user's ~/.ssh and ~/.ansible.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	os.Setenv("HOME", home)
	os.Unsetenv("SSH_AUTH_SOCK")
	m.Run()
}

// rig is a pipeline's folder, with the lab's hosts for an inventory.
type rig struct {
	t       *testing.T
	lab     *lab.Lab
	options Options
	inv     *inventory.Inventory
	access  *config.Access
	output  lab.SharedBuffer
}

func newRig(t *testing.T, nodes int, mode config.BastionMode) *rig {
	l, dir := lab.New(t, lab.Options{Nodes: nodes}), t.TempDir()
	r := &rig{t: t, lab: l, inv: &inventory.Inventory{Groups: []*inventory.Group{{Name: "nodes"}}}, access: &config.Access{}}
	for _, host := range l.Hosts() {
		r.inv.Hosts = append(r.inv.Hosts, &inventory.Host{Key: host.Name, Name: host.Name, Address: host.Address, Incarnation: "1-" + host.Name})
		if host != l.Bastion {
			r.inv.Groups[0].Hosts = append(r.inv.Groups[0].Hosts, host.Name)
		}
	}
	r.access.SSH.Login = config.Login{User: l.User, Port: l.Port, KeyFile: l.KeyFile}
	if mode != config.NoBastion {
		r.access.Bastion = &config.Bastion{Mode: mode, Address: l.Bastion.Address, Host: r.inv.Hosts[0], Dir: "muster"}
	}
	r.options = Options{Pipeline: config.Empty(dir), StateDir: filepath.Join(dir, ".muster"), Access: r.access, Inventory: r.inv, PinsFile: filepath.Join(dir, "pins")}
	return r
}

// open stages a run, as a new process would.
func (r *rig) open() *Session {
	s, err := Open(r.options)
	lab.Must(r.t, err)
	r.t.Cleanup(func() { s.Close() })
	lab.Must(r.t, s.Stage(r.t.Context(), "run", r.inv))
	return s
}

func (r *rig) write(name, content string) string {
	file := filepath.Join(r.options.Pipeline.Dir, name)
	lab.Must(r.t, os.MkdirAll(filepath.Dir(file), 0o755))
	lab.Must(r.t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

// playbook is a task that runs the tasks, given as YAML, on the nodes.
func (r *rig) playbook(id, tasks string) steps.Task {
	lab.Program(r.t, "ansible-playbook")
	file := r.write(id+".yml", "- {hosts: nodes, gather_facts: false, tasks: "+tasks+"}\n")
	return steps.Task{
		ID: id, Step: &config.Step{Type: config.Ansible, Playbook: file},
		Tracker: provision.Tracker{Output: func(int) io.Writer { return &r.output }},
	}
}

func script(id, text string) steps.Task {
	job := provision.Job{Interpreter: "bash", Script: text}
	return steps.Task{ID: id, Step: &config.Step{Type: config.Bash, Step: provision.Step{Job: job, StoreResult: true}}}
}

// stdout runs a task that must pass.
func (r *rig) stdout(ctx context.Context, s *Session, task steps.Task) string {
	r.t.Helper()
	outcome, err := s.Run(ctx, task)
	if err != nil {
		r.t.Fatalf("%v\n%s", err, &r.output)
	}
	s.Release(ctx, task)
	return outcome.Stdout
}

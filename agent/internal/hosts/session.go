// Package hosts is everything between an evaluated step and the executors: which
// machine it runs on, how that is reached, and which files it finds there.
//
// It keeps these in DIR/PIPELINE/WORKSPACE, on the machine where Ansible runs:
//
//	inventory.ini, group_vars/, host_vars/   never pruned, nor anything a playbook adds
//	.uploads/, .galaxy/                      kept, so that they need not be sent again
//	.run/, .inventory-run*.ini               secrets and playbooks' files, gone after the run
package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/provision/kube"
	"github.com/muster/muster/provision/local"
	"github.com/muster/muster/provision/ssh"
)

// Options describe one pipeline in one workspace.
type Options struct {
	Pipeline            *config.Pipeline
	Workspace, StateDir string
	Access              *config.Access
	// Inventory supplies the groups' connection variables until Use or Stage
	// gives another.
	Inventory *inventory.Inventory
	// Routing is the pipeline's. Without it, all hosts are behind Access's bastion.
	Routing *route.Input
	// PinsFile holds the pinned host keys. It need not exist.
	PinsFile string
	// Log may be nil.
	Log *slog.Logger
}

// Session is a pipeline's connections to its machines.
//
// It is safe for concurrent use. It holds only connections, so it is cheap to
// keep. Open another when Access changes.
type Session struct {
	pipeline  *config.Pipeline
	workspace string
	stateDir  string
	access    *config.Access
	pins      *ssh.Pins
	pool      *ssh.Pool
	log       *slog.Logger
	localHome string
	// gate is the bastion of the bastion block, or nil.
	gate *ssh.Executor
	// here is where muster runs, and control where Ansible does. They may be one.
	here, control *location
	staging       Staging

	// origin and pod are set in the session of one task on a runner.
	origin *Session
	pod    *kube.Pod
	// runners holds each *runner by name.
	runners sync.Map
	// leftFiles is held while those in the controller's folder are read or written for a pod.
	leftFiles sync.Mutex

	logins          check.Logins
	routedInventory atomic.Pointer[routedInventory]
	run             atomic.Pointer[runState]
	// verified holds the time at which each *ssh.Executor last showed a good key.
	verified sync.Map
	// glances holds the *glance of each *ssh.Executor that has had one.
	glances sync.Map
	// locked is set once the bastion's lock has been taken, and swept once Finish has been called.
	locked, swept atomic.Bool
}

// location is a machine that holds a folder of the pipeline's.
type location struct {
	provision.Executor
	// name is for messages.
	name string
	// dir is DIR/PIPELINE/WORKSPACE. A relative one starts at the login's home.
	dir  string
	home func(context.Context) (string, error)
}

// absolute resolves a path that may start with ~/ or be relative to the home.
func (p *location) absolute(ctx context.Context, name string) (string, error) {
	if path.IsAbs(name) {
		return name, nil
	}
	home, err := p.home(ctx)
	return under(home, name), err
}

// lacks reports whether the file is known not to be there.
func (p *location) lacks(ctx context.Context, name string) bool {
	file, err := p.Get(ctx, name)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, fs.ErrNotExist)
}

// under makes a path absolute, taking both ~ and a relative path to start at dir.
func under(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, fromHome(name))
}

// fromHome writes ~/x as executors take it.
func fromHome(name string) string {
	if name == "~" {
		return "."
	}
	return strings.TrimPrefix(name, "~/")
}

// runState remembers what need not be done twice in one run.
type runState struct {
	id string
	// done holds a *preparation for each thing that was put or synchronised.
	done sync.Map
	// absent holds the machines that have been waited for in vain.
	absent sync.Map
	// guarded is set once the bastion may have any of the run's secrets.
	guarded atomic.Bool
}

// preparation lets concurrent tasks share one piece of preparation.
type preparation struct {
	sync.Mutex
	version string
	ok      bool
}

// once calls do, unless its last call for that key succeeded with that version.
func (r *runState) once(key, version string, do func() error) error {
	entry, _ := r.done.LoadOrStore(key, &preparation{})
	work := entry.(*preparation)
	work.Lock()
	defer work.Unlock()
	if work.ok && work.version == version {
		return nil
	}
	err := do()
	work.version = version
	work.ok = err == nil
	return err
}

// Open dials nothing and writes nothing.
func Open(options Options) (*Session, error) {
	s := &Session{
		pipeline:  options.Pipeline,
		workspace: cmp.Or(options.Workspace, "default"),
		access:    cmp.Or(options.Access, &config.Access{}),
		stateDir:  options.StateDir,
		log:       cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
	}
	if !filepath.IsLocal(s.workspace) {
		return nil, fmt.Errorf("the workspace %q cannot name a folder", s.workspace)
	}
	dir, err := filepath.Abs(filepath.Join(options.StateDir, s.pipeline.Name, s.workspace))
	if err != nil {
		return nil, err
	}
	s.pins, err = ssh.OpenPins(options.PinsFile)
	if err != nil {
		return nil, err
	}
	s.localHome = cmp.Or(os.Getenv("HOME"), s.pipeline.Dir)
	s.here = &location{
		Executor: local.New(filepath.Join(dir, ".jobs"), s.localHome),
		name:     "this machine",
		dir:      dir,
		home:     func(context.Context) (string, error) { return s.localHome, nil },
	}
	s.control = s.here
	s.run.Store(&runState{})
	s.pool = ssh.NewPool(ssh.Options{
		Pins:       s.pins,
		Strict:     s.access.SSH.Strict,
		KnownHosts: s.access.SSH.KnownHosts,
		Wait:       s.access.SSH.Wait,
		Log:        s.log,
	})

	inv := cmp.Or(options.Inventory, &inventory.Inventory{})
	routing := options.Routing
	if routing == nil {
		routing = new(routingOf(s.pipeline, s.access, inv))
	}
	s.routedInventory.Store(newRoutedInventory(inv, routing))
	s.gate, err = s.gateOf(s.routedInventory.Load())
	if err != nil {
		return nil, errors.Join(err, s.pool.Close())
	}
	if bastion := s.access.Bastion; s.onBastion() {
		s.control = &location{
			Executor: s.gate,
			name:     "the bastion (" + inventory.Printable(bastion.Address) + ")",
			dir:      path.Join(fromHome(cmp.Or(bastion.Dir, "muster")), s.pipeline.Name, s.workspace),
			home:     s.gate.Home,
		}
	}
	return s, nil
}

// Close ends the connections. Jobs go on.
func (s *Session) Close() error {
	s.sweepInPassing()
	return s.pool.Close()
}

// onBastion reports whether Ansible runs there.
func (s *Session) onBastion() bool {
	return !s.inPod() && s.access.Bastion != nil && s.access.Bastion.Mode != config.ThroughBastion
}

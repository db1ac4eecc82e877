package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
)

// knownMachineWait is for the sshd of a machine that has been seen. Unlike a new
// one it is not booting: it is at most restarting sshd, and more likely dead.
const knownMachineWait = 10 * time.Second

// patience is how long to wait for a machine. A run waits for each just once.
func (s *Session) patience(machine *ssh.Executor) time.Duration {
	if s.isAbsent(machine) {
		return 0
	}
	if s.isPinned(machine) {
		return min(knownMachineWait, s.access.SSH.Wait)
	}
	return s.access.SSH.Wait
}

func (s *Session) isPinned(machine *ssh.Executor) bool {
	return s.pins.Has(machine.Resolved()) //nolint:staticcheck // it is for muster's own use
}

// noteAbsence records whether the latest use of a machine found nobody there.
func (s *Session) noteAbsence(machine *ssh.Executor, err error) {
	s.run.Load().absent.Store(machine, errors.Is(err, provision.ErrLinkLost))
}

func (s *Session) isAbsent(machine *ssh.Executor) bool {
	absent, _ := s.run.Load().absent.Load(machine)
	return absent == true
}

// waiting makes connections that wait so long for sshd.
func waiting(ctx context.Context, wait time.Duration) context.Context {
	return ssh.WithWait(ctx, wait) //nolint:staticcheck // it is for muster's own use
}

// brief makes connections with one try.
func brief(ctx context.Context) context.Context { return waiting(ctx, 0) }

// executor is a host by its route. It is the same for the same machine and way.
func (s *Session) executor(f *routedInventory, host *inventory.Host) (*ssh.Executor, error) {
	table, err := f.routes()
	if err != nil {
		return nil, err
	}
	if plugin := table.Resolver().Connection(host).Plugin; !inventory.OverSSH(plugin) {
		return nil, fmt.Errorf("%s has ansible_connection=%s, and muster reaches hosts only over SSH; leave it out of hosts, or use a playbook",
			host.Name, inventory.Printable(plugin))
	}
	hop, err := table.Login(host)
	if err != nil {
		return nil, err
	}
	return s.executorOf(table, hop), nil
}

// gateOf is the bastion of the bastion block, or nil.
func (s *Session) gateOf(f *routedInventory) (*ssh.Executor, error) {
	table, err := f.routes()
	if err != nil {
		return nil, err
	}
	// As a mere jump host it may have equals, and its problem is that of its hosts.
	hop, err := table.Gate()
	if hop == nil && s.onBastion() {
		return nil, cmp.Or(err, errors.New("the bastion is not in the state; set address in the bastion block"))
	}
	if hop == nil {
		return nil, nil
	}
	return s.executorOf(table, hop), nil
}

func (s *Session) executorOf(table *route.Table, hop *inventory.Hop) *ssh.Executor {
	return s.pool.Routed(s.target(table, hop), ssh.Route{
		Via: s.jumpHosts(table, hop.Route), Command: hop.Route.Command, ProxyCommand: hop.Route.ProxyCommand,
		Direct: hop.Route.NoProxy,
	})
}

func (s *Session) jumpHosts(table *route.Table, way *inventory.Route) []*ssh.Executor {
	var equals []*ssh.Executor
	for _, hop := range way.Via {
		equals = append(equals, s.executorOf(table, hop))
	}
	return equals
}

// target gives a hop its credentials, which routes do not hold.
func (s *Session) target(table *route.Table, hop *inventory.Hop) ssh.Target {
	target := ssh.Target{Name: hop.String(), Address: hop.Address, User: hop.User, Port: hop.Port, HostKeyAlias: hop.Route.Alias}
	if hop.Foreign {
		return target
	}
	key := s.keyOf(hop)
	target.Key = string(key.Key)
	target.KeyFile = key.KeyFile
	target.CertificateFile = key.CertificateFile
	target.Password = s.access.SSH.Password
	if host := hop.Host; host != nil {
		if login := host.Login; login != nil {
			target.DefaultUser = login.User
			target.DefaultPort = login.Port
		}
		target.Identity = host.Identity()
		target.Incarnation = host.Incarnation
		target.Password = cmp.Or(table.Resolver().Connection(host).Password, target.Password)
	}
	return target
}

// keyOf is the bastion block's key, else the host's own, else the ssh block's.
func (s *Session) keyOf(hop *inventory.Hop) config.Login {
	key := s.access.SSH.Login
	if hop.KeyFile != "" && hop.KeyFile != key.KeyFile {
		file := s.localPath(hop.KeyFile)
		// With Ansible elsewhere, the variable may well name a file there.
		if _, err := os.Stat(file); err == nil || !s.elsewhere() {
			key = config.Login{KeyFile: file}
		}
	}
	if bastion := s.access.Bastion; hop.Bastion && bastion != nil {
		if hasKey(bastion.Login) {
			key = bastion.Login
		}
		key.CertificateFile = cmp.Or(bastion.CertificateFile, key.CertificateFile)
	}
	return key
}

// localPath resolves a path of the configuration on this machine.
func (s *Session) localPath(name string) string {
	name = homedir.ExpandIn(s.localHome, name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.pipeline.Dir, name)
}

// Shell runs a command on a host, or a login shell when the command is empty,
// and returns its exit code.
func (s *Session) Shell(ctx context.Context, host *inventory.Host, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	machine, err := s.executor(s.routedInventory.Load(), host)
	if err != nil {
		return 0, err
	}
	return machine.Shell(brief(ctx), command, stdin, stdout, stderr)
}

package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
)

// knownMachineWait is for the sshd of a machine that has been seen. Unlike a new
// one it is not booting: it is at most restarting sshd, and more likely dead.
const knownMachineWait = 10 * time.Second

// patience is how long to wait for the target. A run waits for each just once.
func (s *Site) patience(target ssh.Target) time.Duration {
	if s.isAbsent(target) {
		return 0
	}
	if s.isPinned(target) {
		return min(knownMachineWait, s.access.SSH.Wait)
	}
	return s.access.SSH.Wait
}

func (s *Site) isPinned(target ssh.Target) bool { return s.pins.Has(s.executor(target).Resolved()) }

// noteAbsence records whether the latest use of the target found nobody there.
func (s *Site) noteAbsence(target ssh.Target, err error) {
	s.run.Load().absent.Store(target, errors.Is(err, provision.ErrLinkLost))
}

func (s *Site) isAbsent(target ssh.Target) bool {
	absent, _ := s.run.Load().absent.Load(target)
	return absent == true
}

// brief makes connections with one try.
func brief(ctx context.Context) context.Context { return ssh.WithWait(ctx, 0) }

// target lays a host's own variables over the ssh block.
func (s *Site) target(host *inventory.Host) (ssh.Target, error) {
	if s.isBastion(host) {
		return *s.via, nil
	}
	own := s.fleet.Load().connection(host)
	if !inventory.OverSSH(own.Plugin) {
		return ssh.Target{}, fmt.Errorf("%s has ansible_connection=%s, and muster reaches hosts only over SSH; leave it out of hosts, or use a playbook",
			host.Name, inventory.Printable(own.Plugin))
	}
	return s.targetWith(host, own)
}

func (s *Site) targetWith(host *inventory.Host, own inventory.Connection) (ssh.Target, error) {
	login := s.access.SSH.Login
	target := ssh.Target{
		Name: host.Name, Address: own.Address, Port: login.Port, User: cmp.Or(own.User, login.User),
		Key: string(login.Key), KeyFile: login.KeyFile, CertificateFile: login.CertificateFile,
		Identity: host.Identity(), Incarnation: host.Incarnation,
	}
	port, err := own.PortNumber()
	if err != nil {
		return target, fmt.Errorf("%s: %w", host.Name, err)
	}
	target.Port = cmp.Or(port, login.Port)
	if own.KeyFile != "" {
		file := s.localPath(own.KeyFile)
		// With Ansible on the bastion, the variable may well name a file there.
		if _, err := os.Stat(file); err == nil || !s.onBastion() {
			target.Key, target.KeyFile, target.CertificateFile = "", file, ""
		}
	}
	return target, nil
}

// bastionTarget lays the bastion block over what any host would get.
func (s *Site) bastionTarget() (*ssh.Target, error) {
	bastion := s.access.Bastion
	host, own := &inventory.Host{Name: "bastion", Key: "bastion " + bastion.Address}, inventory.Connection{}
	if bastion.Host != nil {
		host, own = bastion.Host, s.fleet.Load().connection(bastion.Host)
	}
	own.Address = bastion.Address
	target, err := s.targetWith(host, own)
	target.User, target.Port = cmp.Or(bastion.User, target.User), cmp.Or(bastion.Port, target.Port)
	if hasKey(bastion.Login) {
		target.Key, target.KeyFile, target.CertificateFile = string(bastion.Key), bastion.KeyFile, ""
	}
	target.CertificateFile = cmp.Or(bastion.CertificateFile, target.CertificateFile)
	return &target, err
}

func (s *Site) isBastion(host *inventory.Host) bool {
	bastion := s.access.Bastion
	return bastion != nil && bastion.Host != nil && bastion.Host.Instance() == host.Instance()
}

func (s *Site) executor(target ssh.Target) *ssh.Executor {
	if s.via != nil && target == *s.via {
		return s.pool.Bastion()
	}
	return s.pool.Executor(target)
}

// localPath resolves a path of the configuration on this machine.
func (s *Site) localPath(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return filepath.Join(s.localHome, fromHome(name))
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.pipeline.Dir, name)
}

// Shell runs a command on a host, or a login shell when the command is empty,
// and returns its exit code.
func (s *Site) Shell(ctx context.Context, host *inventory.Host, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	target, err := s.target(host)
	if err != nil {
		return 0, err
	}
	return s.executor(target).Shell(brief(ctx), command, stdin, stdout, stderr)
}

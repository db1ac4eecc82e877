package hosts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/ansible"
)

func hasKey(login config.Login) bool { return len(login.Key) > 0 || login.KeyFile != "" }

func (s *Site) copiesCredentials() bool { return s.onBastion() && s.access.Bastion.CopyCredentials }

// ansibleSSH gives Ansible the logins that muster uses itself. Keys go to the
// bastion only when the operator has asked for that.
func (s *Site) ansibleSSH(ctx context.Context, hosts *fleet) (settings ansible.SSH, err error) {
	if settings.Login, err = s.ansibleLogin(ctx, "key", s.access.SSH.Login); err != nil || s.via == nil {
		return settings, err
	}
	via := s.pool.Bastion().Resolved()
	login := config.Login{User: via.User, Port: via.Port, Key: []byte(s.via.Key), KeyFile: s.via.KeyFile, CertificateFile: s.via.CertificateFile}
	bastion := ansible.Route{Address: s.via.Address}
	switch {
	case !s.onBastion():
		bastion.Login, err = s.ansibleLogin(ctx, "bastion-key", login)
		settings.Jump = &ansible.Route{Address: s.via.Address, HostName: via.Address, Login: bastion.Login}
	case s.copiesCredentials() && hasKey(s.access.Bastion.Login):
		bastion.Login, err = s.copyLogin(ctx, "bastion-key", login)
	}
	if host := s.access.Bastion.Host; host != nil {
		// The inventory may list it by another address than the one that is pinned.
		bastion.Address, bastion.User, bastion.Port = hosts.connection(host).Address, via.User, via.Port
		bastion.HostKeyAlias = knownhosts.Normalize(net.JoinHostPort(via.Address, strconv.Itoa(via.Port)))
		if bastion.Address == s.via.Address {
			bastion.HostName = via.Address
		}
		settings.Routes = append(settings.Routes, bastion)
	}
	if s.onBastion() {
		settings.Routes = append(settings.Routes, s.configuredRoutes(hosts)...)
	}
	return settings, err
}

// configuredRoutes carries to the bastion what ~/.ssh/config says here, so that
// Ansible dials the very address and port whose key is pinned.
func (s *Site) configuredRoutes(hosts *fleet) (routes []ansible.Route) {
	me, _ := user.Current()
	for _, host := range hosts.Hosts {
		target, err := s.target(host)
		if err != nil || s.isBastion(host) {
			continue
		}
		resolved, route := s.executor(target).Resolved(), ansible.Route{Address: target.Address}
		if resolved.Address != target.Address {
			route.HostName = resolved.Address
		}
		if target.Port == 0 && resolved.Port != 22 {
			route.Port = resolved.Port
		}
		if target.User == "" && me != nil && resolved.User != me.Username {
			route.User = resolved.User
		}
		if route != (ansible.Route{Address: target.Address}) && inventory.ValidAddress(route.Address) {
			routes = append(routes, route)
		}
	}
	return routes
}

func (s *Site) ansibleLogin(ctx context.Context, name string, login config.Login) (ansible.Login, error) {
	switch {
	case s.copiesCredentials():
		return s.copyLogin(ctx, name, login)
	case s.onBastion():
		return ansible.Login{User: login.User, Port: login.Port}, nil
	}
	local := ansible.Login{User: login.User, Port: login.Port, KeyFile: login.KeyFile, CertificateFile: login.CertificateFile}
	var err error
	if len(login.Key) > 0 {
		local.KeyFile, err = s.putKey(ctx, name, login.Key)
	}
	return local, err
}

// copyLogin puts the key and its certificate on the bastion for the run.
func (s *Site) copyLogin(ctx context.Context, name string, login config.Login) (copied ansible.Login, err error) {
	if !hasKey(login) {
		if login = s.access.Bastion.Login; !hasKey(login) {
			return copied, errors.New(`credentials = "copy" has no key to copy; set key_file or key in the ssh block`)
		}
		login.User, login.Port = s.access.SSH.User, s.access.SSH.Port
	}
	copied.User, copied.Port = login.User, login.Port
	key := login.Key
	if len(key) == 0 {
		if key, err = os.ReadFile(login.KeyFile); err != nil {
			return copied, fmt.Errorf("read the key to copy: %w", err)
		}
	}
	if copied.KeyFile, err = s.putKey(ctx, name, key); err != nil {
		return copied, err
	}
	// ssh finds KEY-cert.pub by itself, so a key that has one must keep it.
	file := login.CertificateFile
	if _, err := os.Stat(login.KeyFile + "-cert.pub"); file == "" && login.KeyFile != "" && err == nil {
		file = login.KeyFile + "-cert.pub"
	}
	if file == "" {
		return copied, nil
	}
	certificate, err := os.ReadFile(file)
	if err != nil {
		return copied, fmt.Errorf("read the certificate to copy: %w", err)
	}
	copied.CertificateFile, err = s.putSecret(ctx, s.control, name+"-cert.pub", certificate)
	return copied, err
}

// putKey ends the key with a line break, without which ssh refuses it.
func (s *Site) putKey(ctx context.Context, name string, key []byte) (string, error) {
	return s.putSecret(ctx, s.control, name, fmt.Appendf(nil, "%s\n", bytes.TrimSpace(key)))
}

// withBastion writes into the inventory what the bastion block says, so that the
// file also serves an operator who runs Ansible by hand.
func (s *Site) withBastion(inv *inventory.Inventory) *inventory.Inventory {
	bastion := s.access.Bastion
	if bastion == nil {
		return inv
	}
	inv = inv.Clone()
	own := inventory.Vars{}
	if bastion.User != "" {
		own["ansible_user"] = bastion.User
	}
	if bastion.Port != 0 {
		own["ansible_port"] = json.Number(strconv.Itoa(bastion.Port))
	}
	if !s.onBastion() && addJump(inv, inventory.Jump{Address: s.via.Address, User: s.via.User, Port: s.via.Port}) {
		own[commonArgs] = ""
	}
	if i := slices.IndexFunc(inv.Hosts, s.isBastion); i >= 0 && len(own) > 0 {
		vars := inventory.Vars{}
		maps.Copy(vars, inv.Hosts[i].Vars)
		maps.Copy(vars, own)
		inv.Hosts[i].Vars = vars
	}
	return inv
}

const commonArgs = "ansible_ssh_common_args"

// addJump leaves a value of the operator's alone. muster's own playbooks jump
// all the same, by their ssh configuration.
func addJump(inv *inventory.Inventory, jump inventory.Jump) bool {
	all := inv.Group(inventory.All)
	if all == nil {
		all = &inventory.Group{Name: inventory.All}
		inv.Groups = append(inv.Groups, all)
	}
	if _, set := all.Vars[commonArgs]; set || !inventory.ValidAddress(jump.Address) || jump.User != "" && !inventory.ValidUser(jump.User) {
		return false
	}
	if all.Vars == nil {
		all.Vars = inventory.Vars{}
	}
	all.Vars[commonArgs] = "-o ProxyJump=" + jump.String()
	return true
}

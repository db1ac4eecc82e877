package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

const sshArguments = "ansible_ssh_common_args"

// addJump sends every other host's SSH connection through a bastion: the first
// of its own source, else the first of all.
func (b *builder) addJump() error {
	if !b.input.Jump || b.rules.isLegacy() {
		return nil
	}
	var via inventory.Jump
	if b.input.Via != nil {
		var err error
		if via, err = b.input.Via(b.Result); err != nil {
			return err
		}
	}
	if len(b.bastions) == 0 && via.Address == "" {
		return nil
	}
	inv := b.Inventory
	routes := map[string]*route{}
	resolver := inventory.NewResolver(inv, inventory.VarFiles{})
	for _, host := range inv.Hosts {
		r := routes[host.Source]
		if r == nil {
			r = b.routeFor(host.Source, via, resolver)
			routes[host.Source] = r
		}
		plugin := resolver.Connection(host).Plugin
		if host.Name == r.jump.Name || slices.Contains(host.Roles, inventory.Bastions) || !inventory.OverSSH(plugin) ||
			host.Name == "localhost" && host.Address == "" {
			continue
		}
		setting, _ := resolver.Setting(host, sshArguments)
		own := setting.Value
		if hasOwnProxy(own) {
			continue
		}
		host.Jump = &r.jump
		if own == nil && len(host.Vars) == 0 {
			host.Vars = r.vars
		} else {
			host.Vars = merged(host.Vars, inventory.Vars{sshArguments: withOption(own, r.option)})
		}
	}
	return nil
}

// route is the way through one bastion.
type route struct {
	jump   inventory.Jump
	option string
	// vars is shared by the hosts that have no other variable.
	vars inventory.Vars
}

func (b *builder) routeFor(source string, via inventory.Jump, resolver *inventory.Resolver) *route {
	jump := via
	if bastion := b.bastionFor(source, via.Address); bastion != nil {
		host := bastion.Host
		address := bastion.dialled()
		// A rule such as `address = host.private_ip` is about the way on from the
		// bastion, which is itself reached from outside.
		if address == host.PrivateIP && host.PublicIP != "" {
			address = host.PublicIP
		}
		jump.Address = cmp.Or(via.Address, address)
		if bastion.LeftOut == "" && jump.Address == bastion.dialled() {
			jump.Name = host.Name
		}
		connection := resolver.Connection(host)
		if user := connection.User; user != "" && (jump.User == "" || host.Vars["ansible_user"] != nil) {
			jump.User = user
		}
		if port, err := strconv.Atoi(connection.Port); err == nil && (jump.Port == 0 || host.Vars["ansible_port"] != nil) {
			jump.Port = port
		}
	}
	option := "-o ProxyJump=" + jump.String()
	return &route{jump: jump, option: option, vars: inventory.Vars{sshArguments: option}}
}

// bastionFor returns nil if the configuration names an address that no bastion has.
func (b *builder) bastionFor(source, address string) *Machine {
	for _, m := range b.bastions {
		if address == "" && m.Host.Source == source || address != "" && slices.Contains([]string{m.dialled(), m.Host.PublicIP}, address) {
			return m
		}
	}
	if address == "" {
		return b.bastions[0]
	}
	return nil
}

func hasOwnProxy(arguments any) bool {
	if arguments == nil {
		return false
	}
	text := " " + strings.ToLower(fmt.Sprint(inventory.Reveal(arguments)))
	return strings.Contains(text, "proxyjump") || strings.Contains(text, "proxycommand") || strings.Contains(text, " -j")
}

func withOption(arguments any, option string) any {
	switch arguments := arguments.(type) {
	case string:
		return strings.TrimSpace(arguments + " " + option)
	case inventory.Jinja:
		return arguments + inventory.Jinja(" "+option)
	case inventory.Secret:
		return inventory.Secret{Value: withOption(arguments.Value, option)}
	}
	return option
}

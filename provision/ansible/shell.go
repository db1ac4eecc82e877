package ansible

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// The files of a Shell, among those of its Playbook.
const (
	namesConfigFile = "ssh_config_names"
	wrappersDir     = "bin"
)

// Shell gives programs that are started by hand the settings of a Playbook, which
// needs no Path and must have been installed.
type Shell struct {
	Playbook *Playbook
	// Hosts are those that ssh knows by name. Each has its whole login.
	Hosts []HostRoute
	// Programs has the paths of ssh and its kin, by name.
	Programs           map[string]string
	BecomePasswordFile string
}

// Install writes what ssh needs beyond the Playbook's files.
func (s *Shell) Install(ctx context.Context, ex provision.Executor, project *Project) error {
	p := s.Playbook
	for name, program := range s.Programs {
		wrapper := fmt.Sprintf("#!/bin/sh\nSHELL=/bin/sh exec %s -F %s \"$@\"\n", provision.Quote(program), provision.Quote(p.file(namesConfigFile)))
		if err := ex.Put(ctx, p.file(path.Join(wrappersDir, name)), strings.NewReader(wrapper), 0o700); err != nil {
			return err
		}
	}
	var stanzas []stanza
	optionsOf := p.routeOptions()
	for _, host := range s.Hosts {
		// Any other name could be a pattern to ssh.
		if !inventory.ValidAddress(host.Name) || !inventory.ValidAddress(host.Address) {
			continue
		}
		options := append(optionsOf(host), "HostName="+strings.ReplaceAll(host.Address, "%", "%%"), "HostKeyAlias="+host.KeyName, p.ownSocket(host.Name))
		if host.Route.NoProxy {
			options = append(options, "ProxyCommand=none")
		}
		stanzas = append(stanzas, stanza{host.Name, options})
	}
	// The last line has ssh read it all again for the address, which is how ~/.ssh/config knows a host.
	text := slices.Concat(encodeStanzas(stanzas...), p.commonSSHConfig(project, p.ownSSHConfig), []byte("Match final all\n"))
	if err := p.put(ctx, ex, jumpConfigFile, p.commonSSHConfig(project, p.ownSSHConfig)); err != nil {
		return err
	}
	return p.put(ctx, ex, namesConfigFile, text)
}

// Script is for sh, and ends by becoming the command that its arguments name.
func (s *Shell) Script() string {
	p := s.Playbook
	inventories := p.Inventory
	if p.hasRoutesFile() {
		inventories += "," + p.file(routesFile)
	}
	variables := map[string]string{
		"ANSIBLE_INVENTORY": inventories, "ANSIBLE_VAULT_PASSWORD_FILE": p.VaultPasswordFile, "ANSIBLE_BECOME_PASSWORD_FILE": s.BecomePasswordFile,
	}
	maps.Copy(variables, p.Env)
	script := "own_shell=${SHELL:-/bin/sh}\n" + p.venvScript() + p.environmentScript()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if variables[name] != "" {
			script += "export " + name + "=" + provision.Quote(variables[name]) + "\n"
		}
	}
	// What the command prints may be data, so nothing else goes to standard output.
	script += "{\n" + p.galaxyScript() + "mkdir -m 700 " + provision.Quote(p.socketDir()) + " || exit\n} >&2\n" + p.jumpScript()
	return script + "export SHELL=\"$own_shell\" PATH=" + provision.Quote(p.file(wrappersDir)) + ":\"$PATH\"\nexec \"$@\"\n"
}

// EndScript ends the connections that the shell's programs have left open.
func (s *Shell) EndScript() string {
	return s.Playbook.closeMastersScript() + "[ ! -O \"$sockets\" ] || close_masters\n"
}

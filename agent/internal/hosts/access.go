package hosts

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/kube"
)

// storedAccess is as much of the configuration as it takes to reach a run's jobs.
// Whatever decides which machine is dialled belongs here, and no credential does.
type storedAccess struct {
	Dir        string                  `json:"dir"`
	VarsDir    string                  `json:"vars_dir,omitempty"`
	Login      storedLogin             `json:"login"`
	KnownHosts string                  `json:"known_hosts,omitempty"`
	Strict     bool                    `json:"strict,omitempty"`
	Bastion    *storedBastion          `json:"bastion,omitempty"`
	Runners    map[string]storedRunner `json:"runners,omitempty"`
	// Rules has what the route blocks say of each machine, by machineKey. It is nil
	// when there is no such block.
	Rules map[string]*storedRule `json:"rules,omitempty"`
	// Unlisted are the bastions and jump hosts that the inventory leaves out.
	Unlisted []*inventory.Host `json:"unlisted,omitempty"`
}

type storedRunner struct {
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
}

type storedRule struct {
	Why     string   `json:"why"`
	Via     []string `json:"via,omitempty"`
	Command []string `json:"command,omitempty"`
	Tunnel  string   `json:"tunnel,omitempty"`
	Project string   `json:"project,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

type storedLogin struct {
	User            string `json:"user,omitempty"`
	Port            int    `json:"port,omitempty"`
	KeyFile         string `json:"key_file,omitempty"`
	CertificateFile string `json:"certificate_file,omitempty"`
}

type storedBastion struct {
	Login   storedLogin `json:"login"`
	Mode    string      `json:"mode"`
	Address string      `json:"address"`
	Host    string      `json:"host,omitempty"`
	Dir     string      `json:"dir,omitempty"`
	// Default is set when the block names no address, so that each host goes
	// through the bastion that it is behind.
	Default bool `json:"default,omitempty"`
}

func storeLogin(login config.Login) storedLogin {
	return storedLogin{User: login.User, Port: login.Port, KeyFile: login.KeyFile, CertificateFile: login.CertificateFile}
}

func (l storedLogin) load() config.Login {
	return config.Login{User: l.User, Port: l.Port, KeyFile: l.KeyFile, CertificateFile: l.CertificateFile}
}

func (l storedLogin) public() route.Login { return route.Login(l) }

func machineKey(host *inventory.Host) string { return host.Identity() + " " + host.Incarnation }

// EncodeAccess writes down how a pipeline's hosts are reached, for a `cancel` that
// has neither the state nor the configuration. Keys and passwords are left out.
// applied has the hosts that the run may remove.
func EncodeAccess(pipeline *config.Pipeline, access *config.Access, routing route.Input, applied *inventory.Inventory) ([]byte, error) {
	stored := storedAccess{
		Dir: pipeline.Dir, VarsDir: pipeline.Rules.VarsDir,
		Login: storeLogin(access.SSH.Login), KnownHosts: access.SSH.KnownHosts, Strict: access.SSH.Strict,
	}
	if bastion := access.Bastion; bastion != nil {
		stored.Bastion = &storedBastion{Login: storeLogin(bastion.Login), Mode: string(bastion.Mode), Address: bastion.Address, Dir: bastion.Dir}
		if bastion.Host != nil {
			stored.Bastion.Host = bastion.Host.Name
		}
		stored.Bastion.Default = routing.Gate != nil && routing.Gate.Address == ""
	}
	stored.Runners = map[string]storedRunner{}
	for name, runner := range access.Runners {
		stored.Runners[name] = storedRunner(runner.Options)
	}
	if routing.Rule != nil {
		stored.Rules = map[string]*storedRule{}
		stored.addRules(routing, routing.Current.Hosts, false)
	}
	jumpHosts := stored.jumpHosts()
	for _, host := range routing.Unlisted {
		if slices.Contains(host.Roles, inventory.Bastions) || jumpHosts[host.Name] {
			bare := *host
			bare.Vars = loginVars(host.Vars)
			stored.Unlisted = append(stored.Unlisted, &bare)
		}
	}
	if routing.Rule != nil {
		stored.addRules(routing, stored.Unlisted, false)
		stored.addRules(routing, applied.Hosts, true)
	}
	return json.Marshal(stored)
}

// loginVars are the variables that say how a jump host is logged in to, and are no secret.
func loginVars(vars inventory.Vars) inventory.Vars {
	kept := inventory.Vars{}
	for _, name := range []string{"ansible_host", "ansible_user", "ansible_port", "ansible_ssh_host", "ansible_ssh_user", "ansible_ssh_port"} {
		switch value := vars[name].(type) {
		case string:
			kept[name] = value
		case json.Number:
			kept[name] = value.String() // a number would be read back as a float
		}
	}
	return kept
}

// jumpHosts are the items of the rules' via lists. One whose machine is not
// known would be taken for a name in DNS.
func (a *storedAccess) jumpHosts() map[string]bool {
	names := map[string]bool{}
	for _, rule := range a.Rules {
		if rule == nil {
			continue
		}
		for _, name := range rule.Via {
			names[name] = true
		}
	}
	return names
}

// addRules leaves out a rule that cannot be had, or that holds a secret.
func (a *storedAccess) addRules(routing route.Input, hosts []*inventory.Host, departed bool) {
	for _, host := range hosts {
		if _, done := a.Rules[machineKey(host)]; done {
			continue
		}
		switch rule, err := routing.Rule(host, departed); {
		case err == nil && rule == nil:
			a.Rules[machineKey(host)] = nil
		case err == nil && !rule.Sensitive:
			a.Rules[machineKey(host)] = &storedRule{rule.Why, rule.Via, rule.Command, rule.Tunnel, rule.Project, rule.Problem}
		}
	}
}

func (a *storedAccess) rule(host *inventory.Host, _ bool) (*route.Rule, error) {
	rule, known := a.Rules[machineKey(host)]
	if !known {
		return &route.Rule{Problem: "the run did not record it, so the configuration is needed"}, nil
	}
	if rule == nil {
		return nil, nil
	}
	return &route.Rule{Why: rule.Why, Via: rule.Via, Command: rule.Command, Tunnel: rule.Tunnel, Project: rule.Project, Problem: rule.Problem}, nil
}

// UnlistedIn gives the bastions and jump hosts that only EncodeAccess has recorded.
func UnlistedIn(content []byte) []*inventory.Host {
	var stored storedAccess
	// A run may have no record, and DecodeAccess reports one that is damaged.
	_ = json.Unmarshal(content, &stored)
	return stored.Unlisted
}

// DecodeAccess reads what EncodeAccess wrote. The pipeline that it gives has no steps.
func DecodeAccess(content []byte, name string, inv *inventory.Inventory) (*config.Pipeline, *config.Access, route.Input, error) {
	var stored storedAccess
	if err := json.Unmarshal(content, &stored); err != nil {
		return nil, nil, route.Input{}, fmt.Errorf("read how the run reached its hosts: %w", err)
	}
	pipeline := config.Empty(stored.Dir)
	pipeline.Name = name
	pipeline.Rules.VarsDir = stored.VarsDir
	access := &config.Access{SSH: config.SSH{Login: stored.Login.load(), KnownHosts: stored.KnownHosts, Strict: stored.Strict}}
	access.Runners = map[string]*config.Runner{}
	for name, runner := range stored.Runners {
		access.Runners[name] = &config.Runner{Options: kube.Options(runner)}
	}
	if bastion := stored.Bastion; bastion != nil {
		pipeline.Bastion = config.BastionMode(bastion.Mode)
		access.Bastion = &config.Bastion{
			Login: bastion.Login.load(), Mode: pipeline.Bastion, Address: bastion.Address, Dir: bastion.Dir,
			Host: (&inventory.Inventory{Hosts: slices.Concat(inv.Hosts, stored.Unlisted)}).Host(bastion.Host),
		}
	}
	routing := routingOf(pipeline, access, inv)
	routing.Unlisted = stored.Unlisted
	if gate := routing.Gate; gate != nil && gate.Host != nil && stored.Bastion.Default {
		gate.Address = ""
	}
	if stored.Rules != nil {
		routing.Rule = stored.rule
	}
	return pipeline, access, routing, nil
}

package route

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
)

// The variables that Ansible puts on ssh's command line.
const (
	firstArguments  = "ansible_ssh_args"
	commonArguments = "ansible_ssh_common_args"
	extraArguments  = "ansible_ssh_extra_args"
)

// argumentVariables are in Ansible's order. ssh takes the first proxy that it is given.
var argumentVariables = [...]string{firstArguments, commonArguments, extraArguments}

// ownProxy is a variable of a host's in which the operator names a proxy.
type ownProxy struct {
	variable, text      string
	template, sensitive bool
}

func findOwnProxy(resolver *inventory.Resolver, host *inventory.Host) (ownProxy, bool) {
	for _, variable := range argumentVariables {
		if own, found := proxyInVariable(resolver, host, variable); found {
			return own, true
		}
	}
	return ownProxy{}, false
}

func proxyInVariable(resolver *inventory.Resolver, host *inventory.Host, variable string) (ownProxy, bool) {
	setting, _ := resolver.Setting(host, variable)
	if setting.Value == nil {
		return ownProxy{}, false
	}
	own := ownProxy{variable: variable}
	_, own.sensitive = setting.Value.(inventory.Secret)
	switch value := inventory.Reveal(setting.Value).(type) {
	case string:
		own.text = value
	case inventory.Jinja:
		own.text = string(value)
		own.template = true
	}
	return own, sshargs.MentionsProxy(own.text)
}

// followOwnProxy gives, as its error, a phrase that can follow the word "since".
func (t *Table) followOwnProxy(m *machine, own ownProxy) (*inventory.Route, error) {
	proxy, _, err := sshargs.CutProxy(own.text)
	switch {
	case own.template && (strings.Contains(own.text, "{%") || strings.Contains(proxy.Jump+proxy.Command, "{{")):
		return nil, errors.New("it is a template")
	case err != nil || proxy == (sshargs.Proxy{}):
		return nil, errors.New("it cannot be read as ssh's arguments")
	}
	route := &inventory.Route{Own: true, Sensitive: own.sensitive, Why: "its variable " + own.variable}
	if strings.EqualFold(proxy.Jump+proxy.Command, "none") {
		route.NoProxy = true
		return route, nil
	}
	if jump, isJump := sshargs.JumpIn(proxy.Command); isJump && t.isGateAt(jump) {
		// muster has a login to that bastion, and the command may be one that works
		// only where Ansible runs.
		proxy = sshargs.Proxy{Jump: jump.String()}
	}
	if proxy.Command != "" {
		route.ProxyCommand = proxy.Command
		return route, nil
	}
	for item := range strings.SplitSeq(proxy.Jump, ",") {
		// A variable of the group all is the jump host's too.
		if t.isCalled(m, item) {
			break
		}
		jump, err := sshargs.ParseDestination(item)
		if err != nil {
			return nil, fmt.Errorf("it names a jump host, and %w", err)
		}
		route.Via = []*inventory.Hop{t.ownHop(m, jump, route.Via)}
	}
	return route, nil
}

func (t *Table) isGateAt(jump inventory.Jump) bool {
	return t.gate != nil && t.isAt(t.gate, jump)
}

// ownHop is one item of the operator's ProxyJump. ssh passes no user or port on
// to a jump host, so the ssh block's do not apply.
func (t *Table) ownHop(m *machine, jump inventory.Jump, before []*inventory.Hop) *inventory.Hop {
	if before == nil {
		if known := t.bastionAt(jump); known != nil {
			return withLogin(known, jump)
		}
		// The variable is written for Ansible, so it starts where Ansible runs.
		if t.gate != nil && t.input.Gate.RunsAnsible && m != t.gate {
			if gate, err := t.jumpThrough(t.gate); err == nil {
				before = []*inventory.Hop{gate}
			}
		}
	}
	hop := &inventory.Hop{Address: jump.Address, User: jump.User, Port: jump.Port, Route: &inventory.Route{Via: before}}
	if _, err := netip.ParseAddr(jump.Address); err == nil {
		override(hop, Login{KeyFile: t.input.Login.KeyFile, CertificateFile: t.input.Login.CertificateFile})
	} else {
		// A name is most often a Host of ~/.ssh/config, with a key of its own.
		hop.Foreign = true
	}
	return t.stranger(hop)
}

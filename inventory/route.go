package inventory

import (
	"cmp"
	"strings"
)

// Route is how a host is reached. At most one of Via, Command and ProxyCommand
// is set. With none, ssh dials the host itself, or as ~/.ssh/config says.
//
// Hosts share routes, so treat one as constant.
type Route struct {
	// Via is the jump host next to the host. Several are equals, not a chain:
	// any one that answers will do, the first by preference.
	Via []*Hop
	// Command is a program and its arguments, which no shell may interpret.
	Command []string
	// ProxyCommand is one that the operator wrote for ssh, tokens and all.
	ProxyCommand string
	// NoProxy makes a direct route overrule a proxy in ~/.ssh/config too.
	NoProxy bool
	// Problem is why the host has no route. Such a host must not be dialled.
	Problem string

	// HostName, unless empty, is dialled in place of the host's own address.
	HostName string
	// Alias is set when another machine has the same address and port by another
	// route. It is the name under which known_hosts has this one's key.
	Alias string

	// Own is set when the host's own variables name a proxy, which Ansible will use.
	Own bool
	// Sensitive is set when the command or a jump host is made from a secret.
	Sensitive bool
	// Why is a phrase that can follow the word "from". It is empty when the
	// state has no bastion and nothing else speaks of a route.
	Why string
}

// Hop is a machine on a route, and the login to it. An empty user, port or key
// is left to ssh.
type Hop struct {
	// Host is nil for a jump host that is only an address.
	Host                     *Host
	Address, User            string
	Port                     int
	KeyFile, CertificateFile string
	// Bastion is set when the bastion block's login applies.
	Bastion bool
	// Foreign is set when only ~/.ssh/config knows how to log in.
	Foreign bool
	// Route is never nil.
	Route *Route
}

// Place is where a machine stands, as far as the state tells. It decides which
// of several bastions the machine is behind.
type Place struct {
	// Network is a VPC or its like, and Subnet a part of one.
	Network string `json:"network,omitempty"`
	Subnet  string `json:"subnet,omitempty"`
	// Folder is the cloud's folder or project.
	Folder string `json:"folder,omitempty"`
	Region string `json:"region,omitempty"`
	// State is the path or URL of the machine's state.
	State string `json:"state,omitempty"`
}

// IsDirect reports whether the route has no jump host and no command.
func (r *Route) IsDirect() bool {
	return len(r.Via) == 0 && len(r.Command) == 0 && r.ProxyCommand == "" && r.Problem == ""
}

// String describes the route, as in "via edge, then gate-1 or gate-2".
func (r *Route) String() string {
	switch {
	case r.Problem != "":
		return "none: " + r.Problem
	case r.IsDirect():
		return "direct"
	case r.Sensitive && len(r.Via) == 0:
		return "command " + Masked
	case r.Sensitive:
		return "via " + Masked
	case len(r.Via) == 0:
		return "command " + cmp.Or(r.ProxyCommand, strings.Join(r.Command, " "))
	}
	names := make([]string, len(r.Via))
	for i, hop := range r.Via {
		names[i] = hop.String()
	}
	before := "via "
	if outer := r.Via[0].Route; !outer.IsDirect() {
		before = outer.String() + ", then "
	}
	return before + strings.Join(names, " or ")
}

// String is the host's name, or else the address.
func (h *Hop) String() string {
	if h.Host != nil {
		return h.Host.Name
	}
	return h.Address
}

// RegionOf gives the region of a zone of AWS or Google Cloud, such as
// us-east-1a or europe-west1-b: all up to the end of its first number.
func RegionOf(zone string) string {
	start := strings.IndexAny(zone, "0123456789")
	if start <= 0 {
		return ""
	}
	_, end := numberAt(zone, start)
	return zone[:end]
}

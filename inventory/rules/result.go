package rules

import (
	"maps"
	"slices"
	"sync"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
)

// Result is an inventory, and what is known about how it came to be.
type Result struct {
	// Inventory is valid. Its hosts may share their Vars: Clone it to change them.
	Inventory *inventory.Inventory
	// Warnings are about what is missing or will not work. Notes are only hints.
	Warnings, Notes []string
	// Machines has everything that was found, listed or not, in order.
	Machines []*Machine
	// Unaddressed are the machines that are left out for want of an address.
	Unaddressed []*inventory.Host
	// Ignored are resources that look like machines and are not.
	Ignored []discover.Ignored
	// Offers are the inventories in the state that are not in use. Those in
	// resources are found only in a state that was read with discover.KeepOffers.
	Offers []discover.Offer
	// LiteralTemplates names the variables whose {{ }} trust_jinja would make Jinja.
	LiteralTemplates []string
	// UnknownOutputs were searched for hosts, and a plan does not wholly know them.
	UnknownOutputs []string

	// recalled is set when the inventory is not from a state.
	recalled  bool
	rules     *Rules
	sources   []Source
	blocks    []string
	workspace string
	clusters  []*inventory.Cluster
	// bastions are those that have an address, even if they are not listed.
	bastions []*Machine
	groups   groupSet

	indexOnce sync.Once
	found     map[string]*discover.Machine
}

// Machine is one host, listed or not.
type Machine struct {
	Host *inventory.Host
	// Found is nil for a host that only the template or the base names.
	Found *discover.Machine
	// LeftOut says why the host is not in the inventory, and is empty if it is.
	LeftOut string
	// Excluded is set when the operator asked for it to be left out.
	Excluded bool

	position int
	// applied is this very machine's name in the applied inventory, if it is there.
	applied string
	// nameFrom and addressFrom are empty when discovery's own choice stands.
	nameFrom, addressFrom string
	// nameFixed marks a name that the operator chose, and nameKept one that is
	// already applied.
	nameFixed, nameKept bool
	// dictated is the address that the state gives, as opposed to a choice.
	dictated string
	// varsFrom has the origin of variables that are not discovery's or a group's.
	varsFrom map[string]string
	// stateVars are the variables as discovery gave them.
	stateVars inventory.Vars
	// baseGroups has the file of the base that puts the host in a group, by group.
	baseGroups map[string]string
}

// declared reports whether the operator wrote this host as inventory.
func (m *Machine) declared() bool { return m.Found == nil || m.Found.Declared }

func (m *Machine) isBastion() bool { return slices.Contains(m.Host.Roles, inventory.Bastions) }

// machineOf pairs a host of any inventory with its attributes in this state.
func (r *Result) machineOf(host *inventory.Host) *Machine {
	r.indexOnce.Do(func() {
		r.found = make(map[string]*discover.Machine, len(r.Machines))
		for _, m := range r.Machines {
			r.found[m.Host.Identity()] = m.Found
		}
		for _, m := range r.Machines {
			if m.Host.Incarnation != "" {
				r.found[m.Host.Instance()] = m.Found
			}
		}
	})
	found := r.found[host.Identity()]
	if found == nil || found.Incarnation != host.Incarnation {
		found = nil
		if host.Incarnation != "" {
			found = r.found[host.Instance()]
		}
	}
	return &Machine{Host: host, Found: found}
}

// merged returns a new map in which over wins, or nil if both are empty.
func merged(under, over inventory.Vars) inventory.Vars {
	if len(under)+len(over) == 0 {
		return nil
	}
	vars := make(inventory.Vars, len(under)+len(over))
	maps.Copy(vars, under)
	maps.Copy(vars, over)
	return vars
}

// Secrets returns the sensitive texts of the state and of the inventory, for
// masking logs.
func (r *Result) Secrets() []string {
	var texts []string
	for _, source := range r.sources {
		for _, output := range source.Snapshot.Outputs {
			if output.Sensitive {
				texts = append(texts, secret.AllTexts(output.Value)...)
			} else {
				texts = append(texts, secret.Texts(output.Value)...)
			}
		}
		for i := range source.Snapshot.Resources {
			texts = append(texts, secret.Texts(source.Snapshot.Resources[i].Attributes)...)
		}
	}
	for _, cluster := range r.clusters {
		if access := cluster.Access; access != nil {
			texts = append(texts, secret.AllTexts([]any{access.Token, string(access.ClientKey)})...)
		}
	}
	texts = append(texts, secret.InInventory(r.Inventory)...)
	slices.Sort(texts)
	return slices.Compact(texts)
}

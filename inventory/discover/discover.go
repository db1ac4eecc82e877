// Package discover finds the machines and managed clusters in a state, and
// gives each machine its default name and roles. It needs no configuration:
// what it knows of a provider is in the file named after that provider.
//
// Choosing between a machine's addresses, and everything that can be
// configured, is the rules package's job.
package discover

import (
	"github.com/muster/muster/inventory"
)

// Options are the parts of the configuration that bear on discovery.
type Options struct {
	// Source is copied to every host and cluster.
	Source string
	// Custom are the operator's own machine types. One replaces a built-in type
	// of the same name.
	Custom []MachineType
	// Output takes the hosts from that output alone. It may be a path into one,
	// such as "hosts.workers", or the address of a resource that holds an inventory.
	Output string
	// Inventory, unless nil, takes the place of Output.
	Inventory *InventoryText
	// OnlyDeclared lists only what ansible_* resources and data sources declare,
	// and with KeepBastions the bastions too.
	OnlyDeclared, KeepBastions bool
	// TrustJinja keeps the templates in what the operator wrote as inventory.
	TrustJinja bool
	// Fragments is set when outputs that look like inventories are parts of one.
	Fragments bool
	// ExtraOutputs are outputs whose hosts are added to the others.
	ExtraOutputs []string
	// Members, unless nil, are what the cloud has said of the snapshot's ScalingGroups.
	Members Members
	// Edition is set only to learn what an earlier release found in a state.
	Edition inventory.Edition
}

// MachineType teaches discovery a resource type.
type MachineType struct {
	Type string
	// Describe reads one instance, which has all its attributes. It may be nil.
	// Whatever it leaves empty is looked for under the usual attribute names.
	Describe func(resource string, attributes map[string]any) (Facts, error)
}

// Facts are what a MachineType says about one machine.
type Facts struct {
	Name, ID, Incarnation, Zone string
	PrivateIP, PublicIP         string
	// Address is an IP address, which is sorted into private or public by its
	// range, or a DNS name.
	Address string
	Tags    map[string]string
	// Roles decide alone, as a role tag does.
	Roles []string
}

// Found is what one snapshot holds.
type Found struct {
	// Machines are in natural order of their Terraform address. The members of AWS's
	// scaling groups follow, oldest first, and then hosts from an output in its order.
	Machines []*Machine
	Clusters []*inventory.Cluster
	// Groups are those that the operator wrote as inventory: ansible_group
	// resources, or the groups of an inventory output. Only the latter list
	// their Hosts, since their order matters.
	Groups []*inventory.Group
	// Spellings are the names of declared groups that had to be normalised, as
	// they were written.
	Spellings []string
	// InventoryOutput is set when the hosts come from an output that is itself
	// an inventory, which keeps its own structure.
	InventoryOutput *InventoryOutput
	// Ignored are resources that look like machines and are not listed.
	Ignored []Ignored
	// Warnings are about things that are missing from Machines.
	Warnings []string
	// Offers are the inventories that were not used. Notes point at them. Only
	// `render` shows those, and they are no error under --strict.
	Offers []Offer
	Notes  []string
	// LiteralTemplates names the declared variables whose {{ }} was not trusted.
	LiteralTemplates []string
	// UnknownOutputs were searched for hosts, and are not wholly known.
	UnknownOutputs []string
}

// InventoryText is an inventory that the operator wrote into a state.
type InventoryText struct {
	// Where names it in messages, and is its hosts' Resource.
	Where string
	// Value is its text, or an object laid out as Ansible's YAML is.
	Value     any
	Sensitive bool
}

// InventoryOutput is an output whose value is an Ansible inventory.
type InventoryOutput struct {
	Name string
	Text string
}

// Ignored is a resource that is not listed, and the reason.
type Ignored struct {
	Resource, MachineName, Reason string
}

// Machine is a host as the state describes it. Name is its default name, unique
// in its Found, and Roles are valid group names. Address is set only where the
// state dictates it: by ansible_host, by a DNS name, or by a named output.
type Machine struct {
	inventory.Host
	// Attributes are the resource's kept attributes, or an output object's fields.
	Attributes map[string]any
	// Groups are those of Roles that a Declared host was put in by the operator.
	Groups []string
	// Words are further groups, named as the owner calls the machine.
	Words []Word
	// FormerName is the name that the first edition gave, where that differs.
	FormerName string
	// Declared marks a host that the operator wrote as inventory. It keeps its
	// name and Groups and needs no address.
	Declared bool
	// OfLaterType marks a machine that the first edition would not have found.
	OfLaterType bool
	// Pending marks a machine that a plan will create. It needs no address.
	Pending bool
	// Stopped marks a machine that the state says is not running. It may still
	// have an address, and is listed like any other.
	Stopped bool
	// OutOfService is why a member of a scaling group is not to be listed for now.
	OutOfService string
	// Why has phrases for `muster explain`.
	Why Reasons

	origin origin
}

// Reasons say where a machine's facts came from. Each is a phrase that can
// follow "from", such as "the attribute private_ip".
type Reasons struct {
	Name, Roles, Address, PrivateIP, PublicIP, Incarnation, Vars, Login string
	// NoAddress is advice for a machine that has no address.
	NoAddress string
	// Windows is empty unless the state says that the machine runs Windows.
	Windows string
}

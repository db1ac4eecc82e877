package inventory

import "strings"

// Host is one machine, or one address taken from an output. Unknown text
// fields are empty.
type Host struct {
	// Source names the state that the host came from: the source block, or
	// BLOCK/UNIT where that has units. See SplitSource.
	Source string `json:"source,omitempty"`
	// Resource is the full Terraform address, or output.PATH.
	Resource string `json:"resource,omitempty"`
	// Key identifies the host within its source: the Terraform address, with
	// the member's id for an instance group; for an output the id, else the
	// name, else the address. It never depends on a position in a list.
	Key  string `json:"key"`
	Type string `json:"type,omitempty"`
	ID   string `json:"id,omitempty"`
	// Incarnation changes when the machine is made again. In an inventory that
	// was built against an applied one, it also changes when it is reinstalled.
	Incarnation string `json:"incarnation,omitempty"`
	// Evidence is nil where the incarnation says all that the state can.
	Evidence *Evidence `json:"evidence,omitempty"`
	// ScalingGroup is the ARN of the Auto Scaling group that the host is a member of.
	ScalingGroup string `json:"scaling_group,omitempty"`

	// Name is the name in the inventory.
	Name string `json:"name"`
	// NameDerived is set when Name was made up from the Terraform address
	// because the machine's own was missing, unusable or shared. An applied
	// host keeps such a name, so that a moved block renames nothing.
	NameDerived bool   `json:"name_derived,omitempty"`
	MachineName string `json:"machine_name,omitempty"`

	// Address is what Ansible dials. Encoders write it as ansible_host, so Vars
	// holds that variable only when it is a Secret or Jinja.
	Address   string            `json:"address,omitempty"`
	PrivateIP string            `json:"private_ip,omitempty"`
	PublicIP  string            `json:"public_ip,omitempty"`
	Zone      string            `json:"zone,omitempty"`
	Tags      map[string]string `json:"tags,omitempty"`
	Roles     []string          `json:"roles,omitempty"`
	Tainted   bool              `json:"tainted,omitempty"`
	Vars      Vars              `json:"vars,omitempty"`
	// Login is the one that the state gives, or nil. It counts only where nothing
	// else sets a user or a port, and its change is no update.
	Login *Login `json:"login,omitempty"`
	// Place is set only where there are several bastions to choose from.
	Place *Place `json:"place,omitempty"`
	// Route is set in an inventory that is ready to be written out, and is what
	// ssh_config follows. Ansible learns of it only through Vars.
	Route *Route `json:"-"`
	// Jump is the route when that is one jump host. It counts only without Route.
	Jump *Jump `json:"-"`

	// Skip keeps a listed host out of steps and checks.
	Skip bool `json:"skip,omitempty"`
	// Drained is set once the drain steps have passed for the host.
	Drained bool `json:"drained,omitempty"`
}

// UnitSource is the Source of what comes from one unit of a source block.
func UnitSource(block, unit string) string { return block + "/" + unit }

// SplitSource gives the block and the unit, which may be empty, of a Source.
func SplitSource(source string) (block, unit string) {
	block, unit, _ = strings.Cut(source, "/")
	return block, unit
}

// Login is a user and a port, of which one may be empty.
type Login struct {
	User string `json:"user,omitempty"`
	Port int    `json:"port,omitempty"`
}

// Identity is the host's place in the configuration. It outlives the machine.
func (h *Host) Identity() string { return h.Source + "|" + h.Key }

// Instance names this very machine: by incarnation, which survives a moved
// block and not a replacement, else by identity.
func (h *Host) Instance() string {
	if h.Incarnation == "" {
		return h.Identity()
	}
	return h.Type + "#" + h.Incarnation
}

// ShownAddress is the address as it may be printed: masked if it was made from a
// sensitive value, and as written if it is a template.
func (h *Host) ShownAddress() string {
	switch value := h.Vars["ansible_host"].(type) {
	case Secret:
		return Masked
	case Jinja:
		return string(value)
	}
	return h.Address
}

// Cluster is a managed Kubernetes cluster.
type Cluster struct {
	Source      string `json:"source,omitempty"`
	Resource    string `json:"resource"`
	Type        string `json:"type"`
	Name        string `json:"name"`
	Incarnation string `json:"incarnation,omitempty"`
	// Evidence is nil where the incarnation says all that the state can.
	Evidence *Evidence `json:"evidence,omitempty"`
	// Endpoint is spelt as in the state, which for GKE is a bare address.
	Endpoint string `json:"endpoint,omitempty"`
	Tainted  bool   `json:"tainted,omitempty"`
	// Access holds credentials, so it is never stored or printed.
	Access *ClusterAccess `json:"-"`
}

// ClusterAccess is what a kubeconfig needs.
type ClusterAccess struct {
	// Server is the API's URL; PrivateServer, when known, is the one to use
	// from inside the cluster's network.
	Server        string
	PrivateServer string
	// The certificates and the key are PEM.
	CA                []byte
	ClientCertificate []byte
	ClientKey         []byte
	Token             string
	// Plugin is the cloud's credential program and its arguments. muster's own
	// table chooses the program; a state never does.
	Plugin []string
}

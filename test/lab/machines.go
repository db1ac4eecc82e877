package lab

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"

	"github.com/google/renameio/v2"
)

// Machine is an aws_instance in a State.
type Machine struct {
	// Name is the Name tag, and Role the Role tag.
	Name, Role string
	// ID is the incarnation. The default is "i-" and the name.
	ID string
	// Address is the private address. Empty is a stopped machine.
	Address       string
	PublicAddress string
	// Resource and Key make the Terraform address aws_instance.RESOURCE[KEY].
	// Without a Resource it is aws_instance.this["NAME"].
	Resource string
	Key      any
	Tags     map[string]string
	Tainted  bool
	// Attributes are more of the resource's, such as subnet_id.
	Attributes map[string]any
}

// Machine describes the host as an instance with a role.
func (h *Host) Machine(role string) Machine {
	return Machine{Name: h.Name, Role: role, Address: h.Address}
}

// State is a made-up Terraform state, for tests that have no need of a real apply.
type State struct {
	Serial   int
	Lineage  string
	Machines []Machine
	// Outputs and Secrets are the plain and the sensitive outputs.
	Outputs, Secrets map[string]any
}

// State has the bastion, with the role "bastion", and the nodes, with "node".
func (l *Lab) State() *State {
	state := &State{Machines: []Machine{l.Bastion.Machine("bastion")}}
	for _, node := range l.Nodes {
		state.Machines = append(state.Machines, node.Machine("node"))
	}
	return state
}

// Write raises the serial and replaces the file.
func (s *State) Write(path string) error {
	s.Serial++
	return renameio.WriteFile(path, s.JSON(), os.FileMode(0o600))
}

// JSON is the state as Terraform stores it.
func (s *State) JSON() []byte {
	type object = map[string]any
	type output struct {
		Value     any    `json:"value"`
		Type      string `json:"type"`
		Sensitive bool   `json:"sensitive,omitempty"`
	}
	type resource struct {
		Mode      string   `json:"mode"`
		Type      string   `json:"type"`
		Name      string   `json:"name"`
		Provider  string   `json:"provider"`
		Instances []object `json:"instances"`
	}
	outputs := map[string]output{}
	for i, values := range []object{s.Outputs, s.Secrets} {
		for name, value := range values {
			kind := "dynamic"
			if _, isText := value.(string); isText {
				kind = "string"
			}
			outputs[name] = output{value, kind, i == 1}
		}
	}
	resources := []*resource{}
	named := map[string]*resource{}
	for _, machine := range s.Machines {
		if machine.Resource == "" {
			machine.Resource = "this"
			machine.Key = machine.Name
		}
		if named[machine.Resource] == nil {
			named[machine.Resource] = &resource{"managed", "aws_instance", machine.Resource, `provider["registry.terraform.io/hashicorp/aws"]`, nil}
			resources = append(resources, named[machine.Resource])
		}
		named[machine.Resource].Instances = append(named[machine.Resource].Instances, machine.instance())
	}
	text, err := json.MarshalIndent(struct {
		Version   int               `json:"version"`
		Terraform string            `json:"terraform_version"`
		Serial    int               `json:"serial"`
		Lineage   string            `json:"lineage"`
		Outputs   map[string]output `json:"outputs"`
		Resources []*resource       `json:"resources"`
	}{4, "1.11.4", s.Serial, cmp.Or(s.Lineage, "5f0c7a52-1ab0-4000-8000-000000000001"), outputs, resources}, "", "  ")
	if err != nil {
		panic(err)
	}
	return append(text, '\n')
}

func (m Machine) instance() map[string]any {
	tags := map[string]string{"Name": m.Name}
	if m.Role != "" {
		tags["Role"] = m.Role
	}
	for name, value := range m.Tags {
		tags[name] = value
	}
	instance := map[string]any{"schema_version": 1, "sensitive_attributes": []any{}, "attributes": map[string]any{
		"id": cmp.Or(m.ID, "i-"+m.Name), "private_ip": m.Address, "public_ip": m.PublicAddress,
		"availability_zone": "lab-1a", "tags": tags,
	}}
	maps.Copy(instance["attributes"].(map[string]any), m.Attributes)
	if m.Key != nil {
		instance["index_key"] = m.Key
	}
	if m.Tainted {
		instance["status"] = "tainted"
	}
	return instance
}

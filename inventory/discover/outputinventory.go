package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/inventory/state"
)

// inventoryText returns an output's value as the text of an inventory, if it is
// one: text in any of Ansible's formats, or an object laid out as its YAML is.
func inventoryText(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, format.LooksLikeInventory([]byte(value))
	case map[string]any:
		all, _ := value[inventory.All].(map[string]any)
		if all["hosts"] == nil && all["children"] == nil && value["_meta"] == nil {
			return "", false
		}
		encoded, err := json.Marshal(value)
		return string(encoded), err == nil && format.LooksLikeInventory(encoded)
	}
	return "", false
}

// inventoryOutputs names the outputs that are inventories and not sensitive.
func (f *finder) inventoryOutputs() []string {
	var names []string
	for _, name := range sortedKeys(f.snapshot.Outputs) {
		if output := f.snapshot.Outputs[name]; !output.Sensitive {
			if _, isInventory := inventoryText(output.Value); isInventory {
				names = append(names, name)
			}
		}
	}
	return names
}

func (f *finder) noteInventoryOutputs() {
	for _, name := range f.inventoryOutputs() {
		name = inventory.Printable(name)
		f.Notes = append(f.Notes, fmt.Sprintf("the output %s is itself an inventory; to use it instead, pass --output %s", name, name))
	}
}

// useInventory lists the hosts and groups of an output that is an inventory.
func (f *finder) useInventory(name string, output state.Output) error {
	content, _ := inventoryText(output.Value)
	where := spot{path: []string{name}}.String()
	parsed, err := format.Parse(where, []byte(content))
	if err != nil && output.Sensitive {
		return fmt.Errorf("%s is not a valid inventory; it is sensitive, so to see why, pipe `terraform output -raw %s` into `muster render`", where, name)
	} else if err != nil {
		return err
	}
	f.InventoryOutput = &InventoryOutput{Name: name, Text: content}
	f.Groups = parsed.Groups

	memberships := make(map[string][]string, len(parsed.Hosts))
	for _, group := range parsed.Groups {
		if output.Sensitive {
			markSensitiveSettings(group.Vars)
		}
		if group.Name == inventory.All || group.Name == inventory.Ungrouped {
			continue
		}
		for _, host := range group.Hosts {
			memberships[host] = append(memberships[host], group.Name)
		}
	}
	for _, host := range parsed.Hosts {
		m := &Machine{Host: *host, Declared: true, Groups: memberships[host.Name]}
		m.Resource = where
		m.Type = outputType
		m.Key = outputType + ":" + host.Name
		m.Roles = m.Groups
		m.origin.listedName = host.Name
		m.Why = Reasons{Name: where, Roles: where, Address: where, Vars: where}
		m.noteDeclaredIP(cmp.Or(host.Address, host.Name), where)
		if output.Sensitive {
			markSensitiveSettings(m.Vars)
		}
		f.Machines = append(f.Machines, m)
	}
	return nil
}

// markSensitiveSettings marks every variable but those that only say where to
// connect: masking "22" or "root" in every log would hide nothing and garble much.
func markSensitiveSettings(vars inventory.Vars) {
	for name, value := range vars {
		switch strings.TrimPrefix(strings.TrimPrefix(name, "ansible_"), "ssh_") {
		case "user", "port", "connection", "become":
			if strings.HasPrefix(name, "ansible_") {
				continue
			}
		}
		vars[name] = inventory.Secret{Value: inventory.Reveal(value)}
	}
}

package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/inventory/internal/written"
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

// offerInventories mentions the inventories in the state, none of which is in use.
func (f *finder) offerInventories() {
	for _, name := range sortedKeys(f.snapshot.Outputs) {
		if _, isInventory := inventoryText(f.snapshot.Outputs[name].Value); isInventory {
			f.Offers = append(f.Offers, Offer{Name: name, Setting: "output", Expression: strconv.Quote(name)})
			name = inventory.Printable(name)
			f.Notes = append(f.Notes, fmt.Sprintf("the output %s is itself an inventory; to use it instead, pass --output %s", name, name))
		}
	}
	f.offerHeldInventories()
}

// useInventoryOutput lists the hosts and groups of an output that is an inventory.
func (f *finder) useInventoryOutput(name string, output state.Output) error {
	content, _ := inventoryText(output.Value)
	return f.useInventory(name, written.Text{
		Where: spot{path: []string{name}}.String(), Content: content, Sensitive: output.Sensitive,
		Advice: "pipe `terraform output -raw " + name + "` into `muster render`",
	})
}

// useInventoryText is for a text that the operator called an inventory, which need
// not look like one: it may be only addresses, or only empty groups.
func (f *finder) useInventoryText(given *InventoryText) error {
	content, isInventory := inventoryText(given.Value)
	line := strings.TrimSpace(content)
	_, isIP := parseIP(line)
	if _, isObject := given.Value.(map[string]any); isObject && !isInventory {
		encoded, err := json.Marshal(given.Value)
		if err != nil {
			return err
		}
		content = string(encoded)
	} else if !isInventory && !isIP && line != "" && !strings.ContainsAny(content, "\n[{") {
		// A file's name or an id would pass for a host.
		return fmt.Errorf("%s gives one line that is no inventory; name the attribute that has the text, such as content", given.Where)
	}
	return f.useInventory(given.Where, written.Text{
		Where: given.Where, Content: content, Sensitive: given.Sensitive, Advice: "wrap it in nonsensitive() in `from` for one run",
	})
}

func (f *finder) useInventory(name string, text written.Text) error {
	parsed, literal, err := text.Parse(f.options.TrustJinja)
	if err != nil {
		return err
	}
	where := text.Where
	f.InventoryOutput = &InventoryOutput{Name: name, Text: text.Content}
	f.Groups = parsed.Groups
	f.LiteralTemplates = literal

	memberships := make(map[string][]string, len(parsed.Hosts))
	for _, group := range parsed.Groups {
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
		f.Machines = append(f.Machines, m)
	}
	return nil
}

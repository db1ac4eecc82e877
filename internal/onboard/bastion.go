package onboard

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
)

var proxyOption = regexp.MustCompile(`(?i)Proxy(Jump|Command)|(^|[\s"])-J`)

// needsJump reports whether the state has a bastion, and today's inventory does not
// show that its hosts are reached in another way.
func (f *fitting) needsJump(static *inventory.Inventory, varsDir string) bool {
	bastions := f.Inventory.Members(inventory.Bastions)
	if len(bastions) == 0 {
		return false
	}
	if overlap(static, f.lead()) < addressWeight {
		return true
	}
	isBehind := map[string]bool{}
	for _, host := range f.Inventory.Hosts {
		isBehind[host.PrivateIP] = !slices.Contains(bastions, host)
	}
	resolver := inventory.NewResolver(static, varsdir.Read(varsDir))
	return slices.ContainsFunc(static.Hosts, func(host *inventory.Host) bool {
		hasProxy := slices.ContainsFunc([]string{"ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_args"}, func(name string) bool {
			setting, _ := resolver.Setting(host, name)
			// muster cannot follow a template, so that does not count.
			text, _ := setting.Value.(string)
			return proxyOption.MatchString(text)
		})
		return isBehind[resolver.Connection(host).Address] && !hasProxy
	})
}

func (f *fitting) bastionText() string {
	if !f.jump {
		return ""
	}
	text := "\n# Ansible runs here, where its roles and collections are, and reaches the hosts\n" +
		"# through the bastion. Delete this block if muster itself runs there.\nbastion {\nmode = \"jump\"\n"
	if len(f.Inventory.Members(inventory.Bastions)) == 0 {
		text += "\n# The inventory does not list it.\naddress = " + f.bastionAddress() + "\n"
	}
	return text + "}\n"
}

// bastionAddress is an expression that follows the state, if an attribute has the address.
func (f *fitting) bastionAddress() string {
	lead := f.lead()
	bastion := lead.Inventory.Members(inventory.Bastions)[0]
	address := cmp.Or(bastion.PublicIP, bastion.Address)
	for _, resource := range lead.Snapshot.Resources {
		if path, found := pathTo(address, resource.Attributes); found && !resource.Data {
			return "resource[" + hcltext.Quote(resource.Address) + "]" + path
		}
	}
	return hcltext.Quote(address)
}

// pathTo finds a text in a value of a state.
func pathTo(text string, value any) (path string, found bool) {
	switch value := value.(type) {
	case string:
		return "", value == text
	case []any:
		for i, item := range value {
			if path, found := pathTo(text, item); found {
				return "[" + strconv.Itoa(i) + "]" + path, true
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if path, found := pathTo(text, value[key]); found && hclsyntax.ValidIdentifier(key) {
				return "." + key + path, true
			}
		}
	}
	return "", false
}

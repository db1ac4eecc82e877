package format

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory"
)

// readTree reads both the YAML layout, in which hosts and children are
// mappings, and the layout of --list, in which they are lists.
func (b *builder) readTree(text []byte) error {
	// Both parsers mishandle a stray byte: YAML's refuses one in a comment, and
	// JSON's hides it. So they get U+FFFD, which is then looked for in the values.
	valid := bytes.ToValidUTF8(text, []byte("\uFFFD"))
	root, err := b.document(valid)
	if err != nil {
		return err
	}
	if !bytes.Equal(valid, text) {
		if err := b.refuseReplaced(root); err != nil {
			return err
		}
	}
	groups, err := b.entries(root, "an inventory", 0)
	if err != nil {
		return err
	}
	var meta *yaml.Node
	for _, group := range groups {
		switch {
		case group.name == "_meta":
			meta = group.value
		case group.name == "plugin" && group.value.Kind == yaml.ScalarNode:
			return b.errorAt(group.line, "this configures an inventory plugin, and lists no hosts; give Ansible both inventories with -i instead")
		default:
			if err := b.readGroup(group, 0); err != nil {
				return err
			}
		}
	}
	if meta == nil {
		return nil
	}
	return b.readHostVars(meta)
}

func (b *builder) refuseReplaced(node *yaml.Node) error {
	if strings.Contains(node.Value, "\uFFFD") {
		return b.errorAt(node.Line, "%w", textfile.ErrStrayByte)
	}
	for _, inner := range node.Content {
		if err := b.refuseReplaced(inner); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) readGroup(declaration entry, depth int) error {
	group := b.group(declaration.name, declaration.line)
	if declaration.value.Kind == yaml.SequenceNode {
		return b.readHosts(group, declaration.value)
	}
	parts, err := b.entries(declaration.value, "a group", depth)
	if err != nil {
		return err
	}
	for _, part := range parts {
		switch part.name {
		case "hosts":
			err = b.readHosts(group, part.value)
		case "children":
			err = b.readChildren(group, part.value, depth)
		case "vars":
			var vars inventory.Vars
			vars, err = b.readVars(part.value)
			setVars(&group.Vars, vars)
		default:
			err = b.errorAt(part.line, "group %q has the key %q; a group takes only hosts, children and vars", group.Name, part.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) readHosts(group *inventory.Group, node *yaml.Node) error {
	hosts, err := b.listed(node, "hosts")
	if err != nil {
		return err
	}
	for _, host := range hosts {
		vars, err := b.readVars(host.value)
		if err != nil {
			return err
		}
		if err := b.addHosts(group, host.name, vars, host.line); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) readChildren(group *inventory.Group, node *yaml.Node, depth int) error {
	children, err := b.listed(node, "children")
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := b.readGroup(child, depth+1); err != nil {
			return err
		}
		b.addChild(group, child.name)
	}
	return nil
}

// readHostVars reads _meta. As in Ansible, a host that no group lists is left out.
func (b *builder) readHostVars(meta *yaml.Node) error {
	parts, err := b.entries(meta, "_meta", 0)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if part.name != "hostvars" {
			continue
		}
		hosts, err := b.entries(part.value, "hostvars", 0)
		if err != nil {
			return err
		}
		for _, listed := range hosts {
			vars, err := b.readVars(listed.value)
			if err != nil {
				return err
			}
			if host := b.hosts[listed.name]; host != nil {
				setVars(&host.Vars, vars)
			}
		}
	}
	return nil
}

func (b *builder) readVars(node *yaml.Node) (inventory.Vars, error) {
	entries, err := b.entries(node, "a set of variables", 0)
	if err != nil {
		return nil, err
	}
	vars := make(inventory.Vars, len(entries))
	for _, variable := range entries {
		value, err := b.treeValue(variable.value, false, 0)
		if err != nil {
			return nil, err
		}
		if err := (inventory.Vars{variable.name: value}).Validate(); err != nil {
			return nil, b.errorAt(variable.line, "%w", err)
		}
		vars[variable.name] = value
	}
	return vars, nil
}

// listed reads names from a mapping, a list or a single word.
func (b *builder) listed(node *yaml.Node, what string) ([]entry, error) {
	names := node.Content
	if node.Kind == yaml.MappingNode || isNull(node) {
		return b.entries(node, what, 0)
	} else if node.Kind == yaml.ScalarNode {
		names = []*yaml.Node{node}
	}
	entries := make([]entry, len(names))
	for i, name := range names {
		name = resolved(name)
		if name.Kind != yaml.ScalarNode {
			return nil, b.errorAt(name.Line, "%s is a mapping of names, or a list of names", what)
		}
		entries[i] = entry{name.Value, name.Line, &yaml.Node{Kind: yaml.ScalarNode}}
	}
	return entries, b.spend(node.Line, len(entries))
}

// hasInventoryShape reports whether some top-level value has hosts or children,
// and nothing that a group could not have.
func hasInventoryShape(root *yaml.Node) bool {
	b := newBuilder("", false)
	groups, _ := b.entries(root, "", 0)
	found := false
	for _, group := range groups {
		if group.value.Kind == yaml.ScalarNode && !isNull(group.value) {
			return false
		}
		parts, _ := b.entries(group.value, "", 0)
		for _, part := range parts {
			switch {
			case part.name == "hosts", part.name == "children", part.name == "hostvars":
				found = true
			case part.name != "vars" && group.name != "_meta" && group.name != inventory.All:
				return false
			}
		}
	}
	return found
}

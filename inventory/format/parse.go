package format

import (
	"bytes"
	"strings"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory"
)

// Parse reads and validates an inventory in INI, YAML or JSON, as Ansible would
// read it, except that every string is literal. Errors start with NAME:LINE.
//
// A host gets Name, Key and Vars, and its ansible_host as Address.
func Parse(name string, text []byte) (*inventory.Inventory, error) {
	return parse(newBuilder(name, false), text)
}

// ParseTrusted is Parse for a file that the operator wrote and that holds no
// text from a state: its templates stay Jinja.
func ParseTrusted(name string, text []byte) (*inventory.Inventory, error) {
	return parse(newBuilder(name, true), text)
}

// ParseAddition is ParseTrusted for a file that adds to an inventory with the
// given groups. An INI file may name those without declaring them.
func ParseAddition(name string, text []byte, groups []string) (*inventory.Inventory, error) {
	b := newBuilder(name, true)
	b.outerGroups = groups
	return parse(b, text)
}

func parse(b *builder, text []byte) (*inventory.Inventory, error) {
	if limits.CountItems(text) > limits.Items {
		return nil, b.errorAt(1, "%w; check that it is an inventory", limits.ErrItems)
	}
	text, err := textfile.Decode(b.name, text)
	if err != nil {
		return nil, err
	}
	read := b.readINI
	if isTree(text) {
		read = b.readTree
	}
	if err := read(text); err != nil {
		return nil, err
	}
	return b.finish()
}

// LooksLikeInventory reports whether text is meant as an inventory. Text with
// the marks of one counts even when it is invalid, so that the error is seen.
func LooksLikeInventory(text []byte) bool {
	if limits.CountItems(text) > limits.Items {
		// It is too large to parse, so its start must tell.
		head := text[:bytes.LastIndexByte(text[:64<<10], '\n')+1]
		return LooksLikeInventory(head)
	}
	text, err := textfile.Decode("", text)
	if err != nil {
		return false
	}
	// A stray byte is for Parse to report.
	text = bytes.ToValidUTF8(text, []byte("x"))
	if isTree(text) {
		root, err := newBuilder("", false).document(text)
		return err == nil && hasInventoryShape(root)
	}
	sections := false
	for _, line := range splitLines(string(text)) {
		_, kind, isHeader := sectionHeader(line)
		first, rest, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " ")
		connection := strings.HasPrefix(strings.TrimSpace(rest), "ansible_") && strings.Contains(rest, "=") && inventory.ValidHostName(first)
		if kind == "children" || kind == "vars" || connection {
			return true
		}
		sections = sections || isHeader
	}
	if !sections {
		return false
	}
	inv, err := Parse("", text)
	return err == nil && len(inv.Hosts) > 0
}

// isTree tells YAML and JSON from INI by the first line that says anything. No
// INI line can start with a word that ends in a colon.
func isTree(text []byte) bool {
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		for word := range bytes.FieldsSeq(line) {
			if word[0] == '#' {
				break
			}
			return word[0] == '{' || word[0] == '%' || word[0] != ';' && word[len(word)-1] == ':' || string(word) == "---"
		}
	}
	return false
}

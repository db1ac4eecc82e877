package format

import (
	"bytes"
	"strings"
	"unicode/utf8"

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

func parse(b *builder, text []byte) (*inventory.Inventory, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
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
	if !utf8.Valid(text) {
		return false
	}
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
	for line := range bytes.Lines(text) {
		for word := range bytes.FieldsSeq(line) {
			if word[0] == '#' {
				break
			}
			return word[0] == '{' || word[0] == '%' || word[0] != ';' && word[len(word)-1] == ':' || string(word) == "---"
		}
	}
	return false
}

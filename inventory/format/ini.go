package format

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/inventory"
)

// longestBareWord keeps what Python parses as an expression shallow.
const longestBareWord = 255

// INI writes Ansible's INI format. Each host has one line with its variables,
// under [all], and the other sections only name their members.
func INI(w io.Writer, inv *inventory.Inventory) error {
	if err := inv.Validate(); err != nil {
		return err
	}
	for _, group := range inv.Groups {
		if strings.ContainsAny(group.Name, " :[]#;") {
			return fmt.Errorf("group %q: INI cannot carry that name; use the json or yaml format", group.Name)
		}
	}
	e := &encoder{dialect: inPython, out: w}
	e.line("[all]")
	for _, host := range inv.Hosts {
		e.hostLine(host)
		e.endLine()
	}
	e.varsSection(inventory.All, groupVars(inv, inventory.All))
	e.varsSection(inventory.Ungrouped, groupVars(inv, inventory.Ungrouped))

	// Ansible orders the children that come after their parent by section, not by
	// the parent's list, so children are written first.
	unwritten := groupsByName(inv)
	var writeGroup func(name string)
	writeGroup = func(name string) {
		group := unwritten[name]
		if group == nil || isImplicit(group) {
			return
		}
		delete(unwritten, name)
		for _, child := range group.Children {
			writeGroup(child)
		}
		if len(group.Hosts) > 0 || len(group.Children) == 0 {
			e.section(name, group.Hosts)
		}
		if len(group.Children) > 0 {
			e.section(name+":children", group.Children)
		}
		e.varsSection(name, group.Vars)
	}
	for _, group := range inv.Groups {
		writeGroup(group.Name)
	}
	return e.flush()
}

func (e *encoder) section(title string, names []string) {
	e.line("\n[", title, "]")
	for _, name := range names {
		e.line(name)
	}
}

func (e *encoder) varsSection(group string, vars inventory.Vars) {
	if len(vars) == 0 {
		return
	}
	e.line("\n[", group, ":vars]")
	e.eachSorted(vars, func(_ int, name string, value any) {
		e.write(name, "=")
		e.iniValue(value, "")
		e.endLine()
	})
}

// hostLine quotes twice: Ansible splits the line as a shell would, and then
// reads each value as a Python literal.
func (e *encoder) hostLine(host *inventory.Host) {
	e.write(host.Name)
	if writesAddress(host) {
		e.write(" ", addressVariable, "=")
		if isBare(host.Address) {
			e.write(host.Address)
		} else {
			e.iniValue(host.Address, "'")
		}
	}
	e.eachSorted(host.Vars, func(_ int, name string, value any) {
		e.write(" ", name, "=")
		e.iniValue(value, "'")
	})
}

func (e *encoder) iniValue(value any, shellQuote string) {
	switch value := value.(type) {
	case inventory.Secret:
		e.iniValue(value.Value, shellQuote)
		return
	case nil, bool, json.Number:
		shellQuote = ""
	case string:
		if isBare(value) {
			e.write(value)
			return
		}
	}
	e.write(shellQuote)
	e.value(value)
	e.write(shellQuote)
}

// isBare reports whether the text is one shell word and no Python literal.
func isBare(text string) bool {
	if text == "" || len(text) > longestBareWord || text == "True" || text == "False" || text == "None" {
		return false
	}
	if !isLetter(text[0]) && text[0] != '_' && text[0] != '/' {
		return isDottedQuad(text)
	}
	for i := range len(text) {
		if c := text[i]; !isLetter(c) && !isDigit(c) && strings.IndexByte("_./@:-", c) < 0 {
			return false
		}
	}
	return true
}

// isDottedQuad reports whether the text is four runs of digits, which no number is.
func isDottedQuad(text string) bool {
	dots := 0
	for i := range len(text) {
		if text[i] == '.' && i > 0 && text[i-1] != '.' {
			dots++
		} else if !isDigit(text[i]) {
			return false
		}
	}
	return dots == 3
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

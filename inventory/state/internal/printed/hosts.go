package printed

import (
	"net/netip"
	"strings"
)

// MentionsHosts reports whether a value holds an address, a host name or an
// inventory.
func MentionsHosts(value any) bool {
	switch value := value.(type) {
	case string:
		return isHostList(value) || isInventory(value)
	case []any:
		for _, item := range value {
			if MentionsHosts(item) {
				return true
			}
		}
	case map[string]any:
		for key, item := range value {
			switch key {
			case "hosts", "children", "hostvars", "ip", "address", "private_ip", "public_ip":
				return true
			}
			if MentionsHosts(item) {
				return true
			}
		}
	}
	return false
}

// IsHostAddress takes 10.0.0.5 and 10.0.0.5/24, but no network.
func IsHostAddress(text string) bool {
	if address, err := netip.ParseAddr(text); err == nil {
		return !address.IsUnspecified()
	}
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix != prefix.Masked()
}

// isHostList recognises IP addresses and dotted DNS names, between spaces or commas.
func isHostList(text string) bool {
	found := false
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r <= ' ' }) {
		_, err := netip.ParseAddrPort(word)
		found = err == nil || IsHostAddress(word) || isDottedName(word)
		if !found {
			return false
		}
	}
	return found
}

func isDottedName(word string) bool {
	labels := strings.Split(word, ".")
	for _, label := range labels {
		if label == "" || NameLength(label) != len(label) {
			return false
		}
	}
	return len(labels) > 1 && labels[len(labels)-1][0] > '9'
}

// isInventory recognises the text of an Ansible inventory by one telling line.
func isInventory(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		host, variables, _ := strings.Cut(line, " ")
		variables = strings.TrimSpace(variables)
		if isSection(line) || isYAMLKey(line) || strings.HasPrefix(line, "{") && strings.Contains(text, `"hosts"`) ||
			isHostList(host) && strings.HasPrefix(variables[NameLength(variables):], "=") ||
			strings.HasPrefix(variables, "ansible_") && strings.Contains(variables, "=") {
			return true
		}
	}
	return false
}

// isSection recognises the [group] lines of an INI inventory.
func isSection(line string) bool {
	name, rest, closed := strings.Cut(line, "]")
	name, opened := strings.CutPrefix(name, "[")
	rest = strings.TrimSpace(rest)
	return opened && closed && name != "" && NameLength(name) > 0 && strings.Trim(name, "0123456789.") != "" &&
		!strings.ContainsAny(name, ` ,"`) && (rest == "" || rest[0] == '#' || rest[0] == ';')
}

// isYAMLKey recognises the lines that every YAML inventory has, quoted as yamlencode does or not.
func isYAMLKey(line string) bool {
	key, value, found := strings.Cut(line, ":")
	key = strings.Trim(key, `"`)
	value = strings.TrimSpace(value)
	return found && (key == "hosts" || key == "children" || key == "all") && (value == "" || value[0] == '{' || value[0] == '#')
}

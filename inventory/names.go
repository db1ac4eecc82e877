package inventory

import (
	"net/netip"
	"strings"
)

// maxNameLength is the longest name that DNS allows.
const maxNameLength = 253

// ValidHostName reports whether every format, Ansible's patterns and ssh read
// the name as one host: an IP address, or [A-Za-z0-9_][A-Za-z0-9_.-]*.
func ValidHostName(name string) bool {
	return name != All && name != Ungrouped && ValidAddress(name) && !strings.HasSuffix(name, ":")
}

// ValidAddress reports whether the text is an IP address or a host name, and so
// cannot be taken for an ssh option or expanded by ssh or a shell.
func ValidAddress(address string) bool {
	if strings.Contains(address, ":") {
		ip, err := netip.ParseAddr(address)
		return err == nil && ip.Zone() == ""
	}
	return isWord(address, ".-")
}

// ValidUser reports whether the text is a login name that cannot be taken for
// an ssh option or expanded by ssh or a shell.
func ValidUser(user string) bool { return isWord(user, ".-@+") }

// ValidGroupName reports whether the name is [A-Za-z_][A-Za-z0-9_]* and not
// _meta, which the script protocol keeps for itself.
func ValidGroupName(name string) bool { return isIdentifier(name) && name != "_meta" }

// AcceptedGroupName reports whether an operator may give a group the name. Ansible
// warns of a dot, a dash or a leading digit, but keeps them.
func AcceptedGroupName(name string) bool { return isWord(name, ".-") && name != "_meta" }

// GroupName normalises text as Ansible would: whatever is not a letter, digit
// or underscore becomes an underscore. A leading digit gains one too. The
// result may still be empty or reserved.
func GroupName(text string) string {
	if text == "" || isIdentifier(text) {
		return text
	}
	name := strings.Map(func(r rune) rune {
		if r < 0x80 && isWordByte(byte(r)) {
			return r
		}
		return '_'
	}, text)
	if isDigit(name[0]) {
		return "_" + name
	}
	return name
}

// ValidVariableName reports whether every format can carry the name. Ansible
// accepts more names than a template can spell; see UsableVariableName.
func ValidVariableName(name string) bool { return isWord(name, ".-/:@+") && !isMagicKey(name) }

// UsableVariableName reports whether {{ name }} reads the variable.
func UsableVariableName(name string) bool {
	switch name {
	case "true", "false", "none", "True", "False", "None", "not":
		return false
	}
	return isIdentifier(name)
}

// isMagicKey reports whether Ansible's JSON reader replaces an object that has
// the key.
func isMagicKey(key string) bool {
	return key == "__ansible_unsafe" || key == "__ansible_vault" || key == "__ansible_type"
}

func isIdentifier(text string) bool { return isWord(text, "") && !isDigit(text[0]) }

// isWord reports whether the text is letters, digits and underscores, and after
// the first of them also the given punctuation.
func isWord(text, punctuation string) bool {
	if text == "" || len(text) > maxNameLength || !isWordByte(text[0]) {
		return false
	}
	for i := 1; i < len(text); i++ {
		if !isWordByte(text[i]) && strings.IndexByte(punctuation, text[i]) < 0 {
			return false
		}
	}
	return true
}

func isWordByte(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

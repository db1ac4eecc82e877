package discover

import (
	"strings"
	"unicode"
)

// scope is what an output's path says about the addresses under it.
type scope int

const (
	scopeUnstated scope = iota
	scopePrivate
	scopePublic
)

// pathWords splits a name at punctuation and where a capital follows a small
// letter, so that privateIP reads as private_ip does. Digits stay in their words.
func pathWords(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func isAddressWord(word string) bool {
	switch strings.ToLower(word) {
	case "ip", "ips", "address", "addresses", "addr", "addrs", "ipaddress", "ipaddresses", "ipv4", "ipv4s", "ipv6", "ipv6s", "v4", "v6":
		return true
	}
	return false
}

func wordScope(word string) scope {
	switch strings.ToLower(word) {
	case "private", "internal":
		return scopePrivate
	case "public", "external":
		return scopePublic
	}
	return scopeUnstated
}

func hasAddressWord(name string) bool {
	for _, word := range pathWords(name) {
		if isAddressWord(word) {
			return true
		}
	}
	return false
}

func nameScope(name string) scope {
	for _, word := range pathWords(name) {
		if stated := wordScope(word); stated != scopeUnstated {
			return stated
		}
	}
	return scopeUnstated
}

// withoutAddressWords leaves what a name says about the hosts themselves.
func withoutAddressWords(name string) string {
	var kept []string
	all := pathWords(name)
	for i, word := range all {
		// In private_dns the word says what the values are. In dns_ips it is a role.
		describes := len(kept) > 0 || i > 0 && i == len(all)-1
		lower := strings.ToLower(word)
		switch {
		case isAddressWord(word), wordScope(word) != scopeUnstated:
		case describes && (lower == "dns" || lower == "fqdn" || lower == "fqdns"):
		default:
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, "_")
}

// isSkippedPath reports whether a name says that its addresses are no hosts.
func isSkippedPath(name string) bool {
	for _, part := range pathWords(name) {
		for word := range words(part) {
			switch strings.TrimSuffix(word, "s") {
			case "endpoint", "url", "cidr", "gateway":
				return true
			}
		}
	}
	return false
}

package discover

import (
	"iter"
	"strings"

	"github.com/muster/muster/inventory"
)

// standardRoles are in order of strength.
var standardRoles = [...]string{inventory.Bastions, inventory.Masters, inventory.Etcd, inventory.Infra, inventory.Nodes}

const noStandardRole = len(standardRoles)

// strength returns the index in standardRoles of the role that a word means.
func strength(previous, word string) int {
	switch word {
	case "bastion", "bastions", "jump", "jumps", "jumphost", "jumphosts", "jumpbox", "jumpboxes":
		return 0
	case "master", "masters", "ctrl", "ctrls", "controlplane", "controlplanes":
		return 1
	case "plane", "planes":
		if previous == "control" {
			return 1
		}
	case "etcd", "etcds":
		return 2
	case "infra", "infras", "router", "routers", "ingress", "ingresses":
		return 3
	case "node", "nodes", "worker", "workers", "compute", "computes", "agent", "agents":
		return 4
	}
	return noStandardRole
}

// standardRole returns the strongest role that a name's words mean, or "".
func standardRole(name string) string {
	best := noStandardRole
	previous := ""
	for word := range words(name) {
		best = min(best, strength(previous, word))
		previous = word
	}
	if best == noStandardRole {
		return ""
	}
	return standardRoles[best]
}

// standardWord returns the strongest standard word in a name, in lower case, or "".
func standardWord(name string) string {
	best := noStandardRole
	var found, previous string
	for word := range words(name) {
		if rank := strength(previous, word); rank < best {
			best = rank
			found = word
		}
		previous = word
	}
	switch found {
	case "plane":
		return "control_plane"
	case "planes":
		return "control_planes"
	}
	return found
}

// isBareStandardWord reports whether the text says nothing but a standard role.
func isBareStandardWord(text string) bool {
	text = strings.ToLower(text)
	if rest, found := strings.CutPrefix(text, "control"); found {
		text = "control" + strings.TrimLeft(rest, "-_ ")
	}
	return strength("", text) != noStandardRole
}

// isGeneric reports whether a name says only that the thing is a machine.
func isGeneric(name string) bool {
	for word := range words(name) {
		if !isGenericWord(word) && !isGenericWord(strings.TrimSuffix(word, "s")) {
			return false
		}
	}
	return true
}

func isGenericWord(word string) bool {
	switch word {
	case "this", "self", "main", "default", "example", "my", "the", "all", "list", "map", "info", "detail", "inventory",
		"vm", "myvm", "virtual", "machine", "instance", "host", "server", "guest", "box", "resource",
		"domain", "ec", "droplet", "linode", "container", "ct", "lxc", "qemu", "vps", "gce":
		return true
	}
	return false
}

// words yields the runs of letters in a name, in lower case.
func words(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i := 0; i <= len(name); i++ {
			if i < len(name) && isLetter(rune(name[i])) {
				continue
			}
			if i > start && !yield(strings.ToLower(name[start:i])) {
				return
			}
			start = i + 1
		}
	}
}

// isLetter counts everything outside ASCII, so that no word is split inside.
func isLetter(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' || r >= 0x80 }

package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// Word is a group that has the owner's own word for a machine as its name. It
// stands beside the machine's roles and is not one of them, so it changes nothing
// that is decided by role.
type Word struct {
	Group string
	// Why is a phrase that can follow "from".
	Why string
	// Role is the standard role that the word means, if any.
	Role string
	// Spelling marks the name of a role as the owner wrote it: web-servers for web_servers.
	Spelling bool
}

// labelKind says where a machine is called something.
type labelKind int

const (
	statedRole labelKind = iota
	eachKey
	blockName
	moduleName
	machineName
)

// label is one thing that a machine is called.
type label struct {
	kind labelKind
	text string
}

// naming is the origin from which the machine has its roles.
func (m *Machine) naming() *origin { return cmp.Or(m.origin.seldom().calledBy, &m.origin) }

// labels appends what the machine is called, the most telling first.
func (m *Machine) labels(labels []label) []label {
	add := func(kind labelKind, name any) {
		if text, _ := name.(string); text != "" {
			labels = append(labels, label{kind, text})
		}
	}
	o := m.naming()
	for _, role := range o.statedRoles {
		add(statedRole, role)
	}
	if resource := o.resource; resource == nil {
		add(eachKey, o.mapKey)
		add(blockName, o.blockName())
	} else {
		add(eachKey, resource.Key)
		add(blockName, resource.Name)
		for _, module := range slices.Backward(resource.Modules) {
			add(eachKey, module.Key)
			add(moduleName, module.Name)
		}
	}
	add(machineName, m.MachineName)
	return labels
}

// addOwnWords gives each machine its Words.
func (f *finder) addOwnWords() {
	w := wordFinder{known: map[knownLabel][]Word{}}
	var last []Word
	for i, m := range f.Machines {
		// Neighbours mostly come from one block, and can share one list.
		if i == 0 || !calledAlike(m, f.Machines[i-1]) {
			if found := w.find(m); !slices.Equal(found, last) {
				last = slices.Clone(found)
			}
		}
		if len(last) > 0 {
			m.Words = slices.Clip(last)
		}
	}
}

// calledAlike reports whether two machines have the same labels and roles, leaving
// aside their own names where those cannot count. It spares most of a large fleet
// the search for words.
func calledAlike(m, other *Machine) bool {
	a := m.origin.resource
	b := other.origin.resource
	if a == nil || b == nil || m.origin.rare != nil || other.origin.rare != nil || m.Declared || other.Declared {
		return false
	}
	_, counted := a.Key.(int)
	_, alsoCounted := b.Key.(int)
	return counted && alsoCounted && a.Type == b.Type && a.Name == b.Name && slices.Equal(a.Modules, b.Modules) &&
		slices.Equal(m.Roles, other.Roles) && slices.Equal(m.origin.statedRoles, other.origin.statedRoles) &&
		(m.origin.rolesStated || withoutDigits(m.MachineName) == withoutDigits(other.MachineName))
}

// wordFinder has the buffers and the cache of one addOwnWords.
type wordFinder struct {
	labels []label
	found  []Word
	known  map[knownLabel][]Word
}

type knownLabel struct {
	label
	resourceType string
}

// find returns a list that the next call overwrites.
func (w *wordFinder) find(m *Machine) []Word {
	w.found = w.found[:0]
	for _, name := range m.naming().seldom().writtenGroups {
		if isSpelling(name) {
			w.add(m, Word{Group: name, Why: m.Why.Roles, Spelling: true})
		}
	}
	if m.Declared && (len(m.Groups) > 0 || m.origin.kind == nil || m.origin.seldom().calledBy != nil) {
		return w.found // the operator has said what the machine is for
	}
	w.labels = m.labels(w.labels[:0])
	// A name that says what the machine is silences those further out, which
	// tend to name the project or a place.
	stated := m.naming().rolesStated
	described := stated
	block := slices.IndexFunc(w.labels, func(l label) bool { return l.kind == blockName })
	keysDescribe := block < 0 || isGeneric(w.labels[block].text)
	for _, l := range w.labels {
		if l.kind == machineName && (stated || !m.hasStandardRole() || w.hasStandardWord()) {
			break
		}
		for _, word := range w.wordsOf(m, l) {
			switch {
			case l.kind == statedRole, word.Role != "" && slices.Contains(m.Roles, word.Role):
				w.add(m, word)
			case word.Role == "" && !described && (l.kind != eachKey || keysDescribe):
				w.add(m, word)
			}
		}
		if l.kind == blockName || l.kind == moduleName {
			described = described || !isGeneric(l.text)
		}
	}
	if agent := m.origin.seldom().toolAgent; agent != "" {
		w.add(m, Word{Group: agent, Why: "what the machine is called", Role: inventory.Nodes})
	}
	return w.found
}

func (w *wordFinder) add(m *Machine, word Word) {
	if !slices.Contains(m.Roles, word.Group) && !slices.ContainsFunc(w.found, func(has Word) bool { return has.Group == word.Group }) {
		w.found = append(w.found, word)
	}
}

func (w *wordFinder) hasStandardWord() bool {
	return slices.ContainsFunc(w.found, func(word Word) bool { return word.Role != "" })
}

func (m *Machine) hasStandardRole() bool {
	return slices.ContainsFunc(m.Roles, func(role string) bool { return slices.Contains(standardRoles[:], role) })
}

// wordsOf returns the groups that a label could give. Keys and machines' names
// differ from host to host, so they are first cut down to what many share.
func (w *wordFinder) wordsOf(m *Machine, l label) []Word {
	switch stem := withoutNumber(l.text); {
	case l.kind == statedRole:
	case l.kind == eachKey && stem != l.text && !strings.ContainsAny(stem, "0123456789"):
		l.text = stem
	case l.kind == eachKey || l.kind == machineName:
		l.text = standardWord(l.text)
	}
	if l.text == "" {
		return nil
	}
	key := knownLabel{l, m.Type}
	found, seen := w.known[key]
	if !seen {
		found = l.words(m.Type, m.naming().noun())
		w.known[key] = found
	}
	return found
}

func (l label) words(resourceType, place string) []Word {
	why := fmt.Sprintf("the name %q in %s", l.text, place)
	var names []string
	switch l.kind {
	case statedRole:
		why = fmt.Sprintf("the role %q, as it is written", l.text)
		names = []string{l.text}
	case machineName:
		why = "a word in the machine's name"
		names = []string{l.text}
	default:
		names = []string{withoutNumber(withoutProvider(l.text, resourceType)), standardWord(l.text)}
	}
	var found []Word
	for _, name := range names {
		group := inventory.GroupName(name)
		if groupName(name) == group && !isGeneric(name) && !slices.Contains(standardRoles[:], group) {
			found = append(found, Word{Group: group, Why: why, Role: standardRole(name)})
		}
	}
	if l.kind == statedRole && isSpelling(l.text) {
		found = append(found, Word{Group: l.text, Why: why, Role: standardRole(l.text), Spelling: true})
	}
	return found
}

// isSpelling reports whether Ansible takes a group's name that muster normalises.
func isSpelling(name string) bool {
	normal := inventory.GroupName(name)
	return normal != name && groupName(name) == normal && inventory.AcceptedGroupName(name)
}

func withoutDigits(name string) string {
	return strings.TrimRightFunc(name, func(r rune) bool { return '0' <= r && r <= '9' })
}

// withoutNumber cuts the number off db1 or web-02. A longer one is more likely a
// version, as in ubuntu2204.
func withoutNumber(name string) string {
	const mostDigits = 3
	stem := withoutDigits(name)
	if len(stem) == len(name) || len(name)-len(stem) > mostDigits {
		return name
	}
	if stem = strings.TrimRight(stem, "-_."); len(stem) < 2 {
		return name
	}
	return stem
}

// withoutProvider cuts the words off the front of a name that only repeat the
// resource's type: proxmox_vm_cache is cache.
func withoutProvider(name, resourceType string) string {
	provider, _, _ := strings.Cut(resourceType, "_")
	for {
		end := strings.IndexAny(name, "-_")
		if end < 0 {
			return name
		}
		switch word := strings.ToLower(name[:end]); word {
		case provider, "azure", "gcp", "gce", "hetzner", "pve", "ec2", "vm", "instance", "droplet", "lxc", "qemu":
			name = name[end+1:]
		default:
			return name
		}
	}
}

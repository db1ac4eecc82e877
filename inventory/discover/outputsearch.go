package discover

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// outputType is the Type of a host that only an output describes.
const outputType = "output"

// maxMentions bounds a search, since each takes the memory of a whole machine.
const maxMentions = 500_000

var errTooManyMentions = fmt.Errorf("the outputs hold more addresses and hosts than the limit of %d; name the one that lists the hosts with --output", maxMentions)

// search collects the hosts that outputs mention, with repeats.
type search struct {
	*finder
	fields *objectFields
	hosts  []*Machine
	// slots has the host at each place, so that x_private_ips[1] can find
	// x_public_ips[1].
	slots map[string]*Machine
}

// spot is a place in an output's value.
type spot struct {
	// path has the output's name and the keys below it, without list indexes.
	path []string
	// slot is the path without its address words, and with the indexes.
	slot  string
	scope scope
	// keyed is set directly under a map's key, which can then name a host.
	keyed, listed bool
	// named is set in an output that the operator asked for.
	named, sensitive bool
	// planned is set in an output of which a plan knows only a part.
	planned bool
}

func (at spot) child(key string) spot {
	at.keyed = len(at.path) > 0
	at.listed = false
	at.path = append(slices.Clip(at.path), key)
	at.slot += "." + strings.ToLower(withoutAddressWords(key))
	if stated := nameScope(key); stated != scopeUnstated && (!at.keyed || hasAddressWord(key) || withoutAddressWords(key) == "") {
		at.scope = stated
	} else if at.keyed && stated != scopeUnstated {
		// "public-1" and "private-1" are two hosts' names.
		at.slot += "." + key
	}
	return at
}

// item also records the list's length: lists of different lengths cannot be
// paired by position.
func (at spot) item(index, length int) spot {
	at.keyed = false
	at.listed = true
	at.slot += "[" + strconv.Itoa(index) + "/" + strconv.Itoa(length)
	return at
}

func (at spot) String() string {
	return strings.Join(slices.DeleteFunc(append([]string{"output"}, at.path...), func(name string) bool { return name == "" }), ".")
}

func (s *search) isFull() bool { return len(s.hosts) > maxMentions }

func (s *search) visit(value any, at spot) {
	if s.isFull() {
		return
	}
	switch value := value.(type) {
	case string:
		s.visitText(value, at)
	case []any:
		for i, item := range value {
			s.visit(item, at.item(i, len(value)))
		}
	case map[string]any:
		isHost := s.visitObject(value, at)
		for _, key := range sortedKeys(value) {
			// A host's other fields are its gateways and name servers, not hosts.
			if _, scalar := value[key].(string); isHost && (standardRole(key) == "" || scalar && !hasAddressWord(key)) {
				continue
			}
			if !isSkippedPath(key) {
				s.visit(value[key], at.child(key))
			}
		}
	}
}

func (s *search) visitText(value string, at spot) {
	// Before Terraform 0.12, lists were usually output through join().
	var parts []string
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) }) {
		parts = append(parts, part)
		if len(parts) > maxMentions {
			break
		}
	}
	isAddress := func(part string) bool {
		part, _ = s.cutPort(part, at)
		_, isIP := parseIP(part)
		// Any word is a valid host name, so a bare one counts only in a list.
		return isIP || at.named && isDNSName(part) && (strings.Contains(part, ".") || at.listed && len(parts) == 1)
	}
	if slices.ContainsFunc(parts, func(part string) bool { return !isAddress(part) }) {
		return
	}
	for i, part := range parts {
		place := at
		if len(parts) > 1 {
			place = at.item(i, len(parts))
		}
		if address, port := s.cutPort(part, at); port != "" {
			s.addSocket(address, port, place)
		} else {
			s.addAddress(part, place)
		}
	}
}

func (s *search) addAddress(address string, at spot) {
	ip, isIP := parseIP(address)
	m := s.slots[at.slot]
	switch {
	case m == nil:
	case isIP && ip.Is6() && at.scope == scopeUnstated:
		return // x_ipv6 beside x_ipv4
	case isIP && (at.scope == scopePrivate && m.PrivateIP == "" || at.scope == scopePublic && m.PublicIP == ""):
	case isIP && ip.Is6():
		return
	default:
		m = nil
	}
	if m == nil {
		m = s.newHost(at)
		s.hosts = append(s.hosts, m)
		s.slots[at.slot] = m
	}
	switch {
	case isIP && at.scope == scopePrivate:
		m.setPrivateIP(address, at.String())
	case isIP && at.scope == scopePublic:
		m.setPublicIP(address, at.String())
	default:
		m.placeAddress(address, at.String())
	}
}

// visitObject adds the host that an object describes, and reports whether it
// describes one.
func (s *search) visitObject(object map[string]any, at spot) bool {
	m := s.newHost(at)
	object, hasPort := s.withPortApart(object, at)
	s.fields.readAddresses(m, object, at.named, m.Resource)
	vars := openVars(object["vars"])
	if address := text(vars["ansible_host"]); !m.hasAddress() && (at.named || hostIP(address) != "") {
		m.placeAddress(address, m.Resource)
	}
	name := text(object["name"])
	isEntry := (at.listed || at.keyed) && !holdsHosts(object)
	switch {
	case m.hasAddress():
	case isEntry && at.planned && (at.named || standardRole(m.Resource) != "") && (at.keyed || name != ""):
		m.Pending = true
	case isEntry && at.named && isDNSName(name) && strings.Contains(name, "."):
		m.placeAddress(name, m.Resource)
	case isEntry && at.named && name != "", lacksAddress(object, at):
		m.Why.NoAddress = "the output gives it no IP address; for DNS names, name the output with --output"
		if at.named {
			m.Why.NoAddress = "the output gives it no `ip` or `address`; " + adviceRefresh
		}
	default:
		return false
	}
	s.readObject(m, object, s.fields, m.Resource)
	if incarnation := text(object["incarnation"]); incarnation != "" && s.options.Edition != inventory.FirstEdition {
		m.Incarnation = incarnation
		m.Why.Incarnation = "incarnation in " + m.Resource
	}
	if hasPort {
		s.noteSocket(m)
	}
	accepted := s.acceptVars(vars, m.Resource)
	if at.sensitive {
		markSensitive(accepted)
	}
	m.declareVars(accepted, m.Resource)
	if !at.sensitive {
		m.Attributes = object
	}
	s.hosts = append(s.hosts, m)
	return true
}

// lacksAddress recognises a host whose address is blank, as a stopped machine's
// is, so that it is not taken for removed.
func lacksAddress(object map[string]any, at spot) bool {
	if !at.keyed && !at.listed || !at.keyed && text(object["name"]) == "" && text(object["id"]) == "" {
		return false
	}
	return slices.ContainsFunc([]string{"ip", "private_ip", "public_ip"}, func(name string) bool {
		value, present := object[name]
		_, isText := value.(string)
		return present && (value == nil || isText)
	})
}

// holdsHosts reports whether an object has lists or maps other than a host's own.
func holdsHosts(object map[string]any) bool {
	for key, value := range object {
		switch value.(type) {
		case []any, map[string]any:
			if !slices.Contains([]string{"vars", "roles", "tags", "labels"}, key) {
				return true
			}
		}
	}
	return false
}

func (s *search) newHost(at spot) *Machine {
	m := &Machine{Host: inventory.Host{Resource: at.String(), Type: outputType}, origin: origin{outputPath: at.path}}
	// A key such as master_ip is part of the path. ip-10-0-0-5 is a host's name.
	last := len(at.path) - 1
	if key := at.path[last]; at.keyed && withoutAddressWords(key) != "" && (!hasAddressWord(key) || strings.HasPrefix(key, "ip-")) {
		m.origin.outputPath = at.path[:last]
		m.origin.mapKey = key
	}
	return m
}

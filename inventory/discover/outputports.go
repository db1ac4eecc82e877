package discover

import (
	"encoding/json"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// cutPort splits ADDRESS:PORT where that is how to log in: in an output that was
// named, or one that speaks of SSH. Elsewhere it is as likely a database's.
func (s *search) cutPort(value string, at spot) (address string, port json.Number) {
	address, digits, err := net.SplitHostPort(value)
	number, _ := strconv.ParseUint(digits, 10, 16)
	if err != nil || strconv.FormatUint(number, 10) != digits || number == 0 || s.options.Edition == inventory.FirstEdition {
		return value, ""
	}
	speaksOfSSH := func(key string) bool {
		return slices.ContainsFunc(pathWords(key), func(word string) bool { return strings.EqualFold(word, "ssh") })
	}
	if !at.named && !slices.ContainsFunc(at.path, speaksOfSSH) {
		return value, ""
	}
	return address, json.Number(digits)
}

// addSocket adds a host that is known by an address and a port. It pairs with no other.
func (s *search) addSocket(address string, port json.Number, at spot) {
	m := s.newHost(at)
	m.placeAddress(address, at.String())
	m.declareVars(inventory.Vars{"ansible_port": port}, at.String())
	s.noteSocket(m)
	s.hosts = append(s.hosts, m)
}

// withPortApart gives an object whose address has a port with a field for each.
func (s *search) withPortApart(object map[string]any, at spot) (_ map[string]any, found bool) {
	for _, name := range s.fields.either {
		if address, port := s.cutPort(text(object[name]), at); port != "" && s.fields.port.text(object) == "" {
			object = maps.Clone(object)
			object[name] = address
			object["port"] = port
			return object, true
		}
	}
	return object, false
}

// noteSocket keeps a host from being taken for the machine that has its address,
// which may only forward the port.
func (f *finder) noteSocket(m *Machine) {
	if m.port() == "22" {
		return
	}
	if f.forwarded == nil {
		f.forwarded = map[*Machine]bool{}
	}
	f.forwarded[m] = true
}

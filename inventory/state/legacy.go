package state

import (
	"errors"
	"maps"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory/state/internal/scan"
)

// scanLegacyModule reads one item of "modules" in a state of version 1 to 3.
func (c *collector) scanLegacyModule(s *scan.Scanner) {
	var path []Step
	outputs := map[string]Output{}
	first := len(c.resources)
	for name := range s.Members {
		switch string(name) {
		case "path":
			for range s.Items {
				s.Count(1)
				path = append(path, Step{Name: s.Text()})
			}
		case "outputs":
			scanOutputs(s, outputs)
		case "resources":
			for key := range s.Members {
				c.scanLegacyResource(s, string(key))
			}
		default:
			s.Skip()
		}
	}
	if len(path) > 1 { // the first is "root"
		place(c.resources[first:], path[1:])
	} else {
		maps.Copy(c.outputs, outputs)
	}
}

// parseLegacyKey reads [data.]TYPE.NAME[.INDEX].
func parseLegacyKey(key string) (r Resource, ok bool) {
	key, r.Data = strings.CutPrefix(key, "data.")
	r.Type, r.Name, _ = strings.Cut(key, ".")
	if dot := strings.LastIndexByte(r.Name, '.'); dot >= 0 {
		if index, err := strconv.Atoi(r.Name[dot+1:]); err == nil {
			r.Name = r.Name[:dot]
			r.Key = index
		}
	}
	return r, r.Type != "" && r.Name != ""
}

// scanLegacyResource takes the type from the key, as Terraform does, and not
// from the "type" member.
func (c *collector) scanLegacyResource(s *scan.Scanner, key string) {
	resource, ok := parseLegacyKey(key)
	if !ok {
		s.Fail(errors.New("expected a resource's key, such as TYPE.NAME"))
	}
	var primary, tainted *Resource
	for name := range s.Members {
		switch {
		case string(name) == "primary" && s.Peek() != 'n':
			primary = c.scanLegacyInstance(s, resource)
		case string(name) == "tainted" && s.Peek() == '[':
			// Version 1 moves a tainted instance out of "primary".
			for range s.Items {
				tainted = c.scanLegacyInstance(s, resource)
				tainted.Tainted = true
			}
		default:
			s.Skip()
		}
	}
	if primary == nil {
		primary = tainted
	}
	if primary != nil {
		c.add(s, primary)
		c.count(s, primary, 1)
	}
}

func (c *collector) scanLegacyInstance(s *scan.Scanner, r Resource) *Resource {
	var id any
	w := c.toDecode(&r)
	for name := range s.Members {
		switch string(name) {
		case "id":
			id = s.Value()
		case "tainted":
			r.Tainted = isTrue(s.Value())
		case "attributes":
			r.Attributes = scanFlat(s, w)
		default:
			s.Skip()
		}
	}
	r.Flat = true
	if w != nil && id != nil && r.Attributes["id"] == nil {
		if r.Attributes == nil {
			r.Attributes = map[string]any{}
		}
		r.Attributes["id"] = id
		w.trim(r.Attributes)
	}
	return &r
}

package state

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state/internal/decode"
	"github.com/muster/muster/inventory/state/internal/scan"
)

var errUnnamed = errors.New("a resource has no type or no name")

// Limits on the instances of a document, besides those of the scanner.
const (
	maxInstances      = 5_000_000
	maxKept           = 1_000_000
	maxTypes          = 20_000
	valuesPerInstance = 8
	// maxAddresses is in bytes. A resource's name is in the address of each instance.
	maxAddresses = 256 << 20
	// valuesOfAll are not counted in an instance of which every attribute is asked
	// for. 100,000 real machines would then pass the scanner's limit.
	valuesOfAll = 1000
)

// A collector builds a Snapshot from the instances that a reader meets.
type collector struct {
	selection *selection
	// resources also holds, with nil Attributes, the tainted instances that are
	// not kept. Readers set Modules afterwards, since a module's address can
	// follow its resources.
	resources []*Resource
	outputs   map[string]Output
	counts    map[string]int
	finder    *addressFinder // nil unless asked for
	instances int
}

func newCollector(keep Keep) *collector {
	c := &collector{selection: newSelection(keep), outputs: map[string]Output{}, counts: map[string]int{}}
	if keep.Survey {
		c.finder = newAddressFinder()
	}
	return c
}

// toDecode returns the attributes that a reader must decode for an instance.
func (c *collector) toDecode(r *Resource) *wanted {
	if c.finder.wants(r) {
		return &wanted{all: true}
	}
	return c.selection.atMost(r)
}

// scanAttributes decodes the wanted members of an object, and skips the rest.
func scanAttributes(s *scan.Scanner, w *wanted) (attributes, common map[string]any) {
	if w == nil {
		s.Skip()
		return nil, nil
	}
	attributes = make(map[string]any, w.found)
	defer func() { w.found = len(attributes) }()
	if w.all {
		before := s.Counted()
		for name := range s.Members {
			s.Count(1 + len(name)/scan.BytesPerValue)
			known := s.Intern(name)
			attributes[known] = s.SharedValue()
		}
		s.Forget(max(before, s.Counted()-valuesOfAll))
		return attributes, nil
	}
	var values commonValues
	for name := range s.MembersThrough(&w.sieve) {
		known, isWanted := w.lookup(name)
		if !isWanted {
			s.Skip()
			continue
		}
		before := s.Counted()
		value := s.SharedValue()
		if w.omits(known, value) {
			s.Forget(before)
			continue
		}
		if slot, isCommon := w.common[known]; isCommon && isScalar(value) {
			values[slot] = value
		} else {
			attributes[known] = value
		}
	}
	return attributes, w.commonMap(values)
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, bool:
		return true
	}
	return false
}

// add takes an instance whose attributes were decoded as toDecode said.
func (c *collector) add(s *scan.Scanner, r *Resource) {
	c.instances++
	if c.instances > maxInstances {
		s.Abort(tooMany("instances", maxInstances))
	}
	sampled := c.finder.wants(r)
	if sampled {
		c.finder.add(r)
	}
	if sampled || r.Attributes == nil {
		narrow(r, c.selection.atMost(r))
	}
	if r.Attributes != nil || r.Tainted {
		c.resources = append(c.resources, new(*r))
		// This is for the instance itself and its map.
		s.Count(valuesPerInstance)
		if len(c.resources) > maxKept {
			s.Abort(tooMany("instances of machines, and of other resources in use,", maxKept))
		}
	}
}

func tooMany(what string, limit int) error {
	return fmt.Errorf("the document has more %s than the limit of %d; check that it is the right file, or split the state", what, limit)
}

func (c *collector) count(s *scan.Scanner, r *Resource, instances int) {
	if max(len(c.counts), len(c.selection.byType)/2) > maxTypes {
		s.Abort(tooMany("types of resource", maxTypes))
	}
	if !r.Data && instances > 0 {
		c.counts[r.Type] += instances
	}
}

func narrow(r *Resource, w *wanted) {
	switch {
	case w == nil:
		r.Attributes = nil
	case r.Attributes == nil:
		r.Attributes = map[string]any{}
	default:
		w.trim(r.Attributes)
	}
}

func place(resources []*Resource, modules []Step) {
	for i := range resources {
		resources[i].Modules = modules
	}
}

func (c *collector) snapshot(kind Kind) (*Snapshot, error) {
	snapshot := &Snapshot{Kind: kind, Outputs: c.outputs, Types: make(map[string]TypeSummary, len(c.counts))}
	for name, count := range c.counts {
		snapshot.Types[name] = TypeSummary{Count: count, AddressAttributes: c.finder.paths(name)}
	}
	var address []byte
	length := 0
	snapshot.Resources = slices.Grow(snapshot.Resources, len(c.resources))
	for _, r := range c.resources {
		address = appendAddress(address[:0], r)
		length += len(address)
		if length > maxAddresses {
			return nil, decode.TooLarge("the text of the instances' addresses", maxAddresses)
		}
		r.Address = string(address)
		if r.Tainted {
			snapshot.Tainted = append(snapshot.Tainted, r.Address)
		}
		if c.selection.mayOvershoot(r) {
			narrow(r, c.selection.exactly(r))
		}
		if r.Attributes != nil {
			snapshot.Resources = append(snapshot.Resources, *r)
		}
	}
	sortSnapshot(snapshot)
	for i := 1; i < len(snapshot.Resources); i++ {
		if address := snapshot.Resources[i].Address; address == snapshot.Resources[i-1].Address {
			return nil, fmt.Errorf("%s is in the document twice; use the document as Terraform wrote it", inventory.Printable(address))
		}
	}
	return snapshot, nil
}

func sortSnapshot(snapshot *Snapshot) {
	slices.SortFunc(snapshot.Tainted, inventory.NaturalCompare)
	slices.SortFunc(snapshot.Resources, func(a, b Resource) int { return compareAddresses(a.Address, b.Address) })
}

// compareAddresses gives the result of inventory.NaturalCompare faster, by
// skipping the long prefix that neighbours share. The prefix ends before a digit,
// because a number compares as a whole.
func compareAddresses(a, b string) int {
	shared := 0
	for i := 0; i < len(a) && i < len(b) && a[i] == b[i] && (a[i] < '0' || a[i] > '9'); i++ {
		shared++
	}
	return inventory.NaturalCompare(a[shared:], b[shared:])
}

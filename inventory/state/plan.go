package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state/internal/printed"
	"github.com/muster/muster/inventory/state/internal/scan"
)

// plan holds the parts of a plan that describe the state after the apply.
type plan struct {
	values        *showReader
	changes       map[string]change // by address; those that change nothing are left out
	outputChanges map[string]outputChange
	vacated       map[string]string
	errored       bool
}

type change struct {
	resourceType     string // empty for a data source
	creates, removes bool
	previousAddress  string
}

type outputChange struct {
	Output
	removes bool
	before  Output
	// unknown has the shape of the value, and true where that is unknown.
	unknown any
}

func newPlan(keep Keep) *plan {
	// Among planned values, what is absent is unknown.
	keep = keep.Merge(Keep{Types: keep.Sparse})
	return &plan{
		values:        &showReader{collector: newCollector(keep)},
		changes:       map[string]change{},
		outputChanges: map[string]outputChange{},
		vacated:       map[string]string{},
	}
}

func (p *plan) scanResourceChanges(s *scan.Scanner) {
	for range s.Items {
		var r Resource
		var c change
		var address []byte
		var held []string
		deposed := false
		for name := range s.Members {
			switch string(name) {
			case "address":
				address = slices.Clone(s.Bytes())
			case "module_address":
				r.Modules = scanModules(s)
			case "previous_address":
				c.previousAddress = s.Text()
			case "deposed":
				deposed = len(s.Bytes()) > 0
			case "change":
				for name := range s.Members {
					switch {
					case string(name) == "actions":
						c.creates, c.removes = scanActions(s)
					case string(name) == "before" && c.removes:
						held = scanHostAddresses(s, held, addressDepth)
					default:
						s.Skip()
					}
				}
			default:
				scanIdentity(s, name, &r)
			}
		}
		if !completeIdentity(&r, address) {
			s.Fail(errUnnamed)
		}
		if !deposed && c != (change{}) {
			if !r.Data {
				c.resourceType = r.Type
			}
			address = appendAddress(address[:0], &r)
			s.Count(valuesPerInstance/2 + (len(address)+len(c.previousAddress))/scan.BytesPerValue)
			p.changes[string(address)] = c
			for _, ip := range held {
				p.vacated[ip] = cmp.Or(p.vacated[ip], string(address))
			}
		}
	}
}

// addressDepth is enough for network_interface[0].access_config[0].nat_ip, and bounds the recursion.
const addressDepth = 8

// scanHostAddresses adds the IP addresses in a value, and keeps nothing else of it.
func scanHostAddresses(s *scan.Scanner, found []string, depth int) []string {
	switch next := s.Peek(); {
	case next == '{' && depth > 0:
		for range s.Members {
			found = scanHostAddresses(s, found, depth-1)
		}
	case next == '[' && depth > 0:
		for range s.Items {
			found = scanHostAddresses(s, found, depth-1)
		}
	case next == '"':
		if text := string(s.Bytes()); printed.IsHostAddress(text) {
			ip, _, _ := strings.Cut(text, "/")
			s.Count(valuesPerInstance / 2)
			found = append(found, ip)
		}
	default:
		s.Skip()
	}
	return found
}

// scanActions tells whether a change makes a new object, and whether it takes
// the old one out of the state. A replacement does both.
func scanActions(s *scan.Scanner) (creates, removes bool) {
	for range s.Items {
		action := tfjson.Action(s.Text())
		creates = creates || action == tfjson.ActionCreate
		removes = removes || action == tfjson.ActionDelete || action == tfjson.ActionForget
	}
	return creates, removes
}

func (p *plan) scanOutputChanges(s *scan.Scanner) {
	for output := range s.Members {
		output := string(output)
		s.Count(valuesPerOutput + len(output)/scan.BytesPerValue)
		var c outputChange
		for name := range s.Members {
			switch string(name) {
			case "actions":
				creates, removes := scanActions(s)
				c.removes = removes && !creates
			case "after":
				c.Value = s.Value()
			case "after_unknown":
				c.unknown = s.Value()
				c.Unknown = anyTrue(c.unknown)
			case "before":
				c.before.Value = s.Value()
			case "before_sensitive":
				c.before.Sensitive = anyTrue(s.Value())
			case "after_sensitive":
				c.Sensitive = anyTrue(s.Value())
			default:
				s.Skip()
			}
		}
		p.outputChanges[output] = c
	}
}

// after returns the state as the apply will leave it. planned_values alone is
// not that: it lacks the data sources, and whatever -target left out.
func (p *plan) after(prior *Snapshot) (*Snapshot, error) {
	planned, err := p.values.snapshot(KindPlan)
	if err != nil {
		return nil, err
	}
	movedTo := map[string]string{}
	for address, c := range p.changes {
		if c.previousAddress != "" {
			movedTo[c.previousAddress] = address
		}
	}
	// Terraform has applied the moves to prior_state already. Where it has not,
	// no instance there has the new address.
	for i := range prior.Resources {
		delete(movedTo, p.changes[prior.Resources[i].Address].previousAddress)
	}
	staying := make(map[string]*Resource, len(prior.Resources))
	for i := range prior.Resources {
		address := cmp.Or(movedTo[prior.Resources[i].Address], prior.Resources[i].Address)
		if c := p.changes[address]; !c.removes && !c.creates {
			staying[address] = &prior.Resources[i]
		}
	}

	planned.Resources = slices.DeleteFunc(planned.Resources, func(r Resource) bool {
		return p.changes[r.Address].removes && !p.changes[r.Address].creates
	})
	planned.Vacated = p.vacated
	planned.Guessed = map[string][]string{}
	for i := range planned.Resources {
		r := &planned.Resources[i]
		r.Pending = p.changes[r.Address].creates
		r.PreviousAddress = p.changes[r.Address].previousAddress
		if guessed := fillUnknown(r, staying[r.Address], p.values.selection.exactly(r)); guessed != nil {
			planned.Guessed[r.Address] = guessed
		}
		delete(staying, r.Address)
	}
	for address, r := range staying {
		if address == r.Address {
			planned.Resources = append(planned.Resources, *r)
		}
	}
	planned.Tainted = slices.DeleteFunc(slices.Clone(prior.Tainted), func(address string) bool {
		return p.changes[cmp.Or(movedTo[address], address)].removes
	})
	sortSnapshot(planned)
	planned.Types = p.typesAfter(prior.Types, planned.Types)
	planned.Outputs = p.outputsAfter(prior.Outputs, planned.Outputs)
	planned.AssumedOutputs = p.assumedOutputs(planned.Outputs)
	for address, c := range p.changes {
		if c.removes && c.resourceType != "" {
			planned.Destroyed = append(planned.Destroyed, address)
		}
	}
	slices.SortFunc(planned.Destroyed, inventory.NaturalCompare)
	return planned, nil
}

// fillUnknown guesses at the attributes that a plan does not know yet. A machine
// that is changed in place would otherwise seem to lose its address. It names those
// that it took from before.
func fillUnknown(r, before *Resource, w *wanted) (guessed []string) {
	input, hasInput := r.Attributes["input"]
	if _, known := r.Attributes["output"]; r.Type == terraformData && hasInput && !known && (w.all || w.names["output"] != "") {
		r.Attributes["output"] = input
	}
	if before == nil {
		return nil
	}
	for name, value := range before.Attributes {
		if _, known := r.Attributes[name]; !known {
			r.Attributes[name] = value
			guessed = append(guessed, name)
		}
	}
	slices.Sort(guessed)
	return guessed
}

func (p *plan) typesAfter(prior, planned map[string]TypeSummary) map[string]TypeSummary {
	types := maps.Clone(prior)
	for _, c := range p.changes {
		if c.resourceType == "" || c.creates == c.removes {
			continue
		}
		summary := types[c.resourceType]
		if c.creates {
			summary.Count++
		} else {
			summary.Count--
		}
		if summary.AddressAttributes == nil {
			summary.AddressAttributes = planned[c.resourceType].AddressAttributes
		}
		types[c.resourceType] = summary
	}
	maps.DeleteFunc(types, func(_ string, summary TypeSummary) bool { return summary.Count <= 0 })
	return types
}

// outputsAfter prefers output_changes, because planned_values drops all of a
// value when any part of it is unknown.
func (p *plan) outputsAfter(prior, planned map[string]Output) map[string]Output {
	outputs := maps.Clone(prior)
	maps.Copy(outputs, planned)
	for name, c := range p.outputChanges {
		if c.removes || c.Value == nil && !c.Unknown {
			delete(outputs, name)
			continue
		}
		c.Sensitive = c.Sensitive || planned[name].Sensitive
		outputs[name] = c.Output
	}
	return outputs
}

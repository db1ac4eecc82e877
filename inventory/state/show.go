package state

import (
	"bytes"
	"errors"
	"fmt"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/muster/muster/inventory/state/internal/decode"
	"github.com/muster/muster/inventory/state/internal/scan"
)

// showDocument is what `show -json` prints, for a state or for a plan. It is not
// decoded into terraform-json's types, which would hold all of it.
type showDocument struct {
	formatVersion    string
	current          *showReader
	plan             *plan // nil for a state
	hasValues        bool
	hasPlannedValues bool
	hasOthers        bool
}

func scanShow(s *scan.Scanner, keep Keep) *showDocument {
	d := &showDocument{current: &showReader{collector: newCollector(keep)}}
	plan := func() *plan {
		if d.plan == nil {
			d.plan = newPlan(keep)
		}
		return d.plan
	}
	for name := range s.Members {
		switch string(name) {
		case "format_version":
			// A plan's versions are the same as a state's. Checking now explains a
			// later format better than the first field that does not fit would.
			d.formatVersion = s.Text()
			if (&tfjson.State{FormatVersion: d.formatVersion}).Validate() != nil {
				s.Abort(d.unsupported(tfjson.StateFormatVersionConstraints))
			}
		case "values":
			d.hasValues = true
			d.current.scanValues(s)
		case "prior_state":
			plan()
			for name := range s.Members {
				if string(name) == "values" {
					d.current.scanValues(s)
				} else {
					s.Skip()
				}
			}
		case "planned_values":
			before := s.Counted()
			plan().values.scanValues(s)
			// A plan holds the state twice, and each has the whole limit.
			if !d.hasPlannedValues {
				s.Forget(before)
			}
			d.hasPlannedValues = true
		case "resource_changes":
			plan().scanResourceChanges(s)
		case "output_changes":
			plan().scanOutputChanges(s)
		case "errored":
			plan().errored = isTrue(s.Value())
		case "terraform_version", "checks":
			s.Skip()
		default:
			d.hasOthers = true
			s.Skip()
		}
	}
	return d
}

func (d *showDocument) unsupported(constraint string) error {
	return fmt.Errorf(`this document has format_version "%s", and muster reads %s; upgrade muster, or give it the state file`,
		shortName(d.formatVersion), constraint)
}

func (d *showDocument) snapshot() (*Snapshot, error) {
	if d.plan == nil {
		// An empty state shows as its format_version alone. `validate -json` and
		// `providers schema -json` have one too, and must not pass for that.
		if d.hasOthers && !d.hasValues {
			return nil, fmt.Errorf(`a document with a format_version but no "values", so %w`, decode.ErrNotTerraform)
		}
		return d.current.snapshot(KindShow)
	}
	if (&tfjson.Plan{FormatVersion: d.formatVersion}).Validate() != nil {
		return nil, d.unsupported(tfjson.PlanFormatVersionConstraints)
	}
	if d.plan.errored {
		return nil, errors.New("this plan ended in an error, so it does not tell all that would change; mend that and plan again")
	}
	prior, err := d.current.snapshot(KindPlan)
	if err != nil {
		return nil, err
	}
	prior.OutputsBefore = d.plan.outputsBefore(prior.Outputs)
	prior.Planned, err = d.plan.after(prior)
	if err != nil {
		return nil, err
	}
	return prior, nil
}

// showReader reads a tfjson.StateValues.
type showReader struct {
	*collector
	address []byte
	mask    maskBuffer
}

// maskBuffer holds the text of one instance's sensitive_values.
type maskBuffer struct{ bytes.Buffer }

func (m *maskBuffer) Write(p []byte) (int, error) {
	if m.Len()+len(p) > scan.MaxValue {
		return 0, decode.TooLarge(`an instance's "sensitive_values"`, scan.MaxValue)
	}
	return m.Buffer.Write(p)
}

func (v *showReader) scanValues(s *scan.Scanner) {
	for name := range s.Members {
		switch string(name) {
		case "outputs":
			scanOutputs(s, v.outputs)
		case "root_module":
			v.scanModule(s)
		default:
			s.Skip()
		}
	}
}

func (v *showReader) scanModule(s *scan.Scanner) {
	var modules []Step
	var first, end int
	for name := range s.Members {
		switch string(name) {
		case "address":
			modules = scanModules(s)
		case "resources":
			first = len(v.resources)
			for range s.Items {
				v.scanResource(s)
			}
			end = len(v.resources)
		case "child_modules":
			for range s.Items {
				v.scanModule(s)
			}
		default:
			s.Skip()
		}
	}
	if modules != nil {
		place(v.resources[first:end], modules)
	}
}

func (v *showReader) scanResource(s *scan.Scanner) {
	var r Resource
	var later func(func(*scan.Scanner))
	deposed := false
	v.address = v.address[:0]
	v.mask.Reset()
	for name := range s.Members {
		switch string(name) {
		case "address":
			v.address = append(v.address[:0], s.Bytes()...)
		case "tainted":
			r.Tainted = isTrue(s.Value())
		case "deposed_key":
			deposed = len(s.Bytes()) > 0
		case "values":
			if r.Type == "" || r.Name == "" {
				later = postpone(s)
			} else {
				r.Attributes, r.Common = scanAttributes(s, v.toDecode(&r))
			}
		case "sensitive_values":
			s.Copy(&v.mask)
		default:
			scanIdentity(s, name, &r)
		}
	}
	if !completeIdentity(&r, v.address) {
		s.Fail(errUnnamed)
	}
	if deposed {
		return
	}
	if later != nil {
		r.Attributes, r.Common = scanAttributesLater(later, v.toDecode(&r))
	}
	// Nearly every mask marks nothing, and is not worth decoding.
	if len(r.Attributes)+len(r.Common) > 0 && bytes.Contains(v.mask.Bytes(), []byte("true")) {
		var mask any
		before := s.Counted()
		s.Within(&v.mask, 1, func(s *scan.Scanner) { mask = s.Value() })
		s.Forget(before)
		hideMasked(&r, mask)
	}
	v.add(s, &r)
	v.count(s, &r, 1)
}

// scanAttributesLater is a function of its own so that its closure does not move
// every Resource to the heap.
func scanAttributesLater(later func(func(*scan.Scanner)), w *wanted) (attributes, common map[string]any) {
	later(func(s *scan.Scanner) { attributes, common = scanAttributes(s, w) })
	return attributes, common
}

// scanIdentity reads a member that says which instance this is, and skips any other.
func scanIdentity(s *scan.Scanner, name []byte, r *Resource) {
	switch string(name) {
	case "mode":
		r.Data = scanIsData(s)
	case "type":
		r.Type = s.Text()
	case "name":
		r.Name = s.Text()
	case "index":
		r.Key = scanKey(s)
	default:
		s.Skip()
	}
}

// completeIdentity takes from the address whatever the other members left out,
// and reports whether the instance is then known.
func completeIdentity(r *Resource, address []byte) bool {
	if r.Type == "" || r.Name == "" || r.Key == nil && bytes.HasSuffix(address, []byte("]")) ||
		r.Modules == nil && bytes.HasPrefix(address, []byte("module.")) {
		if parsed, ok := parseAddress(string(address)); ok {
			r.Modules = parsed.Modules
			r.Type = parsed.Type
			r.Name = parsed.Name
			r.Data = r.Data || parsed.Data
			if r.Key == nil {
				r.Key = parsed.Key
			}
		}
	}
	return r.Type != "" && r.Name != ""
}

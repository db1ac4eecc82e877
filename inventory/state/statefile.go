package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state/internal/decode"
	"github.com/muster/muster/inventory/state/internal/scan"
)

const newestStateVersion = 4

// stateFile is a state as a backend stores it, in any version, or one of the
// files that look like one.
type stateFile struct {
	*collector
	keys *Keyring

	version, serial       int64
	hasVersion, hasSerial bool
	lineage               string
	hasBody               bool
	backend               map[string]any
	envelope              envelope
}

func scanStateFile(s *scan.Scanner, keep Keep) *stateFile {
	f := &stateFile{collector: newCollector(keep), keys: keep.Keys}
	for name := range s.Members {
		switch string(name) {
		case "version":
			f.version, f.hasVersion = scanWhole(s, "version")
			if f.hasVersion && (f.version < 1 || f.version > newestStateVersion) {
				s.Abort(fmt.Errorf("this state has format version %d, and muster reads 1 to %d; "+
					"upgrade muster, or give it what `terraform show -json` prints", f.version, newestStateVersion))
			}
		case "serial":
			f.serial, f.hasSerial = scanWhole(s, "serial")
		case "lineage":
			f.lineage = s.Text()
		case "outputs":
			f.hasBody = true
			scanOutputs(s, f.outputs)
		case "resources":
			f.hasBody = true
			for range s.Items {
				f.scanResource(s)
			}
		case "modules":
			f.hasBody = true
			for range s.Items {
				f.scanLegacyModule(s)
			}
		case "backend", "state_store":
			if backend, ok := s.Value().(map[string]any); ok {
				f.backend = backend
			}
		case "meta":
			f.envelope.meta, _ = s.Value().(map[string]any)
		case "encrypted_data":
			f.envelope.scanData(s)
		case "encryption_version":
			f.envelope.version = s.Text()
		default:
			s.Skip()
		}
	}
	return f
}

func scanWhole(s *scan.Scanner, name string) (int64, bool) {
	value := s.Value()
	if text, ok := value.(string); ok {
		value = json.Number(text)
	}
	number, _ := value.(json.Number)
	whole, ok := wholeNumber(number)
	if !ok && value != nil {
		s.Fail(fmt.Errorf("expected a whole number as the %s", name))
	}
	return whole, ok
}

func (f *stateFile) snapshot() (*Snapshot, error) {
	switch {
	case f.envelope.version != "" || len(f.envelope.data) > 0:
		return f.decrypt()
	case f.backend != nil && len(f.counts) == 0 && len(f.outputs) == 0:
		where := "a backend"
		if name, _ := f.backend["type"].(string); name != "" {
			where = "the " + shortName(name) + " backend"
		}
		return nil, fmt.Errorf("this is the pointer file .terraform/terraform.tfstate, which only says that the state is in %s; "+
			"give the directory that holds .terraform, or what `terraform state pull` prints", where)
	case !f.hasVersion:
		return nil, errNoVersion
	case !f.hasBody:
		return nil, errors.New(`this looks like a state, but has neither "resources" nor "outputs"; ` + decode.WhatIsRead)
	}
	snapshot, err := f.collector.snapshot(KindState)
	if err != nil {
		return nil, err
	}
	snapshot.Serial = f.serial
	snapshot.HasSerial = f.hasSerial
	snapshot.Lineage = f.lineage
	return snapshot, nil
}

var errNoVersion = errors.New(`this looks like part of a state, but has no "version" or "format_version"; give the whole document`)

// shortName makes a name from the document fit for a message.
func shortName(name string) string { return inventory.Printable(fmt.Sprintf("%.60s", name)) }

// scanResource reads one item of a version 4 state's "resources".
func (f *stateFile) scanResource(s *scan.Scanner) {
	var resource Resource
	var later func(func(*scan.Scanner))
	first := len(f.resources)
	instances := 0
	scanInstances := func(s *scan.Scanner) {
		for range s.Items {
			if f.scanInstance(s, resource) {
				instances++
			}
		}
	}
	for name := range s.Members {
		switch string(name) {
		case "module":
			resource.Modules = scanModules(s)
		case "mode":
			resource.Data = scanIsData(s)
		case "type":
			resource.Type = s.Text()
		case "name":
			resource.Name = s.Text()
		case "instances":
			if resource.Type == "" || resource.Name == "" {
				later = postpone(s)
			} else {
				scanInstances(s)
			}
		default:
			s.Skip()
		}
	}
	if resource.Type == "" || resource.Name == "" {
		s.Fail(errUnnamed)
	}
	if later != nil {
		later(scanInstances)
	}
	for i := first; i < len(f.resources); i++ {
		f.resources[i].Modules = resource.Modules
		f.resources[i].Data = resource.Data
	}
	f.count(s, &resource, instances)
}

func scanIsData(s *scan.Scanner) bool { return string(s.Bytes()) == string(tfjson.DataResourceMode) }

// scanInstance reports whether the object is the instance's current one, and not
// a deposed one that waits to be destroyed.
func (f *stateFile) scanInstance(s *scan.Scanner, r Resource) (current bool) {
	var sensitive []any
	current = true
	for name := range s.Members {
		switch string(name) {
		case "index_key":
			r.Key = scanKey(s)
		case "status":
			r.Tainted = string(s.Bytes()) == "tainted"
		case "deposed":
			current = len(s.Bytes()) == 0
		case "attributes":
			attributes, common := scanAttributes(s, f.toDecode(&r))
			if len(attributes)+len(common) > 0 {
				r.Attributes = attributes
				r.Common = common
				r.Flat = false
			}
		case "attributes_flat":
			if attributes := scanFlat(s, f.toDecode(&r)); len(attributes) > 0 && r.Attributes == nil {
				r.Attributes = attributes
				r.Flat = true
			}
		case "sensitive_attributes":
			before := s.Counted()
			for range s.Items {
				sensitive = append(sensitive, s.Value())
			}
			s.Forget(max(before, s.Counted()-valuesOfAll))
		default:
			s.Skip()
		}
	}
	if current {
		unwrapDynamic(&r)
		hidePaths(&r, sensitive)
		f.add(s, &r)
	}
	return current
}

// unwrapDynamic takes the attributes that may have any type out of the
// {"value", "type"} pairs in which a state file stores them, and `show -json`
// does not. A map of tags can look like a pair for a string, so those are
// believed only of Terraform's own resources.
func unwrapDynamic(r *Resource) {
	builtIn := strings.HasPrefix(r.Type, "terraform_")
	for name, value := range r.Attributes {
		pair, _ := value.(map[string]any)
		if len(pair) != 2 {
			continue
		}
		inner, hasValue := pair["value"]
		if hasValue && isType(pair["type"]) {
			if _, primitive := pair["type"].(string); builtIn || !primitive {
				r.Attributes[name] = inner
			}
		}
	}
}

// isType recognises a type as Terraform writes it: "string", or ["list", "string"].
func isType(value any) bool {
	if list, ok := value.([]any); ok && len(list) >= 2 {
		return list[0] == "list" || list[0] == "set" || list[0] == "tuple" || list[0] == "map" || list[0] == "object"
	}
	return value == "string" || value == "number" || value == "bool" || value == "dynamic"
}

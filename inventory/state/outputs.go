package state

import (
	"errors"
	"fmt"

	"github.com/muster/muster/inventory/state/internal/decode"
	"github.com/muster/muster/inventory/state/internal/printed"
	"github.com/muster/muster/inventory/state/internal/scan"
)

var errNoOutputs = errors.New("there are no outputs in it: `terraform output` prints this when it finds no state, or a state without outputs; " +
	"check the directory and the workspace, or give the state itself")

// valuesPerOutput is what an output counts for, besides its value.
const valuesPerOutput = 4

// scanOutputs reads the outputs of a state or plan. In a state of version 1 they
// are bare strings.
func scanOutputs(s *scan.Scanner, outputs map[string]Output) {
	for name := range s.Members {
		name := string(name)
		s.Count(valuesPerOutput + len(name)/scan.BytesPerValue)
		output := scanOutput(s)
		if output.Value != nil || output.Unknown {
			outputs[name] = output
		}
	}
}

// scanOutput skips the type, which can be as large as the value.
func scanOutput(s *scan.Scanner) Output {
	if s.Peek() != '{' {
		return Output{Value: s.Value()}
	}
	fields := map[string]any{}
	for name := range s.Members {
		if name := s.Intern(name); name == "value" || name == "sensitive" {
			fields[name] = s.Value()
		} else {
			s.Skip()
		}
	}
	return outputOf(fields)
}

// outputOf reads the fields of a tfjson.StateOutput.
func outputOf(fields map[string]any) Output {
	value, known := fields["value"]
	return Output{Value: value, Sensitive: isTrue(fields["sensitive"]), Unknown: !known}
}

// asOutput tells an output with its fields from a map that is an output's value.
func asOutput(value any) (Output, bool) {
	fields, _ := value.(map[string]any)
	_, hasValue := fields["value"]
	_, hasFlag := fields["sensitive"]
	kind := fields["type"]
	hasType := isType(kind) || kind == "list" || kind == "map" // the last two before 0.12
	return outputOf(fields), hasValue && (hasFlag || hasType || len(fields) == 1) || hasFlag && hasType
}

// jsonOutputs is a JSON document that is no state and no plan: `output -json`,
// with or without an output's name.
type jsonOutputs struct{ value any }

func (d jsonOutputs) snapshot() (*Snapshot, error) {
	members, isObject := d.value.(map[string]any)
	if isObject && len(members) == 0 {
		return nil, errNoOutputs
	}
	outputs := map[string]Output{}
	recognised := 0
	for name, member := range members {
		if output, ok := asOutput(member); ok {
			recognised++
			if output.Value != nil || output.Unknown {
				outputs[name] = output
			}
		}
	}
	if recognised > 0 && recognised == len(members) {
		return outputSnapshot(outputs), nil
	}
	if output, ok := asOutput(d.value); ok && len(members) == 3 { // one output, before 0.12
		return namelessSnapshot(output)
	}
	if err := knownImpostor(members); err != nil {
		return nil, err
	}
	// Reading the rest as one value would lay open the sensitive outputs in it.
	for name, output := range outputs {
		if output.Sensitive {
			return nil, fmt.Errorf("this looks like `terraform output -json`, with outputs such as \"%s\", "+
				"but has other members too; use the document as Terraform wrote it", shortName(name))
		}
	}
	return namelessSnapshot(Output{Value: d.value})
}

// knownImpostor names the documents that would otherwise pass for the value of
// an output, and be searched for addresses.
func knownImpostor(members map[string]any) error {
	has := func(value any, name string) bool {
		object, _ := value.(map[string]any)
		_, ok := object[name]
		return ok
	}
	firstHas := func(value any, name string) bool {
		list, _ := value.([]any)
		return len(list) > 0 && has(list[0], name)
	}
	switch {
	case has(members, "ID") && has(members, "Operation") && has(members, "Who"):
		return errors.New("this is a state's lock file; give the state beside it")
	case firstHas(members["resources"], "instances"), firstHas(members["modules"], "resources"),
		has(members["values"], "root_module"), has(members, "root_module"), has(members, "planned_values"),
		firstHas(members["instances"], "attributes"), has(members, "schema_version") && has(members, "attributes"):
		return errNoVersion
	}
	return nil
}

func outputSnapshot(outputs map[string]Output) *Snapshot {
	return &Snapshot{Kind: KindOutputs, Outputs: outputs, Types: map[string]TypeSummary{}}
}

// namelessSnapshot refuses a value that could not describe a host. Any JSON
// could be the value of an output, and a wrong file must not read as "no hosts".
func namelessSnapshot(output Output) (*Snapshot, error) {
	if list, _ := output.Value.([]any); !printed.MentionsHosts(output.Value) && !allNames(list) {
		return nil, decode.ErrNotTerraform
	}
	return outputSnapshot(map[string]Output{Nameless: output}), nil
}

func allNames(list []any) bool {
	for _, item := range list {
		if name, _ := item.(string); name == "" || printed.NameLength(name) != len(name) {
			return false
		}
	}
	return len(list) > 0
}

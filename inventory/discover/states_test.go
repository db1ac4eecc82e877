package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/state"
)

// stateOf writes a version 4 state. Each line is `ADDRESS {attributes}` or
// `output.NAME value`, in JSON, and may end in " ! " and what is sensitive:
// dotted attribute paths, or anything for an output.
func stateOf(t testing.TB, lines string) string {
	t.Helper()
	pattern := regexp.MustCompile(`^(?:(module\..*?)\.)??(data\.)?(\w+)\.([\w-]+)(?:\[("[^"]*"|\d+)\])? (.*?)(?: ! (.*))?$`)
	resources := []any{}
	outputs := map[string]any{}
	for line := range strings.Lines(lines) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		part := pattern.FindStringSubmatch(line)
		if part == nil {
			t.Fatalf("cannot read %s", line)
		}
		if part[3] == "output" {
			outputs[part[4]] = map[string]any{"value": json.RawMessage(part[6]), "type": "dynamic", "sensitive": part[7] != ""}
			continue
		}
		sensitive := []any{}
		for path := range strings.FieldsSeq(part[7]) {
			var steps []any
			for name := range strings.SplitSeq(path, ".") {
				steps = append(steps, map[string]any{"type": "get_attr", "value": name})
			}
			sensitive = append(sensitive, steps)
		}
		instance := map[string]any{"attributes": json.RawMessage(part[6]), "sensitive_attributes": sensitive}
		if part[5] != "" {
			instance["index_key"] = json.RawMessage(part[5])
		}
		resource := map[string]any{"mode": "managed", "type": part[3], "name": part[4], "instances": []any{instance}}
		if part[1] != "" {
			resource["module"] = part[1]
		}
		if part[2] != "" {
			resource["mode"] = "data"
		}
		resources = append(resources, resource)
	}
	document, err := json.Marshal(map[string]any{"version": 4, "serial": 1, "lineage": "test", "outputs": outputs, "resources": resources})
	if err != nil {
		t.Fatal(err)
	}
	return string(document)
}

// read keeps only what Keep asks for, so every test also tests that.
func read(t testing.TB, document string, options Options) *state.Snapshot {
	t.Helper()
	keep := Keep(options).Merge(KeepEvidence())
	keep.Survey = true
	snapshot, err := state.Read(strings.NewReader(document), keep)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func findIn(t testing.TB, document string, options Options) *Found {
	t.Helper()
	found, err := Find(read(t, document, options), options)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func find(t testing.TB, lines string) *Found {
	t.Helper()
	return findIn(t, stateOf(t, lines), Options{})
}

// expect compares what show says of each machine with a list split by " | ".
func expect(t *testing.T, found *Found, show func(*Machine) string, want string) {
	t.Helper()
	var got []string
	for _, m := range found.Machines {
		got = append(got, show(m))
	}
	if strings.Join(got, " | ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " | "), want)
	}
}

func dashed(fields ...string) string {
	for i := range fields {
		fields[i] = cmp.Or(fields[i], "-")
	}
	return strings.Join(fields, " ")
}

func showName(m *Machine) string      { return m.Name }
func showAddresses(m *Machine) string { return dashed(m.PrivateIP, m.PublicIP) }
func showRoles(m *Machine) string {
	return dashed(strings.Join(slices.Sorted(slices.Values(m.Roles)), ","))
}

func showHost(m *Machine) string {
	shown := dashed(m.Name, showRoles(m), m.PrivateIP, m.PublicIP)
	if m.Address != "" {
		shown += " @" + m.Address
	}
	if len(m.Vars) > 0 {
		shown += " " + strings.TrimPrefix(fmt.Sprint(m.Vars), "map")
	}
	return shown
}

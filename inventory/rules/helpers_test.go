package rules_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/templates"
	"github.com/muster/muster/test/lab"
)

type object = map[string]any

// machine is an aws_instance in a made-up state.
type machine struct {
	resource string
	index    any
	id, name string
	ip       string
	publicIP string
	tags     object
	more     object
}

// fleet has a bastion, three masters, an infra host and two nodes.
func fleet() []machine {
	return []machine{
		{resource: "bastion", name: "gate", ip: "10.0.0.1", publicIP: "203.0.113.1"},
		{resource: "infra", index: 0, name: "i1", ip: "10.0.2.1"},
		{resource: "master", index: 0, name: "m1", ip: "10.0.1.1"},
		{resource: "master", index: 1, name: "m2", ip: "10.0.1.2"},
		{resource: "master", index: 2, name: "m3", ip: "10.0.1.3", publicIP: "203.0.113.3"},
		{resource: "node", index: 0, name: "n1", ip: "10.0.3.1", tags: object{"Tier": "edge", "Env": "pre-1"}},
		{resource: "node", index: 1, name: "n2", ip: "10.0.3.2", tags: object{"Env": "pro"}},
	}
}

// stateOf writes a state. An output whose name starts with "secret" is sensitive.
func stateOf(machines []machine, outputs object, others ...object) []byte {
	resources := others
	for _, m := range machines {
		tags := object{"Name": m.name}
		for key, value := range m.tags {
			tags[key] = value
		}
		if m.id == "" {
			m.id = "i-" + m.ip
		}
		attributes := object{
			"id": m.id, "private_ip": m.ip, "public_ip": m.publicIP, "tags": tags, "availability_zone": "eu-1a",
			"private_dns": "ip-" + strings.ReplaceAll(m.ip, ".", "-") + ".internal", "user_data": "CANARY", "password_data": "hush-" + m.name,
		}
		for key, value := range m.more {
			attributes[key] = value
		}
		instance := object{"attributes": attributes, "sensitive_attributes": []any{[]any{object{"type": "get_attr", "value": "password_data"}}}}
		if m.index != nil {
			instance["index_key"] = m.index
		}
		resources = append(resources, object{"mode": "managed", "type": "aws_instance", "name": m.resource, "instances": []any{instance}})
	}
	wrapped := object{}
	for name, value := range outputs {
		wrapped[name] = object{"value": value, "type": "dynamic", "sensitive": strings.HasPrefix(name, "secret")}
	}
	text, err := json.Marshal(object{"version": 4, "serial": 1, "lineage": "l", "outputs": wrapped, "resources": append([]object{}, resources...)})
	if err != nil {
		panic(err)
	}
	return text
}

func resource(kind, name string, instances ...object) object {
	var list []any
	for i, attributes := range instances {
		instance := object{"attributes": attributes}
		if len(instances) > 1 {
			instance["index_key"] = i
		}
		list = append(list, instance)
	}
	return object{"mode": "managed", "type": kind, "name": name, "instances": list}
}

// setup is a configuration and what it is applied to.
type setup struct {
	block string
	files map[string]string
	// states default to the fleet's.
	states    [][]byte
	input     rules.Input
	overrides rules.Overrides
	extra     []hcl.Expression
}

func (s setup) try(t testing.TB) (*rules.Result, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range s.files {
		lab.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	decoded, diags := rules.Decode(body(t, s.block), dir, templates.Env())
	if diags.HasErrors() {
		return nil, rules.Describe(diags, nil)
	}
	decoded, err := decoded.With(s.overrides)
	if err != nil {
		return nil, err
	}
	if s.states == nil {
		s.states = [][]byte{stateOf(fleet(), object{"domain": "example.test", "secret": "s3cr3t", "secret_list": []any{"pa ss"}})}
	}
	for i, document := range s.states {
		snapshot, err := state.Read(bytes.NewReader(document), decoded.Keep(s.extra...))
		lab.Must(t, err)
		s.input.Sources = append(s.input.Sources, rules.Source{Name: fmt.Sprint("s", i), Snapshot: snapshot})
	}
	return decoded.Build(s.input)
}

func (s setup) build(t testing.TB) *rules.Result {
	t.Helper()
	result, err := s.try(t)
	lab.Must(t, err)
	return result
}

func (s setup) fails(t testing.TB, parts ...string) string {
	t.Helper()
	result, err := s.try(t)
	if err == nil {
		err = result.Check()
	}
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	lab.Contains(t, err.Error(), parts...)
	return err.Error()
}

func states(documents ...[]byte) [][]byte { return documents }

func names(hosts []*inventory.Host) string {
	var all []string
	for _, host := range hosts {
		all = append(all, host.Name)
	}
	return strings.Join(all, " ")
}

func wantGroups(t testing.TB, inv *inventory.Inventory, want map[string]string) {
	t.Helper()
	for name, members := range want {
		if name != inventory.All && inv.Group(name) == nil {
			t.Errorf("there is no group %s", name)
		} else if got := names(inv.Members(name)); got != members {
			t.Errorf("group %s has %q, want %q", name, got, members)
		}
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %#v (%v), want %#v (%v)", what, got, inventory.Reveal(got), want, inventory.Reveal(want))
	}
}

func parse(t testing.TB, source string) hcl.Expression {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(source), "expr", hcl.InitialPos)
	lab.Must(t, rules.Describe(diags, nil))
	return expr
}

func body(t testing.TB, block string) hcl.Body {
	t.Helper()
	file, diags := hclsyntax.ParseConfig([]byte(block), "muster.hcl", hcl.InitialPos)
	lab.Must(t, rules.Describe(diags, nil))
	return file.Body
}

package state_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/genstate"
	"github.com/muster/muster/test/lab"
)

type (
	object = map[string]any
	list   = []any
)

func everything() state.Keep {
	return state.Keep{Addresses: map[string][]string{state.All: {state.All}}}
}

func fixture(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(lab.Fixture(path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func read(t testing.TB, document string, keep state.Keep) *state.Snapshot {
	t.Helper()
	snapshot, err := state.Read(strings.NewReader(document), keep)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %.1500s\nwant %.1500s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func addresses(snapshot *state.Snapshot) (all []string) {
	for _, r := range snapshot.Resources {
		all = append(all, r.Address)
	}
	return all
}

func stateOf(resources ...string) string {
	return `{"version":4,"serial":7,"lineage":"one","outputs":{},"resources":[` + strings.Join(resources, ",") + `]}`
}

func showOf(rootModule string) string {
	return `{"format_version":"1.0","values":{"root_module":` + rootModule + `}}`
}

func TestEachFormOfAFixtureAgrees(t *testing.T) {
	for _, name := range []string{"dev-1-initial", "dev-2-scaled", "dev-3-replaced", "pre-terraform", "pro"} {
		t.Run(name, func(t *testing.T) {
			form := func(file string) *state.Snapshot {
				return read(t, fixture(t, "aws-openshift/"+name+"/"+file), everything())
			}
			raw, show, outputs, printed := form("terraform.tfstate"), form("show.json"), form("output.json"), form("output.txt")
			equal(t, "kinds", []state.Kind{raw.Kind, show.Kind, outputs.Kind, printed.Kind},
				[]state.Kind{state.KindState, state.KindShow, state.KindOutputs, state.KindOutputs})
			equal(t, "has a serial", []bool{raw.HasSerial, show.HasSerial}, []bool{true, false})
			if raw.Types["aws_instance"].Count < 6 {
				t.Fatalf("types: %v", raw.Types)
			}
			equal(t, "resources", show.Resources, raw.Resources)
			equal(t, "types", show.Types, raw.Types)
			equal(t, "outputs of show", show.Outputs, raw.Outputs)
			equal(t, "output -json", outputs.Outputs, raw.Outputs)
			equal(t, "sensitive output", raw.Outputs["admin_password"].Sensitive, true)
			raw.Outputs["admin_password"] = state.Output{Sensitive: true, Unknown: true}
			equal(t, "plain output", printed.Outputs, raw.Outputs)
			one := map[string]state.Output{state.Nameless: raw.Outputs["openshift-inventory"]}
			equal(t, "output NAME", form("output-inventory.txt").Outputs, one)
			equal(t, "output -raw NAME", form("output-inventory.raw.ini").Outputs, one)
		})
	}
}

// The simple way to read `show -json` is to decode all of it with terraform-json.
func TestStreamingAgreesWithTerraformJSON(t *testing.T) {
	options := genstate.Options{Hosts: 150, AnsibleHosts: true}
	raw := string(generate(t, options))
	options.ShowJSON = true
	generated := string(generate(t, options))
	pro := fixture(t, "aws-openshift/pro/show.json")
	for _, pair := range [][2]string{{generated, generated}, {raw, generated}, {pro, pro}} {
		var simple tfjson.State
		simple.UseJSONNumber(true)
		if err := json.Unmarshal([]byte(pair[1]), &simple); err != nil {
			t.Fatal(err)
		}
		all, machines := object{}, object{}
		for _, r := range simple.Values.RootModule.Resources {
			if all[r.Address] = r.AttributeValues; r.Type == "aws_instance" {
				kept := object{}
				for _, name := range machineAttributes().Types[r.Type] {
					kept[name] = r.AttributeValues[name]
				}
				machines[r.Address] = kept
			}
		}
		streamed := func(keep state.Keep) object {
			got := object{}
			for _, r := range read(t, pair[0], keep).Resources {
				got[r.Address] = inventory.Reveal(r.Attributes)
			}
			return got
		}
		equal(t, "everything", streamed(everything()), all)
		equal(t, "some attributes", streamed(machineAttributes()), machines)
	}
}

func TestTheCorpusHasEveryMachineOfItsManifest(t *testing.T) {
	corpus := filepath.Join(lab.Root(), "..", "shared", "corpus")
	text, err := os.ReadFile(filepath.Join(corpus, "manifest.json"))
	if err != nil {
		t.Skip("there is no corpus beside the checkout")
	}
	var manifest []struct {
		File               string
		Machines, Clusters []struct{ Address string }
	}
	if err := json.Unmarshal(text, &manifest); err != nil || len(manifest) == 0 {
		t.Fatal("manifest:", err)
	}
	for _, entry := range manifest {
		t.Run(entry.File, func(t *testing.T) {
			document, err := os.ReadFile(filepath.Join(corpus, "states", entry.File))
			if err != nil {
				t.Fatal(err)
			}
			if entry.File == "v3-backend-stub.json" {
				refused(t, string(document), "pointer file")
				return
			}
			snapshot := read(t, string(document), everything())
			for _, want := range append(entry.Machines, entry.Clusters...) {
				if !slices.Contains(addresses(snapshot), want.Address) {
					t.Errorf("%s is not among %q", want.Address, addresses(snapshot))
				}
			}
			equal(t, "with shuffled keys", read(t, shuffled(t, string(document), 1), everything()), snapshot)
		})
	}
}

func TestEveryInstanceOnceAndInOrder(t *testing.T) {
	raw := read(t, stateOf(
		`{"mode":"managed","type":"vm","name":"kafka","instances":[
			{"index_key":10,"attributes":{"id":"ten"}},
			{"index_key":2,"deposed":"00ab","status":"tainted","attributes":{"id":"old"}},
			{"index_key":2,"attributes":{"id":"two"}}]}`,
		`{"module":"module.app[\"a.b]\"].module.in[0]","mode":"managed","type":"vm","name":"this","instances":[
			{"index_key":"win-1.10.0.3.74","attributes":{"id":"w"}},{"index_key":"0","attributes":{"id":"s"}},
			{"index_key":"q\"\n${x}","attributes":{"id":"q"}}]}`,
		`{"mode":"data","type":"vm","name":"template","instances":[{"attributes":{"id":"t"}}]}`,
		`{"mode":"managed","type":"vm","name":"none","instances":[]}`,
		`{"module":"module.net","mode":"managed","type":"disk","name":"d","instances":[{"status":"tainted","attributes":{"id":"d"}}]}`,
	), state.Keep{Types: map[string][]string{"vm": {"id"}}})
	const module = `module.app["a.b]"].module.in[0].`
	equal(t, "addresses", addresses(raw), []string{
		module + `vm.this["0"]`, module + `vm.this["q\"\n$${x}"]`, module + `vm.this["win-1.10.0.3.74"]`, "vm.kafka[2]", "vm.kafka[10]",
	})
	equal(t, "parts", raw.Resources[2], state.Resource{
		Address: module + `vm.this["win-1.10.0.3.74"]`, Modules: []state.Step{{Name: "app", Key: "a.b]"}, {Name: "in", Key: 0}},
		Type: "vm", Name: "this", Key: "win-1.10.0.3.74", Attributes: object{"id": "w"},
	})
	equal(t, "the current object", raw.Resources[3].Attributes, object{"id": "two"})
	equal(t, "tainted", raw.Tainted, []string{"module.net.disk.d"})
	equal(t, "types", raw.Types, map[string]state.TypeSummary{"vm": {Count: 5}, "disk": {Count: 1}})
	equal(t, "header", list{raw.Serial, raw.HasSerial, raw.Lineage}, list{int64(7), true, "one"})

	// Terraform 0.12 gives an address without its module and key.
	show := read(t, showOf(`{"child_modules":[
		{"resources":[{"address":"vm.x","type":"vm","name":"x","index":"a","tainted":true,"values":{}},
		              {"address":"vm.x","type":"vm","name":"x","index":"a","deposed_key":"00ab","values":{}}],
		 "child_modules":[{"address":"module.one.module.deep","resources":[{"address":"vm.x","type":"vm","name":"x","values":{}}]}],
		 "address":"module.one"},
		{"resources":[{"address":"module.two[1].vm.x[3]","values":{}}]}]}`), everything())
	equal(t, "show", addresses(show), []string{"module.one.module.deep.vm.x", `module.one.vm.x["a"]`, "module.two[1].vm.x[3]"})
	equal(t, "tainted in show", show.Tainted, []string{`module.one.vm.x["a"]`})
}

func TestADestroyedStateIsValid(t *testing.T) {
	for _, document := range []string{`{"version":4,"outputs":{},"resources":[]}`, `{"format_version":"1.0"}`, `{"version":3,"modules":[]}`} {
		if snapshot := read(t, document, everything()); len(snapshot.Resources)+len(snapshot.Outputs) != 0 || snapshot.Kind == state.KindOutputs {
			t.Errorf("%s gave %+v", document, snapshot)
		}
	}
}

func TestKeepByAddress(t *testing.T) {
	instance := `{"index_key":%d,"attributes":{"id":"i","a":1,"b":2}}`
	two := fmt.Sprintf(instance+","+instance, 0, 1)
	document := stateOf(
		`{"mode":"managed","type":"vm","name":"x","instances":[`+two+`]}`,
		`{"mode":"data","type":"vm","name":"x","instances":[`+two+`]}`,
		`{"module":"module.m[0]","mode":"managed","type":"vm","name":"x","instances":[`+two+`]}`,
		`{"mode":"managed","type":"disk","name":"y","instances":[`+two+`]}`,
	)
	keep := state.Keep{Addresses: map[string][]string{"vm.x[1]": {"a"}, "data.vm.x[0]": {state.All}}}.
		Merge(state.Keep{Types: map[string][]string{"disk": nil}, Addresses: map[string][]string{"vm.x[1]": {"id"}, "module.m[0].vm.x": {"b"}}})
	one, second := json.Number("1"), json.Number("2")
	for seed := range uint64(20) {
		got := map[string]object{}
		for _, r := range read(t, shuffled(t, document, seed), keep).Resources {
			got[r.Address] = r.Attributes
		}
		equal(t, "kept", got, map[string]object{
			"vm.x[1]": {"id": "i", "a": one}, "data.vm.x[0]": {"id": "i", "a": one, "b": second},
			"module.m[0].vm.x[0]": {"b": second}, "module.m[0].vm.x[1]": {"b": second}, "disk.y[0]": {}, "disk.y[1]": {},
		})
	}
}

func TestOnlySparseAttributesAreLeftOutWhenEmpty(t *testing.T) {
	const values = `{"null":null,"text":"","list":[],"zero":0,"no":false,"typed":"","addressed":[]}`
	keep := state.Keep{
		Types:     map[string][]string{"vm": {"typed"}},
		Addresses: map[string][]string{"vm.x": {"addressed"}},
		Sparse:    map[string][]string{"vm": {"null", "text", "list", "zero", "no", "typed", "addressed"}},
	}
	want := object{"zero": json.Number("0"), "no": false, "typed": "", "addressed": list{}}
	module := `{"resources":[{"type":"vm","name":"x","values":` + values + `}]}`
	for _, document := range []string{stateOf(`{"type":"vm","name":"x","instances":[{"attributes":` + values + `}]}`), showOf(module)} {
		equal(t, "attributes", read(t, document, keep).Resources[0].Attributes, want)
		equal(t, "attributes under a survey", read(t, document, keep.Merge(state.Keep{Survey: true})).Resources[0].Attributes, want)
		equal(t, "all attributes", len(read(t, document, keep.Merge(everything())).Resources[0].Attributes), 7)
	}
	plan := `{"format_version":"1.2","planned_values":{"root_module":` + module + `},` +
		`"prior_state":{"values":{"root_module":{"resources":[{"type":"vm","name":"x","values":{"text":"old"}}]}}}}`
	equal(t, "a value that a plan empties", read(t, plan, keep).Planned.Resources[0].Attributes["text"], "")
}

func TestKeepDataSourcesByType(t *testing.T) {
	const instances = `"instances":[{"attributes":{"id":"i","name":"n"}}]`
	document := stateOf(
		`{"mode":"data","type":"tag","name":"x",`+instances+`}`, `{"mode":"managed","type":"tag","name":"x",`+instances+`}`,
		`{"mode":"data","type":"ip","name":"x",`+instances+`}`, `{"mode":"managed","type":"ip","name":"x",`+instances+`}`,
	)
	keep := state.Keep{Types: map[string][]string{"data.tag": {"name"}, "tag": {"id"}, "data.ip": {"id"}}}
	for seed := range uint64(20) {
		got := map[string]object{}
		for _, r := range read(t, shuffled(t, document, seed), keep).Resources {
			got[r.Address] = r.Attributes
		}
		equal(t, "kept", got, map[string]object{"data.tag.x": {"name": "n"}, "tag.x": {"id": "i"}, "data.ip.x": {"id": "i"}})
	}
}

func TestSurveyFindsAddressesInTypesThatAreNotKept(t *testing.T) {
	snapshot := read(t, stateOf(`{"type":"box","name":"x","instances":[{"attributes":{
		"ip":"10.0.0.5","nic":[{"v6":"fd00::5"},{"v6":"fd00::6"}],"labels":{"a.b":"10.0.0.5/24"},
		"cidr":"10.0.0.0/24","any":"0.0.0.0","name":"x"}}]}`), state.Keep{Survey: true})
	equal(t, "types", snapshot.Types, map[string]state.TypeSummary{"box": {Count: 1, AddressAttributes: []string{"ip", `labels["a.b"]`, "nic[0].v6"}}})
	equal(t, "kept", len(snapshot.Resources), 0)
}

func TestSensitiveAttributesAreWrapped(t *testing.T) {
	const values = `{"key":"s1","unset":null,"tags":{"a":"open","b":"s2"},"user":[{"name":"open","password":"s3"}],"set":[{"x":"s4"}]}`
	want := object{
		"key": inventory.Secret{Value: "s1"}, "unset": nil, "tags": object{"a": "open", "b": inventory.Secret{Value: "s2"}},
		"user": list{object{"name": "open", "password": inventory.Secret{Value: "s3"}}}, "set": inventory.Secret{Value: list{object{"x": "s4"}}},
	}
	attribute := func(name string) string { return `{"type":"get_attr","value":"` + name + `"}` }
	index := func(key string) string { return `{"type":"index","value":{"value":` + key + `,"type":"dynamic"}}` }
	raw := stateOf(`{"type":"vm","name":"x","instances":[{"attributes":` + values + `,"sensitive_attributes":[[` +
		attribute("key") + `],[` + attribute("unset") + `],[` + attribute("tags") + `,` + index(`"b"`) + `],[` +
		attribute("user") + `,` + index("0") + `,` + attribute("password") + `],[` + attribute("set") + `,` + index(`{"x":"s4"}`) + `]]}]}`)
	show := showOf(`{"resources":[{"type":"vm","name":"x","values":` + values +
		`,"sensitive_values":{"key":true,"unset":true,"tags":{"b":true},"user":[{"password":true}],"set":true}}]}`)
	for _, document := range []string{raw, show, shuffled(t, raw, 1), shuffled(t, show, 1)} {
		equal(t, "attributes", read(t, document, everything()).Resources[0].Attributes, want)
	}
}

func TestAMarkDoesNotSpreadToEqualValues(t *testing.T) {
	const values = `{"tags":{"a":["x"]},"tags_all":{"a":["x"]}}`
	open := object{"a": list{"x"}}
	want := []object{{"tags": open, "tags_all": open}, {"tags": object{"a": list{inventory.Secret{Value: "x"}}}, "tags_all": open}}
	raw := stateOf(`{"type":"vm","name":"x","instances":[{"index_key":0,"attributes":` + values + `},{"index_key":1,"attributes":` + values +
		`,"sensitive_attributes":[[{"type":"get_attr","value":"tags"},{"type":"index","value":{"value":"a"}},{"type":"index","value":{"value":0}}]]}]}`)
	show := showOf(`{"resources":[{"type":"vm","name":"x","index":0,"values":` + values + `},{"type":"vm","name":"x","index":1,"values":` + values +
		`,"sensitive_values":{"tags":{"a":[true]}}}]}`)
	for _, document := range []string{raw, show} {
		resources := read(t, document, everything()).Resources
		equal(t, "attributes", []object{resources[0].Attributes, resources[1].Attributes}, want)
	}
}

func TestTagsThatLookLikeATypedValueAreLeftAlone(t *testing.T) {
	snapshot := read(t, stateOf(`{"type":"vm","name":"x","instances":[{"attributes":{
		"tags":{"type":"string","value":"v"},"manifest":{"type":["list","string"],"value":["v"]}}}]}`), everything())
	equal(t, "attributes", snapshot.Resources[0].Attributes, object{"tags": object{"type": "string", "value": "v"}, "manifest": list{"v"}})
}

const flatAttributes = `{"locked":"false","size":"10","name":"true",
	"tags.%":"2","tags.kubernetes.io/role":"master","tags.Spot":"true","old.#":"1","old.Role":"web","metadata.a.b":"c",
	"ips.#":"3","ips.10":"c","ips.2":"b","ips.0":"a","empty.#":"0","none.%":"0","numbers.%":"1","numbers.1":"x",
	"disk.#":"1","disk.4123483162.boot":"true","disk.4123483162.nat.#":"1","disk.4123483162.nat.0.ip":"10.0.0.1"}`

const legacyState = `{"version":3,"serial":2,"modules":[
	{"path":["root"],"outputs":{"bare":"v1","typed":{"sensitive":true,"type":"list","value":["a"]}},"resources":{
		"vm.kafka.10":{"type":"vm","primary":{"id":"ten","tainted":true}},
		"vm.kafka.2":{"type":"wrong","primary":{"id":"two","attributes":` + flatAttributes + `},"deposed":[{"id":"old"}]},
		"vm.gone":{"type":"vm","primary":null,"deposed":[{"id":"old"}]},
		"vm.v1":{"type":"vm","primary":null,"tainted":[{"id":"bad"}]},
		"data.vm.image":{"type":"vm","primary":{"id":"image"}}}},
	{"path":["root","a","b"],"outputs":{"inner":"x"},"resources":{"vm.one":{"primary":{"id":"one"}}}}]}`

func TestOldStatesReadAsNewOnes(t *testing.T) {
	want := object{
		"locked": false, "size": "10", "name": "true",
		"tags": object{"kubernetes.io/role": "master", "Spot": "true"}, "old": object{"Role": "web"}, "metadata": object{"a.b": "c"},
		"ips": list{"a", "b", "c"}, "empty": list{}, "none": object{}, "numbers": object{"1": "x"},
		"disk": list{object{"boot": true, "nat": list{object{"ip": "10.0.0.1"}}}},
	}
	upgraded := read(t, stateOf(`{"type":"vm","name":"x","instances":[{"attributes_flat":`+flatAttributes+`}]}`), everything())
	equal(t, "attributes_flat", upgraded.Resources[0].Attributes, want)

	snapshot := read(t, legacyState, state.Keep{Types: map[string][]string{"vm": {state.All}}})
	equal(t, "addresses", addresses(snapshot), []string{"module.a.module.b.vm.one", "vm.kafka[2]", "vm.kafka[10]", "vm.v1"})
	want["id"] = "two"
	equal(t, "attributes", snapshot.Resources[1].Attributes, want)
	equal(t, "tainted", snapshot.Tainted, []string{"vm.kafka[10]", "vm.v1"})
	equal(t, "outputs", snapshot.Outputs, map[string]state.Output{"bare": {Value: "v1"}, "typed": {Value: list{"a"}, Sensitive: true}})
	some := read(t, legacyState, state.Keep{Types: map[string][]string{"vm": {"ips"}}})
	equal(t, "some attributes", some.Resources[1].Attributes, object{"ips": want["ips"]})
}

func TestAFailedReadIsNotAnIncompleteDocument(t *testing.T) {
	document := fixture(t, "local/terraform-mid-apply.tfstate")
	for _, text := range []string{document, gzipped(document), utf16LE(document), "a = 1\n"} {
		for _, length := range []int{0, 1, len(text) / 2, len(text)} {
			_, err := state.Read(io.MultiReader(bytes.NewBufferString(text[:length]), iotest.ErrReader(io.ErrUnexpectedEOF)), everything())
			if !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, state.ErrIncomplete) {
				t.Errorf("after %d of %d bytes: %v", length, len(text), err)
			}
		}
	}
}

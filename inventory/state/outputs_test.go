package state_test

import (
	"encoding/json"
	"testing"

	"github.com/muster/muster/inventory/state"
)

type outputs = map[string]state.Output

func nameless(value any) outputs { return outputs{state.Nameless: {Value: value}} }

func outputDocuments() map[string]outputs {
	ips := list{"10.0.0.1", "10.0.0.2"}
	const yaml = "\"all\":\n  \"hosts\":\n    \"web\":\n      {}\n"
	return map[string]outputs{
		// output -json, whose outputs may be named like a state's members
		`{"version":{"sensitive":false,"type":"number","value":4},"resources":{"sensitive":true,"type":["list","string"],"value":[]},
		  "lineage":{"type":"string","value":"x"},"format_version":{"type":"string","value":null}}`: {
			"version": {Value: json.Number("4")}, "resources": {Value: list{}, Sensitive: true}, "lineage": {Value: "x"},
		},
		`{"log":{"value":{"level":"info","msg":"x"}}}`: {"log": {Value: object{"level": "info", "msg": "x"}}},

		// output -json NAME
		`["10.0.0.1","10.0.0.2"]`:            nameless(ips),
		`["web1","web2"]`:                    nameless(list{"web1", "web2"}),
		`"10.0.0.1"`:                         nameless("10.0.0.1"),
		`"[web]\nhost\u003c\n"`:              nameless("[web]\nhost<\n"),
		`{"values":{"ip":"a"},"modules":[]}`: nameless(object{"values": object{"ip": "a"}, "modules": list{}}),
		`{"sensitive":false,"type":"list","value":["10.0.0.1","10.0.0.2"]}`: nameless(ips),

		// output NAME and output -raw NAME
		"tolist([\n  \"10.0.0.1\",\n  \"10.0.0.2\",\n])\n":     nameless(ips),
		"[\n  {\n    \"ip\" = \"10.0.0.1\"\n  },\n]\n":         nameless(list{object{"ip": "10.0.0.1"}}),
		"tomap({\n  \"a\" = \"10.0.0.1\"\n})\n":                nameless(object{"a": "10.0.0.1"}),
		"<<EOT\n{\n  \"all\": {\"hosts\": [\"a\"]}\n}\nEOT\n":  nameless("{\n  \"all\": {\"hosts\": [\"a\"]}\n}"),
		"10.0.0.1,\n10.0.0.2\n":                                nameless("10.0.0.1,\n10.0.0.2"),
		"bastion.example.test":                                 nameless("bastion.example.test"),
		"web ansible_host=10.0.0.1\n":                          nameless("web ansible_host=10.0.0.1\n"),
		"# made by Terraform\n[all:vars]\nansible_user = me\n": nameless("# made by Terraform\n[all:vars]\nansible_user = me\n"),
		yaml: nameless(yaml),

		// output, before 0.14
		"ip = 10.0.0.1\nempty = \nips = [\n    10.0.0.1,\n    10.0.0.2\n]\nmap = {\n  a = b c\n}\nsecret = <sensitive>\n": {
			"ip": {Value: "10.0.0.1"}, "empty": {Value: ""}, "ips": {Value: ips}, "map": {Value: object{"a": "b c"}},
			"secret": {Sensitive: true, Unknown: true},
		},

		"a = 1\n\nWarning: old\n\n  on main.tf line 1:\n  x = 1\n\nb = \"::1\" \n": {"a": {Value: json.Number("1")}, "b": {Value: "::1"}},

		// the log of an apply
		"Changes to Outputs:\n  + ip = (known after apply)\n\nApply complete!\n\nOutputs:\n\nip = \"10.0.0.1\"\n": {"ip": {Value: "10.0.0.1"}},
	}
}

func TestOutputDocuments(t *testing.T) {
	for document, want := range outputDocuments() {
		t.Run(document[:min(len(document), 24)], func(t *testing.T) {
			snapshot := read(t, document, state.Keep{})
			equal(t, "kind", snapshot.Kind, state.KindOutputs)
			equal(t, "outputs", snapshot.Outputs, want)
		})
	}
}

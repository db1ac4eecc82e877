// Package genstate writes a realistic AWS state of any size, the same bytes for
// the same options. Its addresses are reserved ones (198.18.0.0/15 and
// 203.0.113.0/24), and every made-up secret holds the word CANARY, so that a
// leak can be searched for.
package genstate

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
)

// MaxHosts is as many as the reserved addresses go round.
const MaxHosts = 128_000

// Options describe a state.
type Options struct {
	// Hosts is the number of aws_instance objects: 3 masters, a bastion, 3 infra
	// and the rest nodes, filled in that order. As many other objects are added.
	Hosts int
	// ShowJSON gives what `terraform show -json` prints, not a state file.
	ShowJSON bool
	// AnsibleHosts adds an ansible_host for each machine, and an ansible_group.
	AnsibleHosts bool
	// Tofu uses OpenTofu's provider addresses.
	Tofu bool
}

// Write writes the state, laid out as Terraform does.
func Write(w io.Writer, options Options) error {
	if options.Hosts < 0 || options.Hosts > MaxHosts {
		return fmt.Errorf("the number of hosts must be between 0 and %d", MaxHosts)
	}
	out := bufio.NewWriterSize(w, 64<<10)
	if outputs, resources := model(options); options.ShowJSON {
		writeShow(out, outputs, resources)
	} else {
		writeState(out, outputs, resources)
	}
	return out.Flush()
}

type object = map[string]any

type list = []any

type output struct {
	Value     any  `json:"value"`
	Type      any  `json:"type"`
	Sensitive bool `json:"sensitive,omitempty"`
}

type resource struct {
	kind, name    string
	provider      string
	count         int
	single        bool // it has no count
	schemaVersion int
	secret        bool // its user_data is sensitive
	attributes    func(index int) object
}

func model(options Options) (map[string]output, []resource) {
	n := options.Hosts
	outputs := map[string]output{
		"admin_password": {Value: "CANARY-output-admin-password", Type: "string", Sensitive: true},
		"cluster_name":   {Value: "demo", Type: "string"},
	}
	resources := []resource{
		{kind: "aws_ebs_volume", name: "docker", count: (n + 1) / 2, attributes: volume},
		{kind: "aws_security_group_rule", name: "service", count: n / 2, schemaVersion: 2, attributes: rule},
	}
	next := 0
	for _, role := range []struct {
		name string
		most int
	}{{"master", 3}, {"bastion", 1}, {"infra", 3}, {"node", n}} {
		first := next
		count := min(role.most, n-next)
		next += count
		machines := resource{name: role.name, count: count, single: role.name == "bastion"}
		if options.AnsibleHosts {
			machines.kind = "ansible_host"
			machines.attributes = func(i int) object { return ansibleHost(role.name, i, first+i) }
			resources = append(resources, machines)
		}
		machines.kind = "aws_instance"
		machines.schemaVersion = 2
		machines.secret = role.name == "master"
		machines.attributes = func(i int) object { return instance(role.name, i, first+i) }
		resources = append(resources, machines)
	}
	masters := list{}
	for k := range min(n, 3) {
		masters = append(masters, ip(k))
	}
	outputs["master_ips"] = output{Value: masters, Type: list{"list", "string"}}
	if n > 3 {
		outputs["bastion_ip"] = output{Value: bastionIP, Type: "string"}
	}
	if options.AnsibleHosts {
		resources = append(resources, resource{kind: "ansible_group", name: "osev3", count: 1, single: true, attributes: ansibleGroup})
	}

	registry := "registry.terraform.io"
	if options.Tofu {
		registry = "registry.opentofu.org"
	}
	for i := range resources {
		resources[i].provider = registry + "/hashicorp/aws"
		if strings.HasPrefix(resources[i].kind, "ansible_") {
			resources[i].provider = registry + "/ansible/ansible"
		}
	}
	slices.SortFunc(resources, func(a, b resource) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name)) })
	return outputs, slices.DeleteFunc(resources, func(r resource) bool { return r.count == 0 })
}

func (r resource) index(i int) *int {
	if r.single {
		return nil
	}
	return &i
}

func compact(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // the values are all this package's own
	}
	return text
}

func indented(value any, depth int) []byte {
	var text bytes.Buffer
	if err := json.Indent(&text, compact(value), strings.Repeat("  ", depth), "  "); err != nil {
		panic(err)
	}
	return text.Bytes()
}

func comma(i int) string { return ","[:min(i, 1)] }

func writeState(w *bufio.Writer, outputs map[string]output, resources []resource) {
	fmt.Fprintf(w, `{
  "version": 4,
  "terraform_version": "1.11.4",
  "serial": 42,
  "lineage": "3f0c1a52-7b1e-4c55-9d1a-5a1f0e6b7c20",
  "outputs": %s,
  "resources": [`, indented(outputs, 1))
	for n, r := range resources {
		fmt.Fprintf(w, `%s
    {
      "mode": "managed",
      "type": %q,
      "name": %q,
      "provider": %q,
      "instances": [`, comma(n), r.kind, r.name, `provider["`+r.provider+`"]`)
		sensitive := list{}
		if r.secret {
			sensitive = list{list{object{"type": "get_attr", "value": "user_data"}}}
		}
		private := providerData(r)
		for i := range r.count {
			fmt.Fprintf(w, "%s\n        %s", comma(i), indented(struct {
				Index         *int   `json:"index_key,omitempty"`
				SchemaVersion int    `json:"schema_version"`
				Attributes    object `json:"attributes"`
				Sensitive     list   `json:"sensitive_attributes"`
				Private       []byte `json:"private"`
			}{r.index(i), r.schemaVersion, r.attributes(i), sensitive, private}, 4))
		}
		fmt.Fprint(w, "\n      ]\n    }")
	}
	if len(resources) > 0 {
		fmt.Fprint(w, "\n  ")
	}
	fmt.Fprint(w, "],\n  \"check_results\": null\n}\n")
}

func writeShow(w *bufio.Writer, outputs map[string]output, resources []resource) {
	shown := object{}
	for name, o := range outputs {
		shown[name] = struct {
			Sensitive bool `json:"sensitive"`
			Value     any  `json:"value"`
			Type      any  `json:"type"`
		}{o.Sensitive, o.Value, o.Type}
	}
	fmt.Fprintf(w, `{"format_version":"1.0","terraform_version":"1.11.4","values":{"outputs":%s,"root_module":{`, compact(shown))
	before := `"resources":[`
	for _, r := range resources {
		for i := range r.count {
			address := r.kind + "." + r.name
			values := r.attributes(i)
			if !r.single {
				address += fmt.Sprintf("[%d]", i)
			}
			marks := mask(values)
			if r.secret {
				marks.(object)["user_data"] = true
			}
			fmt.Fprintf(w, "%s%s", before, compact(struct {
				Address       string `json:"address"`
				Mode          string `json:"mode"`
				Type          string `json:"type"`
				Name          string `json:"name"`
				Index         *int   `json:"index,omitempty"`
				Provider      string `json:"provider_name"`
				SchemaVersion int    `json:"schema_version"`
				Values        object `json:"values"`
				Sensitive     any    `json:"sensitive_values"`
			}{address, "managed", r.kind, r.name, r.index(i), r.provider, r.schemaVersion, values, marks}))
			before = ","
		}
	}
	if len(resources) > 0 {
		fmt.Fprint(w, "]")
	}
	fmt.Fprint(w, "}}}\n")
}

// mask gives the sensitive_values of a value in which nothing is sensitive.
func mask(value any) any {
	switch value := value.(type) {
	case object:
		marks := object{}
		for name, item := range value {
			if mark := mask(item); mark != false {
				marks[name] = mark
			}
		}
		return marks
	case list:
		marks := make(list, len(value))
		for i, item := range value {
			marks[i] = mask(item)
		}
		return marks
	}
	return false
}

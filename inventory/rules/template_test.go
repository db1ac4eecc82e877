package rules_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func template(text string, outputs object) setup {
	s := setup{block: `template = "hosts.tftpl"`, files: map[string]string{"hosts.tftpl": text}}
	if outputs != nil {
		s.states = states(stateOf(fleet(), outputs))
	}
	return s
}

func TestAStrayByteInATemplateIsHarmlessOnlyInAComment(t *testing.T) {
	inv := template("# caf\xe9\n[masters]\n${master_hosts}\n", nil).build(t).Inventory
	wantGroups(t, inv, map[string]string{"masters": "m1 m2 m3"})
	template("[masters]\n${master_hosts}\n[all:vars]\nsite=caf\xe9\n", nil).fails(t, "hosts.tftpl:4: the line is not UTF-8")
	template("all:\n  vars:\n    motd: |\n      # caf\xe9\n", nil).fails(t, "hosts.tftpl (as rendered):3: the line is not UTF-8")
}

func TestATemplateMayHaveAnyLineEnds(t *testing.T) {
	for _, end := range []string{"\r\n", "\r"} {
		inv := template("[masters]"+end+"${master_hosts}"+end, nil).build(t).Inventory
		wantGroups(t, inv, map[string]string{"masters": "m1 m2 m3"})
	}
}

func TestReadyMadeHostLines(t *testing.T) {
	s := template(`[OSEv3:children]
masters
nodes
etcd
[OSEv3:vars]
subdomain=apps.${workspace}.${output.domain}
password=${output.secret}
own={{ inventory_hostname }}.${output.domain}
[masters]
${master_hosts}
[etcd]
${etcd_hosts}
[nodes]
${master_node_hosts}
${node_hosts}
${infra_hosts}
`, nil)
	s.overrides.Preset, s.input.Jump = "openshift-3.9", true
	result := s.build(t)
	inv := result.Inventory
	wantGroups(t, inv, map[string]string{"all": "m1 m2 m3 n1 n2 i1", "masters": "m1 m2 m3", "etcd": "m1 m2 m3", "nodes": "m1 m2 m3 n1 n2 i1"})
	vars := inv.Group("OSEv3").Vars
	equal(t, "subdomain", vars["subdomain"], "apps.default.example.test")
	equal(t, "password", vars["password"], inventory.Secret{Value: "s3cr3t"})
	equal(t, "the operator's Jinja", vars["own"], inventory.Jinja("{{ inventory_hostname }}.example.test"))
	equal(t, "the preset's", vars["openshift_deployment_type"], "origin")
	host := inv.Host("i1")
	equal(t, "identity", []string{host.Resource, host.Address, host.Jump.Address}, []string{"aws_instance.infra[0]", "10.0.2.1", "203.0.113.1"})
	equal(t, "labels", host.Vars["openshift_node_labels"], object{"region": "infra", "zone": "eu-1a"})
	wantGroups(t, result.ScaleUp(inv.Clone(), []string{"n2"}), map[string]string{"new_nodes": "n2", "OSEv3": "m1 m2 m3 n1 i1 n2"})
}

func TestABastionBlockKeepsTheBastionListed(t *testing.T) {
	s := template("[masters]\n${master_hosts}", nil)
	s.input.Bastion = true
	wantGroups(t, s.build(t).Inventory, map[string]string{"all": "m1 m2 m3 gate", "bastions": "gate"})
}

func TestTemplateIdiomsKeepTheirStructure(t *testing.T) {
	for _, text := range []string{
		"[web]\n%{ for h in group.nodes ~}\n${h.attributes.private_dns} v=${h.zone}\n%{ endfor ~}\n",
		"[web]\n${join(\"\\n\", [for h in group.nodes : \"${h.private_ip} v=${h.zone}\"])}",
		"[web]\n${join(\"\\n\", formatlist(\"%s v=%s\", group.nodes[*].name, group.nodes[*].zone))}",
		"[web]\n%{ for h in group.all }%{ if contains(h.roles, \"nodes\") }${h.name} ${h.tainted ? \"\" : \"v=eu-1a\"}\n%{ endif }%{ endfor }",
		"all:\n  children:\n    web:\n      hosts:\n%{ for h in group.nodes ~}\n        ${h.name}:\n          v: ${h.zone}\n%{ endfor ~}\n",
	} {
		hosts := template(text, nil).build(t).Inventory.Members("web")
		if len(hosts) != 2 || hosts[1].Resource != "aws_instance.node[1]" || hosts[1].Vars["v"] != "eu-1a" {
			t.Errorf("%q gives %+v", text, hosts)
		}
	}
}

func TestAwkwardValuesPassThroughTemplatesUnchanged(t *testing.T) {
	file, err := os.Open(lab.Fixture("awkward-values.json"))
	lab.Must(t, err)
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.UseNumber()
	var values object
	lab.Must(t, decoder.Decode(&values))
	texts := object{}
	for name, value := range values {
		if _, isText := value.(string); isText {
			texts[name] = value
		}
	}
	inv := template(`[g]
m1 %{ for k, v in output.texts }${k}=${v} %{ endfor }
m2 %{ for k, v in output.texts }${k}="<${v}>" %{ endfor }
[g:vars]
%{ for k, v in output.values }${k}=${jsonencode(v)}
%{ endfor }`, object{"values": values, "texts": texts}).build(t).Inventory
	equal(t, "groups", len(inv.Groups), 1)
	for name, text := range texts {
		equal(t, name, inv.Host("m1").Vars[name], text)
		equal(t, name, inv.Host("m2").Vars[name], "<"+text.(string)+">")
	}
	direct := setup{block: `group "all" { vars = output.values }`, states: states(stateOf(fleet(), object{"values": values}))}.build(t).Inventory
	for _, vars := range []inventory.Vars{inv.Group("g").Vars, direct.Group("all").Vars} {
		for name, value := range values {
			if number, ok := value.(json.Number); ok && strings.Contains(string(number), "e") {
				want, _ := number.Float64()
				got, _ := vars[name].(json.Number).Float64()
				equal(t, name, got, want)
				lab.Contains(t, string(vars[name].(json.Number)), "e")
			} else {
				equal(t, name, vars[name], value)
			}
		}
	}
}

func TestStateTextIsNeverStructureInATemplate(t *testing.T) {
	outputs := object{
		"lines": "x\n[all:vars]\nansible_user=evil", "option": "-oProxyCommand=touch", "pair": "a ansible_ssh_common_args=-oProxyCommand=x",
		"key": "ansible_ssh_common_args", "secret": "hu sh", "secret_list": []any{"one"}, "jinja": "{{ lookup('pipe', 'touch x') }}",
	}
	for text, want := range map[string]string{
		"[g]\n${output.lines}":                                  "A value cannot add lines",
		"[g]\n${upper(output.lines)}":                           "A value cannot add lines",
		"[g]\n${join(\"\\n\", [output.pair])}":                  "A value cannot add lines",
		"[${output.lines}]\nm1":                                 "a name is",
		"[g]\nm1 ansible_host=${output.option}":                 "neither an IP address",
		"[g]\nm1 ${output.key}=x":                               "comes from the state",
		"[g]\nm1 ${output.pair}":                                "hosts.tftpl",
		"[g]\n${output.secret}":                                 "sensitive",
		"[g]\nm1 ${output.secret}":                              "hosts.tftpl",
		"[g]\nm1\n[g:vars]\nv={{ '${output.jinja}' | x }}":      "could run",
		"[g]\nm1\n[g:children]\nabsent":                         "absent",
		"[g]\n${master_host}":                                   `hosts.tftpl:2: Unknown variable: "master_host" is neither in template_vars nor an output. Did you mean "master_hosts"?`,
		"[g]\n%{ for h in group.nodes }${h.tags.Tier}%{endfor}": "hosts.tftpl:2",
	} {
		t.Run(text, func(t *testing.T) {
			if message := template(text, outputs).fails(t, want); strings.Contains(message, "hu sh") {
				t.Errorf("the error shows the secret: %s", message)
			}
		})
	}
	result := template("[g]\nm1 a=${output.pair} b=${output.jinja} openshift-ip=1 %{ for s in output.secret_list }c=${s}%{ endfor }", outputs).build(t)
	equal(t, "vars", result.Inventory.Host("m1").Vars, inventory.Vars{
		"a": outputs["pair"], "b": outputs["jinja"], "c": inventory.Secret{Value: "one"}, "openshift-ip": json.Number("1"),
	})
	lab.Contains(t, strings.Join(result.Warnings, "\n"), "openshift-ip", "openshift_ip")
}

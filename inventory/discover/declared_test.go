package discover

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnsibleResources(t *testing.T) {
	const machine = `aws_instance.master {"id":"i-1","tags":{"Name":"m"},"private_ip":"10.0.0.1","public_ip":"192.0.2.1"}` + "\n"
	for name, test := range map[string]struct{ state, want string }{
		"no role is inferred": {`ansible_host.master {"name":"worker-1.example.com","groups":["web-1"]}`, "worker-1.example.com web_1 - -"},
		"joined by name":      {machine + `ansible_host.a {"name":"m","groups":["k8s"],"variables":{"x":"1"}}`, "m k8s,masters 10.0.0.1 192.0.2.1 [x:1]"},
		"joined by address":   {machine + `ansible_host.a {"name":"lead","variables":{"ansible_host":"10.0.0.1"}}`, "lead masters 10.0.0.1 192.0.2.1 @10.0.0.1"},
		"named by an address": {machine + `ansible_host.a {"inventory_hostname":"192.0.2.1"}`, "192.0.2.1 masters 10.0.0.1 192.0.2.1"},
		"joined by a stale address": {machine + `aws_eip.a {"instance":"i-1","public_ip":"192.0.2.9"}
			ansible_host.a {"name":"lead","variables":{"ansible_host":"192.0.2.1"}}`, "lead masters 10.0.0.1 192.0.2.9 @192.0.2.9"},
		"a second host at the address": {machine + `ansible_host.a {"name":"guest","variables":{"ansible_host":"10.0.0.1"}}
			ansible_host.b {"name":"m"}`, "guest - 10.0.0.1 - @10.0.0.1 | m masters 10.0.0.1 192.0.2.1"},
		"declared twice": {`ansible_host.a {"name":"h","groups":["x"]}
			ansible_host.b {"name":"h","groups":["y"]}`, "h x,y - -"},
		"named as its group": {`ansible_host.a {"name":"web","groups":["web"]}`, "web web - - @web"},
		"priorities": {`ansible_host.a {"inventory_hostname":"h","variable_priority":50,"vars":{"x":"host","y":"host"}}
			ansible_host_var.x {"inventory_hostname":"h","key":"x","value":"var"}
			ansible_host_var.y {"inventory_hostname":"h","key":"y","value":"var","variable_priority":10}`, "h - - - [x:var y:host]"},
		"a sensitive variable stays marked": {`ansible_host.a {"name":"h","variables":{"p":"s"}} ! variables`, "h - - - [p:(sensitive)]"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, find(t, test.state), showHost, test.want) })
	}
}

func TestADeclaredAddressThatIsAnOptionIsNotDialled(t *testing.T) {
	m := find(t, `ansible_host.a {"name":"h","variables":{"ansible_host":"-oProxyCommand=x"}}`).Machines[0]
	if m.Declared || m.hasAddress() || len(m.Vars) > 0 {
		t.Errorf("got %+v", m)
	}
}

func TestAnsibleGroups(t *testing.T) {
	var got []string
	for _, group := range find(t, `ansible_group.a {"name":"all","variables":{"x":"1"}}
		ansible_group.b {"inventory_group_name":"web","children":["eu"],"vars":{"y":"1"}}
		ansible_group_var.b {"inventory_group_name":"web","key":"y","value":"2"}`).Groups {
		got = append(got, fmt.Sprint(group.Name, group.Children, group.Vars))
	}
	if want := "all[] map[x:1], web[eu] map[y:2]"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCustomTypes(t *testing.T) {
	describe := func(facts Facts) func(string, map[string]any) (Facts, error) {
		return func(string, map[string]any) (Facts, error) { return facts, nil }
	}
	for name, test := range map[string]struct {
		kind  MachineType
		state string
		want  string
	}{
		"terraform_data": {MachineType{Type: "terraform_data"},
			`terraform_data.node["a"] {"id":"u","input":{"value":{"name":"n1","ip":"127.0.0.2","port":2222},"type":"dynamic"}}`, "u n1 nodes 127.0.0.2 - [ansible_port:2222]"},
		"usual names": {MachineType{Type: "acme_vm"}, `acme_vm.db {"id":"7","uuid":"u","hostname":"h","ipv4_address":"192.0.2.1","port":5432}`, "u h db - 192.0.2.1"},
		"nested":      {MachineType{Type: "acme_vm"}, `acme_vm.vm {"id":"7","dns":{"ip":"10.0.0.53"},"nics":[{"gateway_ip":"10.0.0.254","ips":["10.0.0.1"]}]}`, "7 vm - 10.0.0.1 -"},
		"stated facts win": {MachineType{"acme_vm", describe(Facts{Name: "x", Address: "x.example.com", Incarnation: "1", Roles: []string{"master"}})},
			`acme_vm.node {"id":"7","name":"h","ip":"10.0.0.1"}`, "1 x masters - - @x.example.com"},
		"over a known type": {MachineType{"aws_instance", describe(Facts{PrivateIP: "10.9.0.1"})},
			`aws_instance.vm {"id":"i-1","tags":{"Name":"h"},"private_ip":"10.0.0.1"}`, "i-1 h - 10.9.0.1 -"},
	} {
		t.Run(name, func(t *testing.T) {
			found := findIn(t, stateOf(t, test.state), Options{Custom: []MachineType{test.kind}})
			expect(t, found, func(m *Machine) string { return dashed(m.Incarnation, showHost(m)) }, test.want)
		})
	}
}

func TestSensitiveValuesBecomeNothing(t *testing.T) {
	found := findIn(t, stateOf(t, `
		aws_instance.a {"private_ip":"10.9.9.9","tags":{"Name":"CANARY","Env":"dev"},"tags_all":{"Name":"CANARY","Env":"dev"}} ! private_ip tags.Name
		aws_instance.b {"tags":{"Role":"CANARY"},"tags_all":{"Role":"CANARY"}} ! tags
		hcloud_server.c {"name":"CANARY","ipv4_address":"10.9.9.9"} ! name ipv4_address
		terraform_data.d {"input":{"name":"CANARY","ip":"10.9.9.9"},"output":{"name":"CANARY","ip":"10.9.9.9"}} ! input`),
		Options{Custom: []MachineType{{Type: "terraform_data"}}})
	for _, m := range found.Machines {
		if shown := fmt.Sprint(m.Host, m.Why, found.Warnings); strings.Contains(shown, "CANARY") || strings.Contains(shown, "10.9.9.9") {
			t.Errorf("%s shows %s", m.Resource, shown)
		}
	}
	if a := found.Machines[0]; len(found.Machines) != 4 || a.Tags["Env"] != "dev" || !strings.Contains(a.Why.NoAddress, "private_ip is sensitive") {
		t.Errorf("got %d machines, the first with %v and %q", len(found.Machines), a.Tags, a.Why.NoAddress)
	}
}

func TestDiagnose(t *testing.T) {
	for lines, wanted := range map[string][]string{
		``:                                           {"destroyed"},
		`acme_vm.a {"nic":[{"ip":"10.0.0.1"}]}`:      {"1 acme_vm", `machine "acme_vm" {`, "address = host.attributes.nic[0].ip"},
		`output.web ["web.example.com"]`:             {`output = "web"`},
		`output.nodes ["10.9.9.9"] ! sensitive`:      {"nodes (sensitive)", "--output nodes"},
		`aws_spot_instance_request.a {"id":"sir-1"}`: {"aws_spot_instance_request.a", "not been fulfilled"},
	} {
		report := Diagnose(read(t, stateOf(t, lines), Options{}))
		for _, want := range wanted {
			if !strings.Contains(report, want) || strings.Contains(report, "10.9.9.9") {
				t.Errorf("for %s, want %q and no secret in:\n%s", lines, want, report)
			}
		}
	}
}

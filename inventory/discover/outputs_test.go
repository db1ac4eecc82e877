package discover

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

func TestOutputsAsHosts(t *testing.T) {
	for name, test := range map[string]struct{ state, want string }{
		"a list":        {`output.backend_ips ["192.0.2.1","10.0.0.1"]`, "192.0.2.1 backend - 192.0.2.1 | 10.0.0.1 backend 10.0.0.1 -"},
		"a joined list": {`output.workerIPs "10.0.0.1,10.0.0.2"`, "10.0.0.1 nodes 10.0.0.1 - | 10.0.0.2 nodes 10.0.0.2 -"},
		"a map":         {`output.hosts {"master-1":"10.0.0.1","web":"10.0.0.2"}`, "master-1 masters 10.0.0.1 - | web - 10.0.0.2 -"},
		"nested":        {`output.site {"control_plane":{"public_address":["10.0.0.1"]},"db_ip":"10.0.0.2"}`, "10.0.0.1 masters - 10.0.0.1 | 10.0.0.2 db 10.0.0.2 -"},
		"an object": {`output.nodes [{"name":"a","ip":"10.0.0.1","dns_servers":["10.0.0.53"],"port":"2222","user":"core","roles":["etcd","db"],"vars":{"x":1}}]`,
			"a db,etcd 10.0.0.1 - [ansible_port:2222 ansible_user:core x:1]"},
		"lists pair up": {`output.web_private_ips ["10.0.0.1","10.0.0.2"]
			output.web_public_ips ["192.0.2.1",""]`, "192.0.2.1 web 10.0.0.1 192.0.2.1 | 10.0.0.2 web 10.0.0.2 -"},
		"maps pair up": {`output.private_ips {"a":"10.0.0.1","b":"10.0.0.2"}
			output.public_ips {"b":"192.0.2.2"}`, "a - 10.0.0.1 - | b - 10.0.0.2 192.0.2.2"},
		"lists of different lengths do not": {`output.private_ips ["10.0.0.1","10.0.0.2"]
			output.public_ips ["192.0.2.2"]`, "10.0.0.1 - 10.0.0.1 - | 10.0.0.2 - 10.0.0.2 - | 192.0.2.2 - - 192.0.2.2"},
		"one host for an address": {`output.all_ips ["192.0.2.1"]
			output.etcd_ips ["10.0.0.1"]
			output.masters {"m":{"private_ip":"10.0.0.1","public_ip":"192.0.2.1"}}`, "m etcd,masters 10.0.0.1 192.0.2.1"},
		"one host for a port": {`output.nodes [{"ip":"127.0.0.1","port":1},{"ip":"127.0.0.1","port":2}]`,
			"127.0.0.1-1 nodes 127.0.0.1 - [ansible_port:1] | 127.0.0.1-2 nodes 127.0.0.1 - [ansible_port:2]"},
		"two behind one public address": {`output.vms {"a":{"private_ip":"10.0.0.1","public_ip":"192.0.2.1"},"b":{"private_ip":"10.0.0.2","public_ip":"192.0.2.1"}}`,
			"a - 10.0.0.1 192.0.2.1 | b - 10.0.0.2 192.0.2.1"},
		"a stopped machine stays": {`output.nodes {"a":{"ip":""},"b":{"ip":"10.0.0.2/24"}}`, "a nodes - - | b nodes 10.0.0.2 -"},
		"what is skipped": {`output.api {"endpoint":"10.0.0.1","natGateways":["10.0.0.2"]}
			output.console_url "10.0.0.3"
			output.cidrs ["10.0.0.4"]
			output.secret_ip "10.0.0.5" ! sensitive
			output.network ["10.0.0.0/16","255.255.255.0","0.0.0.0","ssh 10.0.0.6"]
			output.db {"address":"db.example.com","port":5432}`, ""},
		"a user that is an option": {`output.nodes [{"ip":"10.0.0.1","user":"-oProxyCommand=x","port":"22 -v"}]`, "10.0.0.1 nodes 10.0.0.1 -"},
		"machines come first": {`aws_instance.a {"private_ip":"10.0.0.1"}
			output.lb_ip "192.0.2.1"`, "a - 10.0.0.1 -"},
		"so do clusters": {`aws_eks_cluster.a {"name":"a"}
			output.lb_ip "192.0.2.1"`, ""},
	} {
		t.Run(name, func(t *testing.T) { expect(t, find(t, test.state), showHost, test.want) })
	}
}

func TestAnOutputHostIsNeverKeyedByPosition(t *testing.T) {
	found := find(t, `output.nodes [{"id":"i-1","name":"a","ip":"10.0.0.1"},{"name":"b","ip":"10.0.0.2"},"10.0.0.3"]`)
	expect(t, found, func(m *Machine) string { return m.Resource + " " + m.Key }, "output.nodes output:i-1 | output.nodes output:b | output.nodes output:10.0.0.3")

	twins := find(t, `output.db [{"id":"1","ip":"10.0.0.1"}]
		output.web [{"id":"1","ip":"10.0.0.2"}]`).Machines
	if twins[0].Key == twins[1].Key {
		t.Errorf("both have the key %s", twins[0].Key)
	}
}

const fleet = `
	aws_instance.bastion {"id":"i-0","public_ip":"192.0.2.1"}
	aws_instance.master {"id":"i-1","private_ip":"10.0.0.1","private_dns":"ip-1.internal"}
	aws_instance.node {"id":"i-2","private_ip":"10.0.0.2"}
`

func TestANamedOutput(t *testing.T) {
	const bastion = " | i-0 bastion bastions - 192.0.2.1"
	for name, test := range map[string]struct{ output, value, want string }{
		"joined by address":         {"web", `["10.0.0.2"]`, "i-2 10.0.0.2 web 10.0.0.2 - @10.0.0.2" + bastion},
		"joined by DNS name":        {"hosts", `["IP-1.internal","other.example.com"]`, "i-1 IP-1.internal masters 10.0.0.1 - @IP-1.internal | - other.example.com - - - @other.example.com" + bastion},
		"a part of one":             {"site.web", `{"web":["10.0.0.9"],"db":["10.0.0.8"]}`, "- 10.0.0.9 web 10.0.0.9 -" + bastion},
		"though it is an endpoint":  {"endpoints", `["10.0.0.9"]`, "- 10.0.0.9 endpoints 10.0.0.9 -" + bastion},
		"though it is sensitive":    {"nodes", `{"a":{"ip":"10.0.0.9","vars":{"token":"s"}}} ! sensitive`, "- a nodes 10.0.0.9 - [token:(sensitive)]" + bastion},
		"an empty one":              {"nodes", `[]`, bastion[3:]},
		"an inventory":              {"ini", `"[web]\nip-1.internal x=1\n[web:vars]\ny=2\n"`, "i-1 ip-1.internal web 10.0.0.1 - [x:1]" + bastion},
		"an inventory as an object": {"tree", `{"all":{"children":{"db":{"hosts":{"a":{"ansible_host":"10.0.0.2"}}}}}}`, "i-2 a db 10.0.0.2 - @10.0.0.2" + bastion},
	} {
		t.Run(name, func(t *testing.T) {
			root, _, _ := strings.Cut(test.output, ".")
			found := findIn(t, stateOf(t, fleet+"output."+root+" "+test.value), Options{Output: test.output})
			expect(t, found, func(m *Machine) string { return dashed(m.Incarnation, showHost(m)) }, test.want)
		})
	}
}

func TestExtraOutputs(t *testing.T) {
	document := stateOf(t, fleet+`output.db ["10.0.0.2","db.example.com"]`)
	expect(t, findIn(t, document, Options{ExtraOutputs: []string{"db"}}), showHost,
		"bastion bastions - 192.0.2.1 | master masters 10.0.0.1 - | node db,nodes 10.0.0.2 - | db.example.com db - - @db.example.com")
}

func TestAnInventoryOutputIsTheLastResort(t *testing.T) {
	const output = `output.ini "[web]\na ansible_host=10.0.0.7\n"` + "\n"
	if found := find(t, output); found.InventoryOutput == nil || len(found.Notes) != 0 {
		t.Errorf("alone, it gave %+v", found)
	}
	for _, other := range []string{fleet, `output.ips ["10.0.0.1"]`} {
		if found := find(t, output+other); found.InventoryOutput != nil || !strings.Contains(strings.Join(found.Notes, ""), "--output ini") {
			t.Errorf("beside %s, it gave %+v", other, found)
		}
	}
}

func TestOutputErrors(t *testing.T) {
	document := stateOf(t, `output.region "eu west"
		output.one "[a]\nx ansible_user=u\n"
		output.two "[b]\ny ansible_user=u\n"`)
	for _, test := range []struct{ document, output, want string }{
		{document, "", "several outputs are inventories (one, two)"},
		{document, "nodes", "the outputs are one, region, two"},
		{document, "region", "holds no IP address"},
		{`{"name":"a package","main":"index.js"}`, "", "not a state"},
		{"lb = \"192.0.2.1\"\nnodes = <sensitive>\n", "nodes", "terraform output -json"},
	} {
		options := Options{Output: test.output}
		_, err := Find(read(t, test.document, options), options)
		if err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, errNoOutput) != strings.HasPrefix(test.want, "the outputs") {
			t.Errorf("--output %q: got %v, want %q", test.output, err, test.want)
		}
	}
}

func TestADestroyedStateHasNoNamedOutputAndIsStillValid(t *testing.T) {
	expect(t, findIn(t, stateOf(t, ""), Options{Output: "nodes"}), showHost, "")
}

func TestAHostThatAPlanKnowsOnlyByNameIsNotLost(t *testing.T) {
	snapshot := read(t, stateOf(t, `output.nodes {"a":{"ip":"10.0.0.1"},"b":{"port":22}}`), Options{})
	snapshot.Outputs["nodes"] = state.Output{Value: snapshot.Outputs["nodes"].Value, Unknown: true}
	found, err := Find(snapshot, Options{})
	if err != nil || len(found.Warnings) != 1 {
		t.Fatalf("got %v, %v", found, err)
	}
	expect(t, found, func(m *Machine) string { return fmt.Sprint(m.Name, " ", m.Pending) }, "a false | b true")
}

func FuzzOutputs(f *testing.F) {
	for _, seed := range []string{
		`["10.0.0.1","10.0.0.1, 2001:db8::1","a.example.com"]`,
		`{"nodes":"10.0.0.1","private_ips":["10.0.0.2"],"public_ips":["192.0.2.1"]}`,
		`[{"name":"a","ip":""},{"name":"a","ip":""},{"id":1,"ip":"10.0.0.1/24","port":1},{"id":1,"address":"10.0.0.1","port":2}]`,
		`{"a":{"ip":"10.0.0.1","role":"a,all","vars":{"ansible_host":"-o","a b":1}},"":{"ip":null}}`,
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, document string, named bool) {
		var value any
		decoder := json.NewDecoder(strings.NewReader(document))
		decoder.UseNumber()
		if decoder.Decode(&value) != nil {
			return
		}
		var options Options
		if named {
			options.Output = "hosts"
		}
		found, err := Find(&state.Snapshot{Outputs: map[string]state.Output{"hosts": {Value: value}}}, options)
		if err != nil || found.InventoryOutput != nil {
			return
		}
		names := groupNames(found.Machines, nil)
		keys := map[string]bool{}
		for _, m := range found.Machines {
			if names[m.Name] && !fillsItsGroup(found, m) || keys[m.Key] || !inventory.ValidHostName(m.Name) || m.Address != "" && !inventory.ValidAddress(m.Address) {
				t.Fatalf("%+v", m.Host)
			}
			names[m.Name] = true
			keys[m.Key] = true
		}
	})
}

func TestOutputsWithTooManyAddressesAreRefused(t *testing.T) {
	snapshot := &state.Snapshot{Kind: state.KindOutputs, Outputs: map[string]state.Output{"ips": {Value: strings.Repeat("10.0.0.1,", 600_000)}}}
	if _, err := Find(snapshot, Options{}); err == nil || !strings.Contains(err.Error(), "limit of 500000") {
		t.Errorf("got %v", err)
	}
}

package discover

import (
	"strings"
	"testing"

	"github.com/muster/muster/inventory/state"
)

func TestAnUnknownTypeThatLooksLikeAMachineIsMentioned(t *testing.T) {
	options := Options{Custom: []MachineType{{Type: "taught_vm"}}}
	snapshot := read(t, stateOf(t, `
		aws_instance.a {"private_ip":"10.0.0.1"}
		acme_gpu_server.a {"primary_ip":"10.0.0.2"}
		acme_virtual_machine_v3.a {}
		proxmox_cloned_vm.a {}
		taught_vm.a {}
		acme_mail_server.a {"dns":"10.0.0.53"}
		aws_sfn_state_machine.a {}
		azurerm_mssql_virtual_machine.a {}
		google_sql_database_instance.a {"private_ip_address":"10.0.0.3"}
		google_compute_address.a {"address":"10.0.0.4"}`), options)
	var types []string
	for _, sentence := range Overlooked(snapshot, options) {
		types = append(types, strings.Fields(sentence)[1])
	}
	if got, want := strings.Join(types, " "), "acme_gpu_server acme_virtual_machine_v3 proxmox_cloned_vm"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOutputsThatStoodInForALaterTypeStillDo(t *testing.T) {
	const machine = `ionoscloud_gpu_server.a {"name":"gpu","primary_ip":"10.0.0.1"}` + "\n"
	const output = `output.worker_ips ["10.0.0.1"]` + "\n"
	for name, test := range map[string]struct {
		state   string
		options Options
		want    string
	}{
		"no output":       {machine + `output.url "https://a.example"`, Options{}, "gpu"},
		"an output":       {machine + output, Options{}, "10.0.0.1"},
		"with a cluster":  {`scaleway_k8s_cluster.a {}` + "\n" + output, Options{}, "10.0.0.1"},
		"a machine block": {machine + output, Options{Custom: []MachineType{{Type: "ionoscloud_gpu_server"}}}, "gpu"},
		"an extra output": {machine + output + `aws_instance.b {}`, Options{ExtraOutputs: []string{"worker_ips"}}, "b | 10.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, findIn(t, stateOf(t, test.state), test.options), showName, test.want) })
	}
}

func TestASnapshotThatWasReadWithAnotherKeep(t *testing.T) {
	document := stateOf(t, `
		aws_instance.a {"id":"i-1","public_ip":"192.0.2.1"}
		aws_eip.a {"instance":"i-1","public_ip":"192.0.2.9"}
		output.nat_ip "192.0.2.200"`)
	findWith := func(keep state.Keep) (*Found, error) {
		snapshot, err := state.Read(strings.NewReader(document), keep)
		if err != nil {
			t.Fatal(err)
		}
		return Find(snapshot, Options{})
	}
	if _, err := findWith(state.Keep{}); err == nil || !strings.Contains(err.Error(), "without its aws_eip, aws_instance; read it with discover.Keep") {
		t.Errorf("a zero Keep gives %v", err)
	}
	found, err := findWith(state.Keep{Types: map[string][]string{"aws_instance": {state.All}}})
	if err != nil || len(found.Warnings) != 1 || !strings.Contains(found.Warnings[0], "without its aws_eip") {
		t.Errorf("a narrow Keep gives %+v, %v", found, err)
	}
}

func TestADeposedObjectIsNoSignOfAnotherKeep(t *testing.T) {
	const document = `{"version":4,"serial":1,"resources":[{"mode":"managed","type":"aws_instance","name":"a","instances":[{"deposed":"0a","attributes":{"id":"i-1"}}]}]}`
	if found := findIn(t, document, Options{}); len(found.Machines)+len(found.Warnings) > 0 {
		t.Errorf("got %+v", found)
	}
}

package rules_test

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func TestSharingExpressionsAmongCoresChangesNothing(t *testing.T) {
	var machines []machine
	for i := range 1100 {
		machines = append(machines, machine{resource: "node", index: i, name: fmt.Sprint("n", i), ip: fmt.Sprintf("10.0.%d.%d", i/200, 1+i%200)})
	}
	states := [][]byte{stateOf(machines, object{"domains": []any{object{"name": "example"}}})}
	good := setup{states: states, block: `
		name = "${host.machine_name}.${join("", output.domains[*].name)}"
		role "sevens" { where = endswith(host.name, "7.example") }
		group "nodes" { host_vars = { zone = upper(host.zone), url = jinja("{{ scheme }}://${host.private_ip}") } }`}
	failing := setup{states: states, block: `name = contains(["n600", "n1050"], host.machine_name) ? host.tags.Missing : host.machine_name`}

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone, err := good.try(t)
	if err != nil {
		t.Fatal(err)
	}
	runtime.GOMAXPROCS(3)
	if shared, err := good.try(t); err != nil || !reflect.DeepEqual(shared.Inventory, alone.Inventory) {
		t.Errorf("three cores make another inventory than one does (%v)", err)
	}
	if _, err := failing.try(t); err == nil || !strings.Contains(err.Error(), "node[600]") {
		t.Errorf("the error is not that of the first host to fail: %v", err)
	}
}

package rules_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/templates"
)

const exampleState = `{"version": 4, "serial": 1, "resources": [
  {"mode": "managed", "type": "aws_instance", "name": "workers", "instances": [
    {"index_key": 0, "attributes": {"id": "i-1", "private_ip": "10.0.0.1", "instance_type": "m7g.large"}},
    {"index_key": 1, "attributes": {"id": "i-2", "private_ip": "10.0.0.2", "instance_type": "m7g.xlarge"}}]}]}`

// From a state to an inventory, with no configuration.
func Example() {
	defaults, diags := rules.Decode(hcl.EmptyBody(), ".", templates.Env())
	if diags.HasErrors() {
		log.Fatal(diags)
	}
	snapshot, err := state.Read(strings.NewReader(exampleState), defaults.Keep())
	if err != nil {
		log.Fatal(err)
	}
	result, err := defaults.Build(rules.Input{Sources: []rules.Source{{Snapshot: snapshot}}, Strict: true})
	if err != nil {
		log.Fatal(err)
	}
	if err := format.INI(os.Stdout, result.Inventory); err != nil {
		log.Fatal(err)
	}
	// Output:
	// [all]
	// workers-0 ansible_host=10.0.0.1
	// workers-1 ansible_host=10.0.0.2
	//
	// [bastions]
	//
	// [masters]
	//
	// [etcd]
	//
	// [infra]
	//
	// [nodes]
	// workers-0
	// workers-1
	//
	// [workers]
	// workers-0
	// workers-1
}

// The settings of an inventory block, and a pattern to choose hosts by.
func ExampleDecode() {
	const settings = `group "large" { where = host.attributes.instance_type == "m7g.xlarge" }`
	file, diags := hclsyntax.ParseConfig([]byte(settings), "settings.hcl", hcl.InitialPos)
	if diags.HasErrors() {
		log.Fatal(diags)
	}
	own, diags := rules.Decode(file.Body, ".", templates.Env())
	if diags.HasErrors() {
		log.Fatal(diags)
	}
	// These rules keep instance_type, because an expression reads it.
	snapshot, err := state.Read(strings.NewReader(exampleState), own.Keep())
	if err != nil {
		log.Fatal(err)
	}
	result, err := own.Build(rules.Input{Sources: []rules.Source{{Snapshot: snapshot}}, Strict: true})
	if err != nil {
		log.Fatal(err)
	}
	pattern, err := inventory.ParsePattern("workers:!large")
	if err != nil {
		log.Fatal(err)
	}
	for _, host := range pattern.Select(result.Inventory) {
		fmt.Println(host.Name, host.Address)
	}
	// Output: workers-0 10.0.0.1
}

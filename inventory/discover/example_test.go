package discover_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/state"
)

func ExampleFind() {
	const document = `{"version": 4, "serial": 1, "resources": [
	  {"mode": "managed", "type": "aws_instance", "name": "master", "instances": [
	    {"attributes": {"id": "i-1", "private_ip": "10.0.0.1", "tags": {"Name": "m1"}}}]},
	  {"mode": "managed", "type": "aws_eip", "name": "master", "instances": [
	    {"attributes": {"instance": "i-1", "public_ip": "192.0.2.1"}}]}]}`

	var options discover.Options
	snapshot, err := state.Read(strings.NewReader(document), discover.Keep(options))
	if err != nil {
		log.Fatal(err)
	}
	found, err := discover.Find(snapshot, options)
	if err != nil {
		log.Fatal(err)
	}
	for _, machine := range found.Machines {
		fmt.Println(machine.Name, machine.Roles, machine.PrivateIP, machine.PublicIP)
	}
	// Output: m1 [masters] 10.0.0.1 192.0.2.1
}

package genstate_test

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/muster/muster/test/genstate"
)

func TestEverySizeHasThatManyMachinesWithAddressesOfTheirOwn(t *testing.T) {
	for _, hosts := range []int{0, 1, 4, 7, 260} {
		var raw, show bytes.Buffer
		if err := genstate.Write(&raw, genstate.Options{Hosts: hosts}); err != nil || !json.Valid(raw.Bytes()) {
			t.Fatalf("the state of %d hosts is not JSON: %v", hosts, err)
		}
		if err := genstate.Write(&show, genstate.Options{Hosts: hosts, ShowJSON: true}); err != nil {
			t.Fatal(err)
		}
		var shown tfjson.State
		if err := json.Unmarshal(show.Bytes(), &shown); err != nil {
			t.Fatal(err)
		}
		addresses := map[any]bool{}
		for _, r := range shown.Values.RootModule.Resources {
			if r.Type == "aws_instance" {
				addresses[r.AttributeValues["private_ip"]] = true
			}
		}
		if all := len(shown.Values.RootModule.Resources); len(addresses) != hosts || all != 2*hosts {
			t.Errorf("%d hosts: %d addresses among %d resources", hosts, len(addresses), all)
		}
	}
	if genstate.Write(io.Discard, genstate.Options{Hosts: genstate.MaxHosts + 1}) == nil {
		t.Error("more hosts than there are addresses were accepted")
	}
}

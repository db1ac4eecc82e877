package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/test/lab"
)

// The format package shows in real plays that what it writes arrives whole.
// This shows that a value comes whole from a state, through expressions, to there.
func TestAwkwardValuesGoFromStateToInventory(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(lab.Fixture("awkward-values.json"))
	lab.Must(t, err)
	var want map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	lab.Must(t, decoder.Decode(&want))
	// A fraction has many spellings, and is never an integer.
	byValue := func(leaf any) any {
		if number, ok := leaf.(json.Number); ok && strings.ContainsAny(string(number), ".eE") {
			fraction, _ := number.Float64()
			return fraction
		}
		return leaf
	}

	m := lab.NewMuster(t, nil)
	m.Write(t, "terraform.tfstate", fmt.Sprintf(`{"version": 4, "serial": 1, "lineage": "values", "resources": [], "outputs": {
		"values": {"type": "dynamic", "value": %[1]s},
		"hosts": {"type": "dynamic", "value": [
			{"name": "from-output", "ip": "192.0.2.1", "vars": %[1]s},
			{"name": "from-rule", "ip": "192.0.2.2", "role": "web"}]}}}`, text))
	m.Write(t, "muster.hcl", `
inventory {
  output = "hosts"
  group "web" {
    host_vars = output.values
  }
  group "all" {
    vars = output.values
  }
}`)
	for _, name := range []string{"ini", "yaml", "json"} {
		inv, err := format.ParseTrusted(name, []byte(m.Expect(t, 0, "render", "--format", name).Stdout))
		lab.Must(t, err)
		for owner, vars := range map[string]inventory.Vars{
			"from-output": inv.Host("from-output").Vars, "from-rule": inv.Host("from-rule").Vars, "all": inv.Group("all").Vars,
		} {
			for variable, value := range want {
				if got, set := vars[variable]; !set || !reflect.DeepEqual(inventory.MapLeaves(got, byValue), inventory.MapLeaves(value, byValue)) {
					t.Errorf("%s: %s of %s is %#v, want %#v", name, variable, owner, got, value)
				}
			}
		}
	}
}

package desired_test

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/test/lab"
)

func TestDoubtsAboutAPlanOfOneOfTwoSourcesOfOutputs(t *testing.T) {
	dir := t.TempDir()
	for name, address := range map[string]string{"a": "10.0.0.1", "b": "10.0.0.2"} {
		write(t, filepath.Join(dir, name), fmt.Appendf(nil,
			`{"version": 4, "serial": 1, "lineage": %q, "resources": [], "outputs": {"node_ips": {"value": [%q], "type": ["list", "string"]}}}`, name, address))
	}
	const same = `"before": ["10.0.0.2"], "after": ["10.0.0.2"]`
	const destroys = `{"address": "vm.b", "type": "vm", "name": "b", "change": {"actions": ["delete"], "before": {"ip": "10.0.0.2"}}}`
	for _, c := range []struct{ sources, output, changes, doubt string }{
		{"a b", same, "", ""},
		{"a b", same, destroys, "stays listed: 10.0.0.2 (vm.b)"},
		{"a b", `"before": ["10.0.0.2"], "after": ["10.0.0.2", null], "after_unknown": [false, true]`, "", "hosts may be added"},
		{"a", same, "", "made from another state"},
	} {
		config := ""
		for name := range strings.FieldsSeq(c.sources) {
			config += block(name, fmt.Sprintf("from = %q", name))
		}
		plan := fmt.Sprintf(`{"format_version": "1.2", "planned_values": {}, "resource_changes": [%s],
			"output_changes": {"node_ips": {"actions": ["update"], %s}}}`, c.changes, c.output)
		sight, err := open(t, dir, config, desired.Options{}).Foresee(t.Context(), []io.Reader{strings.NewReader(plan)})
		lab.Must(t, err)
		_, err = sight.Present(t.Context())
		lab.Must(t, err)
		built, err := sight.Planned.Build(desired.BuildOptions{})
		lab.Must(t, err)
		doubts := sight.Doubts(built, false)
		if !strings.Contains(fmt.Sprint(doubts), c.doubt) || len(doubts) != min(len(c.doubt), 1) || len(built.Inventory.Hosts) != len(strings.Fields(c.sources)) {
			t.Errorf("%+v gives %d hosts and %v", c, len(built.Inventory.Hosts), doubts)
		}
	}
}

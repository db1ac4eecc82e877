package state_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/lab"
)

func TestCommonAttributesAreSharedUnlessOneIsSensitiveOrAskedFor(t *testing.T) {
	const document = `{"version": 4, "resources": [{"mode": "managed", "type": "vm", "name": "x", "instances": [
		{"index_key": 0, "attributes": {"id": "0", "net": "a", "zone": "z"}},
		{"index_key": 1, "attributes": {"id": "1", "net": "b", "zone": "z"}},
		{"index_key": 2, "attributes": {"id": "2", "net": "a", "zone": "z"}, "sensitive_attributes": [[{"type": "get_attr", "value": "net"}]]},
		{"index_key": 3, "attributes": {"id": "3", "net": ["c"], "zone": "z"}}]}]}`
	keep := state.Keep{Types: map[string][]string{"vm": {"id", "zone"}}, Common: map[string][]string{"vm": {"net", "zone"}}}
	snapshot, err := state.Read(strings.NewReader(document), keep)
	lab.Must(t, err)
	type object = map[string]any
	for i, want := range []struct{ own, common object }{
		{object{"id": "0", "zone": "z"}, object{"net": "a"}},
		{object{"id": "1", "zone": "z"}, object{"net": "b"}},
		{object{"id": "2", "zone": "z", "net": inventory.Secret{Value: "a"}}, nil},
		{object{"id": "3", "zone": "z", "net": []any{"c"}}, nil},
	} {
		if got := snapshot.Resources[i]; !reflect.DeepEqual(got.Attributes, want.own) || !reflect.DeepEqual(got.Common, want.common) {
			t.Errorf("instance %d has %v and %v", i, got.Attributes, got.Common)
		}
	}
}

package state_test

import (
	"io"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/state"
)

func TestValuesInstancesAndDigitsAreLimited(t *testing.T) {
	const head = `{"version": 4, "serial": 1, `
	const output = head + `"outputs": {"o": {"value": [`
	instances := func(kind string) string {
		return head + `"resources": [{"type": "` + kind + `", "name": "a", "instances": [`
	}
	const values, digits = "more values than the limit of 12000000", "limit of 4300 digits"
	for _, c := range []struct{ start, item, want string }{
		{output, `{},`, values},
		{output, `1e4000,`, values},
		{output, `1e99999999,`, digits},
		{output, `0.1E-99999999999999999999,`, digits},
		{output, strings.Repeat("9", 5000) + ",", digits},
		{instances("kept") + `{"attributes": {"tags": [`, `{},`, values},
		{instances("whole") + `{"attributes": {"any": [`, `{},`, values},
		{instances("kept"), `{},`, "other resources in use, than the limit of 1000000"},
		{instances("other"), `{},`, "more instances than the limit of 5000000"},
		{`{"format_version": "1.0", "output_changes": {`, `"o": {"after": {}},`, values},
	} {
		document := io.MultiReader(strings.NewReader(c.start), repeating(c.item))
		_, err := state.Read(document, state.Keep{Types: map[string][]string{"kept": {"tags"}, "whole": {state.All}}})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s%.20s...: got %v, want %q", c.start, c.item, err, c.want)
		}
	}
}

func TestWhatIsNotKeptHasNoLimitOnDigits(t *testing.T) {
	const document = `{"version": 4, "serial": 1, "resources": [{"type": "kept", "name": "a", "instances": [{"attributes": {"id": 1e4000, "size": 1e99999999}}]}]}`
	snapshot, err := state.Read(strings.NewReader(document), state.Keep{Types: map[string][]string{"kept": {"id"}}})
	if err != nil || len(snapshot.Resources) != 1 || len(snapshot.Resources[0].Attributes) != 1 {
		t.Errorf("got %v, %v", snapshot, err)
	}
}

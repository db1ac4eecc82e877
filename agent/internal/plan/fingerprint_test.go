package plan

import (
	"encoding/json"
	"testing"

	"github.com/muster/muster/inventory"
)

func sampleInventory() *inventory.Inventory {
	return &inventory.Inventory{
		Hosts: []*inventory.Host{{Name: "web", Address: "10.0.0.1", Vars: inventory.Vars{
			"text": "1", "list": []any{json.Number("1"), true, nil}, "map": map[string]any{"k": inventory.Jinja("{{ x }}")},
			"secret": inventory.Secret{Value: "hash"},
		}}},
		Groups: []*inventory.Group{
			{Name: "all", Vars: inventory.Vars{"a": "1"}},
			{Name: "nodes", Hosts: []string{"web"}},
			{Name: "cluster", Children: []string{"nodes"}, Vars: inventory.Vars{"c": "1"}},
			{Name: "other", Vars: inventory.Vars{"o": "1"}},
		},
	}
}

// Journals hold fingerprints, so a new spelling would update every host on upgrade.
func TestFingerprintsStayAsJournalsHaveThem(t *testing.T) {
	inv := sampleInventory()
	if got, want := fingerprints(inv, inv.Hosts)[0], "09c069ff24dc8b87"; got != want {
		t.Errorf("the fingerprint is %s, want %s", got, want)
	}
}

func TestAFingerprintFollowsWhatAnsibleWouldSee(t *testing.T) {
	type inv = *inventory.Inventory
	cases := map[string]struct {
		change  func(inv)
		differs bool
	}{
		"name":                  {func(i inv) { i.Hosts[0].Name, i.Groups[1].Hosts[0] = "www", "www" }, true},
		"address":               {func(i inv) { i.Hosts[0].Address = "10.0.0.2" }, true},
		"text to number":        {func(i inv) { i.Hosts[0].Vars["text"] = json.Number("1") }, true},
		"text to Jinja":         {func(i inv) { i.Hosts[0].Vars["text"] = inventory.Jinja("1") }, true},
		"secret":                {func(i inv) { i.Hosts[0].Vars["secret"] = inventory.Secret{Value: "other"} }, true},
		"variable of all":       {func(i inv) { i.Groups[0].Vars["a"] = "2" }, true},
		"variable of a parent":  {func(i inv) { i.Groups[2].Vars["c"] = "2" }, true},
		"new group":             {func(i inv) { i.Groups[3].Hosts = []string{"web"} }, true},
		"another group's value": {func(i inv) { i.Groups[3].Vars["o"] = "2" }, false},
		"order of groups":       {func(i inv) { i.Groups[1], i.Groups[2] = i.Groups[2], i.Groups[1] }, false},
		"Terraform address":     {func(i inv) { i.Hosts[0].Key, i.Hosts[0].Resource = "moved", "moved" }, false},
	}
	for name, c := range cases {
		before, after := sampleInventory(), sampleInventory()
		c.change(after)
		if differs := fingerprints(before, before.Hosts)[0] != fingerprints(after, after.Hosts)[0]; differs != c.differs {
			t.Errorf("%s: differs = %v", name, differs)
		}
	}
}

package inventory

import (
	"slices"
	"testing"
)

func withImage(image string) *Host {
	host := &Host{Key: "a", Incarnation: "id", Evidence: &Evidence{Incarnation: "id"}}
	if image != "" {
		host.Evidence.Marks = map[string]string{"image_id": image}
	}
	return host
}

func withMAC(key, id, mac string) *Host {
	return &Host{Key: key, ID: id, Incarnation: mac, Evidence: &Evidence{Incarnation: mac, Editable: true, Marks: map[string]string{"id": id}}}
}

// generations follows each host from the one before, and numbers the incarnations.
func generations(hosts ...*Host) []int {
	var seen []string
	var numbers []int
	for i, host := range hosts {
		if i > 0 {
			host.Follow(hosts[i-1])
		}
		if !slices.Contains(seen, host.Incarnation) {
			seen = append(seen, host.Incarnation)
		}
		numbers = append(numbers, slices.Index(seen, host.Incarnation))
	}
	return numbers
}

func TestFollow(t *testing.T) {
	for name, test := range map[string]struct {
		hosts []*Host
		want  []int
	}{
		"a reinstall":                  {[]*Host{withImage("a"), withImage("a"), withImage("b"), withImage("b")}, []int{0, 0, 1, 1}},
		"back and forth":               {[]*Host{withImage("a"), withImage("b"), withImage("a"), withImage("b")}, []int{0, 1, 2, 3}},
		"filled in, then changed":      {[]*Host{withImage(""), withImage("a"), withImage("b")}, []int{0, 0, 1}},
		"emptied, then changed":        {[]*Host{withImage("a"), withImage(""), withImage("a"), withImage(""), withImage("b")}, []int{0, 0, 0, 0, 1}},
		"a record with no evidence":    {[]*Host{{Incarnation: "id"}, withImage("a"), withImage("b")}, []int{0, 0, 1}},
		"the operator's own id":        {[]*Host{withImage("a"), withImage("b"), {Incarnation: "id"}, {Incarnation: "new"}}, []int{0, 1, 1, 2}},
		"an edited MAC":                {[]*Host{withMAC("a", "100", "m1"), withMAC("a", "100", "m2"), withMAC("a", "100", "")}, []int{0, 0, 0}},
		"fixed MACs that come back":    {[]*Host{withMAC("a", "100", "m1"), withMAC("a", "107", "m2"), withMAC("a", "100", "m1")}, []int{0, 1, 2}},
		"a new MAC before the upgrade": {[]*Host{{Incarnation: "m1"}, withMAC("a", "100", "m2")}, []int{0, 1}},
	} {
		if got := generations(test.hosts...); !slices.Equal(got, test.want) {
			t.Errorf("%s: the incarnations are %v, want %v", name, got, test.want)
		}
	}
}

func TestAReinstalledMachineCanMove(t *testing.T) {
	applied := withImage("b")
	applied.Follow(withImage("a"))
	moved := withImage("b")
	moved.Key = "elsewhere"
	if Match([]*Host{applied}, []*Host{moved})[0] != 0 || !SameMachine(applied, moved) {
		t.Errorf("%s is not found again as %s", applied.Incarnation, moved.Incarnation)
	}
}

func TestMatchByMACAddress(t *testing.T) {
	before := []*Host{withMAC("a", "100", "m1"), withMAC("b", "101", "m2")}
	exchanged := []*Host{withMAC("a", "100", "m2"), withMAC("b", "101", "m1")}
	if got := Match(before, exchanged); !slices.Equal(got, []int{0, 1}) {
		t.Errorf("machines that exchanged their addresses pair as %v", got)
	}
	if got := Match(before, []*Host{withMAC("a", "101", "m2")}); !slices.Equal(got, []int{1}) {
		t.Errorf("a machine that moved into another's place pairs as %v", got)
	}
}

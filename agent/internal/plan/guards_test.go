package plan

import "testing"

func TestMaxRemovedCountsNoMemberOfALiveGroup(t *testing.T) {
	fleet := func(live string, hosts ...string) *Desired {
		desired := reading(hosts...)
		desired.LiveGroups = map[string]bool{live: true}
		for _, host := range desired.Inventory.Hosts {
			if host.Name[0] == 'm' {
				host.ScalingGroup = "web"
			}
		}
		return desired
	}
	all := fleet("web", "a 1", "b 2", "m1 3", "m2 4", "m3 5", "m4 6", "m5 7")
	half := Options{MaxRemoved: func(total int) int { return total / 2 }}
	for name, test := range map[string]struct {
		after *Desired
		held  bool
	}{
		"scaling in":            {after: fleet("web", "a 1", "b 2", "m1 3")},
		"the group is replaced": {after: fleet("other", "a 1", "b 2"), held: true},
		"the other hosts go":    {after: fleet("web", "m1 3", "m2 4", "m3 5", "m4 6", "m5 7"), held: true},
	} {
		guards := Make(appliedRecord(all), test.after, half).Guards
		if held := len(guards) == 1 && guards[0].Name == "max_removed"; held != test.held {
			t.Errorf("%s: guards %v", name, guards)
		}
	}
}

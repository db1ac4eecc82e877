package plan

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/inventory"
)

// reading is a Desired with one step, whose digest covers the hosts' addresses as
// that of a list of peers would. Each host is "NAME ADDRESS" or "NAME ADDRESS IMAGE".
func reading(hosts ...string) *Desired {
	desired := &Desired{Inventory: &inventory.Inventory{}, Sources: []Revision{{Source: "default"}}}
	step := Step{Name: "configure", On: []string{Create, Add, Update, Remove}}
	for _, text := range hosts {
		fields := strings.Fields(text)
		host := &inventory.Host{Name: fields[0], Key: fields[0], Incarnation: "id-" + fields[0], Address: fields[1]}
		if len(fields) > 2 {
			host.Evidence = &inventory.Evidence{Incarnation: host.Incarnation, Marks: map[string]string{"image_id": fields[2]}}
		}
		desired.Inventory.Hosts = append(desired.Inventory.Hosts, host)
		step.Digest += host.Address + " "
	}
	desired.Steps = []Step{step}
	return desired
}

func appliedRecord(desired *Desired) *Record {
	record := &Record{}
	record.Accept(desired, time.Time{})
	return record
}

func migrate(record *Record, former, latest *Desired) *Record {
	record.Migrate(former, latest)
	return record
}

func planOf(record *Record, desired *Desired) *Plan {
	return Make(record, desired, Options{MaxRemoved: func(int) int { return 1 }})
}

func wantChanges(t *testing.T, plan *Plan, want ...string) {
	t.Helper()
	var got []string
	for _, change := range plan.Changes {
		got = append(got, change.Action+" "+change.Name)
	}
	if !slices.Equal(got, want) || len(want) == 0 && len(plan.Events)+len(plan.Guards) > 0 {
		t.Errorf("changes %q, events %q and guards %v; want the changes %q", got, plan.Events, plan.Guards, want)
	}
}

func TestAnotherReadingOfTheSameStateIsNoChange(t *testing.T) {
	former := reading("a 203.0.113.5", "b 10.0.0.6")
	latest := reading("a 10.0.0.5 jammy", "b 10.0.0.6 jammy")
	record := appliedRecord(former)
	if record.OutdatedEdition() != inventory.FirstEdition {
		t.Fatal("a record with no edition is not the first's")
	}
	wantChanges(t, planOf(record, latest), "update a")

	migrated := migrate(record, former, latest)
	plan := planOf(migrated, latest)
	wantChanges(t, plan)
	if !plan.Recorded || migrated.OutdatedEdition() != 0 || migrated.Members[0].Host.Address != "10.0.0.5" {
		t.Errorf("the record has more to learn: %+v", migrated.Members[0].Host)
	}

	reinstalled := planOf(migrated, reading("a 10.0.0.5 jammy", "b 10.0.0.6 noble"))
	wantChanges(t, reinstalled, "replace b")
	if details := reinstalled.Changes[0].Details; !slices.Contains(details, "image_id: jammy -> noble") {
		t.Errorf("the details are %q", details)
	}
}

func TestAChangeThatArrivesWithAnUpgradeKeepsItsName(t *testing.T) {
	record := appliedRecord(reading("a 203.0.113.5", "b 10.0.0.6", "c 10.0.0.7"))
	former := reading("a 203.0.113.5", "b 10.0.0.66", "d 10.0.0.8")
	latest := reading("a 10.0.0.5 jammy", "b 10.0.0.66 jammy", "d 10.0.0.8 jammy")
	released := planOf(record, former)

	migrated := migrate(record, former, latest)
	plan := planOf(migrated, latest)
	wantChanges(t, plan, "add d", "update b", "remove c")
	if plan.Digest != released.Digest || plan.HostsDigest != released.HostsDigest || len(plan.Work) != len(released.Work) {
		t.Errorf("the plan is %+v, and was %+v", plan, released)
	}
	migrated.BeginSecondPass(latest, plan.Work)
	if planOf(migrated, latest).Digest != released.Digest {
		t.Error("the change lost its name during its run, and so its approval")
	}
	migrated.Commit(latest, nil, nil, time.Time{})
	if !planOf(migrated, latest).Recorded {
		t.Error("the change is not recorded after its run")
	}
	wantChanges(t, planOf(migrated, reading("a 10.0.0.5 jammy", "b 10.0.0.66 noble", "d 10.0.0.8 jammy")), "replace b")

	migrated.Accept(reading("a 10.0.0.5 jammy"), time.Time{})
	if migrated.Upgrade != nil {
		t.Error("the upgrade outlives its change")
	}
}

func TestAnEditedStepIsStillDueAfterAnUpgrade(t *testing.T) {
	record := appliedRecord(reading("a 203.0.113.5"))
	former := reading("a 203.0.113.5")
	latest := reading("a 10.0.0.5")
	former.Steps[0].Digest += "edited"
	latest.Steps[0].Digest += "edited"
	if plan := planOf(migrate(record, former, latest), latest); len(plan.Work) != 1 || len(plan.Changes) > 0 {
		t.Errorf("the work is %+v and the changes are %+v", plan.Work, plan.Changes)
	}
}

func TestAHostThatOnlyAnUpgradeFindsWaits(t *testing.T) {
	former := reading("a 10.0.0.5", "stale 10.0.0.7")
	former.Inventory.Hosts[1].Skip = true
	latest := reading("a 10.0.0.5", "found 10.0.0.6", "stale 10.0.0.7")
	migrated := migrate(appliedRecord(former), former, latest)

	if waiting := slices.Sorted(maps.Keys(migrated.Waiting(latest))); !slices.Equal(waiting, []string{"found", "stale"}) {
		t.Fatalf("%q are waiting", waiting)
	}
	held := latest.skipping(migrated.Upgrade.Waiting)
	wantChanges(t, planOf(migrated, held))
	migrated.Accept(held, time.Time{})
	if len(migrated.Members) != 1 || len(migrated.Waiting(latest)) != 2 {
		t.Errorf("a new serial recorded the waiting hosts, or ended their wait: %+v", migrated)
	}

	changed := reading("a 10.0.0.55", "found 10.0.0.6", "stale 10.0.0.7")
	if waiting := migrated.Waiting(changed); waiting != nil {
		t.Errorf("%v still wait after a change", waiting)
	}
	wantChanges(t, planOf(migrated, changed), "add found", "add stale", "update a")
}

func TestAHostThatGainsItsMachineByAnUpgradeStays(t *testing.T) {
	former := reading("a 10.0.0.5")
	former.Inventory.Hosts[0].Key = "ansible_host.a"
	former.Inventory.Hosts[0].Incarnation = ""
	latest := reading("a 10.0.0.5")
	migrated := migrate(appliedRecord(former), former, latest)
	wantChanges(t, planOf(migrated, latest))
}

func TestAnAbsentMachineLearnsItsMarks(t *testing.T) {
	absent := func(desired *Desired) *Desired {
		desired.Absent = []Absent{{Host: desired.Inventory.Hosts[1]}}
		desired.Inventory.Hosts = desired.Inventory.Hosts[:1]
		return desired
	}
	record := appliedRecord(reading("a 10.0.0.5", "b 10.0.0.6"))
	migrated := migrate(record, absent(reading("a 10.0.0.5", "b 10.0.0.6")), absent(reading("a 10.0.0.5", "b 10.0.0.6 jammy")))
	wantChanges(t, planOf(migrated, reading("a 10.0.0.5", "b 10.0.0.6 noble")), "replace b")
}

func TestAClustersNewEndpointIsAnUpdate(t *testing.T) {
	cluster := func(endpoint, authority string) *Desired {
		incarnation := endpoint + authority
		return &Desired{Inventory: &inventory.Inventory{Clusters: []*inventory.Cluster{{
			Resource: "gke.a", Name: "a", Endpoint: endpoint, Incarnation: incarnation,
			Evidence: &inventory.Evidence{Incarnation: incarnation, Editable: true, Marks: map[string]string{"ca": authority}},
		}}}}
	}
	record := appliedRecord(cluster("192.0.2.1", "one"))
	wantChanges(t, planOf(record, cluster("10.0.0.2", "one")), "update a")
	wantChanges(t, planOf(record, cluster("192.0.2.1", "two")), "replace a")
}

func TestANewMACAddressIsADoubtAndNoChange(t *testing.T) {
	withMAC := func(mac string) *Desired {
		desired := reading("a 10.0.0.5", "b 10.0.0.6")
		desired.Inventory.Hosts[0].Evidence = &inventory.Evidence{Incarnation: mac, Editable: true}
		return desired
	}
	record := appliedRecord(withMAC("m1"))
	if doubted := record.Doubted(withMAC("m1")); doubted != nil {
		t.Errorf("%q are doubted with no change", doubted)
	}
	wantChanges(t, planOf(record, withMAC("m2")))
	if doubted := record.Doubted(withMAC("m2")); !slices.Equal(doubted, []string{"a"}) {
		t.Errorf("%q are doubted", doubted)
	}
}

package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/inventory"
)

// world is a fleet that Terraform changes at random, and what steps have really
// done to each of its machines, by incarnation.
type world struct {
	*rand.Rand
	t        *testing.T
	machines []*inventory.Host
	made     int
	serial   int64
	version  int

	record Record
	// configured is the address and step version that a machine was last set up with.
	configured map[string]string
	installs   map[string]int
	removed    map[string]bool
}

func (w *world) make(key string) *inventory.Host {
	w.made++
	role := []string{inventory.Masters, inventory.Nodes, inventory.Nodes, inventory.Bastions}[w.IntN(4)]
	return &inventory.Host{
		Key: key, Type: "vm", Incarnation: fmt.Sprint("i", w.made), Name: "host-" + key,
		Address: fmt.Sprint("10.0.0.", w.made), Roles: []string{role},
	}
}

func (w *world) change() {
	w.serial++
	w.machines = slices.Clone(w.machines)
	kind := w.IntN(20)
	if kind < 6 || len(w.machines) == 0 {
		w.machines = append(w.machines, w.make(fmt.Sprint("k", w.made)))
		return
	}
	i := w.IntN(len(w.machines))
	host := *w.machines[i]
	w.machines[i] = &host
	switch {
	case kind < 8:
		w.machines = slices.Delete(w.machines, i, i+1)
	case kind < 10:
		w.machines[i] = w.make(host.Key)
	case kind < 12:
		host.Key += "-moved"
	case kind < 14:
		host.Address = ""
	case kind < 16:
		host.Address = fmt.Sprint("10.1.0.", w.serial)
	case kind < 18:
		host.Skip = !host.Skip
	case kind < 19:
		w.version++
	default:
		w.machines = nil
	}
}

func (w *world) desired() *Desired {
	d := &Desired{Inventory: &inventory.Inventory{}, Sources: []Revision{{Serial: w.serial, HasSerial: true, Lineage: "one"}}}
	for _, role := range []string{inventory.Masters, inventory.Nodes, inventory.Bastions} {
		d.Inventory.Groups = append(d.Inventory.Groups, &inventory.Group{Name: role})
	}
	for _, host := range w.machines {
		if host.Address == "" {
			d.Absent = append(d.Absent, Absent{Host: host})
			continue
		}
		d.Inventory.Hosts = append(d.Inventory.Hosts, host)
		group := d.Inventory.Group(host.Roles[0])
		group.Hosts = append(group.Hosts, host.Name)
	}
	d.Steps = []Step{
		{Name: "leave", On: []string{Remove}},
		{Name: "install", On: []string{Create}, Digest: "i"},
		{Name: "configure", On: []string{Create, Add, Update}, Digest: fmt.Sprint("v", w.version), SourceDigest: "c"},
	}
	return d
}

func (w *world) wanted(host *inventory.Host) string { return fmt.Sprint(host.Address, " v", w.version) }

// reconcile carries a plan out as the agent does. With troubles, it may fail
// after any step, or go on without some hosts.
func (w *world) reconcile(troubles bool) {
	d := w.desired()
	p := Make(&w.record, d, Options{MaxRemoved: func(total int) int { return total }})
	if len(p.Events) == 0 {
		w.record.Accept(d, time.Unix(w.serial, 0))
		if !p.Vacant {
			w.expectAppliedOrPending(d)
		}
		return
	}
	fails := func() bool { return troubles && w.IntN(5) == 0 }
	second := slices.DeleteFunc(slices.Clone(p.Work), func(work Work) bool { return work.Is(Remove) })
	if len(second) < len(p.Work) {
		w.remove(p.Work[0], d)
		if fails() {
			return
		}
	}

	w.record.BeginSecondPass(d, p.Work)
	if w.IntN(3) == 0 {
		w.record.BeginSecondPass(d, p.Work) // as after a crash
	}
	hosts, pending := d.Inventory.ByName(), map[string]*Pending{}
	for _, work := range second {
		passed, done := []string{}, SetOf(work.Done)
		for _, name := range slices.Concat(work.Added, work.Updated) {
			host := hosts[name]
			switch {
			case host.Skip:
				w.t.Fatalf("%s is skipped, and is in the groups of %+v", name, work)
			case work.Step == "install" && !slices.Contains(work.Added, name):
			case done[name]:
				passed = append(passed, name)
			case pending[name] != nil:
				pending[name].Steps = append(pending[name].Steps, work.Step)
			case troubles && w.IntN(8) == 0:
				pending[name] = &Pending{Event: work.EventFor(name), Steps: []string{work.Step}}
			case work.Step == "install":
				w.installs[host.Incarnation]++
				passed = append(passed, name)
			default:
				w.configured[host.Incarnation] = w.wanted(host)
				passed = append(passed, name)
			}
		}
		if work.Is(Create) {
			w.record.PassCreate(d.Steps[slices.IndexFunc(d.Steps, func(s Step) bool { return s.Name == work.Step })], passed, true)
		}
		if fails() {
			return
		}
	}
	w.record.Commit(d, pending, nil, time.Unix(w.serial, 0))
	w.expectAppliedOrPending(d)
}

func (w *world) remove(work Work, d *Desired) {
	applied := w.record.RemovalInventory(d).ByName()
	for _, name := range work.Removed {
		incarnation := applied[name].Incarnation
		if slices.ContainsFunc(w.machines, func(h *inventory.Host) bool { return h.Incarnation == incarnation }) {
			w.t.Fatalf("the live machine %s (%s) is in muster_removed", name, incarnation)
		}
		w.removed[incarnation] = true
	}
}

func (w *world) expectAppliedOrPending(d *Desired) {
	members := w.record.Counterparts(d)
	for _, host := range d.Inventory.Hosts {
		member := members[host.Name]
		switch {
		case host.Skip:
		case member == nil || !member.Applied:
			w.t.Fatalf("%s is neither applied nor pending", host.Name)
		case member.Pending == nil && w.configured[host.Incarnation] != w.wanted(host):
			w.t.Fatalf("%s counts as applied with %q, and should have %q", host.Name, w.configured[host.Incarnation], w.wanted(host))
		case w.installs[host.Incarnation] > 1 && host.Roles[0] != inventory.Bastions:
			w.t.Fatalf("%s was installed %d times", host.Name, w.installs[host.Incarnation])
		}
	}
}

func TestRandomHistoriesEndAppliedAndRemoveNoLiveMachine(t *testing.T) {
	removals := 0
	for seed := range uint64(400) {
		w := &world{
			Rand: rand.New(rand.NewPCG(seed, 7)), configured: map[string]string{}, installs: map[string]int{}, removed: map[string]bool{},
		}
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w.t = t
			for range 25 {
				for range 1 + w.IntN(3) {
					w.change()
				}
				w.reconcile(true)
			}
			// Emptying the record can take one round of its own.
			w.reconcile(false)
			w.reconcile(false)
			if last := Make(&w.record, w.desired(), Options{MaxRemoved: func(int) int { return 0 }}); len(last.Events) > 0 || !last.Recorded {
				t.Fatalf("it has not converged: %+v", last)
			}
		})
		if !passed {
			break
		}
		removals += len(w.removed)
	}
	if removals < 400 {
		t.Errorf("only %d machines were removed, too few to show anything", removals)
	}
}

func TestAHostWithNoAddressKeepsTheOwnersGroups(t *testing.T) {
	w := &world{Rand: rand.New(rand.NewPCG(1, 1)), t: t}
	for _, key := range []string{"a", "b"} {
		host := w.make(key)
		host.Roles = []string{inventory.Nodes}
		w.machines = append(w.machines, host)
	}
	accept := func(workers ...string) {
		d := w.desired()
		d.Inventory.Groups = append(d.Inventory.Groups, &inventory.Group{Name: "workers", Hosts: workers, Implied: true})
		w.record.Accept(d, time.Unix(1, 0))
	}
	accept("host-a", "host-b")
	w.machines[0].Address = ""
	accept("host-b")
	if got := w.record.Inventory().Group("workers").Hosts; !slices.Equal(got, []string{"host-a", "host-b"}) {
		t.Errorf("the record's workers are %v", got)
	}
}

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// saveUnit writes a state whose machines have the same addresses in every unit.
func (r *fleetRig) saveUnit(unit, lineage string, subnet string, names ...string) {
	state := &lab.State{Lineage: lineage}
	for i, name := range names {
		address := subnet + string(rune('1'+i))
		state.Machines = append(state.Machines, lab.Machine{Name: name, ID: "i-" + address, Resource: "this", Key: i, Address: address})
	}
	path := r.Path("live/" + unit + "/terraform.tfstate")
	lab.Must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	lab.Must(r.t, state.Write(path))
}

func TestUnitsOfATreeAreGuardedOneByOne(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, nil, &lab.State{})
	r.configure("source \"live\" {\n from = \"live/*\"\n settle = \"0s\"\n interval = \"200ms\"\n}", `guard { max_removed = "100%" }`, r.lifecycle())
	r.saveUnit("db", "db", "127.9.1.", "db1")
	r.saveUnit("web", "web", "127.9.2.", "web1", "web2")
	r.apply(0, "install db1,web1,web2")
	r.saveUnit("cache", "cache", "127.9.3.", "cache1")
	r.apply(0, "join cache1")
	lab.Must(t, os.Rename(r.Path("live/cache"), r.Path("live/redis")))
	r.apply(0)
	r.saveUnit("web", "web", "127.9.2.", "web1")
	r.apply(0, "leave web2")

	r.saveUnit("db", "another", "127.9.1.", "db1")
	lab.Contains(t, r.apply(3).Output(), "the lineage changed from db to another")
	r.Write(t, "live/db/terraform.tfstate", "]")
	lab.Contains(t, r.apply(1).Output(), "unit db")
	lab.Must(t, os.RemoveAll(r.Path("live/db")))
	lab.Contains(t, r.apply(3).Output(), "the unit db is gone")
	lab.Contains(t, r.Expect(t, 3, "plan").Stdout, "db1")
	r.saveUnit("db", "db", "127.9.1.", "db1")
	r.apply(0)

	// What came while a unit was missing is applied once that has been given up.
	lab.Must(t, os.RemoveAll(r.Path("live/db")))
	r.saveUnit("web", "web", "127.9.2.", "web1", "web3")
	r.serve()
	r.await("the hold", func(s agent.Status) bool { return s.Phase == "held" })
	r.ran()
	r.Expect(t, 0, "approve")
	r.awaitNotes(1)
	r.ran("join web3")
}

// The parts of a state that was split keep its lineage, so one must not pass for the other under a new name.
func TestPartOfASplitStateThatGoesIsHeld(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, nil, &lab.State{})
	r.configure("source \"live\" {\n from = \"live/*\"\n settle = \"0s\"\n}", `guard { max_removed = "100%" }`, r.lifecycle())
	r.saveUnit("db", "whole", "127.9.1.", "db1")
	r.saveUnit("web", "whole", "127.9.2.", "web1")
	r.apply(0, "install db1,web1")
	lab.Must(t, os.Rename(r.Path("live/db"), r.Path("live/data")))
	r.apply(0)
	lab.Must(t, os.RemoveAll(r.Path("live/data")))
	lab.Contains(t, r.apply(3).Output(), "the unit data is gone")
}

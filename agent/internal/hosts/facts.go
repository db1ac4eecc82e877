package hosts

import (
	"path"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/ansible"
)

// factOwners says which machine each host is. Call it once host keys are pinned.
func (r *playbookRun) factOwners() ansible.FactOwners {
	owners := ansible.FactOwners{
		Scope:    path.Join(r.session.pipeline.Name, r.session.workspace),
		Machines: make(map[string]string, len(r.routedInventory.Hosts)),
	}
	for _, host := range r.routedInventory.Hosts {
		owners.Machines[host.Name] = digest(r.session.machineOf(host))
	}
	return owners
}

// machineOf gives all that tells the host's machine from one that takes its place.
// A state does not show every replacement, so the pinned key counts too.
func (s *Session) machineOf(host *inventory.Host) string {
	machine := host.Instance()
	if host.Incarnation == "" {
		machine += "\n" + host.ShownAddress()
	}
	if target, err := s.executor(s.routedInventory.Load(), host); err == nil {
		machine += "\n" + s.pins.Key(target.Resolved())
	}
	return machine
}

package discover

import (
	"cmp"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sourcegraph/conc"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

const adviceRefresh = "if it is running, `terraform apply -refresh-only` will record its address"

// newMachine fills in what every resource has.
func newMachine(resource *state.Resource) *Machine { return new(machineOf(resource)) }

func machineOf(resource *state.Resource) Machine {
	return Machine{
		Host:       inventory.Host{Resource: resource.Address, Key: resource.Address, Type: resource.Type, Tainted: resource.Tainted},
		Attributes: resource.Attributes,
		Pending:    resource.Pending,
		origin:     origin{resource: resource},
	}
}

// describeAll returns a list as long as resources. It has a machine where the
// resource is one machine of a known type, and nil elsewhere. This is most of
// discovery's work, so the cores share it.
func describeAll(resources []state.Resource, known catalog) []*Machine {
	const leastShare = 500
	const machinesPerBlock = 256
	machines := make([]*Machine, len(resources))
	describe := func(from, to int) {
		own := phrases{}
		// Allocated one by one, machines would each be rounded up to a size class.
		var spare []Machine
		for i := from; i < min(to, len(resources)); i++ {
			if entry := known[typeKey(&resources[i])]; entry.machine != nil && entry.machine.members == "" {
				if len(spare) == 0 {
					spare = make([]Machine, min(machinesPerBlock, to-i, len(resources)-i))
				}
				spare[0] = machineOf(&resources[i])
				machines[i] = &spare[0]
				spare = spare[1:]
				own.describe(machines[i], entry)
			}
		}
	}
	share := max(leastShare, len(resources)/runtime.GOMAXPROCS(0)+1)
	var helpers conc.WaitGroup
	for from := share; from < len(resources); from += share {
		helpers.Go(func() { describe(from, from+share) })
	}
	describe(0, share)
	helpers.Wait()
	return machines
}

// addMembers adds the machines that a resource lists.
func (f *finder) addMembers(resource *state.Resource, entry catalogEntry) {
	members, _ := resource.Attributes[entry.machine.members].([]any)
	if len(members) == 0 {
		f.warn("%s is a scaling group with no members in the state; if it has some, `terraform apply -refresh-only` will record them", resource.Address)
	}
	for i, member := range members {
		machine := newMachine(resource)
		machine.Attributes, _ = member.(map[string]any)
		f.describe(machine, entry)
		machine.origin.member = cmp.Or(machine.ID, machine.MachineName, strconv.Itoa(i))
		machine.Key += "#" + machine.origin.member
		f.add(machine)
	}
}

func (p phrases) describe(m *Machine, entry catalogEntry) {
	kind := entry.machine
	attributes := m.Attributes
	m.origin.kind = kind
	m.ID = kind.id.text(attributes)
	m.origin.handles = kind.handles.all(attributes)
	m.Zone = kind.zone.text(attributes)
	power := kind.power.text(attributes)
	m.Stopped = !m.Pending && (meansStopped(power) || slices.Contains(kind.stopped, strings.ToLower(power)))
	m.Tags = readTags(m.origin.resource.Attributes, kind.tags)

	var path string
	m.MachineName, path = kind.name.first(attributes)
	if tagged := m.Tags[kind.nameTag]; m.MachineName == "" && tagged != "" {
		m.MachineName = tagged
		path = "tags." + kind.nameTag
	}
	m.Why.Name = p.attributePhrase(path)
	m.Incarnation, path = kind.incarnation.first(attributes)
	m.Why.Incarnation = p.attributePhrase(path)

	// A dual-stack machine's IPv6 address is often unreachable, yet being public
	// it would be preferred. So it counts only when there is no other.
	p.readAddresses(m, netip.Addr.Is4)
	if !m.hasAddress() {
		p.readAddresses(m, netip.Addr.Is6)
	}
	if kind.moreAddresses != nil {
		kind.moreAddresses(m)
	}
}

// meansStopped knows the words that providers share. Google's for a stopped
// machine is TERMINATED.
func meansStopped(power string) bool {
	switch strings.ToLower(power) {
	case "stopped", "stopping", "shutoff", "terminated", "suspended", "off", "offline", "standby", "paused", "shelved_offloaded":
		return true
	}
	return false
}

func (p phrases) readAddresses(m *Machine, wanted family) {
	kind := m.origin.kind
	private, privatePath := kind.private.firstIP(m.Attributes, wanted)
	public, publicPath := kind.public.firstIP(m.Attributes, wanted)
	if private == "" && public == "" {
		private, public, privatePath = kind.sortAddresses(m.Attributes, wanted)
		publicPath = privatePath
	}
	if private != "" {
		m.setPrivateIP(private, p.attributePhrase(privatePath))
	}
	if public != "" {
		m.setPublicIP(public, p.attributePhrase(publicPath))
	}
}

// sortAddresses is sortIPs on either, without what is no address of the guest.
func (kind *machineType) sortAddresses(attributes map[string]any, wanted family) (private, public, path string) {
	own := func(ip netip.Addr) bool { return wanted(ip) && isGuestAddress("", ip) }
	for i, candidate := range kind.either {
		accepted := wanted
		if slices.Contains(kind.reported, candidate) {
			accepted = own
		}
		private, public, path = kind.either[i:i+1].sortIPs(attributes, accepted)
		if path != "" {
			break
		}
	}
	return private, public, path
}

// add lists a described machine, unless its provider says that it is not a
// machine after all, as with a template.
func (f *finder) add(m *Machine) {
	kind := m.origin.kind
	if kind != nil && kind.adjust != nil {
		if reason := kind.adjust(m, &f.related); reason != "" {
			f.Ignored = append(f.Ignored, Ignored{Resource: m.Resource, MachineName: m.MachineName, Reason: reason})
			return
		}
	}
	m.addTaggedRoles(f.roleCache)
	if m.Pending {
		m.Incarnation = "planned:" + m.Key
		m.Why.Incarnation = "the plan, which creates it"
	}
	if kind != nil && !m.hasAddress() {
		m.Why.NoAddress = adviceRefresh
		if path := slices.Concat(kind.private, kind.public, kind.either).sensitive(m.Attributes); path != "" {
			m.Why.NoAddress = "its " + topLevel(path) + " is sensitive; to use it, name it in the inventory block's `address`"
		}
	}
	f.Machines = append(f.Machines, m)
}

// phrases lets machines share the text of their Reasons.
type phrases map[string]string

func (p phrases) attributePhrase(path string) string {
	phrase, made := p[path]
	if !made && path != "" {
		phrase = attributePhrase(path)
		p[path] = phrase
	}
	return phrase
}

func attributePhrase(path string) string {
	if path == "" {
		return ""
	}
	return "the attribute " + path
}

// Each of these sets a fact together with the phrase that says where it came from.

func (m *Machine) setMachineName(name, why string) {
	m.MachineName = name
	m.Why.Name = why
}

func (m *Machine) setAddress(address, why string) {
	m.Address = address
	m.Why.Address = why
}

func (m *Machine) setPrivateIP(address, why string) {
	m.PrivateIP = address
	m.Why.PrivateIP = why
}

func (m *Machine) setPublicIP(address, why string) {
	m.PublicIP = address
	m.Why.PublicIP = why
}

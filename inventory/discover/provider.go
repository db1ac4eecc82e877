package discover

import (
	"sync"

	"github.com/muster/muster/inventory"
)

// providers lists every provider that muster knows, in the manual's order.
func providers() []provider {
	return []provider{
		alibaba(), ansible(), aws(), azure(), cloudStack(), digitalOcean(), equinix(), exoscale(), google(),
		hetzner(), huawei(), ibm(), incus(), ionos(), libvirt(), linode(), nutanix(), openNebula(), openStack(),
		oracle(), proxmox(), scaleway(), tencent(), triton(), upCloud(), vkCloud(), vSphere(), vultr(), yandex(),
	}
}

// provider is what muster knows about one Terraform provider.
type provider struct {
	title       string
	machines    []machineType
	attachments []attachmentType
	clusters    []clusterType
	// scalingGroups are types that make machines without listing them in the state.
	scalingGroups []string
	// others are the further types, and their attributes, that hand-written code
	// reads. A data source is "data.TYPE".
	others map[string][]string
}

// machineType says where resources of some types keep a machine's facts.
type machineType struct {
	types []string
	// provider is its title, which newCatalog fills in.
	provider string
	// members is set when one resource holds a list of machines. The other paths
	// then start at a member, except for tags.
	members string

	// id defaults to "id".
	id   paths
	name paths
	// nameTag is the tag that holds the name, where there is no attribute for it.
	nameTag string
	// incarnation should change whenever the machine is made again, and only then.
	incarnation paths
	// editable reports whether this machine's incarnation can also change while
	// it lives. It may be nil.
	editable func(m *Machine) bool
	// editableBy names the attributes that only editable reads.
	editableBy paths
	// marks are attributes that change only when the provider reinstalls the
	// machine or makes it again, on a type whose incarnation may stay the same
	// then. One that a refresh can give another value must not be among them.
	marks paths
	// spellMark, which may be nil, gives a mark one spelling, or "" to ignore it.
	spellMark func(value string) string
	// unseen says, for the manual, how Terraform can replace or reinstall the
	// machine with no proof in the state. It is empty if there is no such way.
	unseen string

	zone, tags paths
	// pairs is for a provider that keeps each tag in a block of its own.
	pairs tagPairs
	// power says in a word whether the machine is running.
	power paths
	// stopped are the words for a stopped machine that meansStopped lacks.
	stopped []string

	private, public paths
	// either holds addresses that the provider does not sort: their range decides.
	either paths
	// reported are those of either that come from inside the guest, and so may
	// hold its loopback address or a container bridge's.
	reported paths
	// dns are names by which an output or an ansible_host may mean this machine.
	dns paths
	// handles are what attachments refer to, besides the id, primary one first.
	handles paths

	// also names the attributes that the functions below read.
	also paths
	// moreAddresses corrects the addresses that the paths gave. It may be nil.
	moreAddresses func(m *Machine)
	// afterAttaching runs once other resources have given their addresses. It may be nil.
	afterAttaching func(m *Machine)
	// adjust does what paths cannot. It returns a reason if this is no machine.
	adjust func(m *Machine, others *related) (ignored string)
}

// attachmentType is a resource that holds an address, or the power state, of some machine.
type attachmentType struct {
	types []string
	// machine is the machine's id, one of its handles, or its private address.
	machine         paths
	private, public paths
	// either is an address that its range sorts.
	either paths
	// guestReport, which may be nil, picks from either the addresses that are the guest's own.
	guestReport func(attributes map[string]any) guestReport
	// power says in a word whether the machine is running. It is believed over
	// the machine's own, which is out of date until the next refresh.
	power paths
	// holder refers to another attachment, which has the public address.
	holder paths
	// heldAs is the value by which a holder refers to this attachment. The
	// default is its id.
	heldAs paths
	// forwardsTo is the private address behind the public one. It tells the
	// primary interface's address from the others.
	forwardsTo paths
	// association marks a resource whose job is to attach. It is believed over
	// the address's own resource, which learns of a move only at the next refresh.
	association bool
	// secondary marks addresses to use only if the machine has none of its own.
	secondary bool
}

// clusterType says where a managed Kubernetes cluster keeps its facts.
type clusterType struct {
	types    []string
	endpoint paths
	// sensitiveEndpoint is for a provider that marks the endpoint only because
	// it shares a block with the credentials.
	sensitiveEndpoint bool
	// incarnation is a hash of all these paths, because few clusters have an id
	// of their own.
	incarnation paths
	// lasting is set when some of those paths can change on a live cluster. The
	// first of these that has a value changes only with the cluster.
	lasting paths
	// name defaults to "name".
	name paths
	// also names the attributes that access reads.
	also paths
	// access is given the attributes with their secrets revealed.
	access func(attributes map[string]any) inventory.ClusterAccess
}

// catalog indexes the providers by resource type.
type catalog map[string]catalogEntry

// catalogEntry has the provider's title and at most one other field set.
type catalogEntry struct {
	provider     string
	machine      *machineType
	attachment   *attachmentType
	cluster      *clusterType
	scalingGroup bool
	other        []string
}

var knownTypes = sync.OnceValue(func() catalog { return newCatalog(providers()) })

func newCatalog(providers []provider) catalog {
	known := make(catalog, 160)
	for _, p := range providers {
		add := func(types []string, entry catalogEntry) {
			entry.provider = p.title
			for _, name := range types {
				known[name] = entry
			}
		}
		for i := range p.machines {
			p.machines[i].provider = p.title
			if p.machines[i].id == nil {
				p.machines[i].id = paths{"id"}
			}
			add(p.machines[i].types, catalogEntry{machine: &p.machines[i]})
		}
		for i := range p.attachments {
			add(p.attachments[i].types, catalogEntry{attachment: &p.attachments[i]})
		}
		for i := range p.clusters {
			add(p.clusters[i].types, catalogEntry{cluster: &p.clusters[i]})
		}
		add(p.scalingGroups, catalogEntry{scalingGroup: true})
		for name, attributes := range p.others {
			add([]string{name}, catalogEntry{other: attributes})
		}
	}
	return known
}

// attributes returns the top-level attributes that discovery reads.
func (e catalogEntry) attributes() []string {
	m := e.machine
	a := e.attachment
	c := e.cluster
	switch {
	case m != nil && m.members != "":
		return topLevels(paths{m.members}, m.tags, m.also)
	case m != nil:
		return topLevels(m.id, m.name, m.incarnation, m.zone, m.tags, m.power, m.private, m.public, m.either, m.dns, m.handles, m.also, m.pairs.blocks)
	case a != nil:
		return topLevels(paths{"id"}, a.machine, a.private, a.public, a.either, a.power, a.holder, a.heldAs, a.forwardsTo)
	case c != nil:
		return topLevels(paths{"name"}, c.name, c.endpoint, c.incarnation, c.lasting, c.also)
	case e.scalingGroup:
		return []string{"id", "arn", "tag"}
	}
	return e.other
}

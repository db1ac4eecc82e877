package discover

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/inventory/state"
)

// attachment is one instance of an attachmentType.
type attachment struct {
	resource *state.Resource
	kind     *attachmentType
	provider string
}

// handle is an id within one provider. It is in lower case, because Azure
// spells the same id differently from one resource to the next.
type handle struct{ provider, id string }

func newHandle(provider, id string) handle { return handle{provider, strings.ToLower(id)} }

// owner is the machine behind a handle; machine is nil when several share it.
type owner struct {
	machine *Machine
	// rank is lower for the machine's primary interface.
	rank int
}

// claim is an attachment's statement that a machine has some addresses.
type claim struct {
	owner
	attachment
	private, public string
}

// attach gives machines the addresses that other resources hold for them. A
// machine's own attributes were read before those were attached, and stay wrong
// until the next refresh.
func attach(machines []*Machine, attachments []attachment) {
	claims := collectClaims(machines, attachments)
	if len(claims) == 0 {
		return
	}
	taken := map[handle]*Machine{}
	for _, c := range claims {
		if c.public != "" {
			taken[handle{c.provider, c.public}] = c.machine
		}
	}
	for _, m := range machines {
		if m.PublicIP == "" {
			continue
		}
		if holder, moved := taken[handle{m.origin.provider(), m.PublicIP}]; moved && holder != nil && holder != m {
			m.setPublicIP("", "")
		}
	}

	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(a.rank, b.rank) })
	hasPrivate := map[*Machine]bool{}
	hasPublic := map[*Machine]bool{}
	for _, c := range claims {
		m := c.machine
		if m == nil {
			continue
		}
		if power := c.kind.power.text(c.resource.Attributes); power != "" && !m.Pending {
			m.Stopped = meansStopped(power)
		}
		if c.private != "" && !hasPrivate[m] && (m.PrivateIP == "" || !c.kind.secondary) {
			m.setPrivateIP(c.private, c.resource.Address)
			hasPrivate[m] = true
		}
		if c.public != "" && !hasPublic[m] && (m.PublicIP == "" || !c.kind.secondary && c.rank < otherInterface) {
			m.origin.formerIP = m.PublicIP
			m.setPublicIP(c.public, c.resource.Address)
			hasPublic[m] = true
		}
	}
}

// otherInterface ranks an address that leads to a machine's second interface.
const otherInterface = 1 << 16

func collectClaims(machines []*Machine, attachments []attachment) []claim {
	// Only the ids that attachments name are indexed. An index of every machine
	// would be wasted on an address that belongs to none, such as a NAT gateway's.
	wanted := map[handle]owner{}
	held := map[handle]string{}
	for _, a := range attachments {
		for _, id := range a.kind.machine.all(a.resource.Attributes) {
			wanted[newHandle(a.provider, id)] = owner{rank: -1}
		}
		if public, _ := a.kind.public.firstIP(a.resource.Attributes, netip.Addr.Is4); public != "" && !a.kind.association {
			held[newHandle(a.provider, cmp.Or(a.kind.heldAs.text(a.resource.Attributes), text(a.resource.Attributes["id"])))] = public
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	findOwners(machines, wanted)

	var claims []claim
	associated := map[handle]bool{}
	for _, a := range attachments {
		c, attached := a.claim(wanted, held)
		if !attached {
			continue
		}
		if a.kind.association {
			associated[handle{a.provider, c.public}] = true
		}
		claims = append(claims, c)
	}
	return slices.DeleteFunc(claims, func(c claim) bool {
		return !c.kind.association && c.public != "" && associated[handle{c.provider, c.public}]
	})
}

func findOwners(machines []*Machine, wanted map[handle]owner) {
	for _, m := range machines {
		if m.origin.kind == nil {
			continue
		}
		rank := 0
		own := func(id string) {
			key := newHandle(m.origin.provider(), id)
			if known, isWanted := wanted[key]; isWanted && known.rank < 0 {
				wanted[key] = owner{m, rank}
			} else if isWanted && known.machine != m {
				wanted[key] = owner{}
			}
			rank++
		}
		own(m.ID)
		for _, id := range m.origin.handles {
			own(id)
		}
		own(m.PrivateIP)
	}
}

// claim reads what the attachment says. The second result is false if it is
// attached to nothing. The claim has no machine if that is in another state.
func (a attachment) claim(owners map[handle]owner, held map[handle]string) (claim, bool) {
	attributes := a.resource.Attributes
	c := claim{attachment: a}
	ids := a.kind.machine.all(attributes)
	for _, id := range ids {
		c.owner = owners[newHandle(a.provider, id)]
		if c.machine != nil {
			break
		}
	}
	c.private, _ = a.kind.private.firstIP(attributes, netip.Addr.Is4)
	c.public, _ = a.kind.public.firstIP(attributes, netip.Addr.Is4)
	switch {
	case a.kind.guestReport != nil:
		c.private, c.public = a.kind.guestReport(attributes).sort()
	case a.kind.either != nil:
		c.private, c.public, _ = a.kind.either.sortIPs(attributes, netip.Addr.Is4)
	}
	for _, id := range a.kind.holder.all(attributes) {
		c.public = cmp.Or(c.public, held[newHandle(a.provider, id)])
	}
	if behind := a.kind.forwardsTo.text(attributes); c.machine != nil && behind != "" && c.machine.PrivateIP != "" && behind != c.machine.PrivateIP {
		c.rank += otherInterface
	}
	return c, len(ids) > 0
}

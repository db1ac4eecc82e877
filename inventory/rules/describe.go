package rules

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/muster/muster/inventory"
)

// The values of --address.
const (
	private = "private"
	public  = "public"
)

// fieldRule sets one field of every host.
type fieldRule struct {
	// field is what it sets, and exprs are what it evaluates to do so.
	field string
	exprs []*expression
	run   func() error
}

// describeHosts decides which hosts there are, and their addresses, roles and
// names. A rule that reads a field runs after the rule that sets it. If two rules
// read each other's fields, the first sees the default.
func (b *builder) describeHosts() error {
	own := &b.rules.own
	b.chooseAddresses()
	var wheres []*expression
	for _, role := range own.roles {
		wheres = append(wheres, role.where)
	}
	waiting := slices.DeleteFunc([]fieldRule{
		{"", []*expression{own.exclude}, b.exclude},
		{"address", []*expression{own.address}, b.evaluateAddresses},
		{"roles", append(wheres, b.bastionsWhere()), b.assignRoles},
		{"name", []*expression{own.name}, b.evaluateNames},
	}, func(rule fieldRule) bool { return cmp.Or(rule.exprs...) == nil })

	for len(waiting) > 0 {
		next := max(0, slices.IndexFunc(waiting, func(rule fieldRule) bool {
			return !slices.ContainsFunc(waiting, rule.waitsFor)
		}))
		if err := waiting[next].run(); err != nil {
			return err
		}
		waiting = slices.Delete(waiting, next, next+1)
	}
	return nil
}

func (rule fieldRule) waitsFor(other fieldRule) bool {
	return other.field != "" && other.field != rule.field &&
		slices.ContainsFunc(rule.exprs, func(e *expression) bool { return e.reads(other.field) })
}

func (b *builder) exclude() error {
	rule := b.rules.own.exclude
	excluded, err := rule.filter(b.scope, b.live)
	for _, m := range excluded {
		m.Excluded = true
		m.LeftOut = "it matches exclude at " + place(rule.at())
	}
	b.dropLeftOut()
	return err
}

func (b *builder) dropLeftOut() {
	b.live = slices.DeleteFunc(b.live, func(m *Machine) bool { return m.LeftOut != "" })
}

// reachable leaves out the machines that have no address. A stopped machine often
// lacks what an expression reads, and that must not fail the whole inventory.
func (b *builder) reachable() []*Machine {
	return slices.DeleteFunc(slices.Clone(b.live), func(m *Machine) bool { return m.lacksAddress() })
}

func (m *Machine) lacksAddress() bool { return m.Host.Address == "" && !m.declared() && !m.pending() }

// bastionsWhere is the operator's condition for the group bastions, or nil. It is
// applied before the other groups, because it decides which address a host gets.
func (b *builder) bastionsWhere() *expression {
	for _, rule := range b.rules.own.groups {
		if rule.name == inventory.Bastions && rule.where != nil && !rule.where.uses.Roots["group"] {
			return rule.where
		}
	}
	return nil
}

func (b *builder) assignRoles() error {
	machines := b.live
	if b.rules.own.address == nil {
		machines = b.reachable()
	}
	for _, role := range b.rules.own.roles {
		matching, err := role.where.filter(b.scope, machines)
		if err != nil {
			return err
		}
		for _, m := range matching {
			addRole(m.Host, role.name)
		}
	}
	if where := b.bastionsWhere(); where != nil {
		matching, err := where.filter(b.scope, machines)
		if err != nil {
			return err
		}
		giveRoleTo(b.live, matching, inventory.Bastions)
	}
	if b.rules.own.address == nil {
		b.chooseAddresses()
	}
	return nil
}

func (b *builder) chooseAddresses() {
	prefer := b.rules.prefer
	why := "as asked"
	switch {
	case prefer != "":
	case b.input.Bastion || slices.ContainsFunc(b.Machines, (*Machine).isBastion):
		prefer = private
		why = "since there is a bastion"
	default:
		prefer = public
		why = "since there is no bastion"
	}
	preferred := "the " + prefer + " address, " + why
	for _, m := range b.Machines {
		host := m.Host
		switch {
		case m.dictated != "" && (b.rules.prefer == "" || m.declared() || host.PrivateIP == "" || host.PublicIP == ""):
		case m.declared() && isIP(host.Name), host.PrivateIP == "" && host.PublicIP == "":
		case host.PublicIP == "":
			host.Address = host.PrivateIP
			m.addressFrom = "the private address, since there is no public one"
		case host.PrivateIP == "":
			host.Address = host.PublicIP
			m.addressFrom = "the public address, since there is no private one"
		case m.isBastion():
			host.Address = host.PublicIP
			m.addressFrom = "the public address, since this is a bastion"
		case prefer == private:
			host.Address = host.PrivateIP
			m.addressFrom = preferred
		default:
			host.Address = host.PublicIP
			m.addressFrom = preferred
		}
	}
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func (b *builder) evaluateAddresses() error {
	rule := b.rules.own.address
	from := "address at " + place(rule.at())
	machines := slices.DeleteFunc(slices.Clone(b.live), func(m *Machine) bool {
		return m.declared() && (m.dictated != "" || m.Host.Address == "")
	})
	return rule.each(b.scope, machines, func(m *Machine, value any) (err error) {
		m.Host.Address, err = rule.text(m.Host, "an address", value)
		m.addressFrom = from
		return err
	})
}

func (b *builder) dropUnaddressed() error {
	for _, m := range b.live {
		switch host := m.Host; {
		case m.lacksAddress() && m.addressFrom != "":
			m.LeftOut = "it has no address: " + m.addressFrom + " gives none"
		case m.lacksAddress():
			m.LeftOut = "it has no address"
			if advice := m.Found.Why.NoAddress; advice != "" {
				m.LeftOut += "; " + advice
			}
		case host.Address != "" && !m.declared() && !inventory.ValidAddress(host.Address):
			m.LeftOut = "its address is neither an IP address nor a host name"
			host.Address = ""
		default:
			continue
		}
		b.Unaddressed = append(b.Unaddressed, m.Host)
		b.warn("%s is left out: %s", label(m.Host), m.LeftOut)
	}
	b.dropLeftOut()
	for _, m := range b.Machines {
		if m.isBastion() && inventory.ValidAddress(m.dialled()) && m.Found.OutOfService == "" {
			b.bastions = append(b.bastions, m)
		}
	}
	return nil
}

// dialled is the name or address that ssh is given. A host from a written
// inventory may have only a name.
func (m *Machine) dialled() string {
	if m.Host.Address == "" && m.declared() {
		return m.Host.Name
	}
	return m.Host.Address
}

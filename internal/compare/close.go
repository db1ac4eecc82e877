package compare

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// closer writes the block that closes the gap. Each step looks at the inventory
// that the lines so far really give, so none has to foresee another's effect.
type closer struct {
	*comparison
	// outcome is that of the draft. Only after measure does it have muster's variables.
	*outcome
	draft draft
	notes []string
}

func (c *closer) close(ctx context.Context) error {
	c.try("vars_dir", c.varsDirLines())
	if err := c.useOwnInventory(ctx); err != nil {
		return err
	}
	if c.HasTemplate {
		c.try("route", c.routeLines())
		if err := c.remeasure(ctx); err != nil || len(c.differences) == 0 {
			return err
		}
		c.note("the template lays the inventory out, so close the gap there or in template_vars")
		return nil
	}
	if len(c.pairs.machines) == 0 {
		c.note("no host of " + c.Path + " has the name or address of a machine in the state; check that the state and the workspace are the right ones")
		return nil
	}
	c.try("exclude", c.excludeLines())
	c.try("name", c.nameLines())
	c.try("base", c.baseLines())
	c.try("group_by", c.groupByLines())
	c.try("groups", c.groupLines())
	// Choosing one group can change another, as etcd follows the masters.
	c.try("groups", c.groupLines())
	// A new group can take a host's name.
	c.try("name", c.nameLines())
	c.try("order", c.orderLines())
	c.try("address", c.addressLines())
	c.try("route", c.routeLines())
	return c.closeVariables(ctx)
}

// try adds lines to the draft, unless muster would refuse them.
func (c *closer) try(what string, lines draft) bool {
	if len(lines) == 0 {
		return false
	}
	longer := slices.Concat(c.draft, lines)
	built, err := c.buildWith(longer)
	if err != nil {
		c.note("the block lacks its " + what + ", which muster would refuse: " + c.secrecy.hideIn(err.Error()))
		return false
	}
	var hosts []string
	for _, host := range built.Inventory.Hosts {
		hosts = append(hosts, host.Name)
	}
	today := c.today
	c.draft = longer
	c.outcome = &outcome{built: built, today: today, muster: newListing(built.Inventory.Groups, hosts), pairs: pair(today, built)}
	return true
}

func (c *closer) note(text string) {
	if !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}

func (c *closer) buildWith(d draft) (*Built, error) {
	body, err := d.body()
	if err != nil {
		return nil, err
	}
	return c.Build(body, d.isDirect())
}

// remeasure has Ansible read the draft's inventory, if it has not yet.
func (c *closer) remeasure(ctx context.Context) error {
	if c.differences != nil {
		return nil
	}
	measured, err := c.measure(ctx, c.built)
	if err == nil {
		c.outcome = measured
	}
	return err
}

// useOwnInventory takes the inventory in the state that comes nearest to today's,
// if that is nearer than muster's. Today's is often the very file that Terraform wrote.
func (c *closer) useOwnInventory(ctx context.Context) error {
	const mostTried = 4
	var choices []draft
	for _, offer := range c.built.Offers[:min(len(c.built.Offers), mostTried)] {
		choice := draft{{setting: offer.Setting, expr: offer.Expression}}
		choices = append(choices, choice)
		if built, err := c.buildWith(choice); err != nil || len(built.LiteralTemplates) > 0 {
			choices = append(choices, append(slices.Clip(choice), trustJinja()))
		}
	}
	isDeclared := func(m *rules.Machine) bool { return m.Found != nil && m.Found.Declared }
	hasChosen := cmp.Or(attribute(c.Block, "from"), attribute(c.Block, "output"), attribute(c.Block, "extra_outputs"), attribute(c.Block, "only_declared")) != nil
	if !hasChosen && slices.ContainsFunc(c.built.Machines, isDeclared) {
		choice := draft{{setting: "only_declared", expr: "true"}}
		if len(c.built.LiteralTemplates) > 0 {
			choice = append(choice, trustJinja())
		}
		choices = append(choices, choice)
	}
	if len(c.built.LiteralTemplates) > 0 {
		choices = append(choices, draft{trustJinja()})
	}
	if len(choices) == 0 {
		return nil
	}
	if err := c.remeasure(ctx); err != nil {
		return err
	}
	start := *c
	for _, choice := range choices {
		trial := start
		if !trial.try("inventory", choice) {
			continue
		}
		if err := trial.remeasure(ctx); err != nil {
			return err
		}
		if trial.distance() < c.distance() {
			*c = trial
		}
	}
	return nil
}

func trustJinja() line { return line{setting: "trust_jinja", expr: "true"} }

// distance counts a host that one side lacks for more, since it hides the
// differences in its groups and variables.
func (o *outcome) distance() (distance int) {
	for _, d := range o.differences {
		distance++
		if d.Kind == Host && (d.Today == nil || d.Muster == nil) {
			distance += len(o.today.groups) + len(o.today.vars[d.Name])
		}
	}
	return distance
}

func (c *closer) varsDirLines() draft {
	dir := c.lister.varsDir()
	if !varsdir.Has(dir) || c.built.VarsDir != "" || slices.Equal(c.lister.views, []string{dir}) {
		return nil
	}
	if relative, err := filepath.Rel(c.Dir, dir); err == nil {
		dir = relative
	}
	return draft{{setting: "vars_dir", expr: hcltext.Quote(dir)}}
}

// ofState are the machines that exclude, name and address apply to.
func (c *closer) ofState() []*rules.Machine {
	return slices.DeleteFunc(slices.Clone(c.built.Machines), func(m *rules.Machine) bool { return m.Found == nil })
}

func (c *closer) excludeLines() draft {
	var unwanted []*rules.Machine
	isDue := false
	machines := c.ofState()
	for _, m := range machines {
		wanted := c.pairs.names[m] != ""
		isDue = isDue || wanted && m.Excluded || !wanted && m.LeftOut == ""
		if !wanted && (m.LeftOut == "" || m.Excluded) {
			unwanted = append(unwanted, m)
		}
	}
	key, hasKey := keyFact(machines)
	if !isDue || !hasKey {
		return nil
	}
	expr, _ := newConditions(machines).choosing(unwanted, "", key)
	return draft{{setting: "exclude", expr: expr}}
}

// fieldLines sets name or address, if any machine is not as wanted. unchanged
// gives what muster would choose by itself.
func (c *closer) fieldLines(current fact, unchanged string, want func(host string) string, more []fact, exceptional string) draft {
	wanted := map[*rules.Machine]string{}
	isDue := false
	machines := c.ofState()
	for _, m := range machines {
		if host := c.pairs.names[m]; host != "" && m.LeftOut == "" && want(host) != "" && !m.Found.Declared {
			wanted[m] = want(host)
			isDue = isDue || current.text(m) != wanted[m]
		}
	}
	if !isDue {
		return nil
	}
	first := fact{expr: unchanged, of: current.of}
	if attribute(c.Block, current.name) != nil || slices.ContainsFunc(c.draft, func(l line) bool { return l.setting == current.name }) {
		first.of = func(*rules.Machine) any { return nil } // the line will replace that setting
	}
	expr, exceptions := fieldExpression(wanted, slices.Concat([]fact{first}, factsOf(machines), more), machines)
	if expr == "" {
		return nil
	}
	l := line{setting: current.name, expr: expr}
	if exceptions > 0 {
		l.comment = exceptional
	}
	return draft{l}
}

func (c *closer) nameLines() draft {
	for host, m := range c.pairs.machines {
		if m.Found != nil && m.Found.Declared && m.Host.Name != host {
			c.note("a host that the state declares keeps its name, so rename it in Terraform")
		}
	}
	return c.fieldLines(nameFact(), "null", func(host string) string { return host }, nil, "No one rule gives these names from the state.")
}

func (c *closer) addressLines() draft {
	eitherIP := fact{expr: "coalesce(host.public_ip, host.address)", of: func(m *rules.Machine) any { return cmp.Or(m.Host.PublicIP, m.Host.PrivateIP) }}
	return c.fieldLines(addressFact(), "host.address", c.shownAddress, []fact{nameFact(), eitherIP},
		"These addresses will not follow the state. If today's inventory is out of date, correct that instead.")
}

// shownAddress is empty for an address that is no plain, open text.
func (c *closer) shownAddress(host string) string {
	address := c.today.address(host)
	if !inventory.ValidAddress(address) || c.secrecy.hides(addressVariable, address, nil) {
		return ""
	}
	return address
}

// routeLines keeps hosts from going through the state's bastion, if none does today.
func (c *closer) routeLines() draft {
	isRouted := func(host *inventory.Host) bool { return host.Route != nil && !host.Route.IsDirect() }
	if c.NeedsBastions || c.HasRoutes || matchesAny(c.Ignore.Variables, "ansible_ssh_common_args") || !slices.ContainsFunc(c.built.Inventory.Hosts, isRouted) {
		return nil
	}
	for _, vars := range c.today.vars {
		for _, name := range []string{"ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_args"} {
			if text := strings.ToLower(literal(vars[name])); strings.Contains(text, "proxy") || strings.Contains(text, "-j") || strings.Contains(text, "{{") {
				return nil
			}
		}
	}
	return draft{{setting: directRoute}}
}

func (c *closer) baseLines() draft {
	var lines []string
	for _, host := range c.today.hosts {
		if c.pairs.machines[host] != nil || !inventory.ValidHostName(host) {
			continue
		}
		if address := c.shownAddress(host); address != "" && address != host {
			host += " ansible_host=" + address
		}
		lines = append(lines, "    "+host+"\n")
	}
	if len(lines) == 0 {
		return nil
	}
	return draft{{
		setting: "base", expr: "<<-END-OF-HOSTS\n" + strings.Join(lines, "") + "  END-OF-HOSTS",
		comment: "The state lacks " + prose.Count(len(lines), "host") + " of today's inventory. Check that none is a machine that has gone.",
	}}
}

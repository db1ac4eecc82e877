package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/state"
)

// Source is one state, read with the rules' Keep.
type Source struct {
	// Name is as inventory.Host.Source.
	Name     string
	Snapshot *state.Snapshot
	// Location, which may be empty, is the state's path or URL.
	Location string
	// Members is nil unless the cloud has been asked for those of the scaling groups.
	// It is a pointer so that a Source can be compared.
	Members *discover.Members
}

// Input is what an inventory is built from.
type Input struct {
	Sources []Source
	// Blocks, which may be nil, names the source blocks. Expressions see one that has
	// no state among Sources as having no outputs.
	Blocks    []string
	Workspace string
	// Bastion prefers private addresses even when the state has no bastion.
	Bastion bool
	// Jump gives the other hosts a ProxyJump through the bastion.
	//
	// Deprecated: it knows nothing of the configuration's routes. Use Render, in
	// package desired.
	Jump bool
	// Via, which may be nil, gives the bastion's address, user and port from the
	// configuration. What it leaves empty comes from the state's bastion.
	//
	// Deprecated: see Jump.
	Via func(*Result) (inventory.Jump, error)
	// Strict makes every warning an error.
	Strict bool
	// Applied, which may be nil, is what has been applied. Its hosts keep their
	// order, their derived names and their incarnations, and new machines go last.
	// To see a reinstalled machine, read the state with discover.KeepEvidence too.
	Applied *inventory.Inventory
	// HasStages is set when the configuration has steps or checks.
	HasStages bool
	// Expressions are those of its other blocks, which may name a host or a cluster.
	Expressions []hcl.Expression
	// Edition is set only to learn what an earlier release made of the state.
	Edition inventory.Edition
}

// builder holds an inventory while it is made.
type builder struct {
	*Result
	input Input
	scope *Scope
	// live are the machines that have not been left out so far.
	live []*Machine
	// written are the groups that the operator wrote as inventory in a state.
	written []*inventory.Group
	// spellings are the names of those groups that had to be normalised, as written.
	spellings []string
	// ownStructure is set when the hosts come from an output that is itself an
	// inventory. muster then adds no groups of its own.
	ownStructure bool
	// appliedPlaces has, by group and host name, the order that is applied.
	appliedPlaces map[string]map[string]int
}

// Build makes the inventory. A mistake in the configuration is an *Error.
func (r *Rules) Build(input Input) (*Result, error) {
	b := &builder{input: input, Result: &Result{rules: r, sources: input.Sources, blocks: input.Blocks, workspace: cmp.Or(input.Workspace, "default")}}
	if r.again != nil && r.workspace != b.workspace {
		return nil, fmt.Errorf("a path in the inventory block uses workspace; build with the rules that In(%q) gives", b.workspace)
	}
	b.scope = &Scope{result: b.Result, groups: &b.groups}
	b.groups.listed = &b.live
	for _, step := range []func() error{
		b.discover, b.leaveOutLaterMachines, b.leaveOutLaterClusters, b.keepFormerNames,
		b.followApplied, b.describeHosts, b.dropUnaddressed,
		b.groupByRole, b.mergeBase, b.groupByValue, b.groupWindows, b.groupByWord, b.applyGroupBlocks, b.followSpellings,
		b.settleNames, b.orderGroups, b.setVariables, b.markSkipped, b.assemble, b.applyTemplate, b.placeHosts, b.addJump, b.validate, b.remind,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if input.Strict && len(b.Warnings) > 0 {
		return nil, errors.New(strings.Join(b.Warnings, "\n") + "\n(--strict makes a warning an error)")
	}
	return b.Result, nil
}

// Recall stands in for Build while the state cannot be read: it takes an
// inventory that was built before, and only adds what input.Jump asks for.
func (r *Rules) Recall(inv *inventory.Inventory, input Input) (*Result, error) {
	b := &builder{input: input, Result: &Result{Inventory: inv.Clone(), recalled: true, rules: r, workspace: cmp.Or(input.Workspace, "default")}}
	for _, host := range b.Inventory.Hosts {
		m := &Machine{Host: host}
		b.Machines = append(b.Machines, m)
		if m.isBastion() {
			b.bastions = append(b.bastions, m)
		}
	}
	return b.Result, b.addJump()
}

func (b *builder) warn(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

func (b *builder) discover() error {
	named, err := b.namedInventory()
	if err != nil {
		return err
	}
	for _, source := range b.sources {
		found, err := b.find(source, named)
		if err != nil {
			if len(b.sources) > 1 {
				err = fmt.Errorf("source %s: %w", source.Name, err)
			}
			return err
		}
		b.ownStructure = b.ownStructure || found.InventoryOutput != nil || b.rules.onlyDeclared
		machines := make([]Machine, len(found.Machines))
		for i, m := range found.Machines {
			machines[i] = Machine{Host: &m.Host, Found: m, dictated: m.Address, nameFixed: m.Declared, stateVars: m.Vars, LeftOut: m.OutOfService}
			b.Machines = append(b.Machines, &machines[i])
		}
		b.clusters = append(b.clusters, found.Clusters...)
		b.written = append(b.written, found.Groups...)
		b.spellings = append(b.spellings, found.Spellings...)
		b.Ignored = append(b.Ignored, found.Ignored...)
		b.Warnings = append(b.Warnings, found.Warnings...)
		if b.rules.template == nil {
			b.Offers = append(b.Offers, found.Offers...)
			b.Notes = append(b.Notes, found.Notes...)
		}
		b.LiteralTemplates = append(b.LiteralTemplates, found.LiteralTemplates...)
		b.UnknownOutputs = append(b.UnknownOutputs, found.UnknownOutputs...)
	}
	if len(b.Machines) == 0 && len(b.clusters) == 0 && len(b.rules.bases) == 0 && b.rules.template == nil {
		for _, source := range b.sources {
			where := "the state"
			if len(b.sources) > 1 {
				where = "source " + source.Name
			}
			b.warn("no hosts found in %s\n%s", where, strings.TrimRight(discover.Diagnose(source.Snapshot), "\n"))
		}
	}
	return nil
}

func (b *builder) find(source Source, named *namedInventory) (*discover.Found, error) {
	if b.rules.isLegacy() {
		if len(source.Snapshot.Resources) == 0 && len(source.Snapshot.Types) > 0 {
			return nil, errors.New("the state was read without its resources; read it with the Keep of your rules.Rules")
		}
		return b.rules.legacy.find(source), nil
	}
	// With several sources, a named output need only be in one of them.
	elsewhere := func(path string) bool {
		has := func(s Source) bool { return discover.Holds(s.Snapshot, path) }
		return !has(source) && slices.ContainsFunc(b.sources, has)
	}
	options := b.rules.discovery(source.Name)
	options.Edition = b.input.Edition
	if source.Members != nil {
		options.Members = *source.Members
	}
	options.ExtraOutputs = slices.DeleteFunc(slices.Clone(options.ExtraOutputs), elsewhere)
	options.KeepBastions = b.input.Bastion
	options.Fragments = b.rules.hasOwnVariables()
	if named != nil && (named.source == "" || named.source == source.Name) {
		options.Inventory = &named.InventoryText
	}
	if options.Inventory != nil || named == nil && (options.Output == "" || !elsewhere(options.Output)) {
		found, err := discover.Find(source.Snapshot, options)
		if err != nil && b.rules.template != nil {
			// Outputs that make no inventory by themselves may be the template's parts.
			options.Fragments = true
			return discover.Find(source.Snapshot, options)
		}
		return found, err
	}
	options.Output = ""
	found, err := discover.Find(source.Snapshot, options)
	if err != nil {
		return nil, err
	}
	wanted := slices.DeleteFunc(found.Machines, func(m *discover.Machine) bool {
		extra := slices.ContainsFunc(options.ExtraOutputs, func(name string) bool { return strings.HasPrefix(m.Resource, "output."+name) })
		return !extra && !slices.Contains(m.Roles, inventory.Bastions)
	})
	return &discover.Found{Machines: wanted, Clusters: found.Clusters}, nil
}

func addRole(host *inventory.Host, role string) {
	if !slices.Contains(host.Roles, role) {
		host.Roles = append(slices.Clip(host.Roles), role)
	}
}

// followApplied keeps the applied machines in their order and puts new ones last.
// Installers take the first host of a group for its leader, which a new one cannot be.
func (b *builder) followApplied() error {
	if applied := b.input.Applied; applied != nil {
		hosts := make([]*inventory.Host, len(b.Machines))
		for i, m := range b.Machines {
			hosts[i] = m.Host
			m.Host.Evidence = m.Found.ReadEvidence()
		}
		for i, match := range inventory.Match(applied.Hosts, hosts) {
			m := b.Machines[i]
			m.position = len(applied.Hosts)
			if match < 0 {
				continue
			}
			m.keepName(applied.Hosts[match])
			m.Host.Follow(applied.Hosts[match])
			if inventory.SameMachine(applied.Hosts[match], m.Host) {
				m.position = match
				m.applied = applied.Hosts[match].Name
			}
		}
		slices.SortStableFunc(b.Machines, byPosition)
	}
	for i, m := range b.Machines {
		m.position = i
	}
	b.live = slices.Clone(b.Machines)
	b.dropLeftOut()
	return nil
}

func byPosition(a, b *Machine) int { return cmp.Compare(a.position, b.position) }

func (b *builder) markSkipped() error {
	if b.rules.own.skip == nil {
		return nil
	}
	skipped, err := b.rules.own.skip.filter(b.scope, b.live)
	for _, m := range skipped {
		m.Host.Skip = true
	}
	return err
}

func (b *builder) assemble() error {
	inv := &inventory.Inventory{Hosts: make([]*inventory.Host, len(b.live)), Clusters: b.clusters, LooseGroupNames: b.rules.isLegacy()}
	for i, m := range b.live {
		inv.Hosts[i] = m.Host
	}
	for _, g := range b.groups.all {
		if g.name == inventory.All && len(g.vars) == 0 {
			continue
		}
		group := &inventory.Group{Name: g.name, Children: g.children, Vars: g.vars, Implied: b.groups.isImplied(g)}
		if len(g.direct) > 0 {
			group.Hosts = make([]string, len(g.direct))
		}
		for i, m := range g.direct {
			group.Hosts[i] = m.Host.Name
		}
		inv.Groups = append(inv.Groups, group)
	}
	b.Inventory = inv
	return nil
}

func (b *builder) validate() error {
	if err := b.Inventory.Validate(); err != nil {
		return err
	}
	b.warnOfLiteralTemplates()
	b.warnOfVariableNames()
	b.warnOfRivalGroups()
	b.warnOfNamesakes()
	b.Notes = append(b.Notes, b.Overlooked()...)
	return nil
}

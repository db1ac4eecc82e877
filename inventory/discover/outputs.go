package discover

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// addOutputs takes hosts from the outputs: from the one that is named, else from
// all of them if the state has nothing better, and from the extra ones.
func (f *finder) addOutputs() error {
	var err error
	switch {
	case f.options.OnlyDeclared:
		f.keepOnlyDeclared()
	case f.options.Output != "" || f.options.Inventory != nil:
		err = f.useNamedOutput()
	case len(f.options.Members) > 0:
		// The hosts are the members, also while there are none.
		f.offerInventories()
	case len(f.Machines) == 0 && len(f.Clusters) == 0:
		err = f.useAllOutputs()
	case f.hasOnlyLaterTypes():
		f.preferOutputs()
	default:
		f.offerInventories()
	}
	if err != nil || len(f.options.ExtraOutputs) == 0 {
		return err
	}
	extra, err := f.searchNamed(f.options.ExtraOutputs...)
	if err != nil {
		return err
	}
	listed := newDirectory(f.Machines)
	for _, host := range extra {
		if m := listed.at(host.addresses()...); m != nil && m.OfLaterType && !m.Declared && !f.forwarded[host] {
			*m = *host // as before muster knew the type
		} else if m != nil && !conflict(m, host) && !f.forwarded[host] {
			m.absorb(host)
		} else {
			f.Machines = append(f.Machines, host)
		}
	}
	makeKeysUnique(f.Machines)
	return nil
}

func (f *finder) newSearch() *search {
	return &search{finder: f, fields: usualFields(), slots: map[string]*Machine{}}
}

func (f *finder) useAllOutputs() error {
	s := f.newSearch()
	for _, name := range sortedKeys(f.snapshot.Outputs) {
		output := f.snapshot.Outputs[name]
		if _, isInventory := inventoryText(output.Value); output.Sensitive || isInventory || isSkippedPath(name) {
			continue
		}
		// `terraform output -json NAME` prints one value with no name, which the
		// operator has chosen and so may hold DNS names. Any JSON file looks like
		// such a value, though, so that is allowed only for a list of dotted names.
		items, _ := output.Value.([]any)
		named := name == state.Nameless && len(items) > 0 && !slices.ContainsFunc(items, func(item any) bool { return !strings.Contains(text(item), ".") })
		s.visitOutput(name, output, spot{named: named}.child(name))
	}
	if s.isFull() {
		return errTooManyMentions
	}
	hosts := s.finish()
	names := f.inventoryOutputs()
	_, nameless := f.snapshot.Outputs[state.Nameless]
	addressed := slices.ContainsFunc(hosts, (*Machine).hasAddress)
	switch {
	case nameless && !addressed && len(names) == 0:
		return errors.New("this is not a state, a plan, Terraform's outputs or an inventory, and it holds no host's IP address; " +
			"if it is one output that holds DNS names, pass --output NAME")
	case addressed || len(names) == 0 || f.options.Fragments:
		f.Machines = hosts
		f.offerInventories()
		return nil
	case len(names) > 1:
		return fmt.Errorf("several outputs are inventories (%s); choose one with --output NAME", inventory.Printable(strings.Join(names, ", ")))
	}
	return f.useInventoryOutput(names[0], f.snapshot.Outputs[names[0]])
}

// useNamedOutput replaces the machines with the output's hosts. The state's
// bastions stay if the output has none.
func (f *finder) useNamedOutput() error {
	name := f.options.Output
	given, err := f.namedText()
	if err != nil {
		return err
	}
	machines := f.Machines
	f.Machines = nil
	f.Groups = nil
	f.Spellings = nil
	f.Warnings = nil
	f.LiteralTemplates = nil
	source := fmt.Sprintf("the output %q", name)
	if given != nil {
		source = given.Where
		err = f.useInventoryText(given)
	} else {
		err = f.useOutput(name)
	}
	if err != nil {
		return err
	}

	known := newDirectory(machines)
	joined := map[*Machine]bool{}
	for _, host := range f.Machines {
		m := known.at(host.addresses()...)
		if m == nil && host.Declared {
			m = known.byName[host.ownName()]
		}
		if m != nil && !joined[m] && !f.forwarded[host] {
			host.join(m)
			joined[m] = true
		}
	}
	hasBastion := slices.ContainsFunc(f.Machines, (*Machine).isBastion)
	for _, m := range machines {
		switch {
		case joined[m]:
		case m.isBastion() && !hasBastion:
			m.Roles = []string{inventory.Bastions}
			m.Groups = nil
			m.origin.ownRole = ""
			m.origin.noteSeldom().writtenGroups = nil
			f.Machines = append(f.Machines, m)
		default:
			f.Ignored = append(f.Ignored, Ignored{m.Resource, m.MachineName, "the hosts come from " + source + ", which does not list it"})
		}
	}
	return nil
}

func (f *finder) useOutput(name string) error {
	output, _, err := f.output(name)
	if err != nil {
		return err
	}
	if _, isInventory := inventoryText(output.Value); isInventory {
		return f.useInventoryOutput(name, output)
	}
	f.Machines, err = f.searchNamed(name)
	return err
}

// searchNamed returns the hosts in outputs that the operator asked for.
func (f *finder) searchNamed(names ...string) ([]*Machine, error) {
	s := f.newSearch()
	for _, name := range names {
		output, path, err := f.output(name)
		if err != nil {
			return nil, err
		}
		if _, isInventory := inventoryText(output.Value); isInventory {
			return nil, fmt.Errorf("the output %q is a whole inventory, so it cannot be added to other hosts; name it in `output` instead", name)
		}
		at := spot{named: true, sensitive: output.Sensitive}
		for _, key := range path {
			at = at.child(key)
		}
		before := len(s.hosts)
		s.visitOutput(name, output, at)
		if len(s.hosts) == before && !output.Unknown && holdsText(output.Value) && len(s.slots) == 0 {
			return nil, fmt.Errorf("the output %q holds no IP address, DNS name or inventory", name)
		}
	}
	if s.isFull() {
		return nil, errTooManyMentions
	}
	return s.finish(), nil
}

func (s *search) visitOutput(name string, output state.Output, at spot) {
	at.planned = output.Unknown
	if at.planned {
		s.warn("the output %q is not wholly known yet, so hosts that it lists may be missing", name)
		s.UnknownOutputs = append(s.UnknownOutputs, name)
	}
	s.visit(output.Value, at)
}

func holdsText(value any) bool {
	found := false
	inventory.MapLeaves(value, func(leaf any) any {
		found = found || text(leaf) != ""
		return nil
	})
	return found
}

// output finds an output by its name, or a part of one by a dotted path.
func (f *finder) output(name string) (state.Output, []string, error) {
	outputs := f.snapshot.Outputs
	if output, found := outputs[name]; found {
		return output, []string{name}, f.checkKnown(name, output)
	}
	if output, found := outputs[state.Nameless]; found {
		return output, []string{name}, nil
	}
	path := strings.Split(name, ".")
	output, found := outputs[path[0]]
	for _, key := range path[1:] {
		object, _ := output.Value.(map[string]any)
		output.Value, found = object[key]
	}
	switch {
	case found:
		return output, path, nil
	case len(outputs) == 0 && len(f.snapshot.Types) == 0 && f.snapshot.Kind != state.KindOutputs:
		// Destroying everything takes the outputs too, and leaves a valid state.
		return state.Output{}, path, nil
	case len(outputs) == 0:
		return output, nil, fmt.Errorf("%w: %q; there are no outputs (only the root module's are recorded, by `terraform apply`)", errNoOutput, name)
	}
	return output, nil, fmt.Errorf("%w: %q; the outputs are %s", errNoOutput, name, inventory.Printable(strings.Join(sortedKeys(outputs), ", ")))
}

func (f *finder) checkKnown(name string, output state.Output) error {
	switch {
	case !output.Unknown || output.Value != nil:
		return nil
	case f.snapshot.Kind == state.KindOutputs:
		return fmt.Errorf("plain `terraform output` hides the sensitive output %q; use `terraform output -json`", name)
	}
	return fmt.Errorf("the output %q will be known only after the apply, so its hosts cannot be listed yet", name)
}

func (m *Machine) isBastion() bool { return slices.Contains(m.Roles, inventory.Bastions) }

// addresses are those by which an output's host can be joined to a machine.
func (m *Machine) addresses() []string {
	if !m.hasAddress() {
		return []string{m.ownName()}
	}
	return []string{m.Address, m.PublicIP, m.PrivateIP}
}

// join makes an output's host the machine that it stands for. The output still
// decides its name, its address and, if it gives any, its roles.
func (m *Machine) join(machine *Machine) {
	listed := *m
	name := cmp.Or(listed.ownName(), listed.FallbackName())
	if single := listed.PrivateIP == "" || listed.PublicIP == ""; single && listed.Address == "" {
		listed.Address = cmp.Or(listed.PrivateIP, listed.PublicIP)
		listed.Why.Address = cmp.Or(listed.Why.PrivateIP, listed.Why.PublicIP)
	}
	if listed.Address != "" && listed.Address == machine.origin.formerIP {
		listed.setAddress(machine.PublicIP, machine.Why.PublicIP)
	}
	*m = *machine
	m.origin.listedName = name
	m.Why.Name = cmp.Or(listed.Why.Name, listed.Resource)
	m.setAddress(listed.Address, listed.Why.Address)
	m.Vars = listed.Vars
	m.Why.Vars = listed.Why.Vars
	m.Declared = listed.Declared
	m.Groups = listed.Groups
	if listed.Declared || listed.Roles != nil || listed.origin.ownRole != "" {
		m.Roles = listed.Roles
		m.Why.Roles = listed.Why.Roles
		m.origin.ownRole = listed.origin.ownRole
		m.origin.moreOwnRoles = listed.origin.moreOwnRoles
		m.origin.noteSeldom().calledBy = &listed.origin
		if machine.isBastion() {
			m.addRoles(roleMatch{[]string{inventory.Bastions}, machine.Why.Roles})
		}
	}
}

package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Explanation says where one host's facts, groups and variables come from.
type Explanation struct {
	Host *inventory.Host
	// LeftOut is why the host is not in the inventory, and is empty if it is.
	LeftOut string
	// Facts are its name, addresses, incarnation and route, as text.
	Facts, Groups, Vars []rules.Reason
}

// AmbiguousError means that a name fits several hosts.
type AmbiguousError struct{ message string }

func (e *AmbiguousError) Error() string { return e.message }

// Inspect builds the inventory that Render would, without its logins, for
// commands that show what the state holds. It fails neither on what an installer
// would refuse nor on routes that cannot be worked out, which are warnings.
func (s *State) Inspect() (*rules.Result, error) {
	built, err := s.build(BuildOptions{})
	if err != nil {
		return nil, err
	}
	if err := s.writeRoutes(built); err != nil {
		built.Warnings = append(built.Warnings, "the routes cannot be worked out: "+err.Error())
	}
	return built, nil
}

func (s *State) writeRoutes(built *rules.Result) error {
	input, err := routingToRender(s.pipeline, built)
	if err != nil {
		return err
	}
	table, err := route.New(input)
	if err != nil {
		return err
	}
	built.Warnings = append(built.Warnings, table.Warnings...)
	table.Write(built.Inventory, route.Export{Routes: true})
	return nil
}

// Explain takes a name in the inventory, a Terraform address, the provider's
// name or id for a machine, or one of its IP addresses.
func (s *State) Explain(name string) (*Explanation, error) {
	built, err := s.build(BuildOptions{})
	if err != nil {
		return nil, err
	}
	routesErr := s.writeRoutes(built)
	matches := machinesCalled(built.Machines, name)
	if len(matches) > 1 {
		return nil, &AmbiguousError{fmt.Sprintf("%q fits several hosts; choose one of %s", name, someNames(matches))}
	}
	if len(matches) == 1 {
		e := explain(built, matches[0])
		if routesErr != nil {
			e.Facts = append(e.Facts, rules.Reason{Name: "route", Value: "none: " + routesErr.Error()})
		}
		return e, s.explainStepRoute(e)
	}
	for _, ignored := range built.Ignored {
		if name == ignored.Resource || name == ignored.MachineName {
			return &Explanation{Host: &inventory.Host{Resource: ignored.Resource, MachineName: ignored.MachineName}, LeftOut: ignored.Reason}, nil
		}
	}
	return nil, noSuchHost(built, name)
}

// explainStepRoute adds the route of a pipeline's steps where that is another,
// which is so when the state has a bastion and the configuration no bastion block.
func (s *State) explainStepRoute(e *Explanation) error {
	if e.Host.Route == nil || len(s.pipeline.Stages) == 0 || s.pipeline.Bastion != config.NoBastion {
		return nil
	}
	built, err := s.build(BuildOptions{})
	if err != nil {
		return err
	}
	table, err := stepRoutes(s.pipeline, built)
	if err != nil {
		return err
	}
	if way := table.Route(built.Inventory.Host(e.Host.Name)); way.String() != e.Host.Route.String() {
		e.Facts = append(e.Facts, rules.Reason{Name: "step_route", Value: way.String(), From: way.Why})
	}
	return nil
}

func explain(built *rules.Result, machine *rules.Machine) *Explanation {
	host := machine.Host
	reasons := built.Explain(machine)
	e := &Explanation{Host: host, LeftOut: machine.LeftOut, Groups: reasons.Groups, Vars: reasons.Vars}
	fact := func(name, value, from string) {
		if value != "" {
			e.Facts = append(e.Facts, rules.Reason{Name: name, Value: value, From: from})
		}
	}
	fact("name", host.Name, reasons.Name)
	if block, unit := inventory.SplitSource(host.Source); unit != "" {
		fact("unit", unit, "source "+block)
	}
	fact("address", host.ShownAddress(), reasons.Address)
	if found := machine.Found; found != nil {
		fact("private_ip", host.PrivateIP, found.Why.PrivateIP)
		fact("public_ip", host.PublicIP, found.Why.PublicIP)
		fact("incarnation", host.Incarnation, found.Why.Incarnation)
		if login := host.Login; login != nil {
			fact("default_user", login.User, found.Why.Login)
			if login.Port != 0 {
				fact("default_port", strconv.Itoa(login.Port), found.Why.Login)
			}
		}
	}
	if host.Route != nil && host.Route.Why != "" {
		fact("route", host.Route.String(), host.Route.Why)
	}
	return e
}

// machinesCalled tries the surest ways of naming a machine first.
func machinesCalled(machines []*rules.Machine, name string) []*rules.Machine {
	for _, fits := range []func(*inventory.Host) bool{
		func(h *inventory.Host) bool { return h.Name == name },
		func(h *inventory.Host) bool { return h.Resource == name || h.Key == name },
		func(h *inventory.Host) bool {
			return slices.Contains([]string{h.MachineName, h.ID, h.ShownAddress(), h.PrivateIP, h.PublicIP}, name)
		},
		func(h *inventory.Host) bool { return strings.HasPrefix(h.Resource, name+"[") },
	} {
		matches := slices.DeleteFunc(slices.Clone(machines), func(m *rules.Machine) bool { return !fits(m.Host) })
		if len(matches) > 0 {
			return matches
		}
	}
	return nil
}

func noSuchHost(built *rules.Result, name string) error {
	for _, cluster := range built.Inventory.Clusters {
		if name == cluster.Name || name == cluster.Resource {
			return fmt.Errorf("%s is a managed cluster, not a host; `muster hosts` shows it", cluster.Resource)
		}
	}
	if len(built.Machines) == 0 {
		return fmt.Errorf("there is no host %q, nor any other; `muster hosts` says why", name)
	}
	closest := slices.Clone(built.Machines)
	slices.SortStableFunc(closest, func(a, b *rules.Machine) int {
		return cmp.Compare(likeness(b.Host.Name, name), likeness(a.Host.Name, name))
	})
	return fmt.Errorf("there is no host %q; the hosts are %s", name, someNames(closest))
}

// likeness is how much of the wanted name a name contains, or starts with.
func likeness(name, wanted string) int {
	name = strings.ToLower(name)
	wanted = strings.ToLower(wanted)
	if strings.Contains(name, wanted) {
		return len(wanted)
	}
	length := 0
	for length < min(len(name), len(wanted)) && name[length] == wanted[length] {
		length++
	}
	return length
}

func someNames(machines []*rules.Machine) string {
	const most = 6
	names := make([]string, len(machines))
	for i, machine := range machines {
		names[i] = machine.Host.Name
	}
	return prose.List(names, most)
}

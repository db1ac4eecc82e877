package rules

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
)

// This file keeps the types that the first release did not know from changing a
// pipeline that was written without them.

// leaveOutLaterClusters takes such a cluster into a pipeline that has other things
// to look after only if the configuration names it. Otherwise it would fire an
// event, and could become the cluster that the checks ask.
func (b *builder) leaveOutLaterClusters() error {
	isLater := func(c *inventory.Cluster) bool { return discover.IsLaterType(c.Type) }
	if !b.input.HasStages || !slices.ContainsFunc(b.clusters, isLater) {
		return nil
	}
	hasOthers := len(b.Machines)+len(b.rules.bases) > 0 || b.rules.template != nil ||
		slices.ContainsFunc(b.clusters, func(c *inventory.Cluster) bool { return !isLater(c) })
	if !hasOthers {
		return nil
	}
	named := literalTexts(b.expressions())
	for _, expr := range b.expressions() {
		for _, reference := range expr.Variables() {
			if reference.RootName() == "cluster" && len(reference) > 1 {
				named[keyOf(reference[1])] = true
			}
		}
	}
	b.clusters = slices.DeleteFunc(b.clusters, func(c *inventory.Cluster) bool {
		if !isLater(c) || named[c.Resource] {
			return false
		}
		b.Notes = append(b.Notes, fmt.Sprintf("the cluster %s is no part of this pipeline; to take it in, write kubernetes { cluster = %q }",
			inventory.Printable(c.Resource), c.Resource))
		return true
	})
	return nil
}

// leaveOutLaterMachines drops such a machine if an output or the base stands in for
// it in the applied inventory. That host would otherwise seem to have been removed.
func (b *builder) leaveOutLaterMachines() error {
	isLater := func(m *Machine) bool { return m.Found.OfLaterType && !m.declared() }
	if b.input.Applied == nil || !slices.ContainsFunc(b.Machines, isLater) {
		return nil
	}
	standIns := map[string]bool{}
	for _, host := range b.input.Applied.Hosts {
		if host.Type == "output" || host.Type == "base" {
			standIns[host.Name] = true
			standIns[host.Address] = true
		}
	}
	delete(standIns, "")
	b.Machines = slices.DeleteFunc(b.Machines, func(m *Machine) bool {
		host := m.Host
		// A named output lists the machine under its stand-in's name.
		if !isLater(m) || b.rules.output != "" || !standIns[host.PrivateIP] && !standIns[host.PublicIP] && !standIns[host.MachineName] {
			return false
		}
		b.Ignored = append(b.Ignored, discover.Ignored{Resource: host.Resource, MachineName: host.MachineName, Reason: "an applied host from an output or the base stands for it"})
		return true
	})
	return nil
}

func (b *builder) expressions() []hcl.Expression {
	return slices.Concat(b.rules.expressions(), b.input.Expressions)
}

// Overlooked has a sentence for each type that looks like a machine and is not
// listed because muster does not know it. They are among the Notes too.
func (r *Result) Overlooked() []string {
	fromMachines := slices.ContainsFunc(r.Machines, func(m *Machine) bool { return m.Found != nil && m.Host.Type != "output" && !m.declared() })
	if !fromMachines && len(r.clusters) == 0 || r.rules.output != "" || r.rules.isLegacy() {
		return nil // the hosts come from elsewhere, or there are none and Diagnose has spoken
	}
	var sentences []string
	for _, source := range r.sources {
		sentences = append(sentences, discover.Overlooked(source.Snapshot, r.rules.discovery(source.Name))...)
	}
	return sentences
}

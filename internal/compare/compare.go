// Package compare tells how the inventory that a team uses today differs from
// muster's, and writes the blocks that would close the gap.
//
// Ansible itself reads both inventories, so the variables that are compared are
// those that a play would see.
package compare

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
)

// Input is what to compare.
type Input struct {
	// Path is today's inventory: a file, a folder or a plugin's file.
	Path    string
	Ignore  Ignore
	Ansible Ansible
	// Build makes muster's inventory, with the body of a further inventory block
	// merged into the configuration's. That body may be nil. With direct, it has no routes.
	Build func(amendment hcl.Body, direct bool) (*Built, error)
	// Block is the configuration's inventory block, or nil. Its paths start at Dir.
	Block *hclsyntax.Body
	Dir   string
	// Outputs are those that `output` gives in an expression.
	Outputs map[string]state.Output
	// HasTemplate is set when a template, and no block, decides the hosts and groups.
	HasTemplate bool
	// NeedsBastions is set when the configuration relies on the group bastions,
	// and HasRoutes when it has a route block.
	NeedsBastions, HasRoutes bool
	// Playbooks are the steps'. The group_vars and host_vars beside them, and beside those
	// that they import, count on both sides, since they overrule some of an inventory's variables.
	Playbooks []string
}

// Built is muster's inventory, with its routes and logins.
type Built struct {
	*rules.Result
	VarsDir string
	// Login has the variables of the group all that stand for the ssh block.
	Login inventory.Vars
}

// Ignore names the differences that the operator accepts.
type Ignore struct {
	// Variables and Groups are patterns, as for path.Match.
	Variables, Groups []string
	Order             bool
}

// Check reports a pattern that is not well formed.
func (i Ignore) Check() error {
	for _, pattern := range slices.Concat(i.Variables, i.Groups) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q is not a pattern; use a name, with * for any text", pattern)
		}
	}
	return nil
}

func (i Ignore) covers(d Difference) bool {
	switch d.Kind {
	case Variable:
		return matchesAny(i.Variables, d.Name)
	case Group, Members:
		return matchesAny(i.Groups, d.Name)
	case Order:
		return i.Order || matchesAny(i.Groups, d.Name)
	}
	return false
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // see Check
		return matches
	})
}

// Report is the outcome. It holds no secret.
type Report struct {
	// Hosts, Groups and Variables count what today's inventory has.
	Hosts     int `json:"hosts"`
	Groups    int `json:"groups"`
	Variables int `json:"variables"`

	Differences []Difference `json:"differences"`
	// Ignored are the differences that Input.Ignore covers.
	Ignored []Difference `json:"ignored"`
	// Blocks may be empty. Remaining is what would still differ with them, which
	// was found by building the inventory with them.
	Blocks    string       `json:"blocks"`
	Remaining []Difference `json:"remaining"`
	// Notes are about what differs without changing a host, or could not be compared.
	Notes []string `json:"notes"`
	// Warnings are muster's about its inventory, and Ansible's about today's.
	Warnings []string `json:"warnings"`
}

// comparison is the working state of one Run.
type comparison struct {
	Input
	lister  *lister
	secrecy *secrecy
	// seen has today's inventory as the playbooks in each of lister.views see it.
	seen []*listing
	// login is what Ansible's settings give a host that has none, by variable.
	login map[string]string
}

// Run compares the inventories. It gives an error, and no report, whenever
// Ansible could not read the whole of either.
func Run(ctx context.Context, input Input) (*Report, error) {
	built, err := input.Build(nil, false)
	if err != nil {
		return nil, err
	}
	c := &comparison{Input: input, secrecy: newSecrecy(built)}
	c.lister, err = newLister(input, c.secrecy)
	if err != nil {
		return nil, err
	}
	defer c.lister.close()
	if err := c.readToday(ctx, built); err != nil {
		return nil, err
	}
	found, err := c.measure(ctx, built)
	if err != nil {
		return nil, err
	}
	report := c.report(found)
	if len(report.Differences) == 0 {
		return report, nil
	}
	closed := &closer{comparison: c, outcome: found}
	if err := closed.close(ctx); err != nil {
		return nil, err
	}
	if err := closed.remeasure(ctx); err != nil {
		return nil, err
	}
	report.Blocks = closed.draft.text(c.Block)
	report.Remaining = closed.differences
	report.Notes = append(report.Notes, closed.notes...)
	return report, nil
}

func (c *comparison) readToday(ctx context.Context, built *Built) error {
	if err := c.lister.learnVaults(ctx, built.VarsDir); err != nil {
		return err
	}
	for _, view := range c.lister.views {
		today, err := c.lister.today(ctx, view)
		if err != nil {
			return err
		}
		if len(today.hosts) == 0 {
			return fmt.Errorf("there is nothing to compare with, since Ansible finds no host in %s; see why with `ansible-inventory -i %[1]s --list`", c.Path)
		}
		c.seen = append(c.seen, today)
		c.secrecy.learnLogins(today)
	}
	if len(built.Login) == 0 {
		return nil
	}
	var err error
	c.login, err = c.lister.settingsLogin(ctx)
	return err
}

// outcome is one of muster's inventories, set against today's.
type outcome struct {
	built                *Built
	today, muster        *listing
	pairs                *pairs
	differences, ignored []Difference
}

// measure stops at the first playbook folder that sees a difference.
func (c *comparison) measure(ctx context.Context, built *Built) (*outcome, error) {
	c.secrecy.learn(built)
	var o *outcome
	for i, view := range c.lister.views {
		muster, err := c.lister.muster(ctx, built, view)
		if err != nil {
			return nil, err
		}
		o = c.weigh(built, c.seen[i], muster)
		// This takes Ansible two more runs, and cannot change the verdict otherwise.
		if len(o.differences) == 0 {
			if err := c.weighLocalhost(ctx, o, view); err != nil {
				return nil, err
			}
		}
		if len(o.differences) > 0 {
			break
		}
	}
	return o, nil
}

func (c *comparison) weigh(built *Built, today, muster *listing) *outcome {
	o := &outcome{built: built, today: today, muster: muster, pairs: pair(today, built), differences: []Difference{}, ignored: []Difference{}}
	variables := c.withoutSameLogin(o, differVariables(today, muster, o.pairs.listed, c.secrecy))
	c.sortInto(o, slices.Concat(differHosts(o), differGroups(o), variables))
	return o
}

func (c *comparison) sortInto(o *outcome, found []Difference) {
	for _, d := range found {
		if c.Ignore.covers(d) {
			o.ignored = append(o.ignored, d)
		} else {
			o.differences = append(o.differences, d)
		}
	}
}

func (c *comparison) report(o *outcome) *Report {
	r := &Report{
		Hosts: len(o.today.hosts), Groups: len(o.today.groupNames()), Variables: len(o.today.variableNames()),
		Differences: o.differences, Ignored: o.ignored, Remaining: []Difference{}, Notes: []string{},
		Warnings: append(append([]string{}, o.built.Warnings...), c.lister.warnings...),
	}
	if others := c.lister.companions(); len(others) > 0 {
		r.Warnings = append(r.Warnings, "ansible.cfg also gives Ansible "+prose.List(others, 8)+", which was not compared; copy them all into one folder, and compare that")
	}
	empty := slices.DeleteFunc(o.muster.groupNames(), func(name string) bool {
		return o.today.groups[name] != nil || len(o.muster.members(name)) > 0
	})
	if len(empty) > 0 {
		r.Notes = append(r.Notes, "muster's inventory also has these groups, with no hosts: "+prose.List(empty, 8))
	}
	if names := readersOfInventoryPath(o.today); len(names) > 0 {
		r.Notes = append(r.Notes, "templates are compared as text, but inventory_dir and inventory_file are another path in muster's runs; check "+prose.List(names, 8))
	}
	return r
}

func readersOfInventoryPath(l *listing) []string {
	names := map[string]bool{}
	for _, vars := range l.vars {
		for name, value := range vars {
			eachLeaf(value, func(leaf any) {
				if text, _ := leaf.(inventory.Jinja); strings.Contains(string(text), "inventory_dir") || strings.Contains(string(text), "inventory_file") {
					names[name] = true
				}
			})
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func eachLeaf(value any, visit func(leaf any)) {
	inventory.MapLeaves(value, func(leaf any) any {
		visit(leaf)
		return nil
	})
}

package onboard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/inventory"
)

// aimSteps keeps each step to the hosts that its playbook runs on today. If that
// is in doubt for one, all become comments, since the later may rely on it.
func (f *fitting) aimSteps() {
	var doubts []string
	for i := range f.steps {
		s := &f.steps[i]
		if doubt := f.aim(s); doubt != "" {
			doubts = append(doubts, fmt.Sprintf("%s: %s.", filepath.Base(s.playbook.Path), doubt))
		}
	}
	if len(doubts) > 0 {
		f.HasSteps = false
		f.open("The steps are comments, since they could run on other hosts than today. Settle these, as with `hosts`, and uncomment them all.\n%s",
			strings.Join(doubts, "\n"))
	}
}

// aim sets a step's hosts, or says why it cannot.
func (f *fitting) aim(s *step) (doubt string) {
	c := s.command
	isRun := c.Playbook != nil && c.Origin <= repo.InScript
	isForAll := hasPattern(s.playbook, func(text string) bool {
		return slices.ContainsFunc(strings.FieldsFunc(text, isSeparator), func(term string) bool { return term == inventory.All || term == "*" })
	})
	runs := slices.DeleteFunc(slices.Clone(f.project.Commands), func(other repo.Command) bool { return other.Playbook != s.playbook || !isBeside(other, c) })
	where := f.shown(c.File)

	s.hosts = literalLimit(c)
	switch {
	case c.Limit == "":
	case s.hosts != "" && slices.ContainsFunc(runs, func(other repo.Command) bool { return other.Limit != c.Limit }):
		return where + " runs it with several limits"
	case s.hosts == "" && (isRun || isForAll):
		return where + " runs it with a --limit that could not be copied"
	}
	for _, name := range f.unknownExtraVars(c) {
		if hasPattern(s.playbook, func(text string) bool {
			return strings.Contains(text, "{{") && (name == unnamed || strings.Contains(text, name))
		}) {
			return where + " chooses its hosts with -e, which extra_vars can do too"
		}
	}
	if f.hasUnknownFilter {
		return f.shown(f.today.Path) + " has filters that were not carried over, which `exclude` in the inventory block can do too"
	}
	if others := f.companions(c); len(others) > 0 {
		return "Ansible is also given " + prose.List(others, 5) + "; copy the inventories into one folder, and run init again"
	}
	if other := f.otherInventory(runs); other != "" && isRun {
		return where + " runs it with the inventory " + f.shown(other)
	}
	if !isForAll || s.hosts != "" {
		return ""
	}
	if !slices.ContainsFunc(runs, func(c repo.Command) bool { return !c.ListsHosts() }) && len(runs) > 0 {
		return f.aimAtListed(s, runs)
	}
	return f.aimWithoutToday(s)
}

// literalLimit is empty for a variable, a file and a manual's example.
func literalLimit(c repo.Command) string {
	if !repo.IsLiteral(c.Limit) || strings.HasPrefix(c.Limit, "@") || c.Origin == repo.InManual {
		return ""
	}
	return c.Limit
}

func isSeparator(r rune) bool { return strings.ContainsRune(":, ", r) }

func hasPattern(p *repo.Playbook, wanted func(text string) bool) bool {
	return slices.ContainsFunc(p.WithImports(), func(p *repo.Playbook) bool {
		return slices.ContainsFunc(p.Patterns, func(pattern repo.Pattern) bool { return wanted(pattern.Text) })
	})
}

// companions are the inventories that Ansible reads along with today's.
func (f *fitting) companions(c repo.Command) (others []string) {
	paths := c.InventoryPaths
	if len(c.Inventories) == 0 {
		for _, name := range f.project.Config.Inventories() {
			paths = append(paths, ansiblecfg.LocalPath(f.project.Dir, name))
		}
	}
	for _, path := range paths {
		if path != f.today.Path && slices.Contains(paths, f.today.Path) && (filekind.IsFile(path) || filekind.IsFolder(path)) {
			others = append(others, f.shown(path))
		}
	}
	return others
}

// otherInventory is the inventory that the commands give, unless that is today's,
// or today's counterpart in another environment.
func (f *fitting) otherInventory(runs []repo.Command) (other string) {
	for _, c := range runs {
		for _, path := range c.InventoryPaths {
			if f.today.Path != "" && (repo.Within(path, f.today.Path) || repo.Within(f.today.Path, path)) {
				return ""
			}
			if environment := f.environmentOf(path); environment == "" || sameEnvironment(environment, f.environmentOf(f.today.Path)) {
				other = path
			}
		}
	}
	return other
}

// aimAtListed is for a playbook whose `all` is the hosts that -i lists.
func (f *fitting) aimAtListed(s *step, runs []repo.Command) (doubt string) {
	var names []string
	for _, host := range f.Inventory.Hosts {
		if slices.ContainsFunc(runs, func(c repo.Command) bool { return f.lists(c, host) }) {
			names = append(names, host.Name)
		}
	}
	isEachKnown := !slices.ContainsFunc(runs, func(c repo.Command) bool {
		return !slices.ContainsFunc(f.Inventory.Hosts, func(host *inventory.Host) bool { return f.lists(c, host) })
	})
	switch {
	case isEachKnown:
	case len(f.Inventory.Hosts) == 1 && !f.listsItsKind(runs, f.Inventory.Hosts[0]):
		// The address came by way of something else, and can only be this machine's.
		return ""
	default:
		return f.shown(s.command.File) + " runs it on the hosts that its -i lists"
	}
	// A group also has the machines that are made later.
	for _, c := range candidatesIn(f.Inventory) {
		if c.child != "" && slices.Equal(slices.Sorted(slices.Values(c.hosts)), slices.Sorted(slices.Values(names))) {
			s.hosts = c.child
			return ""
		}
	}
	if len(names) < len(f.Inventory.Hosts) {
		s.hosts = strings.Join(names, ",")
		f.open("The step for %s names its hosts, %s, so it will not run on a new one.", filepath.Base(s.playbook.Path), prose.List(names, 5))
	}
	return ""
}

// lists reports whether a command's -i has the host.
func (f *fitting) lists(c repo.Command, host *inventory.Host) bool {
	isInRoot := f.isInRoot(c)
	return slices.ContainsFunc(c.Machines, func(address string) bool {
		return isInRoot && (host.Resource == address || strings.HasPrefix(host.Resource, address+"["))
	})
}

// listsItsKind reports whether a command's -i has any resource of the host's type.
func (f *fitting) listsItsKind(runs []repo.Command, host *inventory.Host) bool {
	return slices.ContainsFunc(runs, func(c repo.Command) bool {
		return f.isInRoot(c) && slices.ContainsFunc(c.Machines, func(address string) bool { return strings.HasPrefix(address, host.Type+".") })
	})
}

// isInRoot reports whether the addresses in a command are those of the only state.
func (f *fitting) isInRoot(c repo.Command) bool {
	return len(f.stacks) == 1 && filepath.Dir(c.File) == f.absolute(f.lead().from)
}

// aimWithoutToday is for `all` when the state's machines take the place of a list
// of hosts. If they are more, some were not in that list.
func (f *fitting) aimWithoutToday(s *step) (doubt string) {
	listed := len(f.today.Static.Hosts)
	if f.followsToday || listed == 0 || len(f.Inventory.Hosts) <= listed {
		return ""
	}
	if len(f.Inventory.Hosts)-len(f.Inventory.Members(inventory.Bastions)) == listed {
		s.hosts = inventory.All + ":!" + inventory.Bastions
		return ""
	}
	return fmt.Sprintf("it runs on all, which is %s in %s and %s in the state", hostCount(f.today.Static), f.shown(f.today.Path), hostCount(f.Inventory))
}

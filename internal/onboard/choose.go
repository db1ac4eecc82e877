package onboard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// choose settles which states, which project and which inventory belong together.
func (f *fitting) choose(candidates []*stack) error {
	// An installer's preset brings its own steps, and a cluster alone has no hosts for a playbook.
	lead := candidates[0].members[0]
	onlyClusters := len(candidates) == 1 && lead.hasHosts() && len(lead.Machines) == 0
	if !isInstaller(f.Preset) && !onlyClusters {
		if err := f.chooseProject(candidates); err != nil {
			return err
		}
	}
	if err := f.chooseStacks(candidates); err != nil {
		return err
	}
	if f.project != nil {
		if err := f.chooseEnvironment(); err != nil {
			return err
		}
		if err := f.chooseInventory(); err != nil {
			return err
		}
	}
	for _, s := range f.stacks {
		if !s.given || f.project != nil && s.from != "-" {
			f.found("Terraform", "%s", f.describe(s))
		}
	}
	if lead := f.stacks[0]; lead.given && f.Workspace == "" {
		if names := repo.Workspaces(lead.from); len(names) > 1 {
			f.open("The source follows the selected workspace. To reconcile each on its own, set workspaces = %s in it.", hcltext.Texts(names))
		}
	}
	return nil
}

func isInstaller(preset string) bool { return preset != "" && preset != rules.LegacyPreset }

// overlap weighs the hosts of an inventory that are machines of a state. An address
// counts for more than a name, which another environment may have too.
func overlap(static *inventory.Inventory, m *member) int {
	if m.Reading == nil || static == nil {
		return 0
	}
	weights := map[string]int{}
	for _, machine := range m.Machines {
		weights[machine.Host.Name] = 1
		for _, address := range []string{machine.Host.Address, machine.Host.PrivateIP, machine.Host.PublicIP} {
			weights[address] = addressWeight
		}
	}
	delete(weights, "")
	total := 0
	for _, host := range static.Hosts {
		total += max(weights[host.Name], weights[host.Address])
	}
	return total
}

const addressWeight = 1000

// evidence weighs what shows that a project configures a stack's machines.
func (f *fitting) evidence(p *repo.Project, s *stack) int {
	best := 0
	for _, m := range s.members {
		for _, inv := range p.Inventories {
			best = max(best, overlap(inv.Static, m))
		}
		for _, written := range f.inventoriesOf(m) {
			if repo.Within(p.Dir, written.path) {
				best = max(best, overlap(written.static, m))
			}
		}
	}
	return best
}

func (f *fitting) distance(p *repo.Project, s *stack) int {
	return repo.Distance(p.Dir, f.absolute(s.from))
}

func (f *fitting) chooseProject(candidates []*stack) error {
	type ranked struct {
		*repo.Project
		evidence, distance int
	}
	var projects []ranked
	for _, p := range f.repo.Projects {
		r := ranked{p, 0, f.distance(p, candidates[0])}
		for _, s := range candidates {
			r.evidence = max(r.evidence, f.evidence(p, s))
			r.distance = min(r.distance, f.distance(p, s))
		}
		projects = append(projects, r)
	}
	if len(projects) == 0 {
		return nil
	}
	slices.SortStableFunc(projects, func(a, b ranked) int {
		return cmp.Or(order(a.Dir == f.Here, b.Dir == f.Here), b.evidence-a.evidence, order(a.HasConfig, b.HasConfig), a.distance-b.distance)
	})
	f.project = projects[0].Project
	if len(projects) == 1 || f.project.Dir == f.Here || projects[0].evidence >= projects[1].evidence+addressWeight {
		return nil
	}
	var dirs []string
	for _, p := range projects {
		dirs = append(dirs, f.shown(p.Dir))
	}
	choice, asked, err := f.ask("Which folder has the playbooks for these machines?", dirs)
	if !asked {
		f.open("There are playbooks in %s too. To take those instead, run init in their folder.", prose.List(dirs[1:], 5))
	}
	f.project = projects[choice].Project
	return err
}

// chooseStacks takes the states whose machines today's inventory has. Without such
// evidence it takes those nearest to the project, as the layers of one system.
func (f *fitting) chooseStacks(candidates []*stack) error {
	weight := func(s *stack) int {
		if f.project == nil {
			return 0
		}
		return min(f.evidence(f.project, s), addressWeight)
	}
	distance := func(s *stack) int {
		if f.project == nil {
			return repo.Distance(f.Here, f.absolute(s.from))
		}
		return f.distance(f.project, s)
	}
	rank := func(a, b *stack) int { return cmp.Or(weight(b)-weight(a), distance(a)-distance(b)) }
	slices.SortStableFunc(candidates, rank)
	lead := candidates[0]
	isSure := weight(lead) == addressWeight
	var others []string
	for _, s := range candidates {
		if s == lead || canJoin(lead, s) && (isSure && weight(s) == addressWeight || !isSure && distance(s) == distance(lead)) {
			f.stacks = append(f.stacks, s)
		} else {
			others = append(others, f.describe(s))
		}
	}
	if len(candidates) == 1 || isSure && len(others) == 0 {
		return nil
	}
	if f.Ask == nil || isSure {
		if len(others) > 0 {
			f.open("These states are left out: %s. Add a source block for any that the same playbooks configure.", prose.Join(others, "; ", 5))
		}
		return nil
	}
	var answers [][]*stack
	var choices []string
	if len(f.stacks) > 1 {
		answers = append(answers, f.stacks)
	}
	for _, s := range candidates {
		answers = append(answers, []*stack{s})
	}
	for _, stacks := range answers {
		var parts []string
		for _, s := range stacks {
			parts = append(parts, f.describe(s))
		}
		choices = append(choices, strings.Join(parts, ", with "))
	}
	choice, err := f.Ask("Which states have the machines?", choices)
	f.stacks = answers[choice]
	return err
}

// canJoin reports whether two stacks can be sources of one pipeline.
func canJoin(lead, other *stack) bool {
	a, b := slices.Sorted(slices.Values(lead.environments())), slices.Sorted(slices.Values(other.environments()))
	return slices.Equal(a, b) || slices.Equal(b, []string{""})
}

// chooseEnvironment narrows the pipeline to one environment if each has an
// inventory of its own, because a pipeline has one vars_dir and one inventory block.
func (f *fitting) chooseEnvironment() error {
	members := f.stacks[0].members
	fit := func(m *member) (best int) {
		for _, inv := range f.project.Inventories {
			best = max(best, overlap(inv.Static, m))
		}
		return best
	}
	has := func(m *member, wanted func(repo.Inventory) bool) bool {
		return slices.ContainsFunc(f.project.Inventories, func(inv repo.Inventory) bool { return f.isFor(inv, m.environment) && wanted(inv) })
	}
	isNamed := func(inv repo.Inventory) bool { return inv.Named }
	slices.SortStableFunc(members, func(a, b *member) int {
		return cmp.Or(order(has(a, isNamed), has(b, isNamed)), order(fit(a) >= addressWeight, fit(b) >= addressWeight))
	})
	if len(members) == 1 || !slices.ContainsFunc(members, func(m *member) bool { return has(m, func(repo.Inventory) bool { return true }) }) {
		return nil
	}
	choice, _, err := f.ask("Each environment has its own inventory, and so gets its own file. Which is this one for?", f.stacks[0].environments())
	if err != nil {
		return err
	}
	var commands []string
	for i, m := range members {
		if i == choice {
			continue
		}
		commands = append(commands, "  "+shellquote.Join("muster", "init", "--pipeline", m.environment, "--workspace", m.environment))
	}
	f.open("Each environment has its own inventory, so this file is for %s alone. For the others:\n%s", members[choice].environment, strings.Join(commands, "\n"))
	for _, s := range f.stacks {
		if i := slices.Index(s.environments(), members[choice].environment); i >= 0 {
			s.keep(s.members[i])
		}
	}
	return nil
}

func (f *fitting) chooseInventory() error {
	lead := f.lead()
	// Another environment's variables are worse than none.
	candidates := slices.DeleteFunc(slices.Clone(f.project.Inventories), func(inv repo.Inventory) bool {
		return lead.environment != "" && f.environmentOf(inv.Path) != "" && !f.isFor(inv, lead.environment) && overlap(inv.Static, lead) < addressWeight
	})
	if len(candidates) == 0 {
		return nil
	}
	rank := func(a, b repo.Inventory) int {
		return cmp.Or(order(f.isFor(a, lead.environment), f.isFor(b, lead.environment)),
			order(overlap(a.Static, lead) >= addressWeight, overlap(b.Static, lead) >= addressWeight), order(a.Named, b.Named))
	}
	slices.SortStableFunc(candidates, rank)
	f.today = candidates[0]
	var paths []string
	for _, inv := range candidates {
		if rank(f.today, inv) == 0 && (inv.Path == f.today.Path || !repo.Within(f.today.Path, inv.Path)) {
			paths = append(paths, f.shown(inv.Path))
		}
	}
	if len(paths) == 1 {
		return nil
	}
	choice, asked, err := f.ask("Which inventory has these machines today?", paths)
	if !asked {
		f.open("The inventory was taken to be %s. If Ansible is also given %s, compare with that too.", paths[0], prose.List(paths[1:], 5))
	}
	f.today = candidates[slices.IndexFunc(candidates, func(inv repo.Inventory) bool { return inv.Path == filepath.Join(f.Here, paths[choice]) })]
	return err
}

package onboard

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/localhost"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/inventory"
)

// gap is a name in a play's `hosts` that matches nothing.
type gap struct {
	name, pattern, place string
	// asToday is set when it matches nothing in today's inventory either.
	asToday bool
}

// checkPatterns builds the configuration's inventory, and holds the playbooks against it.
func (f *fitting) checkPatterns(ctx context.Context) error {
	if f.lead().Reading == nil {
		return nil
	}
	built, err := f.finalInventory(ctx)
	if err != nil {
		return err
	}
	gaps := f.gaps(built.Inventory)
	const most = 20
	var idle []string
	for _, g := range gaps {
		guesses := guess(strings.TrimSuffix(g.name, "*"), f.Inventory, len(gaps) == 1)
		if g.asToday && (len(guesses) == 0 || guesses[0].score < 4) {
			idle = append(idle, g.name+" ("+g.place+")")
		} else if err := f.offer(g, guesses); err != nil {
			return err
		}
	}
	if len(idle) > 0 {
		f.open("These hosts: patterns match nothing, as they do today: %s.", strings.Join(idle, ", "))
	}
	if f.Ask != nil {
		if built, err = f.finalInventory(ctx); err != nil {
			return err
		}
	}
	f.takeWarnings(built)
	for _, m := range f.stacks[0].members[1:] {
		built, err := f.build(ctx, m.environment)
		if err != nil {
			f.open("In %s the inventory block does not fit: %v", m.environment, err)
			continue
		}
		others := slices.DeleteFunc(namesOf(f.gaps(built.Inventory)), func(name string) bool { return slices.Contains(namesOf(gaps), name) })
		if len(others) > 0 {
			f.open("In %s, these match nothing: %s.", m.environment, prose.List(others, most))
		}
	}
	return nil
}

func namesOf(gaps []gap) (names []string) {
	for _, g := range gaps {
		names = append(names, g.name)
	}
	return names
}

// gaps looks at the steps' playbooks first. It passes over what only Ansible can
// judge: templates, and groups that a play makes.
func (f *fitting) gaps(inv *inventory.Inventory) (gaps []gap) {
	var playbooks []*repo.Playbook
	for _, s := range f.steps {
		playbooks = append(playbooks, s.playbook.WithImports()...)
	}
	playbooks = append(playbooks, f.project.Playbooks()...)
	today := f.today.Static
	if f.today.IsDynamic() || overlap(today, f.lead()) == 0 {
		today = nil
	}
	var made []string
	for _, p := range playbooks {
		made = append(made, p.Makes...)
	}
	isMade := func(name string) bool {
		return slices.ContainsFunc(made, func(pattern string) bool {
			isMatch, _ := path.Match(pattern, name)
			return isMatch
		})
	}
	for _, p := range playbooks {
		for _, pattern := range p.Patterns {
			if strings.Contains(pattern.Text, "{{") {
				continue
			}
			for _, name := range emptyTerms(pattern.Text, inv, today) {
				if !isMade(name) && !slices.Contains(namesOf(gaps), name) {
					gaps = append(gaps, gap{name, pattern.Text, fmt.Sprintf("%s:%d", f.shown(p.Path), pattern.Line), today != nil && !matches(name, today)})
				}
			}
		}
	}
	return gaps
}

// emptyTerms lists the parts of a pattern that match no host, or else the pattern if
// it matches none as a whole. Beside parts that match, one that today's inventory
// leaves empty too is optional.
func emptyTerms(text string, inv, today *inventory.Inventory) (names []string) {
	pattern, err := inventory.ParsePattern(text)
	if err != nil || slices.ContainsFunc(pattern.Terms(), localhost.IsName) && len(pattern.Terms()) == 1 {
		return nil
	}
	isEmpty := len(pattern.Select(inv)) == 0 && !slices.ContainsFunc(pattern.Terms(), localhost.IsName)
	for _, term := range pattern.Terms() {
		isOptional := !isEmpty && today != nil && !matches(term, today)
		if !matches(term, inv) && !isOptional {
			names = append(names, term)
		}
	}
	if isEmpty && len(names) == 0 {
		return []string{text}
	}
	return names
}

func matches(text string, inv *inventory.Inventory) bool {
	pattern, err := inventory.ParsePattern(text)
	return err != nil || localhost.IsName(text) || len(pattern.Select(inv)) > 0
}

// offer asks about the block that is likely meant, or writes it as a comment.
func (f *fitting) offer(g gap, guesses []candidate) error {
	problem := fmt.Sprintf("hosts: %s (%s) matches nothing.", g.pattern, g.place)
	if g.name != g.pattern {
		problem = fmt.Sprintf("In hosts: %s (%s), %s matches nothing.", g.pattern, g.place, g.name)
	}
	if g.asToday {
		problem = strings.TrimSuffix(problem, ".") + ", as it does today."
	}
	name := strings.TrimSuffix(g.name, "*")
	if !isGroupName(name) || name == inventory.All || strings.Contains(f.settings, "group "+hcltext.Quote(name)+" {") {
		f.open("%s", problem)
		return nil
	}
	if f.Ask != nil && f.canReread() && len(guesses) > 0 {
		choices := []string{"none of these"}
		for _, g := range guesses {
			choices = append(choices, g.label())
		}
		choice, err := f.Ask(problem+" Which hosts are meant?", choices)
		if err != nil {
			return err
		}
		if choice > 0 {
			f.settings += "\n" + guesses[choice-1].block(name)
			return nil
		}
	}
	if len(guesses) == 0 || guesses[0].score == 0 {
		block := candidate{condition: `contains(["HOST"], host.name)`}.block(name)
		f.open("%s Say which hosts are meant:\n%s", problem, indent(block))
		f.settings += "\n" + hcltext.Comment(problem+"\n"+block)
		return nil
	}
	problem += " Likely meant: " + prose.List(guesses[0].hosts, 3) + "."
	f.open("%s\n%s", problem, indent(guesses[0].block(name)))
	f.settings += "\n" + hcltext.Comment(problem+"\n"+guesses[0].block(name))
	return nil
}

func indent(block string) string {
	return "  " + strings.ReplaceAll(strings.TrimSuffix(block, "\n"), "\n", "\n  ")
}

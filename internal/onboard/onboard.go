// Package onboard is `muster init`: it fits a first configuration to the states
// and the Ansible project of a repository.
//
// What the repository shows becomes a setting. What is only likely is asked, or
// else written as a comment, since a wrong guess would aim a playbook at the wrong
// machines.
package onboard

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/muster/muster/internal/compare"
	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/templates"
)

// Engine reads states as muster's other commands do. An empty workspace is the selected one.
type Engine interface {
	// Inspect reads a source with no configuration. It gives a *NoStateError where
	// nothing has been applied.
	Inspect(ctx context.Context, from, workspace string) (*Reading, error)
	// Build gives the inventory of a configuration that has not been written yet.
	Build(ctx context.Context, config []byte, workspace string) (*rules.Result, error)
	// Compare sets that inventory against the one at a path.
	Compare(ctx context.Context, config []byte, workspace, path string, noJump bool) (*compare.Report, error)
}

// Reading is one state, and the inventory that it gives by itself.
type Reading struct {
	Snapshot *state.Snapshot
	*rules.Result
}

// NoStateError says that a source has no state yet.
type NoStateError struct{ Reason string }

func (e *NoStateError) Error() string { return e.Reason }

// Options are the command line. Here and Dir are absolute.
type Options struct {
	// Here is where the search starts, and Dir is where the file will be.
	Here, Dir string
	// Source is empty to look for one, and "-" for a pipe.
	Source                    string
	Workspace, Preset, Output string
	// Muster starts a command that uses the file.
	Muster string
	// Ask returns the index of the choice that the user takes. The first is the
	// default. Ask is nil when there is nobody to ask.
	Ask func(question string, choices []string) (int, error)
}

// Outcome is the configuration, and what to tell its reader. Paths in the messages
// start at Options.Here.
type Outcome struct {
	Text      []byte
	Inventory *inventory.Inventory
	// Found says what was taken from where. Open is what the user still has to settle.
	Found, Open, Warnings []string
	// Compare is the command that shows whether anything would change, or empty.
	Compare  string
	HasSteps bool
}

// fitting is the working state of one Run.
type fitting struct {
	Options
	Outcome
	engine Engine
	repo   *repo.Repository

	// stacks are the sources. The first leads.
	stacks  []*stack
	project *repo.Project
	// today is the inventory in use, which has no Path if none was found.
	today repo.Inventory
	// followsToday is set once the inventory block gives today's hosts, and
	// hasUnknownFilter if a plugin leaves out machines that the block does not.
	followsToday, hasUnknownFilter bool
	steps                          []step

	login login
	jump  bool
	// settings is the body of the inventory block.
	settings string
}

// Run writes nothing.
func Run(ctx context.Context, engine Engine, options Options) (*Outcome, error) {
	f := &fitting{Options: options, engine: engine, repo: survey(options.Here)}
	f.today.Static = &inventory.Inventory{}
	for _, problem := range f.repo.Problems {
		f.warn("%v", problem)
	}
	candidates, err := f.findStacks(ctx)
	if err != nil {
		return nil, err
	}
	if err := f.choose(candidates); err != nil {
		return nil, err
	}
	f.Inventory = &inventory.Inventory{}
	if lead := f.lead(); lead.Reading != nil {
		f.Inventory = lead.Inventory
	}
	if f.project != nil {
		if err := f.fitProject(ctx); err != nil {
			return nil, err
		}
	} else if lead := f.lead(); lead.Reading != nil {
		f.takeWarnings(lead.Result)
	}
	f.Text, err = f.text()
	return &f.Outcome, err
}

// survey widens the search to the whole checkout when it is started in the
// Terraform or the Ansible half of one.
func survey(here string) *repo.Repository {
	found := repo.Survey(here)
	if top := repo.Top(here); top != here && (len(found.Projects) == 0) != (len(found.Roots) == 0) {
		return repo.Survey(top)
	}
	return found
}

func (f *fitting) fitProject(ctx context.Context) error {
	f.found("Ansible", "%s", f.shown(f.project.Dir))
	if err := f.chooseSteps(); err != nil {
		return err
	}
	if err := f.fitInventory(ctx); err != nil {
		return err
	}
	f.noteAccess()
	if err := f.checkPatterns(ctx); err != nil {
		return err
	}
	f.aimSteps()
	return nil
}

func (f *fitting) text() ([]byte, error) {
	starter := templates.Starter{Preset: f.Preset, Output: f.Output, Inventory: f.Inventory}
	starter.SourceName, starter.From, starter.Workspace, starter.Sections.Sources = f.sources()
	if lead := f.lead(); lead.Reading != nil && !lead.hasHosts() {
		starter.Suggestions = discover.Suggest(lead.Snapshot)
	}
	if f.project != nil {
		starter.Sections.Inventory = f.settings
		starter.Sections.Access = f.accessText()
		starter.Sections.Steps = f.stepsText()
	}
	return starter.Text()
}

func (f *fitting) takeWarnings(built *rules.Result) {
	f.Warnings = append(f.Warnings, built.Warnings...)
	if err := built.Check(); err != nil {
		f.warn("%v", err)
	}
}

// ask gives the default, and says so, when there is nobody to ask.
func (f *fitting) ask(question string, choices []string) (choice int, asked bool, err error) {
	if f.Ask == nil {
		return 0, false, nil
	}
	choice, err = f.Ask(question, choices)
	return choice, true, err
}

func (f *fitting) found(what, format string, args ...any) {
	f.Found = append(f.Found, fmt.Sprintf("%-10s %s", what, fmt.Sprintf(format, args...)))
}

func (f *fitting) open(format string, args ...any) {
	f.Open = append(f.Open, fmt.Sprintf(format, args...))
}

func (f *fitting) warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// shown is a path for a message.
func (f *fitting) shown(path string) string { return relative(f.Here, path) }

// setting is a path for the configuration, in quotes.
func (f *fitting) setting(path string) string { return hcltext.Quote(f.written(path)) }

// written keeps a path outside the repository from depending on where the checkout is.
func (f *fitting) written(path string) string {
	if repo.Within(repo.Top(f.Here), path) {
		return relative(f.Dir, path)
	}
	if home, _ := homedir.Expand("~"); filepath.IsAbs(home) && repo.Within(home, path) {
		return filepath.Join("~", relative(home, path))
	}
	return path
}

func relative(dir, path string) string {
	if relative, err := filepath.Rel(dir, path); err == nil {
		return relative
	}
	return path
}

func hostCount(inv *inventory.Inventory) string { return prose.Count(len(inv.Hosts), "host") }

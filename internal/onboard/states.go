package onboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/inventory"
)

// member is one state. Its Reading is nil before the first apply.
type member struct {
	// from is an absolute path, or else the source as it was given.
	from, workspace string
	// environment is what its workspace or its path calls it, or empty.
	environment string
	hasCode     bool
	*Reading
}

func (m *member) hasHosts() bool {
	return m.Reading != nil && len(m.Machines)+len(m.Inventory.Clusters) > 0
}

// stack is one source block: a state, or the environments of the same code.
type stack struct {
	// from has workspaceMark where the members' paths differ.
	from    string
	members []*member
	// given is set for the source that the command line names or implies.
	given bool
}

const workspaceMark = "${workspace}"

func (f *fitting) lead() *member { return f.stacks[0].members[0] }

func (s *stack) environments() []string {
	var names []string
	for _, m := range s.members {
		names = append(names, m.environment)
	}
	return names
}

// findStacks reads the source that was given, else the current folder's state, as
// every command does. Only if that has no hosts does it read the repository's others.
func (f *fitting) findStacks(ctx context.Context) ([]*stack, error) {
	own := &member{from: cmp.Or(f.Source, "."), workspace: f.Workspace}
	own.environment = cmp.Or(f.Workspace, f.environmentOf(f.absolute(own.from)))
	given := []*stack{{from: own.from, members: []*member{own}, given: true}}
	var err error
	own.Reading, err = f.engine.Inspect(ctx, own.from, f.Workspace)
	noState, isMissing := errors.AsType[*NoStateError](err)
	if err != nil && (!isMissing || !filekind.IsFolder(own.from)) {
		return nil, err
	}
	if f.Source == "" && !own.hasHosts() {
		members, reasons := f.readRoots(ctx)
		if slices.ContainsFunc(members, (*member).hasHosts) {
			return f.stacksOf(slices.DeleteFunc(members, func(m *member) bool { return !m.hasHosts() })), nil
		}
		if isMissing && len(members) > 0 {
			// Of states with no known machine, the largest may have one of an unknown type.
			largest := slices.MaxFunc(members, func(a, b *member) int { return len(a.Snapshot.Types) - len(b.Snapshot.Types) })
			return f.stacksOf([]*member{largest}), nil
		}
		if isMissing && f.Preset == "" && !repo.HasCode(f.Here) {
			return nil, f.noState(reasons)
		}
	}
	if isMissing {
		// People write the configuration before their first apply, too.
		f.warn("%s", noState.Reason)
	}
	return given, nil
}

func (f *fitting) noState(reasons []string) error {
	text := "found no Terraform state in or below " + f.repo.Dir + ", so nothing was written"
	if f.repo.Incomplete {
		text += "; there were too many files to look at all"
	}
	if len(reasons) > 0 {
		text += "\n" + prose.Join(reasons, "\n", 8)
	}
	return errors.New(text + "\nName a state file, a URL or a Terraform folder: muster init SOURCE. A folder need not be applied yet.")
}

// readRoots gives the states that can be read, and why the other roots have none.
func (f *fitting) readRoots(ctx context.Context) (members []*member, reasons []string) {
	var unread []string
	for _, root := range f.repo.Roots {
		workspaces := root.Workspaces
		environment := f.environmentOf(root.Path)
		switch {
		case f.Workspace != "" && environment != f.Workspace:
			workspaces = []string{f.Workspace}
		case len(workspaces) == 0:
			workspaces = []string{""}
		}
		for _, workspace := range workspaces {
			reading, err := f.engine.Inspect(ctx, root.Path, workspace)
			if err == nil {
				members = append(members, &member{root.Path, workspace, cmp.Or(workspace, environment), root.HasCode, reading})
				continue
			}
			reason := strings.ReplaceAll(err.Error(), f.Here+string(filepath.Separator), "")
			// Of a missing state's message, only the advice at its end says anything here.
			if _, advice, found := strings.Cut(reason, "does not exist; "); found {
				reason = advice
			}
			reason = f.shown(root.Path) + ": " + reason
			reasons = append(reasons, reason)
			if _, isMissing := errors.AsType[*NoStateError](err); !isMissing || strings.Contains(reason, "has a backend") {
				unread = append(unread, reason)
			}
		}
	}
	if len(unread) > 0 {
		f.warn("passed over what could not be read:\n%s", prose.Join(unread, "\n", 5))
	}
	return members, reasons
}

// stacksOf puts environments together, and leaves out a stray copy of a state.
func (f *fitting) stacksOf(members []*member) []*stack {
	slices.SortStableFunc(members, func(a, b *member) int { return order(a.hasCode, b.hasCode) })
	var stacks []*stack
	var kept []*member
	for _, m := range members {
		if slices.ContainsFunc(kept, func(other *member) bool { return !m.hasCode && sharesMachine(m.Inventory, other.Inventory) }) {
			continue
		}
		kept = append(kept, m)
		from := m.from
		if m.workspace == "" && m.environment != "" {
			from = f.withWorkspace(m.from, m.environment)
		}
		if i := slices.IndexFunc(stacks, func(s *stack) bool { return s.from == from }); i >= 0 {
			stacks[i].members = append(stacks[i].members, m)
		} else {
			stacks = append(stacks, &stack{from: from, members: []*member{m}})
		}
	}
	for _, s := range stacks {
		if len(s.members) == 1 {
			s.keep(s.members[0])
		}
	}
	return stacks
}

// keep narrows a stack to one of its environments.
func (s *stack) keep(m *member) {
	s.members = []*member{m}
	s.from = m.from
}

func sharesMachine(a, b *inventory.Inventory) bool {
	instances := map[string]bool{}
	for _, host := range a.Hosts {
		instances[host.Instance()+" "+host.Address] = true
	}
	return slices.ContainsFunc(b.Hosts, func(host *inventory.Host) bool { return instances[host.Instance()+" "+host.Address] })
}

// order sorts what holds before what does not.
func order(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (f *fitting) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.Here, path)
}

// canReread is false for a pipe, and before the first apply.
func (f *fitting) canReread() bool {
	info, err := os.Stat(f.lead().from)
	return f.lead().Reading != nil && f.Source != "-" && (err != nil || info.IsDir() || info.Mode().IsRegular())
}

func (f *fitting) describe(s *stack) string {
	text := f.sourceText(s, f.Here)
	if len(s.members) > 1 || s.members[0].workspace != "" {
		text += " (" + strings.Join(s.environments(), ", ") + ")"
	}
	if lead := s.members[0]; len(s.members) == 1 && lead.Reading != nil {
		text += fmt.Sprintf(": %s", hostCount(lead.Inventory))
	}
	return text
}

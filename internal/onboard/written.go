package onboard

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/format"
)

// written is an inventory that Terraform makes, and that the state therefore holds.
type written struct {
	discover.Offer
	// path is the file that Terraform writes it to, or empty.
	path string
	// static has no hosts if the text is in an unusual attribute.
	static *inventory.Inventory
}

// inventoriesOf has those first that are written into the repository.
func (f *fitting) inventoriesOf(m *member) (found []written) {
	if m.Reading == nil {
		return nil
	}
	for _, offer := range m.Offers {
		w := written{Offer: offer, static: &inventory.Inventory{}}
		content := m.Snapshot.Outputs[offer.Name].Value
		for _, resource := range m.Snapshot.Resources {
			if resource.Address != offer.Name {
				continue
			}
			content = resource.Attributes["content"]
			if filename, _ := inventory.Reveal(resource.Attributes["filename"]).(string); filename != "" {
				w.path = f.fileOf(m, filename)
			}
		}
		text, _ := inventory.Reveal(content).(string)
		if static, err := format.ParseTrusted(offer.Name, []byte(text)); err == nil {
			w.static = static
		}
		found = append(found, w)
	}
	slices.SortStableFunc(found, func(a, b written) int { return order(repo.Within(f.repo.Dir, a.path), repo.Within(f.repo.Dir, b.path)) })
	return found
}

// fileOf finds a file that Terraform wrote. An absolute name may be from another
// checkout, so the longest ending of it that fits this one is taken.
func (f *fitting) fileOf(m *member, name string) string {
	dir := f.absolute(m.from)
	if filekind.IsFile(dir) {
		dir = filepath.Dir(dir)
	}
	if !filepath.IsAbs(name) {
		return filepath.Join(dir, name)
	}
	parts := strings.Split(name, "/")
	for i := 1; i < len(parts)-1 && !repo.Within(f.repo.Dir, name); i++ {
		if path := filepath.Join(f.repo.Dir, filepath.Join(parts[i:]...)); filekind.IsFolder(filepath.Dir(path)) {
			return path
		}
	}
	return name
}

// writtenInventory is the state's inventory, if that is the one that Ansible is given today.
func (f *fitting) writtenInventory() (*written, error) {
	all := f.inventoriesOf(f.lead())
	if len(all) == 0 || f.Output != "" || f.Preset != "" || f.today.IsDynamic() {
		return nil, nil
	}
	hostsToday := len(f.today.Static.Hosts)
	inToday := slices.DeleteFunc(slices.Clone(all), func(w written) bool { return f.today.Path == "" || !repo.Within(f.today.Path, w.path) })
	if len(inToday) == 1 && (inToday[0].path == f.today.Path || isAlone(inToday[0].path, f.today.Path)) {
		inToday[0].path = f.today.Path
		return &inToday[0], nil
	}
	// Today's inventory is another one, or has more to it. Comparing will tell.
	if hostsToday > 0 && (len(inToday) > 0 || f.today.Named || overlap(f.today.Static, f.lead()) >= addressWeight) {
		return nil, nil
	}
	choice := 0
	if len(all) > 1 {
		var names []string
		for _, w := range all {
			names = append(names, w.Name)
		}
		var asked bool
		var err error
		if choice, asked, err = f.ask("Which of the state's inventories is Ansible given?", names); err != nil {
			return nil, err
		}
		if !asked {
			f.open("The inventory was taken to be %s. The state also holds %s.", names[0], prose.List(names[1:], 5))
		}
	}
	w := &all[choice]
	hasOwnVariables := w.path != "" && ansiblecfg.VarsFolder(w.path) != ""
	if f.today.Named || hostsToday == 0 && f.today.Path != "" && !hasOwnVariables {
		// A script puts the text there, and the variables lie beside it.
		w.path = f.today.Path
	}
	return w, nil
}

// isAlone reports whether an inventory folder has no other file.
func isAlone(file, folder string) bool {
	entries, _ := os.ReadDir(folder)
	return !slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && filepath.Join(folder, entry.Name()) != file
	})
}

func (f *fitting) useWritten(w *written) {
	f.found("Inventory", "%s, in the state", w.Name)
	f.settings += "\n# The inventory that Terraform makes.\n" + w.Setting + " = " + w.Expression + "\n"
	f.today.Static = w.static
	f.followsToday = true
}

// useTemplate takes today's inventory as a template, if each ${NAME} in it is an
// output, and reports whether it did.
func (f *fitting) useTemplate(ctx context.Context) bool {
	if f.lead().Reading == nil || !f.canReread() || f.Output != "" || f.Preset != "" {
		return false
	}
	usable := slices.DeleteFunc(slices.Clone(f.project.Templates), func(t repo.Template) bool {
		return f.today.Path != "" && t.Path != f.today.Path || slices.ContainsFunc(t.Names, func(name string) bool {
			return f.lead().Snapshot.Outputs[name].Value == nil
		})
	})
	if len(usable) != 1 {
		return false
	}
	before := f.settings
	path := usable[0].Path
	if i := slices.IndexFunc(usable[0].Names, func(name string) bool { return f.lead().Snapshot.Outputs[name].Value == "" }); i >= 0 {
		f.open("%s is filled in from the output %s, which is empty. Run `terraform apply -refresh-only`, and then init again.", f.shown(path), usable[0].Names[i])
		return false
	}
	if dir := ansiblecfg.VarsFolder(path); dir != "" && f.today.Path == "" {
		f.useVariables(dir)
	}
	f.settings += "\n# Terraform's outputs fill it in.\ntemplate = " + f.setting(path) + "\n"
	if _, err := f.build(ctx, f.stacks[0].workspaceOf(f.lead())); err != nil {
		f.settings = before
		f.open("%s names Terraform's outputs, but is no template that muster can fill in: %v", f.shown(path), err)
		return false
	}
	f.found("Inventory", "%s, filled in from the outputs", f.shown(path))
	f.followsToday = true
	return true
}

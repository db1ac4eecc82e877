package onboard

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/compare"
	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// fitInventory writes the inventory block so that the playbooks see what they see today.
func (f *fitting) fitInventory(ctx context.Context) error {
	written, err := f.writtenInventory()
	if err != nil {
		return err
	}
	if written != nil && written.path != "" {
		f.today.Path = written.path
	}
	static := f.today.Static
	if written != nil {
		static = written.static
	}
	varsDir := ""
	if f.today.Path != "" {
		varsDir = ansiblecfg.VarsFolder(f.today.Path)
	}
	if varsDir != "" {
		f.useVariables(varsDir)
	}
	f.login = f.ownLogin()
	f.jump = f.needsJump(static, varsDir)
	if filekind.IsFile(f.today.Path) || filekind.IsFolder(f.today.Path) {
		f.Compare = f.compareCommand(static, varsDir)
	}
	switch {
	case written != nil:
		f.useWritten(written)
		return nil
	case f.useTemplate(ctx):
		f.Compare = ""
		return nil
	case f.Compare == "":
		return nil
	case f.today.IsDynamic():
		return f.followDynamic(ctx)
	case len(static.Hosts) == 0 && (filekind.IsFolder(f.today.Path) || isBlank(f.today.Path)):
		f.Compare = ""
		return nil
	}
	f.found("Inventory", "%s", f.shown(f.today.Path))
	_, err = f.takeBlocks(ctx)
	return err
}

func (f *fitting) useVariables(dir string) {
	f.settings = "# Its group_vars and host_vars go with muster's inventory.\nvars_dir = " + f.setting(dir) + "\n"
	f.found("Variables", "group_vars and host_vars in %s", f.shown(dir))
}

// compareCommand accepts what the ssh and bastion blocks add.
func (f *fitting) compareCommand(static *inventory.Inventory, varsDir string) string {
	words := []string{"compare"}
	if len(f.stacks[0].members) > 1 {
		words = append(words, "--workspace", f.lead().environment)
	}
	if f.jump {
		words = append(words, "--no-jump")
	}
	resolver := inventory.NewResolver(static, varsdir.Read(varsDir))
	added := slices.DeleteFunc(f.flagVariables(), func(name string) bool {
		return len(static.Hosts) > 0 && !slices.ContainsFunc(static.Hosts, func(host *inventory.Host) bool {
			_, isSet := resolver.Setting(host, name)
			return !isSet
		})
	})
	if len(added) > 0 {
		words = append(words, "--ignore-var", strings.Join(added, ","))
	}
	if f.jump && static.Group(inventory.Bastions) == nil {
		words = append(words, "--ignore-group", inventory.Bastions)
	}
	return f.Muster + " " + shellquote.Join(append(words, f.shown(f.today.Path))...)
}

// followDynamic runs no plugin or script unasked, since those call a cloud.
func (f *fitting) followDynamic(ctx context.Context) error {
	f.found("Inventory", "%s, which runs a plugin or a script", f.shown(f.today.Path))
	if f.onlyDeclares() {
		f.settings += "\n# As the plugin does, list only what the ansible_* resources declare.\nonly_declared = true\n"
		return nil
	}
	if f.canReread() {
		choice, _, err := f.ask("Run "+f.shown(f.today.Path)+" now, to take its names, groups and variables?", []string{"no", "yes"})
		if err != nil {
			return err
		}
		if choice == 1 {
			if done, err := f.takeBlocks(ctx); done || err != nil {
				return err
			}
		}
	}
	exclude, isWhole := pluginExclusion(f.today.Plugins)
	f.hasUnknownFilter = !isWhole
	f.settings += pluginSettings(f.today.Plugins, exclude)
	f.open("%s was not run, so its names and variables are not carried over. `%s` runs it, and prints the blocks for them.",
		f.shown(f.today.Path), f.Compare)
	return nil
}

func isBlank(path string) bool {
	text, _ := textfile.Read(path)
	return len(bytes.TrimSpace(text)) == 0
}

// trustJinja keeps the templates of an inventory in the state, which Ansible evaluates today.
func (f *fitting) trustJinja(built *rules.Result) bool {
	if len(built.LiteralTemplates) == 0 || strings.Contains(f.settings, "trust_jinja") {
		return false
	}
	f.settings += "\n# {{ }} in the state's inventory stays Jinja. Let no text that others control reach it.\ntrust_jinja = true\n"
	return true
}

// finalInventory completes the inventory block, and gives what it builds.
func (f *fitting) finalInventory(ctx context.Context) (*rules.Result, error) {
	workspace := f.stacks[0].workspaceOf(f.lead())
	built, err := f.build(ctx, workspace)
	if err == nil && f.trustJinja(built) {
		built, err = f.build(ctx, workspace)
	}
	if err == nil {
		f.Inventory = built.Inventory
	}
	return built, err
}

// workspaceOf is what the command line would choose a member by.
func (s *stack) workspaceOf(m *member) string {
	if len(s.members) > 1 {
		return m.environment
	}
	return ""
}

// build gives the inventory of the file as it stands.
func (f *fitting) build(ctx context.Context, workspace string) (*rules.Result, error) {
	if !f.canReread() {
		return f.lead().Result, nil
	}
	text, err := f.text()
	if err != nil {
		return nil, err
	}
	return f.engine.Build(ctx, text, workspace)
}

func (f *fitting) compare(ctx context.Context) (*compare.Report, error) {
	text, err := f.text()
	if err != nil {
		return nil, err
	}
	return f.engine.Compare(ctx, text, f.stacks[0].workspaceOf(f.lead()), f.today.Path, f.jump)
}

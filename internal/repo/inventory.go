package repo

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
)

// Inventory is a file or folder that the team may give Ansible today.
type Inventory struct {
	Path string
	// Named is set if ansible.cfg or a command names it. It need not exist then, as
	// when Terraform writes it.
	Named bool
	// Static has the hosts and groups of its plain files.
	Static *inventory.Inventory
	// Plugins and Scripts are the files that Ansible would run something for.
	Plugins []Plugin
	Scripts []string

	problems []error
	// isOdd is set when a file is meant as an inventory, but only Ansible can read it.
	isOdd bool
}

// Template is an inventory with ${NAME} for each of the Names.
type Template struct {
	Path  string
	Names []string
}

// Plugin is the file of an inventory plugin.
type Plugin struct {
	Name        string         `yaml:"plugin"`
	Compose     map[string]any `yaml:"compose"`
	KeyedGroups []KeyedGroup   `yaml:"keyed_groups"`
	// LeadingSeparator is true when nil.
	LeadingSeparator *bool `yaml:"leading_separator"`
	// Others has the remaining options.
	Others map[string]any `yaml:",inline"`
}

// KeyedGroup makes a group for each value of a host's variable.
type KeyedGroup struct {
	Key, Prefix string
	// Separator is "_" when nil.
	Separator *string
}

// IsDynamic reports whether reading the inventory runs a plugin or a script.
func (i Inventory) IsDynamic() bool { return len(i.Plugins)+len(i.Scripts) > 0 }

var (
	inventoryName   = regexp.MustCompile(`(?i)hosts|inventor|\.ini$|(aws_ec2|azure_rm|gcp|gcp_compute|hcloud|openstack|proxmox)\.ya?ml$|^(production|staging)$`)
	inventoryFolder = regexp.MustCompile(`(?i)^(inventory|inventories|environments|envs|hosts)$`)
	sampleName      = regexp.MustCompile(`(?i)sample|example|\.(bak|dist|orig|j2|tpl|tmpl|tftpl|tf|md)$`)
)

func (r *Repository) findInventories(p *Project, files []string) []Inventory {
	var found []Inventory
	add := func(path string, named bool) {
		if slices.ContainsFunc(found, func(other Inventory) bool { return other.Path == path }) {
			return
		}
		inv := Inventory{Path: path, Named: named, Static: &inventory.Inventory{}}
		inv.read(path)
		if named || inv.isOdd || len(inv.Static.Hosts) > 0 || inv.IsDynamic() || ansiblecfg.VarsFolder(path) == path {
			found = append(found, inv)
			r.Problems = append(r.Problems, inv.problems...)
		}
	}
	for _, name := range p.Config.Inventories() {
		add(ansiblecfg.LocalPath(p.Dir, name), true)
	}
	for i, c := range p.Commands {
		for _, name := range c.Inventories {
			if path := first([]string{cmp.Or(c.Dir, p.Dir), filepath.Dir(c.File), r.Dir}, []string{name}, filekind.Exists); IsLiteral(name) && path != "" {
				add(path, true)
				p.Commands[i].InventoryPaths = append(p.Commands[i].InventoryPaths, path)
			}
		}
	}
	// Without an ansible.cfg, the inventory may lie at the top.
	for _, file := range slices.Concat(files, filesIn(r.Dir)) {
		if path := inventoryOf(file, r.Dir); path != "" {
			add(path, false)
		}
	}
	return found
}

// findTemplates lists the inventories in which something fills in ${NAME} before Ansible reads them.
func findTemplates(files []string, top string) []Template {
	var found []Template
	for _, file := range files {
		if inventoryOf(file, top) != file {
			continue
		}
		t := Template{Path: file}
		for _, match := range templateName.FindAllSubmatch(readText(file), -1) {
			t.Names = append(t.Names, string(match[1]))
		}
		if len(t.Names) > 0 {
			found = append(found, t)
		}
	}
	return found
}

var templateName = regexp.MustCompile(`\$\{(\w+)\}`)

// inventoryOf names the inventory that a file may be or belong to, by convention.
func inventoryOf(file, top string) string {
	relative, _ := filepath.Rel(top, file)
	parts := strings.Split(relative, string(filepath.Separator))
	if slices.ContainsFunc(parts, sampleName.MatchString) {
		return ""
	}
	inFolder := slices.ContainsFunc(parts[:len(parts)-1], inventoryFolder.MatchString)
	if i := slices.IndexFunc(parts, func(part string) bool { return part == "group_vars" || part == "host_vars" }); i >= 0 {
		// All that git has of an inventory that is generated may be its variables.
		if dir := filepath.Join(top, filepath.Join(parts[:i]...)); inFolder && len(filesIn(dir)) == 0 {
			return dir
		}
		return ""
	}
	if inFolder && hasExtension(file, "", ".ini", ".yml", ".yaml", ".json") || inventoryName.MatchString(filepath.Base(file)) && !hasExtension(file, ".sh", ".py") {
		return file
	}
	return ""
}

var pluginKey = regexp.MustCompile(`(?m)^plugin *:`)

// read passes over what is no inventory, as Ansible does in a folder.
func (i *Inventory) read(path string) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	if info.IsDir() {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			name := entry.Name()
			// A link to a folder could lead in a circle.
			if inner := filepath.Join(path, name); (entry.IsDir() || filekind.IsFile(inner)) && !strings.HasPrefix(name, ".") && name != "group_vars" && name != "host_vars" {
				i.read(inner)
			}
		}
		return
	}
	text := readText(path)
	switch {
	// An executable that is no text may be muster itself.
	case IsProgram(path), text == nil && info.Size() > 0 && info.Mode()&0o111 != 0:
		i.Scripts = append(i.Scripts, path)
	case pluginKey.Match(text):
		var plugin Plugin
		if err := yaml.Unmarshal(text, &plugin); err != nil {
			i.problems = append(i.problems, fmt.Errorf("%s was not read whole: %w", path, err))
		}
		i.Plugins = append(i.Plugins, plugin)
	case i.Named || format.LooksLikeInventory(text):
		if static, err := format.ParseTrusted(path, text); err == nil {
			i.Static.Hosts = append(i.Static.Hosts, static.Hosts...)
			i.Static.Groups = append(i.Static.Groups, static.Groups...)
		} else {
			i.isOdd = true
		}
	}
}

func filesIn(dir string) []string {
	var files []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); filekind.IsFile(path) {
			files = append(files, path)
		}
	}
	return files
}

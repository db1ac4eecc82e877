package repo

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/filekind"
)

// Project is a folder in which the team runs Ansible.
type Project struct {
	Dir string
	// Config is empty if there is no ansible.cfg, or none that can be read.
	Config    ansiblecfg.File
	HasConfig bool
	// Entries are the playbooks that no other imports.
	Entries []*Playbook
	// Commands run its playbooks. Terraform's come first, and then the outermost file's.
	Commands []Command
	// Inventories has first those that ansible.cfg or a command names.
	Inventories []Inventory
	Templates   []Template
	// Requirements are Galaxy's files, the outermost first.
	Requirements []string
	// Venv is a virtualenv that has Ansible, or empty.
	Venv string
	// UsesVault is set if anything in the project is encrypted. VaultFile is the file
	// of its password, which need not exist, or empty.
	UsesVault bool
	VaultFile string
}

func (r *Repository) findProjects(files []string, playbooks []*Playbook, commands []Command) []*Project {
	imported := map[*Playbook]bool{}
	for _, p := range playbooks {
		for _, other := range p.Imports {
			imported[other] = true
		}
	}
	var projects []*Project
	for _, playbook := range playbooks {
		if imported[playbook] {
			continue
		}
		dir := r.projectDir(playbook.Path)
		i := slices.IndexFunc(projects, func(p *Project) bool { return p.Dir == dir })
		if i < 0 {
			i = len(projects)
			projects = append(projects, &Project{Dir: dir})
		}
		projects[i].Entries = append(projects[i].Entries, playbook)
	}
	for _, p := range projects {
		playbooks := p.Playbooks()
		p.Commands = slices.DeleteFunc(slices.Clone(commands), func(c Command) bool { return !slices.Contains(playbooks, c.Playbook) })
		r.describe(p, slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !Within(p.Dir, file) }))
	}
	return projects
}

// projectDir is the nearest folder above a playbook that has an ansible.cfg.
// Without one it is the playbook's own folder, or the one that holds playbooks/.
func (r *Repository) projectDir(playbook string) string {
	own := filepath.Dir(playbook)
	for dir := own; Within(r.Dir, dir); dir = filepath.Dir(dir) {
		if filekind.IsFile(configIn(dir)) {
			return dir
		}
		if dir == r.Dir {
			break
		}
	}
	for dir := own; dir != r.Dir; dir = filepath.Dir(dir) {
		if slices.Contains([]string{"playbooks", "playbook", "plays"}, filepath.Base(dir)) {
			return filepath.Dir(dir)
		}
	}
	return own
}

// Playbooks lists the entries and all that they import.
func (p *Project) Playbooks() []*Playbook {
	var all []*Playbook
	for _, entry := range p.Entries {
		for _, playbook := range entry.WithImports() {
			if !slices.Contains(all, playbook) {
				all = append(all, playbook)
			}
		}
	}
	return all
}

func (r *Repository) describe(p *Project, files []string) {
	p.Config, _ = ansiblecfg.Parse("", nil) // an empty file has no mistake
	if filekind.IsFile(configIn(p.Dir)) {
		if cfg, err := ansiblecfg.Read(configIn(p.Dir)); err != nil {
			r.Problems = append(r.Problems, err)
		} else {
			p.Config = cfg
			p.HasConfig = true
		}
	}
	p.Inventories = r.findInventories(p, files)
	p.Templates = findTemplates(files, r.Dir)
	for _, name := range []string{"roles/requirements.yml", "roles/requirements.yaml"} {
		// The search does not enter roles/.
		files = append(files, filepath.Join(p.Dir, name))
	}
	for _, file := range append(files, filepath.Join(r.Dir, "requirements.yml")) {
		if isRequirements(file) && !slices.Contains(p.Requirements, file) {
			p.Requirements = append(p.Requirements, file)
		}
	}
	p.Venv = first([]string{p.Dir, r.Dir}, []string{".venv", "venv"}, func(dir string) bool {
		return filekind.IsFile(filepath.Join(dir, "bin", "ansible-playbook"))
	})
	r.findVault(p, files)
}

var (
	requirementsName  = regexp.MustCompile(`requirements?.*\.ya?ml$`)
	requirementsEntry = regexp.MustCompile(`(?m)^(roles|collections) *:|^- *(src|name) *:`)
	vaultHeader       = regexp.MustCompile(`(?m)^\s*\$ANSIBLE_VAULT;`)
)

func isRequirements(file string) bool {
	if !requirementsName.MatchString(filepath.Base(file)) {
		return false
	}
	text := readText(file)
	return requirementsEntry.Match(text) && !playStart.Match(text)
}

func (r *Repository) findVault(p *Project, files []string) {
	p.UsesVault = slices.ContainsFunc(files, func(file string) bool {
		return hasExtension(file, "", ".yml", ".yaml", ".json", ".vault") && vaultHeader.Match(readText(file))
	})
	if named := p.Config.Get("defaults", "vault_password_file"); named != "" {
		p.VaultFile = ansiblecfg.LocalPath(p.Dir, named)
		return
	}
	for _, c := range p.Commands {
		p.UsesVault = p.UsesVault || c.AsksVault
		if path := ansiblecfg.LocalPath(cmp.Or(c.Dir, p.Dir), c.VaultFile); IsLiteral(c.VaultFile) && filekind.IsFile(path) {
			p.VaultFile = path
			return
		}
	}
	for _, file := range slices.Concat(files, filesIn(r.Dir)) {
		if p.UsesVault && vaultFileName.MatchString(filepath.Base(file)) && !vaultHeader.Match(readText(file)) {
			p.VaultFile = file
			return
		}
	}
}

var vaultFileName = regexp.MustCompile(`(?i)^\.?(ansible[._-])?vault[._-]?(pass|password|pwd|pw|key|secret)([._-]file)?(\.txt|\.sh|\.py)?$`)

// IsProgram reports whether a file is a script, whose output Ansible takes for its content.
func IsProgram(file string) bool { return bytes.HasPrefix(readText(file), []byte("#!")) }

// first gives the first of the names, in the first of the folders, that is wanted.
func first(dirs, names []string, wanted func(path string) bool) string {
	for _, dir := range dirs {
		for _, name := range names {
			if path := filepath.Join(dir, name); wanted(path) {
				return path
			}
		}
	}
	return ""
}

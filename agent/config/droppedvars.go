package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/attr"
)

// droppedVars warns of the group_vars and host_vars beside the inventory that a
// step's ansible.cfg names. muster's inventory takes that one's place, so without
// vars_dir they are not read. A run warns too, also of a project that is not here.
func (p *Pipeline) droppedVars(e *attr.Evaluation) []string {
	if p.Rules.VarsDir != "" || p.Rules.NeedsWorkspace() {
		return nil
	}
	var warnings, seen []string
	for _, stage := range p.Stages {
		if stage.Type != Ansible {
			continue
		}
		for _, folder := range stage.unreadVarsFolders(e.Block(stage.node)) {
			if slices.Contains(seen, folder) {
				continue
			}
			seen = append(seen, folder)
			setting, _ := filepath.Rel(p.Dir, folder) // both are absolute
			at := stage.node.DefRange()
			warnings = append(warnings, fmt.Sprintf("%s:%d: the group_vars and host_vars in %s are not read, since muster replaces "+
				"the inventory that ansible.cfg names; set vars_dir = %q in the inventory block", at.Filename, at.Start.Line, folder, setting))
		}
	}
	return warnings
}

func (s *Stage) unreadVarsFolders(r reader) []string {
	unknowns := r.Eval.Unknowns
	upload := r.Path("upload")
	dir := localPath(cmp.Or(upload, s.dir), r.Block("options").Text("cwd"))
	namesInventory := ansiblecfg.NamesInventory(r.Texts("args"))
	playbook := localPath(dir, r.Text("playbook"))
	if upload == "" && !s.ansibleIsLocal || namesInventory || r.Eval.Unknowns != unknowns {
		return nil
	}
	cfg, err := ansiblecfg.Read(filepath.Join(dir, ansiblecfg.Name))
	if err != nil {
		return nil // a run reports a file that is wrong
	}
	var folders []string
	for _, inventory := range cfg.Inventories() {
		if folder := ansiblecfg.VarsFolder(ansiblecfg.LocalPath(dir, inventory)); folder != "" && folder != filepath.Dir(playbook) {
			folders = append(folders, folder)
		}
	}
	return folders
}

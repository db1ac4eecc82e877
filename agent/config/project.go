package config

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Project is how a pipeline uses Ansible, as far as this machine can tell.
type Project struct {
	// Inventory is the inventory block, or nil.
	Inventory *hclsyntax.Body
	HasRoutes bool
	// Playbooks has the file of each Ansible step, or "" where that is not known.
	Playbooks []string
	// Venv is an absolute path, or empty.
	Venv          string
	VaultPassword string
}

// Project passes over what cannot be evaluated, such as a password in a file that
// only the service has.
func (p *Pipeline) Project(scope *Scope) Project {
	var project Project
	if p.Path == "" {
		return project
	}
	if block := findBlock(p.file, "inventory"); block != nil {
		project.Inventory = block.Body
	}
	project.HasRoutes = findBlock(p.file, "route") != nil
	ansible := p.reader(scope, "ansible").Block("ansible")
	project.Venv = ansible.Path("venv")
	project.VaultPassword = ansible.Text("vault_password")
	for _, stage := range p.Stages {
		if stage.Type != Ansible {
			continue
		}
		r := stage.reader(scope, nil)
		r.Eval.AllowUnknown = true
		playbook := ""
		for _, file := range stage.neededFiles(r) {
			if file.attribute == "playbook" && !r.Eval.Problems.HasErrors() {
				playbook = file.path
			}
		}
		project.Playbooks = append(project.Playbooks, playbook)
	}
	return project
}

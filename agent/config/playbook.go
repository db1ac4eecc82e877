package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/provision/ansible"
)

// Playbook is one that no step names, as `muster run` takes it.
type Playbook struct {
	// Path starts at Dir, which starts at Upload. Either may be empty.
	Path   string   `json:"path"`
	Dir    string   `json:"dir,omitempty"`
	Upload string   `json:"upload,omitempty"`
	Ignore []string `json:"ignore,omitempty"`
	// Runner is that of the step whose upload holds the playbook.
	Runner string `json:"runner,omitempty"`
}

// FindPlaybook reads the argument of `muster run`, and gives nil if it looks like no
// playbook. One that lies in a step's upload is run as part of that folder, with its
// roles and its ansible.cfg. Any other that is on this machine is run in its own folder.
func (p *Pipeline) FindPlaybook(name string, scope *Scope) *Playbook {
	path, err := filepath.Abs(name)
	if info, missing := os.Stat(path); err != nil || missing != nil || info.IsDir() {
		extension := filepath.Ext(name)
		isOnBastion := p.Bastion == OnBastion && (extension == ".yml" || extension == ".yaml")
		if isOnBastion || ansible.IsCollectionPlaybook(name) {
			return &Playbook{Path: name}
		}
		return nil
	}
	for _, stage := range p.Stages {
		if stage.Type != Ansible {
			continue
		}
		upload := stage.Upload(scope)
		if within, err := filepath.Rel(upload, path); upload != "" && err == nil && filepath.IsLocal(within) {
			return &Playbook{Path: "./" + within, Upload: upload, Ignore: stage.Ignore, Runner: stage.Runner}
		}
	}
	file := "./" + filepath.Base(path)
	if p.Bastion != OnBastion {
		return &Playbook{Path: file, Dir: filepath.Dir(path)}
	}
	// Nobody has chosen this folder for uploading, and it may well be Terraform's.
	terraform := []string{"*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json", ".terragrunt-cache/"}
	return &Playbook{Path: file, Upload: filepath.Dir(path), Ignore: slices.Concat(terraform, []string{"*.hcl", ".env"}, p.keyNames(scope))}
}

// keyNames are those of the files that muster logs in with.
func (p *Pipeline) keyNames(scope *Scope) []string {
	names := []string{"id_rsa", "id_ecdsa", "id_ed25519"}
	access, err := p.Access(scope)
	if err != nil {
		return names // connecting fails for the same reason
	}
	for _, file := range []string{access.SSH.KeyFile, cmp.Or(access.Bastion, &Bastion{}).KeyFile} {
		if file != "" {
			names = append(names, filepath.Base(file))
		}
	}
	return names
}

// WithPlaybook returns the pipeline with one more step, which runs the playbook by hand.
func (p *Pipeline) WithPlaybook(playbook *Playbook) (*Pipeline, *Stage, error) {
	text := fmt.Sprintf("step %s {\ntype = \"ansible\"\non = [\"manual\"]\nplaybook = %s\nignore = %s\n",
		hcltext.Quote(p.unusedName(playbook.Path)), hcltext.Quote(playbook.Path), hcltext.Texts(playbook.Ignore))
	if playbook.Upload != "" {
		text += "upload = " + hcltext.Quote(playbook.Upload) + "\n"
	}
	if playbook.Runner != "" {
		text += "runner = " + hcltext.Quote(playbook.Runner) + "\n"
	}
	text += "options {\nstore_result = false\ncwd = " + hcltext.Quote(playbook.Dir) + "\n}\n}\n"
	file, diags := parse([]byte(text), playbook.Path)
	if diags.HasErrors() {
		return nil, nil, newError(diags, nil)
	}
	e := newEvaluation(&hcl.EvalContext{Functions: rules.Functions(p.Dir)}, p.Dir)
	stage := p.decodeStage(e.Block(file.Blocks[0]))
	if e.Problems.HasErrors() {
		return nil, nil, newError(e.Problems, nil)
	}
	return p.WithStep(stage), stage, nil
}

// WithStep returns the pipeline with this step in place of any of its name.
func (p *Pipeline) WithStep(step *Stage) *Pipeline {
	with := *p
	with.Stages = slices.Clone(p.Stages)
	if at := slices.Index(with.Stages, p.Step(step.Name)); at >= 0 {
		with.Stages[at] = step
	} else {
		with.Stages = append(with.Stages, step)
	}
	return &with
}

// unusedName makes a step's name of a playbook's.
func (p *Pipeline) unusedName(path string) string {
	name := strings.TrimSpace(filepath.Base(path))
	if !validName(name) {
		name = "playbook"
	}
	for p.Step(name) != nil {
		name += "_"
	}
	return name
}

// ProjectDir is where Ansible finds the project's settings on this machine: in dir if
// that has an ansible.cfg, else where the first playbook step starts, else in dir after all.
func (p *Pipeline) ProjectDir(dir string, scope *Scope) string {
	if _, err := os.Stat(filepath.Join(dir, "ansible.cfg")); err == nil {
		return dir
	}
	for _, stage := range p.Stages {
		if stage.Type != Ansible {
			continue
		}
		r := stage.reader(scope, nil)
		r.Eval.AllowUnknown = true
		upload := r.Path("upload")
		start := localPath(cmp.Or(upload, p.Dir), r.Block("options").Text("cwd"))
		if _, err := os.Stat(start); err == nil && (upload != "" || stage.ansibleIsLocal) {
			return start
		}
	}
	return dir
}

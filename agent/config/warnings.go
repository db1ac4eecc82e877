package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/provision/ansible"
)

// Warnings lists what is valid, but will not work on this machine as it is now.
func (p *Pipeline) Warnings() []string {
	var warnings []string
	for _, workspace := range p.Workspaces() {
		variant, err := p.In(workspace)
		if err != nil {
			return []string{err.Error()} // a file has gone since Load
		}
		for _, warning := range variant.warningsIn(workspace) {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

func (p *Pipeline) warningsIn(workspace string) []string {
	var warnings []string
	// With no other variables, whatever depends on the state fails and is passed over.
	ctx := &hcl.EvalContext{Functions: rules.Functions(p.Dir)}
	if workspace != "" {
		ctx.Variables = map[string]cty.Value{"workspace": cty.StringVal(workspace)}
	}
	e := newEvaluation(ctx, p.Dir)
	e.AllowUnknown = true
	for _, stage := range p.Stages {
		e.Problems = nil
		for _, file := range stage.neededFiles(e.Block(stage.node)) {
			if _, err := os.Stat(file.path); err != nil && !e.Problems.HasErrors() {
				at := stage.node.Body.Attributes[file.attribute].NameRange
				warnings = append(warnings, fmt.Sprintf("%s:%d: %s names %s, which is not there", at.Filename, at.Start.Line, file.attribute, file.path))
			}
		}
	}
	for _, stage := range p.Stages {
		if upload := e.Block(stage.node).Path("upload"); upload != "" {
			if warning := stage.uploadWarning(upload); warning != "" {
				warnings = append(warnings, warning)
			}
		}
	}
	warnings = append(warnings, p.droppedVars(e)...)
	for _, notify := range p.Notify {
		if notify.URL == "" && notify.URLFile == "" {
			warnings = append(warnings, fmt.Sprintf("%s: the url of notify %q is empty, so nothing would be sent; is its variable set?",
				p.file.SrcRange.Filename, cmp.Or(notify.Name, notify.Format)))
		}
	}
	return warnings
}

// neededFiles lists the paths that must exist here for a step to run.
func (s *Stage) neededFiles(r reader) []localFile {
	files := s.readFiles(r, nil)
	if s.Type != Ansible {
		return files
	}
	if ansible.IsCollectionPlaybook(r.Text("playbook")) {
		return slices.DeleteFunc(files, func(file localFile) bool { return file.attribute == "playbook" })
	}
	if playbook := uploadedPlaybook(r); playbook != "" {
		files = append(files, localFile{"playbook", playbook})
	}
	return files
}

// uploadedPlaybook gives the local path of a playbook that lies within the step's
// upload. It is empty if the playbook lies elsewhere, or if that cannot be told.
func uploadedPlaybook(r reader) string {
	unknowns := r.Eval.Unknowns
	upload := r.Path("upload")
	cwd := r.Block("options").Text("cwd")
	playbook := r.Text("playbook")
	if upload == "" || playbook == "" || r.Eval.Unknowns != unknowns {
		return ""
	}
	within := filepath.Join(cwd, playbook)
	if isAnchored(cwd) || isAnchored(playbook) || !filepath.IsLocal(within) {
		return ""
	}
	if _, err := os.Stat(upload); err != nil {
		// The upload gets a warning of its own.
		return ""
	}
	return filepath.Join(upload, within)
}

func isAnchored(path string) bool {
	return filepath.IsAbs(path) || path == "~" || strings.HasPrefix(path, "~/")
}

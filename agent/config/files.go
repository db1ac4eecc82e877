package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory/rules"
)

// Files lists the absolute local paths whose content is part of a step: upload,
// watch, and a playbook that is read from this machine. A path may be a folder,
// and may be missing.
func (s *Stage) Files(scope *Scope) ([]string, error) {
	if s.IsCheck {
		return nil, nil
	}
	r := s.reader(scope, nil)
	r.Eval.AllowUnknown = true
	var paths []string
	for _, file := range s.readFiles(r) {
		paths = append(paths, file.path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), errorOf(r, nil)
}

// localFile is a path and the attribute that names it.
type localFile struct{ attribute, path string }

func (s *Stage) readFiles(r reader) []localFile {
	var files []localFile
	upload := r.Path("upload")
	if upload != "" {
		files = append(files, localFile{"upload", upload})
	}
	for _, pattern := range r.Texts("watch") {
		path := localPath(s.dir, pattern)
		matches := []string{path}
		if strings.ContainsAny(pattern, "*?[") {
			if found, _ := filepath.Glob(path); len(found) > 0 {
				matches = found
			}
		}
		for _, match := range matches {
			files = append(files, localFile{"watch", match})
		}
	}
	if s.Type == Ansible && s.ansibleIsLocal && !r.Has("upload") {
		unknowns := r.Eval.Unknowns
		cwd := localPath(s.dir, r.Block("options").Text("cwd"))
		if playbook := r.Text("playbook"); playbook != "" && r.Eval.Unknowns == unknowns {
			files = append(files, localFile{"playbook", localPath(cwd, playbook)})
		}
	}
	return files
}

// Warnings lists what is valid, but will not work on this machine as it is now.
func (p *Pipeline) Warnings() []string {
	var warnings []string
	// With no variables, whatever depends on the state fails and is passed over.
	e := newEvaluation(&hcl.EvalContext{Functions: rules.Functions(p.Dir)}, p.Dir)
	e.AllowUnknown = true
	for _, stage := range p.Stages {
		e.Problems = nil
		for _, file := range stage.readFiles(e.Block(stage.node)) {
			if _, err := os.Stat(file.path); err != nil && !e.Problems.HasErrors() {
				at := stage.node.Body.Attributes[file.attribute].NameRange
				warnings = append(warnings, fmt.Sprintf("%s:%d: %s names %s, which is not there", at.Filename, at.Start.Line, file.attribute, file.path))
			}
		}
	}
	for _, notify := range p.Notify {
		if notify.URL == "" && notify.URLFile == "" {
			warnings = append(warnings, fmt.Sprintf("%s: the url of notify %q is empty, so nothing would be sent; is its variable set?",
				p.file.SrcRange.Filename, cmp.Or(notify.Name, notify.Format)))
		}
	}
	return warnings
}

package config

import (
	"path/filepath"
	"slices"
	"strings"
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

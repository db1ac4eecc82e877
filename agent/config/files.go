package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/filetree"
)

// Files lists the absolute local paths whose content is part of a step: upload,
// watch, and a playbook that is read from this machine. A path may be a folder,
// and may be missing.
func (s *Stage) Files(scope *Scope) ([]string, error) { return s.FilesExcept(scope, nil) }

// FilesExcept is Files without those matches of a glob that are unwanted, which may be nil.
func (s *Stage) FilesExcept(scope *Scope, unwanted func(match string) bool) ([]string, error) {
	if s.IsCheck {
		return nil, nil
	}
	r := s.reader(scope, nil)
	r.Eval.AllowUnknown = true
	var paths []string
	for _, file := range s.readFiles(r, unwanted) {
		paths = append(paths, file.path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), errorOf(r, nil)
}

// localFile is a path and the attribute that names it.
type localFile struct{ attribute, path string }

func (s *Stage) readFiles(r reader, unwanted func(match string) bool) []localFile {
	var files []localFile
	upload := r.Path("upload")
	if upload != "" {
		files = append(files, localFile{"upload", upload})
	}
	for _, pattern := range r.Texts("watch") {
		path := localPath(s.dir, pattern)
		matches := []string{path}
		if strings.ContainsAny(pattern, "*?[") {
			found, _ := filepath.Glob(path)
			if unwanted != nil {
				found = slices.DeleteFunc(found, unwanted)
			}
			if len(found) > 0 {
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

// Upload is the absolute local folder that a step sends, or empty.
func (s *Stage) Upload(scope *Scope) string {
	r := s.reader(scope, nil, "upload")
	r.Eval.AllowUnknown = true
	return r.Path("upload")
}

func readIgnore(r reader) []string {
	patterns := r.Texts("ignore")
	for _, pattern := range patterns {
		if err := filetree.CheckPattern(pattern); err != nil {
			r.Invalid("ignore", "has a mistake: %v", err)
		}
	}
	return patterns
}

// uploadWarning is empty unless the folder would send files that git ignores.
func (s *Stage) uploadWarning(upload string) string {
	rules := filetree.Rules{Ignore: s.Ignore, Dir: s.dir}
	tree, err := rules.Read(upload)
	if err != nil {
		return "" // the caller has looked for a folder that is missing
	}
	return rules.GitIgnoredWarning(s.Name, upload, tree)
}

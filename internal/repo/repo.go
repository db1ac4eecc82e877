// Package repo finds the Terraform and the Ansible in a repository. It only reads
// files: it runs nothing and opens no state. All paths are absolute.
package repo

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/textfile"
)

const (
	// maxEntries ends a search that was started in a home folder or at /.
	maxEntries = 100_000
	// maxFileSize is far more than a playbook or a script has.
	maxFileSize = 4 << 20
)

// Repository is what lies in and below a folder.
type Repository struct {
	Dir string
	// Roots are the Terraform folders and the state files, the outermost first.
	Roots []Root
	// Projects have at least one playbook each.
	Projects []*Project
	// Incomplete is set when there were too many files to look at all.
	Incomplete bool
	// Problems are about files that could not be read.
	Problems []error
}

// Survey looks through a folder.
func Survey(dir string) *Repository {
	r := &Repository{Dir: dir}
	files := r.list()
	r.Roots = findRoots(files)
	playbooks := r.readPlaybooks(files)
	commands := findCommands(dir, files, playbooks)
	r.Projects = r.findProjects(files, playbooks, commands)
	return r
}

// Top is the top folder of the git checkout that holds dir, or else dir.
func Top(dir string) string {
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		if filekind.Exists(filepath.Join(top, ".git")) {
			return top
		}
	}
	return dir
}

// list goes level by level, so that a search that is cut short has seen the top.
func (r *Repository) list() (files []string) {
	seen := 0
	for queue := []string{r.Dir}; len(queue) > 0; queue = queue[1:] {
		entries, _ := os.ReadDir(queue[0]) // a folder that is closed to the user is not theirs
		if seen += len(entries); seen > maxEntries {
			r.Incomplete = true
			break
		}
		for _, entry := range entries {
			path := filepath.Join(queue[0], entry.Name())
			switch {
			case entry.IsDir() && !isForeign(path):
				queue = append(queue, path)
			case entry.Type().IsRegular(), entry.Type()&fs.ModeSymlink != 0 && filekind.IsFile(path):
				files = append(files, path)
			}
		}
	}
	return files
}

// isForeign reports whether a folder holds only dependencies, tests or roles.
func isForeign(dir string) bool {
	switch name := filepath.Base(dir); name {
	case ".github", ".circleci":
		return false
	case "node_modules", "vendor", "ansible_collections", "roles", "molecule", "testdata", "fixtures", workspacesDir:
		return true
	case "tests":
		return filekind.Exists(filepath.Join(dir, "..", "tasks"))
	default:
		return strings.HasPrefix(name, ".") || filekind.Exists(filepath.Join(dir, "pyvenv.cfg"))
	}
}

// readText gives nothing for a file that is large or is no text.
func readText(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil
	}
	// A stray byte in a comment must not hide a playbook. Ansible will name it.
	return []byte(strings.ToValidUTF8(textfile.UnixLines(string(text)), "?"))
}

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// Within reports whether a path is dir or lies below it.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// Distance counts the steps up and down from one path to another.
func Distance(from, to string) int {
	relative, err := filepath.Rel(from, to)
	if err != nil || relative == "." {
		return 0
	}
	return 1 + strings.Count(relative, string(filepath.Separator))
}

func configIn(dir string) string { return filepath.Join(dir, ansiblecfg.Name) }

package rules

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/internal/varsdir"
)

// base is a hand-kept inventory: a file, a folder, or text in the configuration.
type base struct {
	// name is the path or, with text, its place in the configuration.
	name, text  string
	hasVarFiles bool
}

// baseFile is one inventory of a base.
type baseFile struct {
	name   string
	text   []byte
	inline bool
}

// useBase reads the setting `base`, after vars_dir, which a folder stands in for.
func (r *Rules) useBase(settings attr.Reader) {
	text := settings.Text("base")
	switch {
	case text == "":
	case strings.Contains(text, "\n") && secret.IsIn(settings.Marked("base")):
		settings.Invalid("base", "holds a sensitive value, which would no longer be masked; set that variable in a group block")
	case strings.Contains(text, "\n"):
		r.bases = []base{{name: "the base at " + place(settings.Attribute("base").Range), text: text}}
	default:
		path := settings.Path("base")
		_, err := os.Stat(path)
		rejectIf(settings, "base", err)
		r.bases = []base{{name: path, hasVarFiles: varsdir.Has(path)}}
		if r.VarsDir == "" && r.bases[0].hasVarFiles {
			r.VarsDir = path
		}
	}
}

func (b base) read() ([]baseFile, error) {
	if b.text != "" {
		return []baseFile{{name: b.name, text: []byte(b.text), inline: true}}, nil
	}
	return readInventoryFiles(b.name)
}

// readInventoryFiles reads a file, or those of a folder in the order that Ansible does.
func readInventoryFiles(path string) ([]baseFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		text, err := limits.ReadFile(path)
		isProgram := bytes.HasPrefix(text, []byte("#!")) || bytes.ContainsRune(text[:min(len(text), 8)], 0x7f)
		if isProgram && info.Mode()&0o111 != 0 {
			return nil, fmt.Errorf("%s is a program, and muster runs none to build an inventory; move it away, or give Ansible both inventories with -i", path)
		}
		return []baseFile{{name: path, text: text}}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []baseFile
	for _, entry := range entries {
		if ansibleIgnores(entry.Name()) {
			continue
		}
		inner, err := readInventoryFiles(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		files = append(files, inner...)
	}
	return files, nil
}

// ansibleIgnores follows the defaults of Ansible 2.20 for an inventory folder.
// Ansible 2.14 passes over .ini files as well.
func ansibleIgnores(name string) bool {
	endings := []string{".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry"}
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"group_vars", "host_vars", "vars_plugins"}, name) ||
		slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

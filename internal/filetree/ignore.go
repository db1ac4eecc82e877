package filetree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/muster/muster/internal/textfile"
)

// ignoreFile has patterns for its folder and all below, as a .gitignore has.
const ignoreFile = ".musterignore"

// editorFiles are the swap, lock and backup files of Vim, Emacs, nano, Kate,
// gedit and JetBrains' editors. Names that a real file may well have, such as
// *.bak, are not among them.
var editorFiles = []string{
	".*.sw[a-px]", ".sw[a-px]", "*~", "#*#", ".#*", ".*.kate-swp", ".goutputstream-*", "*___jb_tmp___", "*___jb_old___",
}

func isEditorFile(name string) bool {
	return slices.ContainsFunc(editorFiles, func(pattern string) bool {
		found, _ := path.Match(pattern, name)
		return found
	})
}

// CheckPattern reports a pattern that gitignore's syntax does not allow.
func CheckPattern(pattern string) error {
	matcher := gitignore.New("")
	matcher.AddPatterns([]byte(pattern), "")
	return firstFault(matcher)
}

func firstFault(matcher *gitignore.Matcher) error {
	faults := matcher.Errors()
	if len(faults) == 0 {
		return nil
	}
	fault := faults[0]
	err := fmt.Errorf("the ignore pattern %q is not valid: %s; correct it as for a .gitignore", fault.Pattern, fault.Message)
	if fault.Source == "" {
		return err
	}
	return fmt.Errorf("%s:%d: %w", fault.Source, fault.Line, err)
}

// ignorer has the patterns that a walk has met so far. A nil one ignores nothing.
type ignorer struct {
	matcher *gitignore.Matcher
	// root is the walk's root, as a path from where the matcher's paths start.
	root string
	own  []byte
}

// newIgnorer reads the ignore files from Dir down to the folder above root.
func (r Rules) newIgnorer(root string) (*ignorer, error) {
	if r.All {
		return nil, nil
	}
	alone := &ignorer{matcher: gitignore.New(""), root: ".", own: []byte(strings.Join(r.Ignore, "\n"))}
	steps, inside := stepsDown(r.Dir, root)
	if !inside {
		return alone, nil
	}
	nested := &ignorer{matcher: gitignore.New(""), root: "."}
	for _, step := range steps {
		if err := nested.enter(filepath.Join(r.Dir, nested.root), "."); err != nil {
			return nil, err
		}
		nested.root = path.Join(nested.root, step)
	}
	// A folder that is asked for by name is wanted, though a pattern above covers it.
	if len(steps) > 0 && nested.matcher.MatchPath(nested.root, true) {
		return alone, nil
	}
	nested.own = alone.own
	return nested, nil
}

// stepsDown lists the names that lead from a folder to something in it.
func stepsDown(folder, name string) (steps []string, inside bool) {
	if folder == "" {
		return nil, false
	}
	absoluteFolder, errFolder := filepath.Abs(folder)
	absoluteName, errName := filepath.Abs(name)
	relative, err := filepath.Rel(absoluteFolder, absoluteName)
	if errors.Join(errFolder, errName, err) != nil || !filepath.IsLocal(relative) {
		return nil, false
	}
	if relative == "." {
		return nil, true
	}
	return strings.Split(filepath.ToSlash(relative), "/"), true
}

// scope is a folder as the library names it.
func scope(folder string) string {
	if folder == "." {
		return ""
	}
	return folder
}

// enter reads the ignore file of a folder, which is name in the tree.
func (i *ignorer) enter(local, name string) error {
	if i == nil {
		return nil
	}
	file := filepath.Join(local, ignoreFile)
	content, err := textfile.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	i.matcher.AddPatternsWithSource(content, scope(path.Join(i.root, name)), file)
	// The last match counts, so the step's own patterns follow each file's.
	if name == "." || len(content) > 0 {
		i.matcher.AddPatterns(i.own, scope(i.root))
	}
	return firstFault(i.matcher)
}

func (i *ignorer) ignores(name string, isFolder bool) bool {
	if i == nil {
		return false
	}
	if base := path.Base(name); !isFolder && (base == ignoreFile || isEditorFile(base)) {
		return true
	}
	return i.matcher.MatchPath(path.Join(i.root, name), isFolder)
}

// Excludes reports whether a file or folder that a glob has found is to be left
// out. Read never leaves out its root, so such a match is to be asked about first.
// The step's own patterns start at Dir here, or at the match's folder if it lies outside.
func (r Rules) Excludes(match string) (bool, error) {
	info, err := os.Stat(match)
	isFolder := err == nil && info.IsDir()
	folder := r.Dir
	steps, inside := stepsDown(folder, match)
	if !inside {
		folder = filepath.Dir(match)
		steps = []string{filepath.Base(match)}
	}
	if slices.ContainsFunc(steps, isToolData) || skippedBelow(folder, r.Skip).hold(match) {
		return true, nil
	}
	patterns, err := r.newIgnorer(folder)
	if err != nil || len(steps) == 0 {
		return false, err
	}
	name := "."
	for _, step := range steps {
		if err := patterns.enter(filepath.Join(folder, name), name); err != nil {
			return false, err
		}
		name = path.Join(name, step)
	}
	return patterns.ignores(name, isFolder), nil
}

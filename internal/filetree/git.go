package filetree

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/git-pkgs/gitignore"
	"github.com/muster/muster/internal/prose"
)

// GitIgnored lists the files of a tree, which was read from root, that git's
// ignore rules cover. Such a file is often a secret or a leftover. Outside a
// repository, the .gitignore files from Dir down count. Git's index is not read,
// so a file that was added by force is listed too.
func (r Rules) GitIgnored(root string, tree Tree) []string {
	top := repositoryOf(root)
	if top == "" {
		top = r.Dir
	}
	steps, inside := stepsDown(top, root)
	if !inside {
		top = root
	}
	matcher := gitignore.New(top)
	addFile := func(folder string) {
		matcher.AddFromFile(filepath.Join(top, folder, ".gitignore"), scope(folder))
	}
	prefix := "."
	for _, step := range steps {
		prefix = path.Join(prefix, step)
		addFile(prefix)
	}
	names := slices.Sorted(maps.Keys(tree))
	for _, name := range names {
		if name != "." && tree[name].Mode.IsDir() {
			addFile(path.Join(prefix, name))
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return tree[name].Mode.IsDir() || !matcher.MatchPath(path.Join(prefix, name), false)
	})
}

// GitIgnoredWarning is for a step that uploads root. It is empty if git ignores
// none of the files.
func (r Rules) GitIgnoredWarning(step, root string, tree Tree) string {
	ignored := r.GitIgnored(root, tree)
	if len(ignored) == 0 {
		return ""
	}
	return fmt.Sprintf("step %q uploads files that git ignores: %s. If they should stay here, name them in the step's ignore or in %s",
		step, prose.List(ignored, 5), ignoreFile)
}

// repositoryOf is the top of the working tree that holds the path, or empty.
func repositoryOf(name string) string {
	folder, err := filepath.Abs(name)
	if err != nil {
		return ""
	}
	for {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			return folder
		}
		if folder == filepath.Dir(folder) {
			return ""
		}
		folder = filepath.Dir(folder)
	}
}

package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/filetree"
	"github.com/muster/muster/internal/gitrepo"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/inventory"
)

// stepFiles reads the local files of steps, for one evaluation.
type stepFiles struct {
	// base has the rules that all steps share.
	base filetree.Rules
	// trees keeps what was read, by path and patterns, since steps often share a folder.
	trees map[string]filetree.Tree

	// listings name each step's files from the configuration's folder.
	listings map[string]filetree.Listing
	warnings []string
	// parts are what promotion compares, by a name fit for messages.
	parts map[string]codePart
}

func (v *evaluator) newStepFiles(edition inventory.Edition) *stepFiles {
	// The first release counted editors' files too, and had no patterns.
	base := filetree.Rules{Skip: []string{v.stateDir}, Dir: v.pipeline.Dir, All: edition == inventory.FirstEdition}
	return &stepFiles{base: base, trees: map[string]filetree.Tree{}, listings: map[string]filetree.Listing{}, parts: map[string]codePart{}}
}

// roots gives a step's paths, and the rules by which they are read.
func (f *stepFiles) roots(stage *config.Stage, scope *config.Scope) ([]string, filetree.Rules, error) {
	rules := f.base
	rules.Ignore = stage.Ignore
	var failure error
	paths, err := stage.FilesExcept(scope, func(match string) bool {
		placed := rules
		placed.Dir, _ = gitrepo.Place(f.base.Dir, match)
		excluded, err := placed.Excludes(match)
		failure = cmp.Or(failure, err)
		return excluded && !rules.All
	})
	return paths, rules, cmp.Or(err, failure)
}

// digest leaves the paths out, so that a checkout may move.
func (f *stepFiles) digest(stage *config.Stage, scope *config.Scope) ([]byte, error) {
	paths, rules, err := f.roots(stage, scope)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(f.nameInRepository(a), f.nameInRepository(b)) })
	var digests []byte
	for _, root := range paths {
		var name string
		rules.Dir, name = gitrepo.Place(f.base.Dir, root)
		isLocal := rules.Dir == f.base.Dir
		tree, err := f.read(root, rules)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var digest []byte
		if err == nil {
			digest = append(digest, tree.Digest()...)
			f.list(stage.Name, name, tree)
		}
		digests = append(append(digests, digest...), 0)
		if isLocal {
			f.addPart(stage, name, codePart{content: digest, mayBeOwn: stage.MayBeOwn(root)})
		}
		if err == nil && isLocal && root == stage.Upload(scope) {
			if warning := rules.GitIgnoredWarning(stage.Name, root, tree); warning != "" {
				f.warnings = append(f.warnings, warning)
			}
		}
	}
	return digests, nil
}

// nameInRepository is empty for a local path. Unlike the path, it stays when the state directory moves.
func (f *stepFiles) nameInRepository(root string) string {
	if top, name := gitrepo.Place(f.base.Dir, root); top != f.base.Dir {
		return name
	}
	return ""
}

func (f *stepFiles) addPart(stage *config.Stage, name string, part codePart) {
	f.parts[fmt.Sprintf("%s in step %s", name, stage.Name)] = part
}

// addReadParts covers files such as a template that is given a value from the state,
// which the step's outline knows only by name.
func (f *stepFiles) addReadParts(stage *config.Stage, scope *config.Scope) {
	for _, file := range stage.ReadFiles(scope) {
		top, name := gitrepo.Place(f.base.Dir, file.Path)
		if top != f.base.Dir {
			continue
		}
		// The step itself fails on a file that cannot be read.
		if content, err := limits.ReadFile(file.Path); err == nil {
			f.addPart(stage, "the text of "+name, codePart{content: content, mayBeOwn: file.MayBeOwn})
		}
	}
}

func treeKey(root string, rules filetree.Rules) string {
	return fmt.Sprintf("%q %q", root, rules.Ignore)
}

func (f *stepFiles) read(root string, rules filetree.Rules) (filetree.Tree, error) {
	key := treeKey(root, rules)
	if tree, known := f.trees[key]; known {
		return tree, nil
	}
	tree, err := rules.Read(root)
	if err == nil {
		f.trees[key] = tree
	}
	return tree, err
}

func (f *stepFiles) list(step, root string, tree filetree.Tree) {
	if f.listings[step] == nil {
		f.listings[step] = filetree.Listing{}
	}
	for name, hash := range tree.Listing() {
		f.listings[step][path.Join(root, name)] = hash
	}
}

// FilesStamp changes whenever files, commits or a promotion would give the last state another plan.
// It finds a step's files as a plan does, and reads none of their content. It is
// empty when no file matters.
func (e *Engine) FilesStamp() string {
	eval := e.latest.Load()
	if eval == nil {
		return ""
	}
	var stamp strings.Builder
	stamp.WriteString(e.evaluator.codeStamp())
	seen := map[string]bool{}
	for _, stage := range e.pipeline.Stages {
		if !followsChanges(stage) {
			continue
		}
		// A failure is part of the stamp, so that its end is noticed too.
		paths, rules, err := eval.files.roots(stage, eval.scope)
		if err != nil {
			fmt.Fprintln(&stamp, err)
		}
		for _, root := range paths {
			if key := treeKey(root, rules); !seen[key] {
				seen[key] = true
				tree, err := rules.Stamp(root)
				fmt.Fprintln(&stamp, root, tree, err)
			}
		}
	}
	if e.pipeline.ReadsFiles() {
		// Only evaluating the expressions tells which files they read.
		again, err := e.evaluator.evaluate(eval.state, evaluateOptions{readOnly: true})
		if err != nil {
			return stamp.String() + err.Error()
		}
		stamp.WriteString(again.plan.Digest)
	}
	return stamp.String()
}

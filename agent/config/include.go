package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/agent/config/internal/locals"
	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/inventory/rules"
)

// assembly joins a pipeline's file and those that it includes into one body.
type assembly struct {
	// dir is the pipeline's folder.
	dir string
	// files starts with the pipeline's own.
	files []sourceFile
	// open are the files whose includes are being read, outermost first.
	open []sourceFile

	body   *hclsyntax.Body
	locals locals.Set
	diags  hcl.Diagnostics
	// lost has those of the diags that keep a file from being found.
	lost hcl.Diagnostics
}

// sourceFile is one file of a pipeline.
type sourceFile struct {
	// path is as messages give it.
	path string
	// info is nil for a text that is not on disk.
	info fs.FileInfo
	text []byte
}

func (f sourceFile) is(other sourceFile) bool { return os.SameFile(f.info, other.info) }

// assemble gives a body with no include, no locals block and no reference to a local.
func assemble(path, dir string, text []byte) *assembly {
	a := gather(path, dir, text)
	if !a.diags.HasErrors() {
		a.expandLocals()
	}
	a.diags = append(a.diags, a.locals.Problems...)
	return a
}

// gather reads the files. Despite errors, it lists those that it has found.
func gather(path, dir string, text []byte) *assembly {
	a := &assembly{dir: dir, body: &hclsyntax.Body{Attributes: hclsyntax.Attributes{}, SrcRange: hcl.Range{Filename: path}}}
	info, _ := os.Stat(path) // the file need not exist
	a.add(sourceFile{path: path, info: info, text: text})
	return a
}

// lose notes why an include cannot be followed.
func (a *assembly) lose(problems ...*hcl.Diagnostic) {
	a.lost = append(a.lost, problems...)
	a.diags = append(a.diags, problems...)
}

func (a *assembly) fail(at hcl.Range, summary, format string, args ...any) {
	a.lose(attr.Problem(at, summary, format, args...))
}

func (a *assembly) add(file sourceFile) {
	a.files = append(a.files, file)
	body, diags := parse(file.text, file.path)
	if diags.HasErrors() {
		a.diags = append(a.diags, diags...)
		return
	}
	blocks := a.takeLocals(body.Blocks)
	for name, attribute := range body.Attributes {
		if name != "include" {
			// Each is a mistake, which the check of the structure words.
			a.body.Attributes[name] = attribute
		}
	}
	include := body.Attributes["include"]
	if include == nil {
		a.body.Blocks = append(a.body.Blocks, blocks...)
		return
	}
	// Steps run in file order, so the included blocks go where the include stands.
	place, _ := slices.BinarySearchFunc(blocks, include.SrcRange.Start.Byte, func(block *hclsyntax.Block, offset int) int {
		return block.TypeRange.Start.Byte - offset
	})
	a.body.Blocks = append(a.body.Blocks, blocks[:place]...)
	a.open = append(a.open, file)
	for _, path := range a.includedPaths(include) {
		a.include(path, include.SrcRange)
	}
	a.open = a.open[:len(a.open)-1]
	a.body.Blocks = append(a.body.Blocks, blocks[place:]...)
}

// includedPaths evaluates an include. Its paths start at the file that has it.
func (a *assembly) includedPaths(include *hclsyntax.Attribute) []string {
	if problems := a.expandEarly(include); problems.HasErrors() {
		a.lose(problems...)
		return nil
	}
	if references := include.Expr.Variables(); len(references) > 0 {
		a.fail(include.SrcRange, "Value not known yet", "include is read before the workspaces and the state are known, so it cannot use %s. "+
			"Keep what differs in a local, as in local.settings[workspace].", references[0].RootName())
		return nil
	}
	e := newEvaluation(&hcl.EvalContext{Functions: rules.Functions(a.dir)}, a.dir)
	r := e.Attributes(hcl.Attributes{"include": include.AsHCLAttribute()})
	paths := r.Texts("include")
	if slices.Contains(paths, "") {
		r.Invalid("include", "has an empty path")
	}
	if len(e.Secrets) > 0 {
		r.Invalid("include", "is shown in messages, so it cannot be sensitive; wrap it in nonsensitive()")
	}
	if e.Problems.HasErrors() {
		a.lose(e.Problems...)
		return nil
	}
	for i, path := range paths {
		paths[i], _ = homedir.Expand(path) // with no home folder, "~" is an ordinary name
		if !filepath.IsAbs(paths[i]) {
			paths[i] = filepath.Join(filepath.Dir(include.SrcRange.Filename), paths[i])
		}
	}
	return paths
}

func (a *assembly) include(path string, at hcl.Range) {
	info, err := os.Stat(path)
	file := sourceFile{path: path, info: info}
	switch start := slices.IndexFunc(a.open, file.is); {
	case errors.Is(err, fs.ErrNotExist):
		a.fail(at, "Invalid include", "%s does not exist. Name each file by its path from this one.", path)
	case err == nil && !info.Mode().IsRegular():
		a.fail(at, "Invalid include", "%s is not a file. Name each file by its path from this one.", path)
	case start >= 0:
		var chain []string
		for _, open := range a.open[start:] {
			chain = append(chain, open.path)
		}
		a.fail(at, "Cycle of includes", "A file includes itself: %s -> %s.", strings.Join(chain, " -> "), path)
	case slices.ContainsFunc(a.files, file.is):
		// Two shared files may both need a third.
	default:
		file.text, err = readText(path)
		if err != nil {
			a.fail(at, "Invalid include", "%v.", err)
			return
		}
		a.add(file)
	}
}

// checkIncludes refuses a file of a folder that is both included and a pipeline.
// On its own it would run its steps on whatever state it found.
func checkIncludes(pipelines []*Pipeline, paths []string) error {
	for _, path := range paths {
		info, _ := os.Stat(path) // loading has reported a file that is not there
		for _, p := range pipelines {
			if p != nil && slices.ContainsFunc(p.included, sourceFile{info: info}.is) {
				return errorf("%s is included by %s, and is also a pipeline of its own, like every file of its folder; move it into a sub-folder", path, p.Path)
			}
		}
	}
	return nil
}

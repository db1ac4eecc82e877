package source

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/inventory/source/internal/backend"
	tg "github.com/muster/muster/inventory/source/internal/terragrunt"
	"github.com/muster/muster/inventory/source/internal/units"
)

// Unit is one of the states of a tree.
type Unit struct {
	// Name is its path from the top of the tree.
	Name string
	// Source is the same from one listing to the next, while the unit stays.
	Source *Source
}

// Units lists, in order of name, the units that a glob or a folder of Terragrunt
// units has now. It runs no program. A folder becomes a tree when its first unit
// appears, and then stays one. A tree's states are fetched from its units.
func (s *Source) Units() (found []Unit, isTree bool, err error) {
	if s.tree == nil {
		return nil, false, nil
	}
	return s.tree.list()
}

// tree is a path that is a tree of states, or may become one.
type tree struct {
	spec Spec
	path string
	// glob is nil for a folder.
	glob *units.Glob
	// plain reads the path while it is no tree.
	plain     backend.Backend
	rendering *semaphore.Weighted

	mu     sync.Mutex
	isTree bool
	listed []Unit
	opened map[units.Unit]*Source
}

// treeAt gives nil for a spec that can only ever be one state. A folder is searched
// only if it is named, since Terragrunt will run what its units tell it to.
func treeAt(spec Spec, plain backend.Backend, workspace string) (*tree, error) {
	if _, isPath := plain.(*onDisk); !isPath || spec.From == "" {
		return nil, nil
	}
	glob, err := globOf(spec)
	if err != nil {
		return nil, err
	}
	spec.Workspace = workspace
	t := &tree{spec: spec, path: spec.path(), glob: glob, isTree: glob != nil, plain: plain}
	t.rendering = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))
	if glob == nil {
		// Traits are asked for before the first read, which reports any error.
		_, _, _ = t.list()
	}
	return t, nil
}

// globOf gives nil if From has no wildcard, or is the very name of something.
func globOf(spec Spec) (*units.Glob, error) {
	pattern := filepath.Clean(strings.TrimPrefix(spec.From, "file://"))
	if !units.IsGlob(pattern) || filekind.Exists(spec.path()) {
		return nil, nil
	}
	glob, err := units.ParseGlob(pattern, func(top string) string { return environment(spec.Env).Path(spec.Dir, top) })
	return &glob, err
}

func (t *tree) list() ([]Unit, bool, error) {
	found, err := t.search()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.isTree = t.isTree || len(found) > 0
	if err != nil || !t.isTree {
		return nil, t.isTree, err
	}
	listed := make([]Unit, len(found))
	opened := make(map[units.Unit]*Source, len(found))
	stamps := tg.Stamps{}
	for i, unit := range found {
		source := t.opened[unit]
		if source == nil {
			source, err = t.open(unit)
			if err != nil {
				return nil, true, err
			}
		}
		if rendered, is := source.backend.(*terragruntUnit); is {
			rendered.noteStamp(stamps.Of(source.spec.From))
		}
		listed[i] = Unit{Name: unit.Name, Source: source}
		opened[unit] = source
	}
	t.listed = listed
	t.opened = opened
	return listed, true, nil
}

func (t *tree) search() ([]units.Unit, error) {
	if t.glob != nil {
		return t.glob.Units()
	}
	return units.Below(t.path)
}

func (t *tree) open(unit units.Unit) (*Source, error) {
	spec := t.spec
	var err error
	spec.From, err = filepath.Abs(unit.Path)
	if err != nil {
		return nil, err
	}
	disk := &onDisk{spec: spec, path: unit.Path, workspace: spec.Workspace}
	source := &Source{spec: spec, workspace: spec.Workspace, backend: disk}
	if unit.Terragrunt {
		// Terragrunt names a unit's cache after its whole path.
		disk.path = spec.From
		source.backend = &terragruntUnit{workdir: disk.workdir(), rendering: t.rendering}
	}
	return source, nil
}

// Traits of a tree are those of its slowest and least telling unit.
func (t *tree) Traits() Traits {
	t.mu.Lock()
	isTree := t.isTree
	listed := t.listed
	t.mu.Unlock()
	if !isTree {
		return t.plain.Traits()
	}
	traits := Traits{Location: t.path, ShowsLock: true, Interval: 5 * time.Second}
	for _, unit := range listed {
		own := unit.Source.Traits()
		traits.ShowsLock = traits.ShowsLock && own.ShowsLock
		traits.Interval = max(traits.Interval, own.Interval)
	}
	return traits
}

func (t *tree) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	t.mu.Lock()
	isTree := t.isTree
	t.mu.Unlock()
	if isTree {
		return nil, Revision{}, errors.New("this is a tree of states; fetch each of its Units")
	}
	return t.plain.Fetch(ctx, previous)
}

package source_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

// promises are what a kind of backend can do.
type promises struct {
	start func(testing.TB) *lab.Backend
	// showsLock is whether an apply is seen, and tellsPlan whether a plan is told from it.
	showsLock, tellsPlan bool
	workspaces           bool
	// conditional is whether an unchanged state stays on the server.
	conditional bool
}

// TestConformance reads what real OpenTofu writes to each backend, through the
// working directory and by URL.
func TestConformance(t *testing.T) {
	t.Parallel()
	for name, backend := range map[string]promises{
		"local":       {start: func(testing.TB) *lab.Backend { return &lab.Backend{} }, showsLock: true, tellsPlan: true, workspaces: true},
		"s3-lockfile": {start: lab.NewSeaweedFS, showsLock: true, tellsPlan: true, workspaces: true, conditional: true},
		"s3-dynamodb": {start: lab.NewMoto, showsLock: true, tellsPlan: true, workspaces: true, conditional: true},
		"gcs":         {start: lab.NewFakeGCS, showsLock: true, tellsPlan: true, workspaces: true, conditional: true},
		"azurerm":     {start: lab.NewAzurite, showsLock: true, tellsPlan: true, workspaces: true, conditional: true},
		"postgres":    {start: lab.NewPostgres, showsLock: true, workspaces: true},
		"http":        {start: lab.NewHTTPBackend},
		"consul":      {start: lab.NewConsul, workspaces: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &conformance{promises: backend, server: backend.start(t)}
			c.stack = lab.NewStack(t, "tofu", t.TempDir(), c.server)
			c.sources = c.open(t, "")
			c.revisions = make([]source.Revision, len(c.sources))
			for _, step := range []struct {
				name string
				run  func(*testing.T)
			}{
				{"no state yet", c.noState}, {"first apply", c.firstApply}, {"unchanged", c.unchanged},
				{"locked, then changed", c.lockedThenChanged}, {"plan", c.plan}, {"second workspace", c.secondWorkspace},
				{"wrong credentials", c.wrongCredentials}, {"outage and recovery", c.outage}, {"nothing written", c.nothingWritten},
			} {
				if !t.Run(step.name, step.run) {
					return
				}
			}
		})
	}
}

type conformance struct {
	promises
	server    *lab.Backend
	stack     *lab.Stack
	sources   []*source.Source
	revisions []source.Revision
}

func (c *conformance) open(t *testing.T, workspace string) []*source.Source {
	sources := []*source.Source{open(t, source.Spec{From: c.stack.Dir, Workspace: workspace}, append(c.server.Reach, c.stack.PathTo())...)}
	if c.server.URL != "" {
		sources = append(sources, open(t, source.Spec{From: c.server.URL, Workspace: workspace}, c.server.Env...))
	}
	return sources
}

func (c *conformance) noState(t *testing.T) {
	if c.server.DeleteState != nil && !c.server.DeleteState() {
		t.Fatal("the state that init stores could not be deleted")
	}
	for _, s := range c.sources {
		c.onlyReads(t, func() { wantAnswer(t, s, source.Revision{}, source.ErrNoState) })
		if s.Traits().ShowsLock != c.showsLock {
			t.Errorf("ShowsLock is %v", !c.showsLock)
		}
	}
}

func (c *conformance) firstApply(t *testing.T) {
	finish := c.stack.HoldApply(t, "nodes=1")
	for _, s := range c.sources {
		if c.showsLock {
			wantLocked(t, s, source.Revision{})
		}
	}
	finish()
	for i, s := range c.sources {
		c.revisions[i] = wantState(t, s, source.Revision{}, "default-0")
	}
}

func (c *conformance) unchanged(t *testing.T) {
	before := len(c.server.Requests())
	for i, s := range c.sources {
		wantAnswer(t, s, c.revisions[i], source.ErrUnchanged)
	}
	if !c.conditional {
		return
	}
	asked := 0
	for _, request := range c.server.Requests()[before:] {
		if strings.HasSuffix(request.Path, ".tfstate") {
			if asked++; request.Downloads() {
				t.Errorf("the state was sent again: %+v", request)
			}
		}
	}
	if asked != len(c.sources) {
		t.Errorf("%d requests for the state, want %d", asked, len(c.sources))
	}
}

func (c *conformance) lockedThenChanged(t *testing.T) {
	finish := c.stack.HoldApply(t, "nodes=2")
	for i, s := range c.sources {
		switch {
		case c.tellsPlan:
			wantLocked(t, s, c.revisions[i], "apply by ")
		case c.showsLock:
			wantLocked(t, s, c.revisions[i])
		default:
			wantAnswer(t, s, c.revisions[i], source.ErrUnchanged)
		}
	}
	finish()
	for i, s := range c.sources {
		c.revisions[i] = wantState(t, s, c.revisions[i], "default-1")
	}
}

func (c *conformance) plan(t *testing.T) {
	finish := c.stack.HoldPlan(t, "nodes=5")
	for i, s := range c.sources {
		if c.showsLock && !c.tellsPlan {
			wantLocked(t, s, c.revisions[i])
		} else {
			wantAnswer(t, s, c.revisions[i], source.ErrUnchanged)
		}
	}
	finish()
}

func (c *conformance) secondWorkspace(t *testing.T) {
	if !c.workspaces {
		several := source.Spec{From: c.stack.Dir, Workspace: "pre", Workspaces: []string{"pre", "pro"}}
		wantFailure(t, open(t, several), source.Revision{}, "no workspaces")
		return
	}
	pre := c.open(t, "pre")
	c.onlyReads(t, func() {
		for _, s := range pre {
			wantAnswer(t, s, source.Revision{}, source.ErrNoState)
		}
	})
	c.stack.Do(t, "workspace", "new", "pre")
	finish := c.stack.HoldApply(t, "nodes=1")
	for i, s := range pre {
		if c.showsLock {
			wantLocked(t, s, source.Revision{})
		}
		// Neither the other workspace's lock nor its being selected matters.
		wantAnswer(t, c.sources[i], c.revisions[i], source.ErrUnchanged)
	}
	finish()

	c.onlyReads(t, func() {
		for _, s := range append(pre, c.open(t, "")[0]) {
			wantState(t, s, source.Revision{}, "pre-0")
		}
		wantState(t, c.open(t, "default")[0], source.Revision{}, "default-0")
	})
	if selected := strings.TrimSpace(c.stack.Do(t, "workspace", "show")); selected != "pre" {
		t.Errorf("the selected workspace has become %q", selected)
	}
}

// onlyReads also catches a write or a lock by `state pull` on muster's behalf.
func (c *conformance) onlyReads(t *testing.T, read func()) {
	before := len(c.server.Requests())
	read()
	for _, request := range c.server.Requests()[before:] {
		if request.Writes() {
			t.Errorf("reading made the request %+v", request)
		}
	}
}

func (c *conformance) wrongCredentials(t *testing.T) {
	switch {
	case c.server.WrongURL != "":
		wantFailure(t, open(t, source.Spec{From: c.server.WrongURL}, c.server.WrongEnv...), source.Revision{})
	case c.server.Block == "" && os.Geteuid() != 0:
		lab.Must(t, os.Chmod(c.stack.StateFile, 0))
		wantFailure(t, c.sources[0], c.revisions[0], "permission denied")
		lab.Must(t, os.Chmod(c.stack.StateFile, 0o600))
		c.revisions[0] = wantState(t, c.sources[0], source.Revision{})
	default:
		t.Skip("nothing is refused here")
	}
}

func (c *conformance) outage(t *testing.T) {
	if c.server.Block == "" {
		// As when a mount is away.
		away := filepath.Join(t.TempDir(), "away")
		lab.Must(t, os.Rename(c.stack.Dir, away))
		wantAnswer(t, c.sources[0], c.revisions[0], source.ErrNoState)
		lab.Must(t, os.Rename(away, c.stack.Dir))
	} else {
		c.server.SetDown(true)
		for i, s := range c.sources {
			wantFailure(t, s, c.revisions[i])
		}
		c.server.SetDown(false)
	}
	for i, s := range c.sources {
		wantAnswer(t, s, c.revisions[i], source.ErrUnchanged)
	}
}

func (c *conformance) nothingWritten(t *testing.T) {
	c.onlyReads(t, func() {
		for _, s := range c.sources {
			wantState(t, s, source.Revision{}, "default-1")
		}
	})
	for _, request := range c.server.Requests() {
		if request.ByMuster && request.Writes() {
			t.Errorf("muster made the request %+v", request)
		}
	}
}

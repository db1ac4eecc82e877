package plan

import (
	"maps"
	"time"
)

// Code is one version of a pipeline's steps and their files. Only a pipeline with a
// repository or a promotion has one. It is not changed once it has been made.
type Code struct {
	// Name is short, and goes with the code from workspace to workspace.
	Name string `json:"name,omitempty"`
	// Commits are by repository.
	Commits map[string]string `json:"commits,omitempty"`
	// Parts has a keyed hash of each step as it is written, and of each local file or folder.
	Parts map[string]string `json:"parts,omitempty"`
	// Seen is when these commits were first taken from their refs. It tells the newer of two.
	Seen time.Time `json:"seen,omitzero"`
	// Since is set in a Record: when a run last brought other code.
	Since time.Time `json:"since,omitzero"`
}

// Is reports whether two, which may be nil, are the same version.
func (c *Code) Is(other *Code) bool {
	if c == nil || other == nil {
		return c == other
	}
	return maps.Equal(c.Commits, other.Commits) && maps.Equal(c.Parts, other.Parts)
}

// CommitsOrNone takes code that may be nil.
func (c *Code) CommitsOrNone() map[string]string {
	if c == nil {
		return nil
	}
	return c.Commits
}

// noteCode starts the soak afresh only if the new code has changed any host.
func (r *Record) noteCode(code *Code, ran bool, now time.Time) {
	if code == nil {
		r.Code = nil
		return
	}
	if r.Code.Is(code) {
		return
	}
	applied := *code
	applied.Since = now
	if r.Code != nil && !ran {
		applied.Since = r.Code.Since
	}
	r.Code = &applied
}

package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/inventory"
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
	// Lacking is set in a Record while no host of some role has had the code, and names that role.
	Lacking string `json:"lacking,omitempty"`
	// Left is set in a Record once other code has been started, which ends this one's soak.
	Left bool `json:"left,omitempty"`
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

// LeaveCode ends the soak of the applied code, which the record must have.
func (r *Record) LeaveCode() {
	left := *r.Code
	left.Left = true
	r.Code = &left
}

// noteCode starts the soak afresh only if the code has just changed any host. reached
// has the members that owe nothing.
func (r *Record) noteCode(code *Code, reached map[*Member]bool, ran bool, now time.Time) {
	if code == nil {
		r.Code = nil
		r.Proven = nil
		return
	}
	isSoaking := r.Code != nil && !r.Code.Left && r.Code.Lacking == ""
	if isSoaking && r.Code.Is(code) {
		return
	}
	applied := Code{Name: code.Name, Commits: code.Commits, Parts: code.Parts, Seen: code.Seen, Since: now, Lacking: r.roleOutside(reached)}
	if isSoaking && !ran {
		applied.Since = r.Code.Since
	}
	r.Code = &applied
}

// roleOutside names a role that has members, but none among the given ones. It is "all" if there are none.
func (r *Record) roleOutside(members map[*Member]bool) string {
	roles := rolesOf(r.Groups)
	isInside := map[string]bool{inventory.All: false}
	for _, member := range r.Members {
		for _, role := range append([]string{inventory.All}, roles(member.Host)...) {
			isInside[role] = isInside[role] || members[member]
		}
	}
	for _, role := range slices.Sorted(maps.Keys(isInside)) {
		if !isInside[role] {
			return role
		}
	}
	return ""
}

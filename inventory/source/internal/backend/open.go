package backend

import "net/url"

// DefaultWorkspace is the workspace of a state that names none.
const DefaultWorkspace = "default"

// Block names a state by the backend block of a working directory.
type Block struct {
	Settings Settings
	// Dir is where the relative paths in Settings start.
	Dir string
	// Workspace is never empty.
	Workspace string
	// Several is whether other workspaces are read from this directory too.
	Several bool
	Env     Env
}

// URL names a state by a source's URL.
type URL struct {
	Address *url.URL
	// Workspace is empty when the operator chose none.
	Workspace string
	// Templated is whether ${workspace} has put the name into Address.
	Templated bool
	Env       Env
}

// StoredWorkspace is the workspace to ask the backend for. A templated URL is
// the whole address of one state, so that is the default one.
func (u URL) StoredWorkspace() string {
	if u.Templated || u.Workspace == "" {
		return DefaultWorkspace
	}
	return u.Workspace
}

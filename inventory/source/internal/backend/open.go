package backend

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/textfile"
)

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

// Text is a setting, or else the first of the variables that stand in for it.
func (b Block) Text(setting string, variables ...string) string {
	return cmp.Or(b.Settings.Text(setting), b.Env.Get(variables...))
}

// Enabled is Text for a setting that is true or false.
func (b Block) Enabled(setting, variable string, byDefault bool) bool {
	if value, set := b.Settings.Flag(setting); set {
		return value
	}
	if value, err := strconv.ParseBool(b.Env.Get(variable)); err == nil {
		return value
	}
	return byDefault
}

// Path is where a path in a setting leads.
func (b Block) Path(path string) string { return b.Env.Path(b.Dir, path) }

// ByTerraform is whether Terraform, and not OpenTofu, is known to have
// initialised the directory.
func (b Block) ByTerraform() bool {
	lockFile, _ := textfile.Read(filepath.Join(b.Dir, ".terraform.lock.hcl"))
	return bytes.Contains(lockFile, []byte(`"terraform init"`))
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

// Parameters gives a URL's parameters as settings. texts and flags are the names
// that the scheme has.
func Parameters(scheme string, parameters url.Values, texts, flags []string) (Settings, error) {
	settings := Settings{}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		settings[name] = parameters.Get(name)
		_, isFlag := settings.Flag(name)
		switch {
		case slices.Contains(flags, name) && !isFlag:
			return nil, fmt.Errorf("the parameter %s must be true or false", name)
		case !slices.Contains(flags, name) && !slices.Contains(texts, name):
			return nil, fmt.Errorf("the %s:// URL has no parameter %q; it has %s", scheme, name, strings.Join(slices.Concat(texts, flags), ", "))
		}
	}
	return settings, nil
}

// Package templates holds the presets and starter files, and renders the
// operator's own inventory templates.
package templates

import (
	"embed"
	"io/fs"

	"github.com/muster/muster/inventory/rules"
)

//go:embed presets/*.hcl
var presetFiles embed.FS

// Env is what rules.Decode needs of this package.
func Env() rules.Env {
	presets, _ := fs.Sub(presetFiles, "presets") // fails only on a malformed path
	return rules.Env{Presets: presets, LoadTemplate: load}
}

// Presets lists the presets' names.
func Presets() []string { return Env().PresetNames() }

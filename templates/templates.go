// Package templates holds the presets and starter files, and renders the
// operator's own inventory templates.
package templates

import "github.com/muster/muster/inventory/rules"

// Env is what rules.Decode needs of this package.
func Env() rules.Env { return rules.Env{} }

// Presets lists the presets' names.
func Presets() []string {
	return []string{"k3s", "kubespray", "openshift-3.11", "openshift-3.9", "terraform-inventory"}
}

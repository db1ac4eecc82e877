package rules

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// pathSettings are needed before the state is read, and may use `workspace`.
func pathSettings() []string { return []string{"file", "base", "vars_dir", "template"} }

func usesOnlyWorkspace(attribute *hcl.Attribute) bool {
	if attribute == nil {
		return false
	}
	references := attribute.Expr.Variables()
	return len(references) > 0 && !slices.ContainsFunc(references, func(reference hcl.Traversal) bool { return reference.RootName() != "workspace" })
}

// NeedsWorkspace reports whether some paths stay empty until In names the workspace.
func (r *Rules) NeedsWorkspace() bool { return r.again != nil && r.workspace == "" }

// In returns the rules as they are in a workspace, with the same overrides. They
// are r itself if no path uses `workspace`. An empty name is one that is not known.
func (r *Rules) In(workspace string) (*Rules, hcl.Diagnostics) {
	if r.again == nil || workspace == r.workspace {
		return r, nil
	}
	variant, diags := r.again(workspace)
	for _, overrides := range r.overrides {
		changed, err := variant.With(overrides)
		if err != nil {
			return variant, diags.Append(&hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Invalid option", Detail: err.Error()})
		}
		variant = changed
	}
	return variant, diags
}

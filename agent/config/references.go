package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/attr"
)

// checkCrossReferences finds gates and results that name nothing.
func (p *Pipeline) checkCrossReferences() (diags hcl.Diagnostics) {
	for _, stage := range p.Stages {
		for _, name := range stage.Gate {
			if p.Check(name) == nil {
				diags = append(diags, attr.Problem(stage.node.Body.Attributes["gate"].Expr.Range(), "Unknown check",
					"gate lists checks, and none is named %q. %s", name, attr.Suggest(name, p.stageNames(true))))
			}
		}
	}
	for _, expr := range p.expressions {
		for _, reference := range expr.Variables() {
			if diag := p.checkReference(reference); diag != nil {
				diags = append(diags, diag)
			}
		}
	}
	return slices.Concat(diags, p.checkDriftSteps(), p.checkRepositoryUse(), p.checkRunnerUse())
}

func (p *Pipeline) checkReference(reference hcl.Traversal) *hcl.Diagnostic {
	if reference.RootName() == "repository" {
		return p.checkRepositoryReference(reference)
	}
	name, named := nameAt(reference, 1)
	if reference.RootName() != "step" || !named {
		return nil
	}
	at := reference.SourceRange()
	step := p.Step(name)
	if step == nil {
		return attr.Problem(at, "Unknown step", "No step is named %q. %s", name, attr.Suggest(name, p.stageNames(false)))
	}
	fields := []string{"result", "structured_result", "hosts"}
	field, named := nameAt(reference, 2)
	if field == "hosts" {
		fields = fields[:2]
		field, named = nameAt(reference, 4)
	}
	switch {
	case !named:
	case !slices.Contains(fields, field):
		return attr.Problem(at, "Unsupported attribute", "A step's outcome has no %q. %s", field, attr.Suggest(field, fields))
	case step.Slices > 1:
		return attr.Problem(at, "No result", "Step %q has slices, so it keeps no result.", name)
	case field == "result" && !step.StoreResult:
		return attr.Problem(at, "No result", "Step %q has store_result = false, so it keeps no result.", name)
	}
	return nil
}

// nameAt is the name in a traversal's .name or ["name"].
func nameAt(reference hcl.Traversal, position int) (string, bool) {
	if position >= len(reference) {
		return "", false
	}
	switch part := reference[position].(type) {
	case hcl.TraverseAttr:
		return part.Name, true
	case hcl.TraverseIndex:
		if part.Key.Type() == cty.String && !part.Key.IsNull() {
			return part.Key.AsString(), true
		}
	}
	return "", false
}

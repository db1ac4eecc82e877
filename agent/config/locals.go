package config

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// takeLocals defines the locals of a file, and returns its other blocks.
func (a *assembly) takeLocals(blocks hclsyntax.Blocks) (others hclsyntax.Blocks) {
	for _, block := range blocks {
		if block.Type != "locals" {
			others = append(others, block)
			continue
		}
		var shape structure
		shape.checkLabels(block, unnamed)
		for _, inner := range block.Body.Blocks {
			shape.fail(inner.TypeRange, "Unsupported block type", "A local is an argument: write %s = { ... }.", inner.Type)
		}
		a.diags = append(a.diags, shape.diags...)
		for _, attribute := range attributesOf(block.Body) {
			a.locals.Define(attribute)
		}
	}
	return others
}

// expandLocals writes out the locals in every block. What a local may use is judged
// where it is used. Here it is only checked for what is wrong anywhere.
func (a *assembly) expandLocals() {
	definitions := a.locals.Definitions()
	a.expandBlocks(a.body.Blocks)
	if a.locals.Problems.HasErrors() {
		return
	}
	var shape structure
	for _, attribute := range definitions {
		shape.checkReferences(attribute, seesHost)
	}
	a.diags = append(a.diags, shape.diags...)
}

func (a *assembly) expandBlocks(blocks hclsyntax.Blocks) {
	for _, block := range blocks {
		for _, attribute := range attributesOf(block.Body) {
			a.locals.Expand(attribute)
		}
		a.expandBlocks(block.Body.Blocks)
	}
}

// expandEarly writes out the locals of an include, when only some are defined.
func (a *assembly) expandEarly(include *hclsyntax.Attribute) hcl.Diagnostics {
	before := len(a.locals.Problems)
	a.locals.Expand(include)
	problems := a.locals.Problems[before:]
	for _, problem := range problems {
		if problem.Summary == "Unknown local" {
			problem.Detail += " An include sees only the locals of its own file and of those read before it."
		}
	}
	return problems
}

// blameUse moves a problem that lies in a local to the attribute that may not use it.
func blameUse(problem *hcl.Diagnostic, use *hclsyntax.Attribute) {
	at := *problem.Subject
	if at.Filename != use.SrcRange.Filename || !use.SrcRange.ContainsOffset(at.Start.Byte) {
		problem.Detail += fmt.Sprintf(" It comes from the local %s.", placeFrom(use.SrcRange, at))
		problem.Subject = &use.SrcRange
	}
}

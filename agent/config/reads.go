package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ReadsFiles reports whether the inventory or a step's definition may change when
// some local file does: by a base inventory, or by a function such as file().
func (p *Pipeline) ReadsFiles() bool {
	for _, block := range p.file.Blocks {
		if block.Type != "step" && block.Type != "inventory" {
			continue
		}
		if block.Body.Attributes["base"] != nil || callsFileFunction(block.Body) {
			return true
		}
	}
	return false
}

func callsFileFunction(body *hclsyntax.Body) (found bool) {
	// The visitor reports no problem.
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall && strings.Contains(call.Name, "file") {
			found = true
		}
		return nil
	})
	return found
}

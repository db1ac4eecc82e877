package rules

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/uses"
)

// keepFormerNames leaves hosts the names that the first edition gave them, where
// something rests on those: they are applied, or the configuration spells one out.
// Beside an applied web-web-0 a new host is web-web-1, so that patterns still hold.
func (b *builder) keepFormerNames() error {
	renamed := slices.DeleteFunc(slices.Clone(b.Machines), func(m *Machine) bool { return m.Found.FormerName == "" })
	if len(renamed) == 0 {
		return nil
	}
	spelt := literalTexts(b.expressions())
	compared := literalTexts(slices.DeleteFunc(b.expressions(), func(expr hcl.Expression) bool { return !uses.Of(expr).Host.Fields.Has("name") }))
	applied := b.appliedByFormerName(renamed)
	doubling := slices.ContainsFunc(renamed, func(m *Machine) bool { return applied[m] && m.Host.NameDerived })
	for _, m := range renamed {
		// Only a doubled name is odd enough to count wherever it is written. A host
		// that has its own name back was called after its resource, such as "app".
		if former := m.Found.FormerName; applied[m] || compared[former] || m.Host.NameDerived && (doubling || spelt[former]) {
			m.Host.Name = former
			m.Host.NameDerived = true
			m.nameFrom = "its Terraform address, as an earlier release of muster spelt that"
		}
	}
	return nil
}

func (b *builder) appliedByFormerName(machines []*Machine) map[*Machine]bool {
	if b.input.Applied == nil {
		return nil
	}
	hosts := make([]*inventory.Host, len(machines))
	for i, m := range machines {
		hosts[i] = m.Host
	}
	found := map[*Machine]bool{}
	for i, match := range inventory.Match(b.input.Applied.Hosts, hosts) {
		if match < 0 {
			continue
		}
		m := machines[i]
		name := b.input.Applied.Hosts[match].Name
		former := m.Found.FormerName
		// The block's `name` may have put something around it.
		found[m] = name == former || strings.Contains(name, former) && !strings.Contains(m.Host.Name, former)
	}
	return found
}

// literalTexts are the strings that are written out in the expressions.
func literalTexts(exprs []hcl.Expression) map[string]bool {
	texts := map[string]bool{}
	for _, expr := range exprs {
		if root, isNative := expr.(hclsyntax.Node); isNative {
			_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics { // the visitor reports nothing
				if literal, isLiteral := node.(*hclsyntax.LiteralValueExpr); isLiteral && literal.Val.Type() == cty.String {
					texts[literal.Val.AsString()] = true
				}
				return nil
			})
		}
	}
	return texts
}

// Package locals puts each local's expression in the place of its name.
//
// Nothing else in muster knows of locals. So whatever reads an expression's syntax,
// to see what it may use, what to keep of a state or whether a step has changed,
// sees the same as if the operator had written the expression out.
package locals

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/metered"
)

const root = "local"

// Set is the locals of one pipeline. The zero value has none.
type Set struct {
	// Problems are the mistakes found so far. After one, the expressions are of no use.
	Problems hcl.Diagnostics

	byName map[string]*local
	// open are the locals that are being written out, outermost first.
	open []string
	// size counts all that has been put in the place of a name.
	size int
}

type local struct {
	attribute *hclsyntax.Attribute
	// done is set once the attribute's expression names no local.
	done bool
}

// Define adds a local. The set takes the attribute over, and changes it.
func (s *Set) Define(attribute *hclsyntax.Attribute) {
	if first := s.byName[attribute.Name]; first != nil {
		at := first.attribute.NameRange
		s.fail(attribute.NameRange, "Duplicate local", "local.%s is already at %s:%d. Remove or rename one.", attribute.Name, at.Filename, at.Start.Line)
		return
	}
	if s.byName == nil {
		s.byName = map[string]*local{}
	}
	s.byName[attribute.Name] = &local{attribute: attribute}
}

// Definitions writes out every local, used or not, and lists them by name.
func (s *Set) Definitions() []*hclsyntax.Attribute {
	var all []*hclsyntax.Attribute
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		attribute := s.byName[name].attribute
		s.definition(name, attribute.NameRange)
		all = append(all, attribute)
	}
	return all
}

// Expand changes an attribute so that it names no local.
func (s *Set) Expand(attribute *hclsyntax.Attribute) {
	(&rewriter{set: s}).visit(&attribute.Expr)
}

func (s *Set) fail(at hcl.Range, summary, format string, args ...any) {
	s.Problems = append(s.Problems, attr.Problem(at, summary, format, args...))
}

// definition gives a local's expression, written out. It is nil after a mistake.
func (s *Set) definition(name string, at hcl.Range) hclsyntax.Expression {
	l := s.byName[name]
	switch start := slices.Index(s.open, name); {
	case l == nil && len(s.byName) == 0:
		s.fail(at, "Unknown local", "There is no local %q. Define it with locals { %s = ... }.", name, name)
		return nil
	case l == nil:
		s.fail(at, "Unknown local", "There is no local %q. %s", name, attr.Suggest(name, slices.Sorted(maps.Keys(s.byName))))
		return nil
	case l.done:
		return l.attribute.Expr
	case start >= 0:
		s.fail(at, "Cycle of locals", "local.%s is made of itself: %s -> %s.", name, strings.Join(s.open[start:], " -> "), name)
		return nil
	case len(s.open) == limits.Depth:
		s.fail(at, metered.OverLimit, "Locals are made of other locals deeper than the limit of %d levels.", limits.Depth)
		return nil
	}
	s.open = append(s.open, name)
	s.Expand(l.attribute)
	s.open = s.open[:len(s.open)-1]
	l.done = true
	return l.attribute.Expr
}

// resolve gives what a reference to a local stands for, or nil after a mistake.
func (s *Set) resolve(reference hcl.Traversal) hclsyntax.Expression {
	at := reference.SourceRange()
	if len(reference) < 2 || keyOf(reference[1]) == "" {
		s.fail(at, "Unnamed local", "Write the name out, as in local.domain. To choose among values, keep them in one map: local.domains[workspace].")
		return nil
	}
	expr := s.definition(keyOf(reference[1]), at)
	if expr == nil {
		return nil
	}
	return traverse(expr, reference[2:], at)
}

// keyOf is the name in .name or ["name"], and otherwise empty.
func keyOf(step hcl.Traverser) string {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String && !step.Key.IsNull() {
			return step.Key.AsString()
		}
	}
	return ""
}

func title(reference hcl.Traversal) string { return fmt.Sprintf("%s.%s", root, keyOf(reference[1])) }

// Package uses works out, without evaluating it, which parts of the state an
// expression can read. That lets a state be streamed past everything else, and
// lets an expression be given hosts that have only the fields it looks at.
package uses

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Names is a set of keys of one collection.
type Names struct {
	// Known are the keys that are spelt out, sorted.
	Known []string
	// Computed means that some key is computed, so it could be any.
	Computed bool
	// Whole means that the collection is used as a value.
	Whole bool
}

// Any reports whether every key may be needed.
func (n *Names) Any() bool { return n.Computed || n.Whole }

// Has reports whether the key may be needed.
func (n *Names) Has(key string) bool { return n.Any() || n.Named(key) }

// Named reports whether the key is spelt out.
func (n *Names) Named(key string) bool { return slices.Contains(n.Known, key) }

// None reports whether no key is needed.
func (n *Names) None() bool { return !n.Any() && len(n.Known) == 0 }

func (n *Names) add(key string, known bool) {
	if !known {
		n.Computed = true
	} else if at, found := slices.BinarySearch(n.Known, key); !found {
		n.Known = slices.Insert(n.Known, at, key)
	}
}

// Host is what is read of a host. Attributes are never implied by Fields: a
// host that is used whole does not bring its resource's attributes along.
type Host struct {
	Fields, Tags, Attributes Names
}

// Uses is what some expressions read.
type Uses struct {
	// Roots are the variables that are referred to, such as "host".
	Roots map[string]bool
	// Host is about `host`, and Member about the hosts of `group`.
	Host, Member    Host
	Groups, Outputs Names
	// Resources are the addresses in resource["ADDRESS"].
	Resources map[string]bool
	// ComputedResource is where `resource` is used without a literal address.
	ComputedResource *hcl.Range
}

// Of analyses expressions together.
func Of(exprs ...hcl.Expression) *Uses {
	u := &Uses{Roots: map[string]bool{}, Resources: map[string]bool{}}
	w := walker{Uses: u}
	for _, expr := range exprs {
		if expr == nil {
			continue
		}
		if native, ok := hcl.UnwrapExpression(expr).(hclsyntax.Expression); ok {
			w.consume(native, nil)
			continue
		}
		for _, traversal := range expr.Variables() {
			w.consume(&hclsyntax.ScopeTraversalExpr{Traversal: traversal, SrcRange: traversal.SourceRange()}, nil)
		}
	}
	return u
}

// bindings are the variables of the enclosing `for` expressions.
type bindings map[string]shape

func (b bindings) with(name string, s shape) bindings {
	inner := bindings{}
	maps.Copy(inner, b)
	inner[name] = s
	return inner
}

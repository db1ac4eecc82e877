package uses

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/metered"
)

// shape is what an expression's value is known to be. A value that goes where
// the walker cannot follow it "escapes", and then all of it counts as read.
type shape struct {
	kind kind
	// host is set for a host and for a list of hosts.
	host *Host
	// names is set for a collection whose keys are tracked.
	names *Names
	// at is where `resource` stands.
	at hcl.Range
}

type kind int

const (
	other kind = iota
	aHost
	hostList
	groupMap
	keyed
	sourceMap
	aSource
	resourceMap
)

type walker struct {
	*Uses
	// items are the current items of the enclosing splat expressions.
	items []shape
	// escaped are the hosts that went where the walker cannot follow. After that,
	// `.attributes` of any untracked value may be theirs.
	escaped []*Host
}

func (w *walker) consume(expr hclsyntax.Expression, bound bindings) {
	if expr != nil {
		w.escape(w.walk(expr, bound))
	}
}

func (w *walker) escape(s shape) {
	switch s.kind {
	case aHost, hostList:
		s.host.Fields.Whole = true
		s.host.Tags.Whole = true
		w.escaped = append(w.escaped, s.host)
	case groupMap:
		w.Groups.Whole = true
		w.escape(shape{kind: hostList, host: &w.Member})
	case keyed:
		s.names.Whole = true
	case sourceMap, aSource:
		w.Outputs.Whole = true
	case resourceMap:
		w.ComputedResource = &s.at
	}
}

func (w *walker) walk(expr hclsyntax.Expression, bound bindings) shape {
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return w.traverse(w.root(e, bound), e.Traversal[1:])
	case *hclsyntax.RelativeTraversalExpr:
		return w.traverse(w.walk(e.Source, bound), e.Traversal)
	case *hclsyntax.IndexExpr:
		return w.index(w.walk(e.Collection, bound), e.Key, bound)
	case *hclsyntax.ParenthesesExpr:
		return w.walk(e.Expression, bound)
	case *hclsyntax.TemplateWrapExpr:
		return w.walk(e.Wrapped, bound)
	case *hclsyntax.ConditionalExpr:
		w.consume(e.Condition, bound)
		return w.either(bound, e.TrueResult, e.FalseResult)
	case *hclsyntax.SplatExpr:
		w.items = append(w.items, w.element(w.walk(e.Source, bound)))
		each := w.walk(e.Each, bound)
		w.items = w.items[:len(w.items)-1]
		return w.listOf(each)
	case *hclsyntax.AnonSymbolExpr:
		return w.items[len(w.items)-1]
	case *hclsyntax.ForExpr:
		return w.loop(e, bound)
	case *hclsyntax.FunctionCallExpr:
		return w.call(e, bound)
	}
	for _, operand := range operands(expr) {
		w.consume(operand, bound)
	}
	return shape{}
}

func operands(expr hclsyntax.Expression) (all []hclsyntax.Expression) {
	switch e := expr.(type) {
	case *hclsyntax.BinaryOpExpr:
		return append(all, e.LHS, e.RHS)
	case *hclsyntax.UnaryOpExpr:
		return append(all, e.Val)
	case *hclsyntax.TemplateExpr:
		return e.Parts
	case *hclsyntax.TemplateJoinExpr:
		return append(all, e.Tuple)
	case *hclsyntax.TupleConsExpr:
		return e.Exprs
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			all = append(all, item.KeyExpr, item.ValueExpr)
		}
	case *hclsyntax.ObjectConsKeyExpr:
		if e.ForceNonLiteral || hcl.ExprAsKeyword(e.Wrapped) == "" {
			return append(all, e.Wrapped)
		}
	}
	return all
}

func (w *walker) root(e *hclsyntax.ScopeTraversalExpr, bound bindings) shape {
	name := e.Traversal.RootName()
	if s, ok := bound[name]; ok {
		return s
	}
	w.Roots[name] = true
	switch name {
	case "host":
		return shape{kind: aHost, host: &w.Host}
	case "group":
		return shape{kind: groupMap}
	case "output":
		return shape{kind: keyed, names: &w.Outputs}
	case "source":
		return shape{kind: sourceMap}
	case "resource":
		return shape{kind: resourceMap, at: e.SrcRange}
	}
	return shape{}
}

func (w *walker) traverse(s shape, steps hcl.Traversal) shape {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			s = w.step(s, step.Name, true)
		case hcl.TraverseIndex:
			key, known := text(step.Key)
			s = w.step(s, key, known)
		}
	}
	return s
}

func (w *walker) index(s shape, key hclsyntax.Expression, bound bindings) shape {
	w.consume(key, bound)
	value, diags := metered.Value(key, nil)
	name, known := text(value)
	return w.step(s, name, known && !diags.HasErrors())
}

func text(value cty.Value) (string, bool) {
	if value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
		return "", false
	}
	return value.AsString(), true
}

// step reads one key of a value. The key is not known if it is computed or a number.
func (w *walker) step(s shape, key string, known bool) shape {
	switch s.kind {
	case aHost:
		return w.field(s, key, known)
	case hostList:
		return shape{kind: aHost, host: s.host}
	case groupMap:
		w.Groups.add(key, known)
		return shape{kind: hostList, host: &w.Member}
	case keyed:
		s.names.add(key, known)
	case sourceMap:
		return shape{kind: aSource}
	case aSource:
		if key == "unit" {
			return shape{kind: sourceMap}
		}
		return shape{kind: keyed, names: &w.Outputs}
	case resourceMap:
		if !known {
			w.escape(s)
			break
		}
		w.Resources[key] = true
	case other:
		if key == "attributes" {
			return w.escapedAttributes()
		}
	}
	return shape{}
}

// escapedAttributes takes `.attributes` of an unknown value to be those of a
// host that escaped.
func (w *walker) escapedAttributes() shape {
	if len(w.escaped) == 0 {
		return shape{}
	}
	last := w.escaped[len(w.escaped)-1]
	for _, host := range w.escaped {
		if host != last {
			host.Attributes.Computed = true
		}
	}
	return shape{kind: keyed, names: &last.Attributes}
}

func (w *walker) field(s shape, key string, known bool) shape {
	if !known {
		w.escape(s)
		return shape{}
	}
	s.host.Fields.add(key, true)
	switch key {
	case "tags":
		return shape{kind: keyed, names: &s.host.Tags}
	case "attributes":
		return shape{kind: keyed, names: &s.host.Attributes}
	}
	return shape{}
}

// element is the shape of what a loop over s sees.
func (w *walker) element(s shape) shape {
	if s.kind == hostList || s.kind == groupMap {
		return w.step(s, "", false)
	}
	w.escape(s)
	return shape{}
}

func (w *walker) listOf(item shape) shape {
	if item.kind == aHost {
		return shape{kind: hostList, host: item.host}
	}
	w.escape(item)
	return shape{}
}

func (w *walker) loop(e *hclsyntax.ForExpr, bound bindings) shape {
	inner := bound.with(e.ValVar, w.element(w.walk(e.CollExpr, bound))).with(e.KeyVar, shape{})
	w.consume(e.CondExpr, inner)
	if e.KeyExpr == nil {
		return w.listOf(w.walk(e.ValExpr, inner))
	}
	w.consume(e.KeyExpr, inner)
	w.consume(e.ValExpr, inner)
	return shape{}
}

// either is the shape of a value that is one of exprs, or is made of them.
func (w *walker) either(bound bindings, exprs ...hclsyntax.Expression) shape {
	var common shape
	for _, expr := range exprs {
		s := w.walk(expr, bound)
		if common.kind == other && (s.kind == aHost || s.kind == hostList) {
			common = s
		} else if s != common {
			w.escape(s)
		}
	}
	return common
}

func (w *walker) call(e *hclsyntax.FunctionCallExpr, bound bindings) shape {
	var result shape
	followed := 0
	switch {
	case e.ExpandFinal || len(e.Args) == 0:
	case e.Name == "try" || e.Name == "concat" || e.Name == "coalescelist":
		return w.either(bound, e.Args...)
	case e.Name == "slice" || e.Name == "reverse":
		result = w.either(bound, e.Args[0])
		followed = 1
	case e.Name == "element" || e.Name == "one":
		result = w.element(w.walk(e.Args[0], bound))
		followed = 1
	case e.Name == "lookup" && len(e.Args) > 1:
		result = w.index(w.walk(e.Args[0], bound), e.Args[1], bound)
		followed = 2
	case e.Name == "length" || e.Name == "can":
		if s := w.walk(e.Args[0], bound); s.kind != hostList {
			w.escape(s)
		}
		followed = 1
	}
	for _, arg := range e.Args[followed:] {
		w.consume(arg, bound)
	}
	return result
}

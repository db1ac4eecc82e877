package attr

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory"
)

// Reader gives one block's attributes as Go values. An attribute that is left
// out, null or wrong reads as the fallback, and a wrong one adds a problem to
// Eval. A block that is absent reads as an empty one.
//
// Its messages quote no value, except a choice that is not sensitive.
type Reader struct {
	Eval *Evaluation
	// Node is nil for an absent block, and for a reader from Attributes.
	Node *hclsyntax.Block

	attributes hcl.Attributes
}

// Block reads a block and the blocks in it.
func (e *Evaluation) Block(node *hclsyntax.Block) Reader { return Reader{Eval: e, Node: node} }

// File reads the top level of a file.
func (e *Evaluation) File(body *hclsyntax.Body) Reader { return e.Block(&hclsyntax.Block{Body: body}) }

// Attributes reads what hcl.Body.Content gave. That has no place to report a
// missing attribute at, so Require and Filled are only for Block.
func (e *Evaluation) Attributes(attributes hcl.Attributes) Reader {
	return Reader{Eval: e, attributes: attributes}
}

// Present reports whether the block is in the file.
func (r Reader) Present() bool { return r.Node != nil || r.attributes != nil }

// Block reads the first inner block of a kind, which may be absent.
func (r Reader) Block(kind string) Reader {
	if r.Node != nil {
		for _, block := range r.Node.Body.Blocks {
			if block.Type == kind {
				return r.Eval.Block(block)
			}
		}
	}
	return Reader{Eval: r.Eval}
}

// Blocks reads all the inner blocks, in file order.
func (r Reader) Blocks() []Reader {
	if r.Node == nil {
		return nil
	}
	readers := make([]Reader, len(r.Node.Body.Blocks))
	for i, block := range r.Node.Body.Blocks {
		readers[i] = r.Eval.Block(block)
	}
	return readers
}

// Attribute is nil when the attribute was left out.
func (r Reader) Attribute(name string) *hcl.Attribute {
	if r.Node == nil {
		return r.attributes[name]
	}
	if attribute := r.Node.Body.Attributes[name]; attribute != nil {
		return attribute.AsHCLAttribute()
	}
	return nil
}

// Has reports whether the attribute is written, even as null.
func (r Reader) Has(name string) bool { return r.Attribute(name) != nil }

// Fail adds a problem at any place.
func (r Reader) Fail(at hcl.Range, summary, format string, args ...any) {
	r.Eval.Problems = append(r.Eval.Problems, Problem(at, summary, format, args...))
}

// Reject adds a problem at the value of an attribute, which must be written.
func (r Reader) Reject(name, summary, format string, args ...any) {
	r.Fail(r.Attribute(name).Expr.Range(), summary, format, args...)
}

// Invalid is Reject with a sentence that starts with the attribute's name.
func (r Reader) Invalid(name, format string, args ...any) {
	r.Reject(name, "Invalid value", "%s %s.", name, fmt.Sprintf(format, args...))
}

// Require adds a problem if the attribute was left out.
func (r Reader) Require(name string) {
	if !r.Has(name) {
		r.Fail(r.Node.DefRange(), "Missing required argument", "%s needs %s.", Title(r.Node), name)
	}
}

// Exclusive adds a problem if both attributes are written.
func (r Reader) Exclusive(one, other string) {
	if r.Has(one) && r.Has(other) {
		r.Fail(r.Attribute(other).NameRange, "Conflicting arguments", "Set %s or %s, not both.", one, other)
	}
}

// Marked is the value with each secret still an inventory.Secret.
func (r Reader) Marked(name string) any {
	attribute := r.Attribute(name)
	if attribute == nil {
		return nil
	}
	return r.Eval.evaluate(attribute)
}

// Value is the value as in inventory.Vars, with its secrets unwrapped.
func (r Reader) Value(name string) any { return inventory.Reveal(r.Marked(name)) }

// Title names a block in a message, as in `step "install"`.
func Title(block *hclsyntax.Block) string {
	if len(block.Labels) == 0 {
		return block.Type
	}
	return fmt.Sprintf("%s %q", block.Type, block.Labels[0])
}

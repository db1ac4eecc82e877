package config

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory/rules"
)

// Promotion is the promotion block.
type Promotion struct {
	// Order has at least two workspaces.
	Order []string
	Soak  time.Duration
}

// Before names the workspace that this one follows, or is empty. The promotion may be nil.
func (p *Promotion) Before(workspace string) string {
	if p == nil {
		return ""
	}
	if at := slices.Index(p.Order, workspace); at > 0 {
		return p.Order[at-1]
	}
	return ""
}

func (p *Pipeline) decodePromotion(r reader) *Promotion {
	if !r.Present() {
		return nil
	}
	r.Require("order")
	promotion := &Promotion{Order: r.Texts("order"), Soak: r.Duration("soak", 0)}
	if !r.Has("order") {
		return nil
	}
	if len(promotion.Order) < 2 || refersTo("workspace", r.Attribute("order").Expr) {
		r.Invalid("order", "must list at least two workspaces, and be the same in all")
	}
	for i, name := range promotion.Order {
		switch {
		case slices.Contains(promotion.Order[:i], name):
			r.Invalid("order", "has %q twice", name)
		case p.listsWorkspaces() && !slices.Contains(p.workspaces, name):
			r.Invalid("order", "has %q, which is none of the source's workspaces. %s", name, attr.Suggest(name, p.workspaces))
		}
	}
	for _, block := range p.file.Blocks {
		for _, name := range []string{"url", "ref"} {
			if attribute := block.Body.Attributes[name]; block.Type == "repository" && attribute != nil && refersTo("workspace", attribute.Expr) {
				r.Fail(attribute.NameRange, "One ref for all", "Under promotion, one commit goes from workspace to workspace, so %s cannot use workspace.", name)
			}
		}
	}
	return promotion
}

// inOrder puts the promoted workspaces in their order, so that one apply can take a change through them all.
func (p *Promotion) inOrder(workspaces []string) []string {
	if p == nil {
		return workspaces
	}
	others := slices.DeleteFunc(slices.Clone(workspaces), func(name string) bool { return slices.Contains(p.Order, name) })
	return slices.Concat(p.Order, others)
}

// MayBeOwn reports whether another workspace may lack one of the step's Files.
func (s *Stage) MayBeOwn(path string) bool { return s.filesVary() && !s.watchesEverywhere(path) }

func (s *Stage) watchesEverywhere(path string) bool {
	watch := s.node.Body.Attributes["watch"]
	if watch == nil {
		return false
	}
	patterns, _ := hcl.ExprList(watch.Expr) // none, unless it is written as a list
	return slices.ContainsFunc(patterns, func(expr hcl.Expression) bool {
		pattern, known := plainText(expr, &hcl.EvalContext{Functions: rules.Functions(s.dir)})
		matches, _ := filepath.Match(localPath(s.dir, pattern), path)
		return known && matches
	})
}

func (s *Stage) filesVary() bool {
	var expressions []hcl.Expression
	for _, name := range []string{"upload", "watch", "playbook"} {
		if attribute := s.node.Body.Attributes[name]; attribute != nil {
			expressions = append(expressions, attribute.Expr)
		}
	}
	if options := findBlock(s.node.Body, "options"); options != nil && options.Body.Attributes["cwd"] != nil {
		expressions = append(expressions, options.Body.Attributes["cwd"].Expr)
	}
	return slices.ContainsFunc(expressions, func(expr hcl.Expression) bool {
		return slices.ContainsFunc(expr.Variables(), func(reference hcl.Traversal) bool { return reference.RootName() != "repository" })
	})
}

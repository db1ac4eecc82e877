package rules

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// HasTemplate reports whether a template lays the inventory out.
func (r *Rules) HasTemplate() bool { return r.template != nil }

// Amend returns the rules as they would be if the body of another `inventory`
// block were merged into theirs. Its settings replace theirs, except that
// group_by, the base and the variables of a group are added to.
//
// Deprecated: This is for muster's own use. Decode one whole block.
func (r *Rules) Amend(body hcl.Body, dir string) (*Rules, error) {
	more, diags := Decode(body, dir, r.env)
	if diags.HasErrors() {
		return nil, Describe(diags, nil)
	}
	amended := *r
	amended.VarsDir = cmp.Or(more.VarsDir, r.VarsDir)
	amended.bases = slices.Concat(r.bases, more.bases)
	if more.from != nil || more.output != "" || more.onlyDeclared {
		amended.from = more.from
		amended.output = more.output
		amended.onlyDeclared = more.onlyDeclared
	}
	if more.choseTrust {
		amended.choseTrust = true
		amended.trustJinja = more.trustJinja
	}
	own := &amended.own
	own.name = cmp.Or(more.own.name, own.name)
	own.address = cmp.Or(more.own.address, own.address)
	own.exclude = cmp.Or(more.own.exclude, own.exclude)
	own.groupBy = slices.Concat(own.groupBy, more.own.groupBy)
	own.groups = slices.Clone(own.groups)
	for _, rule := range more.own.groups {
		i := slices.IndexFunc(own.groups, func(old *groupRule) bool { return old.name == rule.name })
		if i < 0 {
			own.groups = append(own.groups, rule)
			continue
		}
		merged := *own.groups[i]
		merged.where = cmp.Or(rule.where, merged.where)
		merged.children = cmp.Or(rule.children, merged.children)
		merged.order = cmp.Or(rule.order, merged.order)
		merged.vars = slices.Concat(merged.vars, rule.vars)
		merged.hostVars = slices.Concat(merged.hostVars, rule.hostVars)
		own.groups[i] = &merged
	}
	return &amended, nil
}

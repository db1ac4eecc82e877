// Package rules is the `inventory` block. It takes the machines that discovery
// found, lays a preset and the operator's expressions over them, and gives the
// inventory. It also provides the scope that every other expression in a
// configuration is evaluated in.
package rules

import (
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/rules/internal/funcs"
	"github.com/muster/muster/inventory/rules/internal/uses"
	"github.com/muster/muster/inventory/state"
)

// Env gives the rules their presets and templates. templates.Env makes one.
type Env struct {
	// Presets holds NAME.hcl for each preset.
	Presets fs.FS
	// LoadTemplate reads an operator's template.
	LoadTemplate func(path string) (Template, error)
}

// Template lays an inventory out in the operator's own way.
//
// Deprecated: This is for muster's own use. Use the templates of templates.Env.
type Template interface {
	// Expression is the whole template, so that what it uses can be kept.
	Expression() hcl.Expression
	// Render returns the inventory that the template gives, when ctx describes
	// inv. It passes all text from state through shield.
	Render(inv *inventory.Inventory, ctx *hcl.EvalContext, shield *Shield) (*inventory.Inventory, error)
}

// Rules is a decoded `inventory` block. It does not change, and is safe for
// concurrent use.
type Rules struct {
	// Preset is the preset's name, or empty.
	Preset string
	// File and VarsDir are absolute paths, or empty.
	File, VarsDir string

	env       Env
	functions func() map[string]function.Function

	// again decodes the block for a workspace. It is nil if no path uses that.
	again func(workspace string) (*Rules, hcl.Diagnostics)
	// workspace is what the paths were decoded for; empty while it is unknown.
	workspace string
	// overrides have been applied, in this order.
	overrides []Overrides

	// own is what the operator wrote. It overrides the preset.
	own, preset        layer
	prefer             string
	output             string
	extraOutputs       []string
	bases              []base
	template           Template
	templatePath       string
	from, templateVars *expression
	// choseTrust is set when trust_jinja is written, with either value.
	trustJinja, choseTrust bool
	onlyDeclared           bool
	machineTypes           []*machineRule
	legacy                 LegacyKeys
}

// layer is the part of the block that a preset can have too.
type layer struct {
	name, address, exclude, skip *expression
	groupBy                      []*groupByRule
	roles                        []*roleRule
	groups                       []*groupRule
	requirements, reminders      []*requirement
}

// Overrides are the command line's settings, which win over the block's.
type Overrides struct {
	Preset, Output string
	// Template is a path from the working directory.
	Template string
	// Address is "private" or "public".
	Address string
	Legacy  LegacyKeys
}

func newRules(dir string, env Env) *Rules {
	return &Rules{env: env, functions: sync.OnceValue(func() map[string]function.Function { return funcs.Table(dir) })}
}

// With returns a copy of the rules with the overrides applied.
func (r *Rules) With(o Overrides) (*Rules, error) {
	changed := *r
	changed.overrides = append(slices.Clip(r.overrides), o)
	changed.legacy = o.Legacy
	if o.Output != "" {
		changed.output = o.Output
		changed.from = nil
		changed.onlyDeclared = false
	}
	switch o.Address {
	case "":
	case private, public:
		changed.prefer = o.Address
		changed.own.address = nil
	default:
		return nil, &Error{"--address must be private or public, not " + inventory.Printable(o.Address)}
	}
	if o.Preset != "" {
		if err := changed.usePreset(o.Preset); err != nil {
			return nil, err
		}
	}
	if o.Template != "" {
		if err := changed.useTemplate(o.Template); err != nil {
			return nil, err
		}
	}
	return &changed, nil
}

// Keep says what Build needs of a state, and what the extra expressions do.
func (r *Rules) Keep(extra ...hcl.Expression) state.Keep {
	keep := discover.Keep(r.discovery(""))
	if r.isLegacy() {
		keep = r.legacy.keep()
	}
	used := uses.Of(slices.Concat(r.expressions(), extra)...)
	attributes := slices.Concat(used.Host.Attributes.Known, used.Member.Attributes.Known)
	if used.Host.Attributes.Any() || used.Member.Attributes.Any() {
		attributes = []string{state.All}
	}
	if len(attributes) == 0 && len(used.Resources) == 0 {
		return keep
	}
	more := state.Keep{Types: map[string][]string{}, Addresses: map[string][]string{}}
	for kind := range maps.Keys(keep.Types) {
		more.Types[kind] = attributes
	}
	for address := range used.Resources {
		more.Addresses[address] = []string{state.All}
	}
	return keep.Merge(more)
}

func (r *Rules) discovery(source string) discover.Options {
	options := discover.Options{Source: source, Output: r.output, ExtraOutputs: r.extraOutputs, OnlyDeclared: r.onlyDeclared, TrustJinja: r.trustJinja}
	for _, rule := range r.machineTypes {
		options.Custom = append(options.Custom, rule.machineType(r.functions))
	}
	return options
}

func (r *Rules) expressions() []hcl.Expression {
	var all []hcl.Expression
	add := func(exprs ...*expression) {
		for _, e := range exprs {
			if e != nil {
				all = append(all, e.expr)
			}
		}
	}
	add(r.from, r.templateVars)
	for _, l := range []*layer{&r.preset, &r.own} {
		add(l.name, l.address, l.exclude, l.skip)
		for _, rule := range l.groupBy {
			add(rule.value)
		}
		for _, role := range l.roles {
			add(role.where)
		}
		for _, group := range l.groups {
			add(group.where, group.children, group.order)
			for _, rule := range slices.Concat(group.vars, group.hostVars) {
				add(rule.value)
			}
		}
		for _, required := range slices.Concat(l.requirements, l.reminders) {
			add(required.condition, required.message)
		}
	}
	if r.template != nil {
		all = append(all, r.template.Expression())
	}
	return all
}

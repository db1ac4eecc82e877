package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/rules/internal/funcs"
	"github.com/muster/muster/inventory/rules/internal/uses"
	"github.com/muster/muster/inventory/state"
)

// from reads the setting `from`. An `output` that names a resource means the same.
func (d *decoder) from(attributes hcl.Attributes) {
	var given []*hcl.Attribute
	for _, name := range []string{"from", "output"} {
		if attributes[name] != nil {
			given = append(given, attributes[name])
		}
	}
	switch {
	case len(given) == 0:
		return
	case len(given) > 1:
		d.fail(given[1].Range, "Conflicting settings", "Both from and output say where the hosts come from. Keep one.")
	case given[0].Name == "output" && !uses.Of(given[0].Expr).Roots["resource"]:
		return
	}
	attribute := given[0]
	delete(attributes, attribute.Name)
	e := d.expression(attribute, false)
	switch roots := e.uses.Roots; {
	case roots["group"] || roots["cluster"]:
		d.fail(e.at(), "Invalid from", "The hosts are made from this, so it can use only resource, output, source and workspace.")
	case !roots["resource"] && !roots["output"] && !roots["source"]:
		d.fail(e.at(), "Invalid from", `This must read the state, as in resource["local_file.hosts"].content. For a file, use base; for the state's place, a source block.`)
	}
	d.rules.from = e
}

// declaredSettings reads the settings about inventories that the operator wrote into the state.
func (r *Rules) declaredSettings(settings attr.Reader) {
	r.trustJinja = settings.Flag("trust_jinja", false)
	r.choseTrust = settings.Has("trust_jinja")
	r.onlyDeclared = settings.Flag("only_declared", false)
	if r.onlyDeclared && (r.from != nil || r.output != "" || len(r.extraOutputs) > 0) {
		settings.Reject("only_declared", "Conflicting settings", "With only_declared, no hosts come from `from`, `output` or `extra_outputs`. Keep one.")
	}
}

// namedInventory is what `from` gives.
type namedInventory struct {
	discover.InventoryText
	// source is the one that holds it, whose machines its hosts are joined to.
	source string
}

// namedInventory evaluates `from`. It gives nil if that is not set.
func (b *builder) namedInventory() (*namedInventory, error) {
	e := b.rules.from
	if e == nil {
		return nil, nil
	}
	text := &namedInventory{InventoryText: discover.InventoryText{Where: "from", Value: ""}}
	var names []string
	for _, name := range e.uses.Outputs.Known {
		names = append(names, name)
		text.Where = "output." + name
	}
	if addresses := slices.Sorted(maps.Keys(e.uses.Resources)); len(addresses) > 0 {
		names = addresses
		text.Where = addresses[0]
	}
	candidates := unitsNamedIn(e.expr, b.sources)
	holder := slices.IndexFunc(candidates, func(s Source) bool {
		return slices.ContainsFunc(names, func(name string) bool { return discover.Holds(s.Snapshot, name) })
	})
	// Destroying everything takes the inventory too, and leaves a valid state.
	if !slices.ContainsFunc(b.sources, func(s Source) bool {
		return len(s.Snapshot.Types)+len(s.Snapshot.Resources)+len(s.Snapshot.Outputs) > 0 || s.Snapshot.Kind == state.KindOutputs
	}) {
		return text, nil
	}
	value, err := e.once(b.scope)
	if err != nil {
		return nil, err
	}
	text.Sensitive = secret.IsIn(value)
	text.Value = inventory.Reveal(value)
	switch text.Value.(type) {
	case string, map[string]any:
	case nil:
		return nil, failAt(e.at(), nil, "this must be the text of an inventory, and is null")
	default:
		return nil, failAt(e.at(), nil, "this must be the text of an inventory, and is %s", kindOf(text.Value))
	}
	if holdsUnknown(text.Value) {
		return nil, fmt.Errorf("%s will be known only after the apply, so its hosts cannot be listed yet", text.Where)
	}
	text.source = candidates[max(holder, 0)].Name
	return text, nil
}

func holdsUnknown(value any) (found bool) {
	inventory.MapLeaves(inventory.Reveal(value), func(leaf any) any {
		found = found || leaf == funcs.Unknown
		return nil
	})
	return found
}

// warnOfLiteralTemplates is silent once the operator has chosen either way.
func (b *builder) warnOfLiteralTemplates() {
	if len(b.LiteralTemplates) == 0 || b.rules.choseTrust {
		return
	}
	names := slices.Compact(slices.SortedFunc(slices.Values(b.LiteralTemplates), cmp.Compare))
	b.warn("{{ }} that comes from the state reaches the play as plain text, in %s; set trust_jinja in the inventory block: true if you wrote it as Jinja, else false",
		prose.List(names, len(names)))
}

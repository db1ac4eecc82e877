package rules

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/uses"
)

// sourceObject is `source`. A block with units has `unit` beside their merged `output`.
func sourceObject(blocks []string, sources []Source, used *uses.Names) cty.Value {
	byBlock := map[string][]Source{}
	for _, block := range blocks {
		byBlock[block] = nil
	}
	for _, source := range sources {
		block, _ := inventory.SplitSource(source.Name)
		byBlock[block] = append(byBlock[block], source)
	}
	each := map[string]cty.Value{}
	for block, own := range byBlock {
		units := map[string]cty.Value{}
		for i, source := range own {
			if _, unit := inventory.SplitSource(source.Name); unit != "" {
				units[unit] = cty.ObjectVal(map[string]cty.Value{"output": outputObject(own[i:i+1], used)})
			}
		}
		fields := map[string]cty.Value{"output": outputObject(own, used)}
		if len(units) == len(own) {
			fields["unit"] = cty.ObjectVal(units)
		}
		each[block] = cty.ObjectVal(fields)
	}
	return cty.ObjectVal(each)
}

// merger gathers values by name, from the last source to the first. The operator
// put the blocks in order, so the first wins. Nobody put a block's units in order,
// so a name on which they differ is left out.
type merger struct {
	values map[string]cty.Value
	// blocks has the block that each value came from.
	blocks   map[string]string
	disputed map[string]bool
}

func newMerger() *merger {
	return &merger{values: map[string]cty.Value{}, blocks: map[string]string{}, disputed: map[string]bool{}}
}

func (m *merger) add(from Source, name string, value cty.Value) {
	block, unit := inventory.SplitSource(from.Name)
	rival, taken := m.values[name]
	ofSibling := taken && unit != "" && m.blocks[name] == block
	m.disputed[name] = ofSibling && (m.disputed[name] || !rival.RawEquals(value))
	m.values[name] = value
	m.blocks[name] = block
}

func (m *merger) object() cty.Value {
	maps.DeleteFunc(m.values, func(name string, _ cty.Value) bool { return m.disputed[name] })
	return cty.ObjectVal(m.values)
}

// unitsNamedIn narrows sources to the units that expr spells out, as in
// source.live.unit["db"], if it does so for any.
func unitsNamedIn(expr hcl.Expression, sources []Source) []Source {
	var named []Source
	for _, steps := range expr.Variables() {
		if steps.RootName() != "source" || len(steps) < 4 || keyOf(steps[2]) != "unit" {
			continue
		}
		name := inventory.UnitSource(keyOf(steps[1]), keyOf(steps[3]))
		if at := slices.IndexFunc(sources, func(s Source) bool { return s.Name == name }); at >= 0 {
			named = append(named, sources[at])
		}
	}
	if len(named) == 0 {
		return sources
	}
	return named
}

func (s Source) isUnit() bool {
	_, unit := inventory.SplitSource(s.Name)
	return unit != ""
}

// hasUnits is a variable that no expression can name. It is set in a context whose
// state has units, for the sake of error messages.
const hasUnits = "has units"

// unitsHint follows the news that a merged object lacks a name.
func unitsHint(ctx *hcl.EvalContext) string {
	for ; ctx != nil; ctx = ctx.Parent() {
		if _, set := ctx.Variables[hasUnits]; set {
			return ` One that differs between units is left out; read one unit's outputs as source.NAME.unit["UNIT"].output.`
		}
	}
	return ""
}

// shortSource leaves out the block's name if all the sources are its units.
func (b *builder) shortSource(source string) string {
	block, unit := inventory.SplitSource(source)
	if unit == "" || !slices.Equal(b.blocks, []string{block}) {
		return source
	}
	return unit
}

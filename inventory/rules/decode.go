package rules

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
)

// Decode reads the body of an `inventory` block, which is nil when there is
// none. Relative paths start at dir.
func Decode(body hcl.Body, dir string, env Env) (*Rules, hcl.Diagnostics) {
	r := newRules(dir, env)
	if body == nil {
		return r, nil
	}
	d := &decoder{rules: r, dir: dir}
	content := d.content(body, []string{
		"preset", "name", "address", "exclude", "skip", "group_by", "output", "extra_outputs",
		"template", "base", "vars_dir", "file",
	}, "role", "group", "require", "remind", "machine")
	attributes := content.Attributes

	r.own = d.layer(content)
	d.addressPreference(attributes["address"])
	d.checkAncestry(r.own.groups)
	r.output = d.text(quoteOutputs(attributes["output"]))
	r.extraOutputs = d.texts(quoteOutputs(attributes["extra_outputs"]))
	r.File = d.path(attributes["file"])
	r.base = d.existing(attributes["base"], false)
	r.VarsDir = d.existing(attributes["vars_dir"], true)
	if name := d.text(attributes["preset"]); name != "" {
		d.report(attributes["preset"], r.usePreset(name))
	}
	if path := d.path(attributes["template"]); path != "" {
		d.report(attributes["template"], r.useTemplate(path))
	}
	for _, block := range content.Blocks.OfType("machine") {
		r.machineTypes = append(r.machineTypes, d.machine(block))
	}
	return r, d.diags
}

func (r *Rules) usePreset(name string) error {
	if name == LegacyPreset {
		r.Preset, r.preset = name, layer{}
		return nil
	}
	source, err := fs.ReadFile(r.env.Presets, name+".hcl")
	if err != nil {
		return &Error{fmt.Sprintf("there is no preset %q; the presets are %s", name, strings.Join(r.env.PresetNames(), ", "))}
	}
	file, diags := hclsyntax.ParseConfig(source, "preset "+name, hcl.InitialPos)
	d := &decoder{rules: r, diags: diags, inPreset: true}
	outer, diags := file.Body.Content(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "inventory"}}})
	d.diags = d.diags.Extend(diags)
	for _, block := range outer.Blocks {
		r.Preset, r.preset = name, d.layer(d.content(block.Body, nil, "group", "require", "remind"))
	}
	return Describe(d.diags, nil)
}

// PresetNames lists the presets in natural order.
func (env Env) PresetNames() []string {
	names, _ := fs.Glob(env.Presets, "*.hcl") // the pattern is well formed
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".hcl")
	}
	return slices.SortedFunc(slices.Values(append(names, LegacyPreset)), inventory.NaturalCompare)
}

func (r *Rules) useTemplate(path string) (err error) {
	r.templatePath = path
	r.template, err = r.env.LoadTemplate(path)
	return err
}

// decoder gathers every mistake in a block, rather than stop at the first.
type decoder struct {
	rules    *Rules
	dir      string
	inPreset bool
	diags    hcl.Diagnostics
}

func (d *decoder) fail(at hcl.Range, summary, detail string) {
	d.diags = d.diags.Append(mistake(at, summary, detail))
}

func (d *decoder) report(attribute *hcl.Attribute, err error) {
	if err != nil {
		d.fail(attribute.Expr.Range(), "Invalid "+attribute.Name, err.Error())
	}
}

// content reads a body whose attributes are optional and whose blocks have one
// label each, which must be unique.
func (d *decoder) content(body hcl.Body, attributes []string, blocks ...string) *hcl.BodyContent {
	var schema hcl.BodySchema
	for _, name := range attributes {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	for _, kind := range blocks {
		schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: kind, LabelNames: []string{"name"}})
	}
	content, diags := body.Content(&schema)
	d.diags = d.diags.Extend(diags)
	seen := map[[2]string]hcl.Range{}
	for _, block := range content.Blocks {
		key := [2]string{block.Type, block.Labels[0]}
		if first, again := seen[key]; again {
			d.fail(block.DefRange, "Duplicate "+block.Type, fmt.Sprintf("%s %q is already at %s. Merge the two.", key[0], key[1], place(first)))
		}
		seen[key] = block.DefRange
	}
	return content
}

// constant evaluates a setting that is needed before the state is read.
func (d *decoder) constant(attribute *hcl.Attribute, want cty.Type) (cty.Value, bool) {
	if attribute == nil {
		return cty.NilVal, false
	}
	if len(attribute.Expr.Variables()) > 0 {
		d.fail(attribute.Expr.Range(), "Invalid "+attribute.Name, "This is needed before the state is read, so it cannot use variables. Is a pair of quotes missing?")
		return cty.NilVal, false
	}
	value, diags := attribute.Expr.Value(&hcl.EvalContext{Functions: d.rules.functions()})
	d.report(attribute, Describe(diags, nil))
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	value, _ = value.UnmarkDeep()
	if want.IsListType() && value.Type() == cty.String {
		value = cty.TupleVal([]cty.Value{value})
	}
	value, err := convert.Convert(value, want)
	d.report(attribute, err)
	return value, err == nil && !value.IsNull()
}

func (d *decoder) text(attribute *hcl.Attribute) string {
	if value, ok := d.constant(attribute, cty.String); ok {
		return value.AsString()
	}
	return ""
}

func (d *decoder) texts(attribute *hcl.Attribute) (texts []string) {
	if value, ok := d.constant(attribute, cty.List(cty.String)); ok {
		for _, item := range value.AsValueSlice() {
			if !item.IsNull() {
				texts = append(texts, item.AsString())
			}
		}
	}
	return texts
}

// quoteOutputs reads output.NAME as "NAME" in a setting that names outputs.
func quoteOutputs(attribute *hcl.Attribute) *hcl.Attribute {
	if attribute == nil {
		return nil
	}
	items, diags := hcl.ExprList(attribute.Expr)
	isList := !diags.HasErrors()
	if !isList {
		items = []hcl.Expression{attribute.Expr}
	}
	names := make([]cty.Value, len(items))
	for i, item := range items {
		name, ok := outputName(item)
		if !ok {
			return attribute
		}
		names[i] = cty.StringVal(name)
	}
	value := cty.TupleVal(names)
	if !isList {
		value = names[0]
	}
	quoted := *attribute
	quoted.Expr = hcl.StaticExpr(value, attribute.Expr.Range())
	return &quoted
}

func outputName(expr hcl.Expression) (string, bool) {
	traversal, diags := hcl.AbsTraversalForExpr(expr)
	if diags.HasErrors() || traversal.RootName() != "output" {
		return literalText(expr)
	}
	var path []string
	for _, step := range traversal[1:] {
		if name, ok := step.(hcl.TraverseAttr); ok {
			path = append(path, name.Name)
		} else if index, ok := step.(hcl.TraverseIndex); ok && index.Key.Type() == cty.String {
			path = append(path, index.Key.AsString())
		} else {
			return "", false
		}
	}
	return strings.Join(path, "."), len(path) > 0
}

func (d *decoder) path(attribute *hcl.Attribute) string {
	path := d.text(attribute)
	if path == "" {
		return ""
	}
	path, err := funcs.Resolve(d.dir, path)
	d.report(attribute, err)
	return path
}

func (d *decoder) existing(attribute *hcl.Attribute, folder bool) string {
	path := d.path(attribute)
	if path == "" {
		return ""
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		d.report(attribute, err)
	case folder && !info.IsDir():
		d.report(attribute, fmt.Errorf("%s is not a folder; name the one that holds group_vars and host_vars", path))
	case !folder && info.IsDir():
		d.report(attribute, fmt.Errorf("%s is a folder; name an inventory file", path))
	}
	return path
}

// addressPreference reads `address = "private"` as the --address flag is read.
func (d *decoder) addressPreference(attribute *hcl.Attribute) {
	if attribute == nil {
		return
	}
	if word, ok := literalText(attribute.Expr); ok && (word == private || word == public) {
		d.rules.prefer, d.rules.own.address = word, nil
	}
}

func literalText(expr hcl.Expression) (string, bool) {
	value, diags := expr.Value(nil)
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() {
		return "", false
	}
	return value.AsString(), true
}

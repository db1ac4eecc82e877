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

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
)

// Decode reads the body of an `inventory` block, which is nil when there is
// none. Relative paths start at dir. If one uses `workspace`, the rules are of use
// only after In.
func Decode(body hcl.Body, dir string, env Env) (*Rules, hcl.Diagnostics) {
	return decode(body, dir, env, "")
}

func decode(body hcl.Body, dir string, env Env, workspace string) (*Rules, hcl.Diagnostics) {
	r := newRules(dir, env)
	r.workspace = workspace
	if body == nil {
		return r, nil
	}
	d := &decoder{rules: r, dir: dir}
	content := d.content(body, []string{
		"preset", "name", "address", "exclude", "skip", "group_by", "output", "extra_outputs",
		"template", "base", "vars_dir", "file", "from", "only_declared", "trust_jinja", "template_vars",
	}, "role", "group", "require", "remind", "machine")
	attributes := content.Attributes

	r.own = d.layer(content)
	d.addressPreference(attributes["address"])
	d.checkAncestry(r.own.groups)
	r.templateVars = d.expression(attributes["template_vars"], false)
	d.from(attributes)
	d.settings(attributes)
	if slices.ContainsFunc(pathSettings(), func(name string) bool { return usesOnlyWorkspace(attributes[name]) }) {
		r.again = func(workspace string) (*Rules, hcl.Diagnostics) { return decode(body, dir, env, workspace) }
	}
	for _, block := range content.Blocks.OfType("machine") {
		r.machineTypes = append(r.machineTypes, d.machine(block))
	}
	return r, d.diags
}

// settings reads the attributes that are needed before the state is read.
func (d *decoder) settings(attributes hcl.Attributes) {
	rules := d.rules
	r := d.constants(
		quoteOutputs(attributes["output"]), quoteOutputs(attributes["extra_outputs"]),
		attributes["file"], attributes["base"], attributes["vars_dir"], attributes["preset"], attributes["template"],
		attributes["only_declared"], attributes["trust_jinja"])
	rules.output = r.Text("output")
	rules.extraOutputs = r.TextsOf("extra_outputs", withoutNulls(r.Value("extra_outputs")))
	rules.declaredSettings(r)
	rules.File = r.Path("file")
	rules.VarsDir = existingFolder(r, "vars_dir")
	rules.useBase(r)
	if name := r.Text("preset"); name != "" {
		rejectIf(r, "preset", rules.usePreset(name))
	}
	if path := r.Path("template"); path != "" {
		rejectIf(r, "template", rules.useTemplate(path))
	}
	d.collect(r)
}

func (r *Rules) usePreset(name string) error {
	if name == LegacyPreset {
		r.Preset = name
		r.preset = layer{}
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
		r.Preset = name
		r.preset = d.layer(d.content(block.Body, nil, "group", "require", "remind"))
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

// constants makes a reader of attributes that cannot use variables. A nil
// attribute is one that was left out. The caller passes the reader to collect.
func (d *decoder) constants(attributes ...*hcl.Attribute) attr.Reader {
	constant := hcl.Attributes{}
	for _, attribute := range attributes {
		switch {
		case attribute == nil:
		case slices.Contains(pathSettings(), attribute.Name) && usesOnlyWorkspace(attribute):
			if d.rules.workspace != "" {
				constant[attribute.Name] = attribute
			}
		case slices.Contains(pathSettings(), attribute.Name) && len(attribute.Expr.Variables()) > 0:
			d.fail(attribute.Range, "Invalid "+attribute.Name, "This is needed before the state is read, so it cannot use variables other than workspace. Is a pair of quotes missing?")
		case len(attribute.Expr.Variables()) > 0:
			d.fail(attribute.Range, "Invalid "+attribute.Name, "This is needed before the state is read, so it cannot use variables. Is a pair of quotes missing?")
		default:
			constant[attribute.Name] = attribute
		}
	}
	evaluation := &attr.Evaluation{
		ToVar:   funcs.ToVar,
		Resolve: func(path string) (string, error) { return funcs.Resolve(d.dir, path) },
	}
	// Making the table of functions takes time, and most blocks need none.
	if len(constant) > 0 {
		evaluation.Context = &hcl.EvalContext{Functions: d.rules.functions()}
		evaluation.Context.Variables = map[string]cty.Value{"workspace": cty.StringVal(d.rules.workspace)}
	}
	return evaluation.Attributes(constant)
}

// collect takes over a reader's problems, without the secrets that a function's
// error may quote.
func (d *decoder) collect(r attr.Reader) {
	for _, problem := range r.Eval.Problems {
		problem.Detail = safeDetail(problem, false)
		d.diags = d.diags.Append(problem)
	}
}

func (d *decoder) constantText(attribute *hcl.Attribute) string {
	if attribute == nil {
		return ""
	}
	r := d.constants(attribute)
	text := r.Text(attribute.Name)
	d.collect(r)
	return text
}

func rejectIf(r attr.Reader, name string, err error) {
	if err != nil {
		r.Reject(name, "Invalid "+name, "%v", err)
	}
}

// withoutNulls lets a list hold `condition ? "name" : null`.
func withoutNulls(value any) any {
	if items, isList := value.([]any); isList {
		return slices.DeleteFunc(items, func(item any) bool { return item == nil })
	}
	return value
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

func existingFolder(r attr.Reader, name string) string {
	path := r.Path(name)
	if path == "" {
		return ""
	}
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder; name the one that holds group_vars and host_vars", path)
	}
	rejectIf(r, name, err)
	return path
}

// addressPreference reads `address = "private"` as the --address flag is read.
func (d *decoder) addressPreference(attribute *hcl.Attribute) {
	if attribute == nil {
		return
	}
	if word, ok := literalText(attribute.Expr); ok && (word == private || word == public) {
		d.rules.prefer = word
		d.rules.own.address = nil
	}
}

func literalText(expr hcl.Expression) (string, bool) {
	value, diags := metered.Value(expr, nil)
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() {
		return "", false
	}
	return value.AsString(), true
}

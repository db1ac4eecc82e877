package source

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/muster/muster/inventory/state"
)

// Keys finds the passphrases that may open the state if OpenTofu encrypted it:
// the source's own; else those of TF_ENCRYPTION and of the encryption block in
// the Terraform folder that the source names.
func (s *Source) Keys() ([]state.Key, error) {
	env := environment(s.spec.Env)
	var (
		blocks     []hcl.Body
		unreadable error
	)
	if text := env.Get("TF_ENCRYPTION"); strings.TrimSpace(text) != "" {
		if body := parseConfig("TF_ENCRYPTION", []byte(text)); body != nil {
			blocks = append(blocks, body)
		} else {
			unreadable = errors.New("TF_ENCRYPTION is neither HCL nor JSON; it holds the inside of an encryption block, not a bare passphrase")
		}
	}
	dir := s.moduleDir()
	var module []hcl.Body
	if dir != "" {
		module = rootModule(dir)
	}
	blocks = append(blocks, bodiesOf(blocksOf(bodiesOf(blocksOf(module, "terraform", 0)), "encryption", 0))...)
	scope := moduleScope(dir, module, env)

	keys, err := s.ownKey()
	if err != nil {
		return nil, err
	}
	if keys == nil {
		if unreadable != nil {
			return nil, unreadable
		}
		keys = providerKeys(blocks, scope)
	}
	return withAdditionalData(keys, blocks, scope), nil
}

func (s *Source) ownKey() (keys []state.Key, err error) {
	passphrase := s.spec.Passphrase
	if s.spec.PassphraseFile != "" {
		if passphrase, err = readSecret("passphrase_file", s.spec.PassphraseFile); err != nil {
			return nil, err
		}
	}
	if passphrase == "" {
		return nil, nil
	}
	return []state.Key{{Passphrase: passphrase}}, nil
}

// moduleDir is the Terraform folder that the source names, or empty. Naming a
// file gives no leave to search its neighbours for secrets.
func (s *Source) moduleDir() string {
	if s.spec.From == "-" || isURL(s.spec.From) {
		return ""
	}
	path := s.spec.path()
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return path
	}
	return ""
}

// providerKeys lets the first passphrase of each name stand, as OpenTofu lays
// TF_ENCRYPTION over the configuration.
func providerKeys(blocks []hcl.Body, scope *hcl.EvalContext) []state.Key {
	var (
		keys  []state.Key
		named []string
	)
	for _, provider := range blocksOf(blocks, "key_provider", 2) {
		name := provider.Labels[1]
		expr := attributeOf(provider.Body, "passphrase")
		if provider.Labels[0] != "pbkdf2" || expr == nil || slices.Contains(named, name) {
			continue
		}
		named = append(named, name)
		var key state.Key
		if evaluateInto(expr, scope, &key.Passphrase) {
			if !evaluateInto(attributeOf(provider.Body, "encrypted_metadata_alias"), scope, &key.Provider) {
				key.Provider = name
			}
			keys = append(keys, key)
		}
	}
	return keys
}

// withAdditionalData adds each key again for each method's aad, because the
// state does not say which method sealed it.
func withAdditionalData(keys []state.Key, blocks []hcl.Body, scope *hcl.EvalContext) []state.Key {
	all := slices.Clone(keys)
	for _, method := range blocksOf(blocks, "method", 2) {
		var aad []byte
		if evaluateInto(attributeOf(method.Body, "aad"), scope, &aad) {
			for _, key := range keys {
				key.AAD = aad
				all = append(all, key)
			}
		}
	}
	return all
}

func evaluateInto[T any](expr hcl.Expression, scope *hcl.EvalContext, target *T) bool {
	if expr == nil {
		return false
	}
	value, diags := expr.Value(scope)
	if diags.HasErrors() {
		return false
	}
	want, err := gocty.ImpliedType(*target)
	if err == nil {
		value, err = convert.Convert(value, want)
	}
	return err == nil && gocty.FromCtyValue(value, target) == nil
}

// moduleScope has what a passphrase is commonly made of: variables, locals
// and files.
func moduleScope(dir string, module []hcl.Body, env environment) *hcl.EvalContext {
	unchanged := stringFunction(func(text string) (string, error) { return text, nil })
	here := cty.StringVal(".")
	scope := &hcl.EvalContext{
		Variables: map[string]cty.Value{
			"var":  cty.ObjectVal(moduleVariables(dir, module, env)),
			"path": cty.ObjectVal(map[string]cty.Value{"module": here, "root": here}),
		},
		Functions: map[string]function.Function{
			"chomp": stdlib.ChompFunc, "trimspace": stdlib.TrimSpaceFunc, "sensitive": unchanged, "pathexpand": unchanged,
			"file": stringFunction(func(path string) (string, error) {
				content, err := os.ReadFile(env.Path(dir, path))
				return string(content), err
			}),
		},
	}
	// Locals refer to each other in any order, so go round until none is added.
	locals := map[string]cty.Value{}
	for known := -1; known < len(locals); {
		known = len(locals)
		for _, block := range blocksOf(module, "locals", 0) {
			assign(locals, block.Body, scope)
		}
		scope.Variables["local"] = cty.ObjectVal(locals)
	}
	return scope
}

// moduleVariables follows Terraform's order, in which the last one wins.
func moduleVariables(dir string, module []hcl.Body, env environment) map[string]cty.Value {
	values := map[string]cty.Value{}
	for _, variable := range blocksOf(module, "variable", 1) {
		if expr := attributeOf(variable.Body, "default"); expr != nil {
			if value, diags := expr.Value(nil); !diags.HasErrors() {
				values[variable.Labels[0]] = value
			}
		}
	}
	for _, entry := range env.All() {
		if assignment, found := strings.CutPrefix(entry, "TF_VAR_"); found {
			name, value, _ := strings.Cut(assignment, "=")
			values[name] = cty.StringVal(value)
		}
	}
	if dir == "" {
		return values
	}
	for _, name := range []string{"terraform.tfvars", "terraform.tfvars.json"} {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			if body := parseConfig(name, text); body != nil {
				assign(values, body, nil)
			}
		}
	}
	for _, body := range configFiles(dir, ".auto.tfvars", ".auto.tfvars.json") {
		assign(values, body, nil)
	}
	return values
}

// assign copies those attributes of body that can be evaluated.
func assign(values map[string]cty.Value, body hcl.Body, scope *hcl.EvalContext) {
	attributes, _ := body.JustAttributes()
	for name, attribute := range attributes {
		if value, diags := attribute.Expr.Value(scope); !diags.HasErrors() {
			values[name] = value
		}
	}
}

func stringFunction(apply func(string) (string, error)) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.String}},
		Type:   function.StaticReturnType(cty.String),
		Impl: func(arguments []cty.Value, _ cty.Type) (cty.Value, error) {
			text, err := apply(arguments[0].AsString())
			return cty.StringVal(text), err
		},
	})
}

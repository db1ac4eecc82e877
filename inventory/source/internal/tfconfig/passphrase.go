package tfconfig

import (
	"errors"
	"fmt"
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

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/state"
)

// Keys gives the passphrase, or if that is empty those of TF_ENCRYPTION and of
// the encryption block in dir. Dir may be empty too.
func Keys(passphrase, dir string, env backend.Env) ([]state.Key, error) {
	var blocks []hcl.Body
	if text := env.Get("TF_ENCRYPTION"); strings.TrimSpace(text) != "" {
		body, err := parse("TF_ENCRYPTION", []byte(text))
		if err == nil {
			blocks = append(blocks, body)
		} else if passphrase == "" {
			return nil, errors.New("TF_ENCRYPTION is neither HCL nor JSON; it holds the inside of an encryption block, not a bare passphrase")
		}
	}
	var (
		load   loader
		module Module
	)
	if dir != "" {
		module = load.module(dir)
	}
	blocks = append(blocks, bodiesOf(blocksOf(module.settings(), "encryption", 0))...)
	scope := moduleScope(dir, module.bodies, moduleVariables(&load, dir, module.bodies, env), env)

	keys := []state.Key{{Passphrase: passphrase}}
	if passphrase == "" {
		keys = providerKeys(blocks, scope)
	}
	if len(keys) == 0 && load.skipped != nil {
		return nil, fmt.Errorf("%w; mend that file if it holds the passphrase, or else set TF_ENCRYPTION or the source's passphrase_file", load.skipped)
	}
	return withAdditionalData(keys, blocks, scope), nil
}

// providerKeys takes the first passphrase of each name, because TF_ENCRYPTION
// comes first and overrides the configuration.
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
	value, diags := metered.Value(expr, scope)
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
func moduleScope(dir string, module []hcl.Body, variables map[string]cty.Value, env backend.Env) *hcl.EvalContext {
	unchanged := stringFunction(func(text string) (string, error) { return text, nil })
	here := cty.StringVal(".")
	scope := &hcl.EvalContext{
		Variables: map[string]cty.Value{
			"var":  cty.ObjectVal(variables),
			"path": cty.ObjectVal(map[string]cty.Value{"module": here, "root": here}),
		},
		Functions: map[string]function.Function{
			"chomp": stdlib.ChompFunc, "trimspace": stdlib.TrimSpaceFunc, "sensitive": unchanged, "pathexpand": unchanged,
			"file": stringFunction(func(path string) (string, error) {
				// OpenTofu does not decode the file, so a mark is part of the passphrase.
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
func moduleVariables(load *loader, dir string, module []hcl.Body, env backend.Env) map[string]cty.Value {
	values := map[string]cty.Value{}
	for _, variable := range blocksOf(module, "variable", 1) {
		if expr := attributeOf(variable.Body, "default"); expr != nil {
			if value, diags := metered.Value(expr, nil); !diags.HasErrors() {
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
		if body := load.file(filepath.Join(dir, name)); body != nil {
			assign(values, body, nil)
		}
	}
	for _, body := range load.files(dir, ".auto.tfvars", ".auto.tfvars.json") {
		assign(values, body, nil)
	}
	return values
}

// assign copies those attributes of body that can be evaluated.
func assign(values map[string]cty.Value, body hcl.Body, scope *hcl.EvalContext) {
	attributes, _ := body.JustAttributes()
	for name, attribute := range attributes {
		if value, diags := metered.Value(attribute.Expr, scope); !diags.HasErrors() {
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

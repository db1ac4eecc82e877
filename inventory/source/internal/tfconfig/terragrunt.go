package tfconfig

import (
	"encoding/json"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/muster/muster/internal/metered"
)

// IsTerragruntUnit tells the terragrunt.hcl of a unit, which names a module or
// includes another file, from one that only holds settings for the units below it.
// One that cannot be parsed counts as a unit's, so that reading it reports why.
func IsTerragruntUnit(dir string) bool {
	body, parsed := new(loader).file(filepath.Join(dir, "terragrunt.hcl")).(*hclsyntax.Body)
	if !parsed {
		return true
	}
	for _, block := range body.Blocks {
		if block.Type == "include" || block.Type == "terraform" && block.Body.Attributes["source"] != nil {
			return true
		}
	}
	return false
}

// BackendIn is Backend for Terraform code that was generated.
func BackendIn(codes []string) (kind string, settings map[string]any) {
	var module Module
	for _, code := range codes {
		if body, err := parse("", []byte(code)); err == nil {
			module.bodies = append(module.bodies, body)
		}
	}
	return module.Backend()
}

// Backend finds the backend block. The type is empty if there is none, and the
// settings are nil unless all are constants.
func (m Module) Backend() (kind string, settings map[string]any) {
	blocks := blocksOf(m.settings(), "backend", 1)
	if len(blocks) == 0 {
		if m.HasBackend() {
			return "cloud", nil
		}
		return "", nil
	}
	settings, constant := constantsOf(blocks[0].Body)
	if !constant || len(blocks) > 1 {
		settings = nil
	}
	return blocks[0].Labels[0], settings
}

// constantsOf gives a body's settings in the form in which `init` saves them.
func constantsOf(body hcl.Body) (settings map[string]any, constant bool) {
	native, isNative := body.(*hclsyntax.Body)
	if !isNative {
		return nil, false
	}
	settings = map[string]any{}
	for name, attribute := range native.Attributes {
		value, diags := metered.Value(attribute.Expr, nil)
		if diags.HasErrors() {
			return nil, false
		}
		var setting any
		text, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
		if err != nil || json.Unmarshal(text, &setting) != nil {
			return nil, false
		}
		settings[name] = setting
	}
	for _, block := range native.Blocks {
		settings[block.Type], constant = constantsOf(block.Body)
		if !constant {
			return nil, false
		}
	}
	return settings, true
}

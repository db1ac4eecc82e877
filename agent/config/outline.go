package config

import (
	"encoding/json"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory/rules"
)

// Outline is Definition with all that comes from the state counted by its form.
// It changes when the operator changes the step, and not when a host is added.
func (s *Stage) Outline() ([]byte, error) {
	return json.Marshal(canonicalBody(s.node.Body, &hcl.EvalContext{Functions: rules.Functions(s.dir)}))
}

package desired

import (
	"cmp"

	"github.com/muster/muster/inventory/rules"
)

// override lays the command line's settings over a copy of the pipeline, and
// with them the variables that terraform-inventory reads.
func (r *Reader) override(overrides rules.Overrides) error {
	env := r.options.Env
	overrides.Legacy = rules.LegacyKeys{Address: getenv(env, "TF_KEY_NAME"), Name: getenv(env, "TF_HOSTNAME_KEY_NAME")}
	changed, err := r.pipeline.Rules.With(overrides)
	if err != nil {
		return err
	}
	r.overrides = overrides
	r.pipeline = new(*r.pipeline)
	r.pipeline.Rules = changed

	state := cmp.Or(getenv(env, "TF_STATE"), getenv(env, "TI_TFSTATE"))
	if changed.Preset == rules.LegacyPreset && len(r.options.Sources) == 0 && state != "" {
		r.options.Sources = []string{state}
	}
	return nil
}

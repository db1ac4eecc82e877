package reconcile

import (
	"cmp"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/redact"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/inventory"
)

// secrets are those that steps and checks on inv can come by.
func (e *evaluation) secrets(inv *inventory.Inventory, access *config.Access, stored results.Set) *redact.Secrets {
	return redact.Gather(redact.Sources{
		Pipeline: e.pipeline, Built: e.built, Inventory: inv, Access: access, Results: stored, Checkouts: e.checkouts, Hash: e.key.Hash,
	})
}

// hideSecrets masks an error that arose outside any run, such as one that names a
// sensitive address. The error may be nil.
func (op *operation) hideSecrets(err error) error {
	if err == nil || op.eval == nil {
		return err
	}
	var access *config.Access
	if op.session != nil {
		access = op.session.access
	}
	// A journal that cannot be read has given nothing a secret.
	stored, _ := op.engine.Journal.Results()
	secrets := op.eval.secrets(op.eval.built.Inventory, cmp.Or(access, &config.Access{}), stored)
	if hidden := secrets.All.Hide(err.Error()); hidden != err.Error() {
		return refusal{kind: err, message: hidden}
	}
	return err
}

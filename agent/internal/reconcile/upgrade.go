package reconcile

import (
	"context"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
)

const waitingReason = "only this release of muster can reach it; it is added with the next change, or by `muster apply --force`"

// migrate gives the evaluation its record as the latest edition would have
// written it. The journal's own stays as it is until saveMigration.
func (v *evaluator) migrate(eval *evaluation) error {
	edition := eval.record.OutdatedEdition()
	if edition == 0 {
		return nil
	}
	// It is copied because skipWaiting changes the evaluation's hosts.
	latest := *eval.desired
	latest.Inventory = latest.Inventory.Clone()
	// A configuration that the earlier edition cannot read is not the one that was
	// applied, so there is nothing to translate then.
	former := &latest
	if earlier, err := v.read(eval.state, eval.record, eval.key, edition, eval.desired.Code.CommitsOrNone()); err == nil {
		former = earlier.desired
	}
	own, err := v.journal.LoadRecord()
	if err != nil {
		return err
	}
	eval.migration = func(record *plan.Record) { record.Migrate(former, &latest) }
	eval.migration(own)
	eval.record = own
	return nil
}

// skipWaiting leaves out the hosts that only an upgrade has brought in.
func skipWaiting(eval *evaluation) {
	waiting := eval.record.Waiting(eval.desired)
	for i, host := range eval.built.Inventory.Hosts {
		if waiting[host.Name] {
			host.Skip = true
			eval.desired.Inventory.Hosts[i].Skip = true
			eval.skipReasons[host.Name] = waitingReason
		}
	}
}

// migrationIsDue reports whether the journal has yet to take the evaluation's
// record. A step that cannot be evaluated has no digest to migrate.
func (op *operation) migrationIsDue() bool {
	if op.eval.migration == nil || op.eval.invalid != nil {
		return false
	}
	stored, err := op.engine.Journal.Record()
	return err == nil && stored.OutdatedEdition() != 0
}

// saveMigration must come after any open run, which records its hosts as they
// were read when it began. Where the bastion has a copy of the journal, it waits
// until the two have been compared, because a changed record would count as a
// difference between them.
func (op *operation) saveMigration(ctx context.Context) error {
	if !op.migrationIsDue() || op.engine.pipeline.Bastion == config.OnBastion && op.session == nil {
		return nil
	}
	err := op.engine.Journal.EditRecord(op.eval.migration)
	if err != nil || op.session == nil {
		return err
	}
	return op.session.replica.Push(ctx)
}

package reconcile

import (
	"cmp"
	"context"
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// evaluator compares states with the journal.
type evaluator struct {
	pipeline     *config.Pipeline
	journal      *journal.Journal
	verdicts     *health.Verdicts
	stateDir     string
	workspace    string
	repositories repositories
	// forerunner is the journal of the workspace that this one follows, or nil.
	forerunner *journal.Journal
}

// evaluation is one state, compared with the journal. It is read-only.
type evaluation struct {
	pipeline *config.Pipeline
	state    *desired.State
	built    *rules.Result
	// scope is what a step's definition and files are evaluated in.
	scope   *config.Scope
	key     *journal.Key
	record  *plan.Record
	desired *plan.Desired
	plan    *plan.Plan
	files   *stepFiles
	// checkouts are the repositories' files. unfetched is why there are none, if that is so.
	checkouts config.Checkouts
	unfetched error
	promotion promotion
	// forced is set for the plan of `apply --force`.
	forced bool
	// invalid is why no step could run on this state. It is kept apart so that a
	// destroyed cluster is held by its guards rather than reported as a mistake.
	invalid error
	// skipReasons say, by name, why the evaluation itself skips a host.
	skipReasons map[string]string
	// migration is set if the journal's record is an earlier edition's. It has
	// been applied to record.
	migration func(*plan.Record)
}

type evaluateOptions struct {
	force bool
	// readOnly leaves an empty state directory empty.
	readOnly bool
	// open is a run that is to be picked up, at its own commits.
	open *plan.Run
	// record and key, if set, take the place of the journal's.
	record *plan.Record
	key    *journal.Key
	// unknown are hosts that a Terraform plan neither lists nor removes.
	unknown []plan.Absent
}

// evaluateNow evaluates the state as it is, settled or not, for commands that only show.
func (e *Engine) evaluateNow(ctx context.Context) (*evaluation, error) {
	state, err := e.source.Read(ctx)
	if err != nil {
		return nil, err
	}
	e.fetch(ctx, unlessKnown)
	return e.evaluator.evaluate(state, evaluateOptions{readOnly: true})
}

func (v *evaluator) evaluate(state *desired.State, options evaluateOptions) (*evaluation, error) {
	record, err := v.currentRecord()
	if err != nil {
		return nil, err
	}
	key, err := v.journal.Key(!options.readOnly)
	if err != nil {
		return nil, err
	}
	eval, err := v.readWithCode(state, cmp.Or(options.record, record), cmp.Or(options.key, key), options.open)
	if err != nil {
		return nil, err
	}
	eval.desired.Absent = append(eval.desired.Absent, options.unknown...)
	eval.forced = options.force
	if err := v.migrate(eval); err != nil {
		return nil, err
	}
	if !options.force {
		skipWaiting(eval)
	}
	approve, err := v.pipeline.NeedsApproval(eval.scope)
	if err != nil {
		return nil, err
	}
	planning := plan.Options{Force: options.force, MaxRemoved: v.pipeline.MaxRemoved.Of, Approve: approve}
	if drift := v.pipeline.Drift; drift != nil && drift.Repair {
		if planning.Repair, err = v.verdicts.Drift(); err != nil {
			return nil, err
		}
	}
	eval.plan = plan.Make(eval.record, eval.desired, planning)
	eval.plan.Guards = append(eval.plan.Guards, v.journalGuards(eval)...)
	eval.acceptUnchanged()
	explainSkipped(eval.plan.Skipped, eval.skipReasons)
	switch {
	case eval.plan.Vacant:
		eval.invalid = nil
	case len(eval.plan.Events) > 0:
		eval.invalid = cmp.Or(eval.built.Check(), eval.invalid)
	}
	return eval, nil
}

// read gives an evaluation that has no plan yet.
func (v *evaluator) read(state *desired.State, record *plan.Record, key *journal.Key, edition inventory.Edition, commits map[string]string) (*evaluation, error) {
	built, err := state.Build(desired.BuildOptions{Applied: record.Inventory(), Edition: edition})
	if err != nil {
		return nil, err
	}
	if !record.UsesStateLogins() {
		for _, machine := range built.Machines {
			machine.Host.Login = nil
		}
	}
	stopped := skipStopped(built)
	checkouts, unfetched := v.repositories.checkOut(commits)
	eval := &evaluation{
		pipeline: v.pipeline, state: state, built: built, key: key, record: record, skipReasons: stopped,
		desired: describeState(state, built, key), checkouts: checkouts,
		scope: config.NewScope(built, targets.WithRunGroups(built.Inventory, plan.Work{}, nil), nil).WithCheckouts(checkouts),
	}
	eval.desired.Edition = edition
	eval.desired.Steps, eval.invalid = v.describeSteps(eval)
	eval.lackFiles(unfetched)
	built.Warnings = append(built.Warnings, eval.files.warnings...)
	return eval, nil
}

// lackFiles keeps every step from running if a repository's files cannot be had. The cause may be nil.
func (e *evaluation) lackFiles(cause error) {
	e.unfetched = cause
	e.invalid = cmp.Or(cause, e.invalid)
}

const stoppedReason = "the state says that it is stopped; if it is running, `terraform apply -refresh-only` records that"

// skipStopped covers the stopped machines that are still listed. Most keep their
// private address, which would otherwise pass for a change of address.
func skipStopped(built *rules.Result) (reasons map[string]string) {
	reasons = map[string]string{}
	for _, machine := range built.Machines {
		if machine.Found != nil && machine.Found.Stopped && machine.LeftOut == "" && !machine.Host.Skip {
			machine.Host.Skip = true
			reasons[machine.Host.Name] = stoppedReason
		}
	}
	return reasons
}

func explainSkipped(skipped []plan.Note, reasons map[string]string) {
	for i, note := range skipped {
		if reason := reasons[note.Host]; reason != "" && note != plan.DrainedNote(note.Host) {
			skipped[i].Reason = reason
		}
	}
}

// describeState gives all of a Desired but its steps.
func describeState(state *desired.State, built *rules.Result, key *journal.Key) *plan.Desired {
	d := &plan.Desired{Inventory: key.Seal(built.Inventory), LiveGroups: state.LiveGroups()}
	for _, machine := range built.Machines {
		if machine.LeftOut == "" {
			continue
		}
		reason := "it has no address in the state, as when it is stopped"
		if machine.Excluded {
			reason = "excluded by the inventory block"
		} else if machine.Found != nil && machine.Found.OutOfService != "" {
			reason = machine.Found.OutOfService
		}
		host := machine.Host
		identity := &inventory.Host{Source: host.Source, Key: host.Key, Type: host.Type, Incarnation: host.Incarnation, Evidence: host.Evidence}
		d.Absent = append(d.Absent, plan.Absent{Host: identity, Reason: reason, Excluded: machine.Excluded})
	}
	for _, source := range state.Sources {
		snapshot := source.Snapshot
		d.Sources = append(d.Sources, plan.Revision{
			Source: source.Name, Serial: snapshot.Serial, HasSerial: snapshot.HasSerial, Lineage: snapshot.Lineage,
		})
		for _, address := range snapshot.Tainted {
			if len(state.Sources) > 1 {
				address += " (" + source.Name + ")"
			}
			d.Tainted = append(d.Tainted, address)
		}
	}
	return d
}

// writeFile keeps the inventory block's `file` current.
func (e *evaluation) writeFile(inv *inventory.Inventory) error {
	return desired.WriteLocalCopy(e.pipeline, e.built, inv)
}

func (e *evaluation) change() gate.Change {
	return gate.Change{Record: e.record, Desired: e.desired, Plan: e.plan, Forced: e.forced, PromotionID: e.promotion.id}
}

// runInventory gives a run's hosts their secrets. They are this evaluation's hosts,
// or those that an open run began with.
func (e *evaluation) runInventory(of *plan.Desired, drained []string) *targets.RunInventory {
	current := e.built.Inventory
	inv := current
	if of != e.desired {
		inv = e.key.Unseal(of.Inventory, current)
	}
	inv = inv.Clone()
	inv.Clusters = current.Clusters // only the state has their credentials
	isDrained := plan.SetOf(drained)
	for _, host := range inv.Hosts {
		if isDrained[host.Name] {
			host.Skip = true
			host.Drained = true
		}
	}
	return &targets.RunInventory{
		Built: e.built, Checkouts: e.checkouts, Desired: inv, Connections: hosts.Connections(e.pipeline, e.built),
		Applied: sync.OnceValue(func() *inventory.Inventory {
			applied := e.key.Unseal(e.record.RemovalInventory(of), current)
			applied.Clusters = current.Clusters
			applied.LooseGroupNames = current.LooseGroupNames
			return applied
		}),
	}
}

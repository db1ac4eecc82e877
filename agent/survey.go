package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/provision"
)

// survey is one state, held against the journal. It is read-only.
type survey struct {
	state   *desired.State
	built   *rules.Result
	key     *journal.Key
	record  *plan.Record
	desired *plan.Desired
	plan    *plan.Plan
	// files are the local paths whose content is part of some step.
	files []string
	// invalid is why no step could run on this state. It is kept apart so that
	// a destroyed cluster is held by its guards rather than reported as a mistake.
	invalid error
}

// surveyOptions say how a state is to be judged.
type surveyOptions struct {
	force bool
	// readOnly leaves an empty state directory empty.
	readOnly bool
}

func (r *Reconciler) survey(state *desired.State, options surveyOptions) (*survey, error) {
	s := &survey{state: state}
	var err error
	if s.record, err = r.journal.Record(); err != nil {
		return nil, err
	}
	if s.key, err = r.journal.Key(!options.readOnly); err != nil {
		return nil, err
	}
	if s.built, err = state.Build(desired.BuildOptions{Applied: s.record.Inventory()}); err != nil {
		return nil, err
	}
	stopped := skipStopped(s.built)
	s.desired = describeState(state, s.built, s.key)

	scope := config.NewScope(s.built, withRunGroups(s.built.Inventory, plan.Work{}, nil), nil)
	fileDigests := map[string]string{}
	for _, stage := range r.pipeline.Stages {
		if stage.IsCheck {
			continue
		}
		step, err := s.describeStep(stage, scope, fileDigests)
		s.desired.Steps, s.invalid = append(s.desired.Steps, step), cmp.Or(s.invalid, err)
	}
	approve, err := r.pipeline.NeedsApproval(scope)
	if err != nil {
		return nil, err
	}
	s.plan = plan.Make(s.record, s.desired, plan.Options{
		Force: options.force, MaxRemoved: r.pipeline.MaxRemoved.Of, Approve: approve,
	})
	for i, note := range s.plan.Skipped {
		if stopped[note.Host] && note != plan.DrainedNote(note.Host) {
			s.plan.Skipped[i].Reason = "the state says that it is stopped; if it is running, `terraform apply -refresh-only` records that"
		}
	}
	switch {
	case s.plan.Vacant:
		s.invalid = nil
	case len(s.plan.Events) > 0:
		s.invalid = cmp.Or(s.built.Check(), s.invalid)
	}
	return s, nil
}

// skipStopped covers the stopped machines that are still listed. Most keep their
// private address, which would otherwise pass for a change of address.
func skipStopped(built *rules.Result) (names map[string]bool) {
	names = map[string]bool{}
	for _, machine := range built.Machines {
		if machine.Found != nil && machine.Found.Stopped && machine.LeftOut == "" && !machine.Host.Skip {
			machine.Host.Skip, names[machine.Host.Name] = true, true
		}
	}
	return names
}

func describeState(state *desired.State, built *rules.Result, key *journal.Key) *plan.Desired {
	d := &plan.Desired{Inventory: key.Seal(built.Inventory)}
	for _, machine := range built.Machines {
		if machine.LeftOut == "" {
			continue
		}
		reason := "it has no address in the state, as when it is stopped"
		if machine.Excluded {
			reason = "excluded by the inventory block"
		}
		host := machine.Host
		identity := &inventory.Host{Source: host.Source, Key: host.Key, Type: host.Type, Incarnation: host.Incarnation}
		d.Absent = append(d.Absent, plan.Absent{Host: identity, Reason: reason})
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

func (s *survey) describeStep(stage *config.Stage, scope *config.Scope, fileDigests map[string]string) (plan.Step, error) {
	step := plan.Step{Name: stage.Name, On: stage.On}
	if !slices.ContainsFunc(stage.On, func(event string) bool { return event != plan.Drain && event != plan.Unhealthy }) {
		return step, nil
	}
	paths, err := stage.Files(scope)
	if err != nil {
		return step, err
	}
	var files []byte
	for _, path := range paths {
		if _, known := fileDigests[path]; !known {
			digest, err := provision.Digest(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return step, err
			}
			fileDigests[path], s.files = digest, append(s.files, path)
		}
		// Paths stay out of the digest, so that a checkout may move.
		files = append(append(files, fileDigests[path]...), 0)
	}
	outline, err := stage.Outline()
	if err != nil {
		return step, err
	}
	step.Outline = s.key.Hash(append(outline, files...))
	digest := func(host *inventory.Host) (string, error) {
		definition, err := stage.Definition(scope, host)
		return s.key.Hash(append(definition, files...)), err
	}
	if step.Digest, err = digest(nil); err != nil || !stage.PerHost {
		return step, err
	}
	step.HostDigests = map[string]string{}
	for _, host := range s.built.Inventory.Hosts {
		// An expression may well fail on a host that the step never runs on.
		if perHost, err := digest(host); err == nil {
			step.HostDigests[host.Name] = perHost
		}
	}
	return step, nil
}

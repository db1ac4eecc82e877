package desired

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// Foresight is what some Terraform plans would make of the sources.
type Foresight struct {
	// Planned lacks whatever only the apply will tell.
	Planned *State
	// Assumed is Planned with the outputs that Unknown names kept as they are. It is nil if there are none.
	Assumed *State
	Unknown []string
	// Uncounted is set when what is unknown of them is a whole list, and not single items of one.
	Uncounted bool
	// Destroyed has the addresses of the resources that go or are replaced.
	Destroyed []string

	reader *Reader
	plans  []*state.Snapshot
	// present is nil while the sources have not been read.
	present []*version
	// strayed has, by plan, the outputs in which it started from something else than the present state.
	strayed map[int][]string
}

// Preview gives the state as it will be once a Terraform plan is applied. With one
// source, the plan is enough. With several, or with units, it replaces the one that it was made from.
func (r *Reader) Preview(ctx context.Context, plan io.Reader) (*State, error) {
	sight, err := r.Foresee(ctx, []io.Reader{plan})
	if err != nil {
		return nil, err
	}
	return sight.Planned, nil
}

// Foresee is Preview for plans of several sources or units.
func (r *Reader) Foresee(ctx context.Context, plans []io.Reader) (*Foresight, error) {
	sight := &Foresight{reader: r, strayed: map[int][]string{}}
	for i, plan := range plans {
		snapshot, err := readPlan(plan, r.feeds[0].keep)
		if err != nil {
			return nil, aboutPlan(i, len(plans), err)
		}
		sight.plans = append(sight.plans, snapshot)
		sight.Destroyed = append(sight.Destroyed, snapshot.Planned.Destroyed...)
		for name, assumed := range snapshot.Planned.AssumedOutputs {
			sight.Unknown = append(sight.Unknown, name)
			sight.Uncounted = sight.Uncounted || lacksSeveral(snapshot.Planned.Outputs[name].Value, assumed.Value)
		}
	}
	slices.Sort(sight.Unknown)
	if len(r.feeds) > 1 || r.feeds[0].mayHaveUnits() {
		if err := sight.readSources(ctx); err != nil {
			return nil, err
		}
	}
	var err error
	sight.Planned, err = sight.stateWith(ctx, func(planned *state.Snapshot) *state.Snapshot { return planned })
	if err == nil && len(sight.Unknown) > 0 {
		sight.Assumed, err = sight.stateWith(ctx, func(planned *state.Snapshot) *state.Snapshot {
			assumed := *planned
			assumed.Outputs = maps.Clone(planned.Outputs)
			maps.Copy(assumed.Outputs, planned.AssumedOutputs)
			return &assumed
		})
	}
	return sight, err
}

// lacksSeveral reports whether a planned value has one gap where the assumed one has several things.
func lacksSeveral(planned, assumed any) bool {
	switch assumed := assumed.(type) {
	case map[string]any:
		members, isKnown := planned.(map[string]any)
		return !isKnown || slices.ContainsFunc(slices.Collect(maps.Keys(assumed)), func(key string) bool { return lacksSeveral(members[key], assumed[key]) })
	case []any:
		return planned == nil
	case string:
		return planned == nil && strings.ContainsAny(assumed, ", \n")
	}
	return false
}

func readPlan(plan io.Reader, keep state.Keep) (*state.Snapshot, error) {
	snapshot, err := state.Read(plan, keep)
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w", err)
	}
	if snapshot.Planned == nil {
		return nil, errors.New("this is not a Terraform plan; make one with `terraform plan -out=PLAN` and `terraform show -json PLAN`")
	}
	return snapshot, nil
}

func aboutPlan(index, count int, err error) error {
	if count == 1 {
		return err
	}
	return fmt.Errorf("plan %d of %d: %w", index+1, count, err)
}

// readSources takes a state that is not there for an empty one.
func (s *Foresight) readSources(ctx context.Context) error {
	present := make([]*version, len(s.reader.feeds))
	for i, f := range s.reader.feeds {
		current, err := f.look(ctx)
		if wait, waiting := errors.AsType[*WaitError](err); waiting && wait.Missing {
			current = nil
		} else if err != nil {
			return err
		}
		present[i] = draftOf(current)
	}
	s.present = present
	return nil
}

// stateWith puts what each plan leaves in the place of the state that it was made from.
func (s *Foresight) stateWith(ctx context.Context, leaves func(planned *state.Snapshot) *state.Snapshot) (*State, error) {
	versions := []*version{draftOf(nil)}
	candidates := versions
	if s.present != nil {
		versions, candidates = drafts(s.present)
	}
	places := make([]*version, len(s.plans))
	for i, plan := range s.plans {
		place := versions[0]
		if s.present != nil {
			place = madeFrom(candidates, plan)
		}
		if place == nil {
			return nil, aboutPlan(i, len(s.plans), errors.New("cannot tell which of the sources the plan was made from; make it again from the current state"))
		}
		if other := slices.Index(places, place); other >= 0 {
			return nil, fmt.Errorf("the plans %d and %d are taken for the same state; give one plan for each source or unit", other+1, i+1)
		}
		places[i] = place
		if s.present != nil {
			s.noteOrigin(i, place.snapshot)
		}
	}
	for i, place := range places {
		*place = version{snapshot: leaves(s.plans[i].Planned)}
	}
	return s.reader.previewOf(ctx, versions)
}

// drafts gives copies of the sources' versions, and those in them that are one state each.
func drafts(present []*version) (versions, states []*version) {
	for _, v := range present {
		draft := draftOf(v)
		versions = append(versions, draft)
		if draft.snapshot != nil {
			states = append(states, draft)
		}
		for _, u := range draft.units {
			states = append(states, u.version)
		}
	}
	return versions, states
}

// madeFrom is nil unless exactly one of the states fits the plan best.
func madeFrom(candidates []*version, plan *state.Snapshot) *version {
	var alike []int
	for i, candidate := range candidates {
		if sameResources(candidate.snapshot, plan) {
			alike = append(alike, i)
		}
	}
	if len(alike) != 1 {
		alike = mostAlike(candidates, plan)
	}
	// Where outputs give the hosts, no resource is kept to tell the states by.
	if len(alike) != 1 {
		alike = nil
		for i, candidate := range candidates {
			if len(plan.OutputsBefore) > 0 && len(changedOutputs(candidate.snapshot, plan)) == 0 {
				alike = append(alike, i)
			}
		}
	}
	if len(alike) != 1 {
		return nil
	}
	return candidates[alike[0]]
}

// Present gives the state that the plans would change. A plan's own idea of it has
// been refreshed, and may hold the new outputs, so it serves only for want of the source.
func (s *Foresight) Present(ctx context.Context) (*State, error) {
	if s.present != nil {
		return s.reader.previewOf(ctx, s.present)
	}
	prior := *s.plans[0]
	prior.Outputs = prior.OutputsBefore
	current, err := s.reader.feeds[0].look(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	warning := ""
	switch {
	case err == nil && current.snapshot != nil && !isBlank(current.snapshot):
		s.noteOrigin(0, current.snapshot)
		if len(prior.Resources) > 0 && len(mostAlike([]*version{current}, &prior)) == 0 {
			warning = "the plan shares no machine with the present state, so it may be that of another state or workspace"
		}
	case isBlank(&prior):
		current = draftOf(nil)
	default:
		why := "the source holds nothing"
		if err != nil {
			why = err.Error()
		}
		warning = "the plan is compared with the state that it was made from, since the present state is not to be had: " + why
		current = &version{snapshot: &prior}
	}
	present, err := s.reader.previewOf(ctx, []*version{current})
	if err == nil && warning != "" {
		present.Warnings = append(present.Warnings, warning)
	}
	return present, err
}

func isBlank(snapshot *state.Snapshot) bool {
	return len(snapshot.Types) == 0 && len(snapshot.Outputs) == 0
}

// mayHaveUnits reports whether the source is a tree, or is known to have had units.
func (f *feed) mayHaveUnits() bool {
	if _, isTree, _ := f.tree.Units(); isTree || f.recorded == nil {
		return isTree
	}
	recorded, _ := f.recorded()
	return slices.ContainsFunc(recorded, func(was Recorded) bool { return strings.HasPrefix(was.Source, inventory.UnitSource(f.spec.Name, "")) })
}

// draftOf is a copy of a version that may be changed. A state that is not there is empty in it.
func draftOf(v *version) *version {
	if v == nil {
		return &version{snapshot: &state.Snapshot{Kind: state.KindState}}
	}
	draft := *v
	draft.units = slices.Clone(v.units)
	for i, u := range draft.units {
		draft.units[i].version = draftOf(u.version)
	}
	return &draft
}

// sameResources also holds for two states with nothing in them, as before a first apply.
func sameResources(a, b *state.Snapshot) bool {
	return maps.EqualFunc(a.Types, b.Types, func(x, y state.TypeSummary) bool { return x.Count == y.Count }) &&
		slices.EqualFunc(a.Resources, b.Resources, func(x, y state.Resource) bool { return fingerprint(x) == fingerprint(y) })
}

// mostAlike lists the versions that share the most resources with the state
// that a plan started from, which its refresh may have changed a little.
func mostAlike(versions []*version, prior *state.Snapshot) (best []int) {
	known := map[string]bool{}
	for _, resource := range prior.Resources {
		known[fingerprint(resource)] = true
	}
	most := 1
	for i, v := range versions {
		shared := 0
		for _, resource := range v.snapshot.Resources {
			if known[fingerprint(resource)] {
				shared++
			}
		}
		if shared > most {
			most = shared
			best = nil
		}
		if shared == most {
			best = append(best, i)
		}
	}
	return best
}

func fingerprint(resource state.Resource) string {
	id, _ := resource.Attributes["id"].(string)
	return resource.Address + " " + id
}

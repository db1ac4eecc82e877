package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/gitrepo"
	"github.com/muster/muster/inventory"
)

// codePart is a step as it is written, or a local file or folder of one.
type codePart struct {
	// content may hold secrets.
	content []byte
	// mayBeOwn is set for a path that other workspaces may not use.
	mayBeOwn bool
}

// offer is what the workspace before this one has applied.
type offer struct {
	gate.Forerunner
	// doubt is empty once the record's code is proven. Until then proven is an earlier one, or nil.
	proven *plan.Code
	doubt  string
	// key is the one that the code's parts are hashed with.
	key *journal.Key
}

// promotion is how an evaluation stands with the workspace before. It is zero without one.
type promotion struct {
	// id names the newest code, whether or not that waits.
	id string
	// hold is set while the newest code waits. With blocks, no change may start
	// meanwhile: local files have no older version to go on with.
	hold   *gate.Hold
	blocks bool
	// isFirst is set if this workspace has never recorded its parts.
	isFirst bool
}

// readOffer gives nil for a workspace that follows none.
func (v *evaluator) readOffer(now time.Time) *offer {
	if v.forerunner == nil {
		return nil
	}
	return v.offerOf(v.pipeline.Promotion.Before(v.workspace), v.forerunner, now)
}

func (v *evaluator) offerOf(workspace string, store *journal.Journal, now time.Time) *offer {
	found := &offer{Forerunner: gate.Forerunner{Name: workspace}}
	// The run is read first, so that the record is at least as new.
	var runErr, recordErr, keyErr error
	found.LastChange, runErr = store.LatestChange()
	found.Record, recordErr = store.Record()
	found.key, keyErr = store.Key(false)
	health, healthErr := store.Health()
	if err := cmp.Or(runErr, recordErr, keyErr, healthErr); err != nil {
		// That workspace reports its own journal. This one goes on with the code that it has.
		found.Record = &plan.Record{}
		found.doubt = "the journal of " + found.Name + " cannot be read"
		return found
	}
	for _, name := range slices.Sorted(maps.Keys(health.Checks)) {
		switch verdict := health.Checks[name]; {
		case v.pipeline.Check(name) == nil:
		case !verdict.Healthy:
			found.Failing = append(found.Failing, name)
		case verdict.Since.After(found.HealthySince):
			found.HealthySince = verdict.Since
		}
	}
	found.doubt = found.Doubt(v.pipeline.Promotion.Soak, now)
	found.proven = found.Proven(v.pipeline.Promotion.Soak, now)
	return found
}

// leaveCode comes before other code is applied. What has soaked by then stays on offer,
// or else a workspace that takes each new commit first would never pass one on.
func (op *operation) leaveCode(endsSoak bool) error {
	eval := op.eval
	if eval.pipeline.Promotion == nil || eval.record.Code == nil || eval.record.Code.Is(eval.desired.Code) {
		return nil
	}
	v := op.engine.evaluator
	own := v.offerOf(v.workspace, v.journal, time.Now())
	return v.journal.EditRecord(func(record *plan.Record) {
		record.Proven = own.proven
		if endsSoak {
			record.LeaveCode()
		}
	})
}

// standingCode is what this workspace has taken up, whether or not it has passed, or nil.
func (v *evaluator) standingCode(record *plan.Record) (*plan.Code, error) {
	last, err := v.journal.LatestChange()
	if last.IsUnfinished() && last.Code != nil {
		return last.Code, nil
	}
	return record.Code, err
}

// readWithCode is read at the commits that this workspace may have. A run that is
// open, which may be nil, keeps its own.
func (v *evaluator) readWithCode(state *desired.State, record *plan.Record, key *journal.Key, open *plan.Run) (*evaluation, error) {
	at := func(commits map[string]string) (*evaluation, error) {
		return v.read(state, record, key, inventory.LatestEdition, commits)
	}
	if len(v.repositories) == 0 && v.pipeline.Promotion == nil {
		return at(nil)
	}
	if open != nil {
		eval, err := at(open.Code.CommitsOrNone())
		if err == nil {
			eval.desired.Code = open.Code
			// Commits that cannot be had can have no approval that waits for them.
			heads, _ := v.repositories.heads(open.Code)
			eval.promotion.id = gate.PromotionID(eval.newestCode(heads, nil, time.Time{}))
		}
		return eval, err
	}
	standing, err := v.standingCode(record)
	if err != nil {
		return nil, err
	}
	heads, unfetched := v.repositories.heads(standing)
	if unfetched != nil {
		eval, err := at(nil)
		if err == nil {
			eval.desired.Code = standing
			eval.lackFiles(unfetched)
		}
		return eval, err
	}
	now := time.Now()
	if before := v.readOffer(now); before != nil {
		return v.readPromoted(at, heads, standing, before, now)
	}
	eval, err := at(heads)
	if err == nil {
		eval.desired.Code = eval.newestCode(heads, standing, now)
	}
	return eval, err
}

// readPromoted gives a workspace that follows another the newest code only once that is
// proven there, or approved here.
func (v *evaluator) readPromoted(at func(map[string]string) (*evaluation, error), heads map[string]string, standing *plan.Code, before *offer, now time.Time) (*evaluation, error) {
	promoted := standing
	// What an operator has let through may be newer than what the other has.
	if proven := before.proven; proven != nil && (standing == nil || !proven.Seen.Before(standing.Seen) || maps.Equal(proven.Commits, heads)) {
		promoted = proven
	}
	commits := map[string]string{}
	for name, head := range heads {
		commits[name] = cmp.Or(promoted.CommitsOrNone()[name], head)
	}
	eval, err := at(commits)
	if err != nil {
		return nil, err
	}
	newest := eval.newestCode(heads, standing, now)
	id := gate.PromotionID(newest)
	if v.journal.Asked(journal.Approval(id)) {
		if eval, err = at(heads); err != nil {
			return nil, err
		}
		eval.desired.Code = newest
		eval.promotion.id = id
		return eval, nil
	}

	unproven := eval.unprovenParts(standing, before)
	eval.promotion = promotion{id: id, blocks: len(unproven) > 0, isFirst: standing == nil || standing.Parts == nil}
	source := cmp.Or(promoted, &plan.Code{})
	eval.desired.Code = &plan.Code{Name: source.Name, Commits: commits, Parts: newest.Parts, Seen: source.Seen}
	if eval.desired.Code.Is(standing) {
		eval.desired.Code.Name = standing.Name // what is on offer may be older
	}
	if len(unproven) > 0 {
		// What is recorded meanwhile must not make the edits look like ones that have been taken up.
		kept := cmp.Or(standing, &plan.Code{})
		eval.desired.Code.Name = kept.Name
		eval.desired.Code.Parts = kept.Parts
	}
	if waiting := slices.Concat(describeCommits(heads, commits), unproven); len(waiting) > 0 {
		doubt := before.NotPassed()
		if code := before.Record.Code; code == nil || maps.Equal(code.Commits, heads) && len(eval.partsNotIn(code, before.key, unproven)) == 0 {
			doubt = cmp.Or(before.doubt, doubt)
		}
		eval.promotion.hold = gate.PromotionHold(id, "the change to "+plan.Summarise(waiting), doubt)
	}
	return eval, nil
}

// acceptUnchanged is for the first look after a promotion block has been added. Code that
// calls for no run is what the hosts have already.
func (e *evaluation) acceptUnchanged() {
	if e.promotion.blocks && e.promotion.isFirst && len(e.record.Members) > 0 && !e.plan.HasChange() {
		e.desired.Code = e.newestCode(e.desired.Code.Commits, nil, e.desired.Code.Seen)
		e.promotion = promotion{id: e.promotion.id}
		e.plan.Recorded = false
	}
}

// newestCode is the present steps and local files, with these commits.
func (e *evaluation) newestCode(commits map[string]string, standing *plan.Code, now time.Time) *plan.Code {
	code := &plan.Code{Commits: commits, Seen: now}
	if standing != nil && maps.Equal(standing.Commits, commits) {
		code.Seen = standing.Seen
	}
	if e.pipeline.Promotion == nil {
		return code
	}
	code.Parts = map[string]string{}
	for name, part := range e.files.parts {
		code.Parts[name] = e.key.Hash(part.content)
	}
	code.Name = gate.PromotionID(code)[:7]
	return code
}

// unprovenParts names those that have changed here, and have not been proven as they are now.
func (e *evaluation) unprovenParts(standing *plan.Code, before *offer) []string {
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(e.files.parts)) {
		part := e.files.parts[name]
		isOwn := part.mayBeOwn && before.Record.Code != nil && before.Record.Code.Parts[name] == ""
		if !isOwn && (standing == nil || standing.Parts[name] != e.key.Hash(part.content)) {
			changed = append(changed, name)
		}
	}
	if standing != nil {
		for _, name := range slices.Sorted(maps.Keys(standing.Parts)) {
			if _, remains := e.files.parts[name]; !remains {
				changed = append(changed, name)
			}
		}
	}
	return e.partsNotIn(before.proven, before.key, changed)
}

// partsNotIn takes code that may be nil. A part that is gone must be gone there too.
func (e *evaluation) partsNotIn(code *plan.Code, key *journal.Key, names []string) []string {
	if code == nil {
		return names
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if part, exists := e.files.parts[name]; exists {
			return code.Parts[name] == key.Hash(part.content)
		}
		return code.Parts[name] == ""
	})
}

func describeCommits(heads, taken map[string]string) (texts []string) {
	for _, name := range slices.Sorted(maps.Keys(heads)) {
		if heads[name] != taken[name] {
			texts = append(texts, fmt.Sprintf("commit %s of %s", gitrepo.Short(heads[name]), name))
		}
	}
	return texts
}

// codeStamp changes with the refs, and with what the workspace before has proven.
func (v *evaluator) codeStamp() string {
	var stamp strings.Builder
	for _, r := range v.repositories {
		fmt.Fprintln(&stamp, r.Name, r.store.Head().Commit)
	}
	if before := v.readOffer(time.Now()); before != nil {
		fmt.Fprintln(&stamp, before.Record.Code, before.proven, before.doubt, before.NotPassed())
	}
	return stamp.String()
}

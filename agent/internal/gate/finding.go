package gate

import "github.com/muster/muster/agent/internal/plan"

// FindingKind sorts what a look at the state can find.
type FindingKind int

// The kinds of Finding.
const (
	// NoLook is for a pipeline whose state has never been looked at.
	NoLook FindingKind = iota
	// Clear means that nothing was due.
	Clear
	// Due means that a change was left unapplied, with nothing in its way but
	// perhaps a run that failed.
	Due
	// Started means that a run was taken up.
	Started
	// Checking means that nothing was due, and an apply went on to await the checks.
	Checking
	// Holding means that a guard held the change.
	Holding
	// Waiting means that the state or the bastion was not to be had.
	Waiting
	// Broken means that something else went wrong.
	Broken
)

// Finding is what the last look at the state found. The journal keeps it, because
// `status` reads no state.
type Finding struct {
	Kind   FindingKind
	Reason string
	// Summary is as in a Decision, and Cause as in a Phase. Either may be empty.
	Summary string
	Cause   string
	// Hold is set for Holding. It stays until a look finds the way clear, so that an
	// outage or a further try neither lifts a hold nor announces it again.
	Hold    *Hold
	Skipped []plan.Note
	// Awaited is set while newer code waits for promotion, whatever else was found.
	Awaited *Hold
}

// FindingOf is what a decision leaves to be remembered, if it is not carried out.
func FindingOf(decision Decision) Finding {
	switch {
	case decision.Action == Nothing || decision.Action == Record:
		return Finding{Kind: Clear}
	case decision.Action == Run:
		return Finding{Kind: Due}
	case decision.Action == Held:
		return Finding{Kind: Holding, Reason: decision.Reason, Hold: decision.Hold}
	case decision.WaitsFor(SourceDown):
		return Finding{Kind: Waiting, Cause: decision.Cause.String(), Reason: "the state cannot be read, so the last inventory stays in place: " + decision.Reason}
	case decision.Action == Wait:
		return Finding{Kind: Waiting, Cause: decision.Cause.String(), Reason: decision.Reason, Summary: decision.Summary}
	case decision.Run == nil:
		return Finding{Kind: Broken, Reason: decision.Reason}
	case decision.Run.Kind != plan.ChangeRun:
		failure := failedPhase(decision.Run)
		return Finding{Kind: Broken, Cause: failure.Cause, Reason: failure.Reason, Summary: failure.Summary}
	}
	return Finding{Kind: Due}
}

// Package gate decides whether a run may start, and which phase a pipeline is
// in. Everything here is a pure function of what the caller has read.
package gate

import (
	"slices"

	"github.com/muster/muster/agent/internal/plan"
)

// Action is what a Decision calls for.
type Action int

// The actions. The last three stop the operation that meets them.
const (
	// Nothing is due.
	Nothing Action = iota
	// Record takes the state as applied, since it calls for no step.
	Record
	// Run starts a run.
	Run
	// Held waits for an approval.
	Held
	// Wait waits for something that needs no mending.
	Wait
	// Fail reports a run that did not pass, or a state on which no step can run.
	Fail
)

// Cause is what a Wait is for.
type Cause int

// The causes of a Wait.
const (
	// Paused waits for `muster resume`.
	Paused Cause = iota + 1
	// Busy waits for another muster.
	Busy
	// Locked waits for Terraform to let go of the state.
	Locked
	// Missing waits for a state that is not there yet.
	Missing
	// Unsettled waits for a state that is changing, or for a host that must confirm it.
	Unsettled
	// SourceDown waits for a state that cannot be read.
	SourceDown
	// Unpoked waits for a webhook or an operator.
	Unpoked
	// NotApplied refuses a create under --expect-applied.
	NotApplied
)

// causeWords are stored, and promised in JSON.
func causeWords() map[Cause]string {
	return map[Cause]string{
		Paused: "paused", Busy: "busy", Locked: "locked", Missing: "missing", Unsettled: "unsettled",
		SourceDown: "unreadable", Unpoked: "unpoked", NotApplied: "not_applied",
	}
}

// String is empty for none.
func (c Cause) String() string { return causeWords()[c] }

// Decision is the answer to "may it run?".
type Decision struct {
	Action Action
	// Cause is set for Wait.
	Cause Cause
	// Reason is set for Held, Wait and Fail.
	Reason string
	// Summary is the Reason without its advice about commands, where it has any.
	Summary string
	// Hold is set for Held.
	Hold *Hold
	// Run is the run that did not pass, if that is why the action is Fail.
	Run *plan.Run
	// Err is what is wrong with the state or the configuration, if either is.
	Err error
	// Repeatable is set for a Fail that the daemon may try again unasked.
	Repeatable bool
}

// Stops reports whether the decision forbids going on.
func (d Decision) Stops() bool { return d.Action == Held || d.Action == Wait || d.Action == Fail }

// WaitsFor reports whether the decision is a Wait for that cause.
func (d Decision) WaitsFor(cause Cause) bool { return d.Action == Wait && d.Cause == cause }

// WaitsForState reports whether the decision is a Wait for a state that can be acted on.
func (d Decision) WaitsForState() bool {
	return slices.ContainsFunc([]Cause{Locked, Missing, Unsettled, SourceDown}, d.WaitsFor)
}

// HeldBy is the decision to wait for the approval of a hold.
func HeldBy(hold *Hold) Decision { return Decision{Action: Held, Hold: hold, Reason: hold.Message()} }

// WaitFor is the decision to wait.
func WaitFor(cause Cause, reason string) Decision {
	return Decision{Action: Wait, Cause: cause, Reason: reason}
}

// Advising adds to the reason what a reader at a terminal can do.
func (d Decision) Advising(advice string) Decision {
	d.Summary = d.Reason
	d.Reason += advice
	return d
}

// WaitForResume is the decision of a paused pipeline.
func WaitForResume() Decision { return WaitFor(Paused, pausedReason) }

const pausedReason = "paused: no run starts until `muster resume`"

// Unreadable is the decision on a state that cannot be read.
func Unreadable(err error) Decision {
	return Decision{Action: Wait, Cause: SourceDown, Reason: err.Error(), Err: err}
}

// FailedIn is the decision that follows a run that did not pass.
func FailedIn(run *plan.Run) Decision {
	return Decision{Action: Fail, Run: run, Reason: whyItEnded(run), Repeatable: run.Repeatable && run.Kind == plan.ChangeRun}
}

func whyItEnded(run *plan.Run) string {
	if run.Result == plan.Cancelled {
		return "run " + run.ID + " was cancelled"
	}
	return run.Error
}

// Trigger is who asks, and what they allow.
type Trigger struct {
	// Interactive is an operator's command, which repeats a failed run. The
	// daemon does that only for one of the next two reasons.
	Interactive bool
	// Retry is set while a request of `muster retry` stands.
	Retry bool
	// BackedOff is set once the daemon has waited long enough to repeat what is
	// safe to: a check, a step that never started, and what pending hosts owe.
	BackedOff bool
	// Unpoked keeps a daemon with trigger = "poke" from taking up a new change.
	Unpoked bool
	// ExpectApplied refuses a create.
	ExpectApplied bool
}

// Facts are what a decision rests on.
type Facts struct {
	Plan *plan.Plan
	// Invalid is why no step could run on this state, or nil.
	Invalid error
	// Hold is the one that lacks its approval, or nil.
	Hold *Hold
	// Delay is the hold of a change that must wait for promotion or for the window, or nil.
	Delay *Hold
	// Found is the hold that an earlier look found by connecting, or nil. Only
	// another run can tell whether it still stands.
	Found         *Hold
	FoundApproved bool
	// LastChange is the latest ChangeRun, or nil.
	LastChange   *plan.Run
	Paused       bool
	EmptyJournal bool
}

// Decide says what to do about a plan.
func Decide(facts Facts, trigger Trigger) Decision {
	decision := decideAtAnyTime(facts, trigger)
	if decision.Action == Run && facts.Delay != nil {
		return HeldBy(facts.Delay)
	}
	return decision
}

func decideAtAnyTime(facts Facts, trigger Trigger) Decision {
	switch {
	case facts.Paused:
		return WaitForResume()
	case facts.Hold != nil:
		return HeldBy(facts.Hold)
	case facts.Invalid != nil:
		// A file that a step reads may appear, and nothing announces that.
		return Decision{Action: Fail, Reason: facts.Invalid.Error(), Err: facts.Invalid, Repeatable: true}
	case trigger.ExpectApplied && wouldCreate(facts):
		return WaitFor(NotApplied, "nothing is recorded as applied, so this would be a create, which --expect-applied forbids; "+
			"restore the state directory, or run `muster adopt` if these hosts are set up")
	case len(facts.Plan.Events) == 0 && facts.Plan.Recorded:
		return Decision{Action: Nothing}
	case len(facts.Plan.Events) == 0:
		return Decision{Action: Record}
	case trigger.Interactive || trigger.Retry:
		return Decision{Action: Run}
	}
	return decideUnasked(facts, trigger)
}

func wouldCreate(facts Facts) bool {
	return facts.EmptyJournal || slices.Contains(facts.Plan.Events, plan.Create) && !facts.Plan.CatchUp
}

// decideUnasked is for work that is due and that no operator has asked for.
func decideUnasked(facts Facts, trigger Trigger) Decision {
	last := facts.LastChange
	failedBefore := last.IsUnfinished() && last.Digest == facts.Plan.Digest
	switch {
	case facts.Plan.CatchUp && trigger.BackedOff:
		return Decision{Action: Run}
	case facts.Plan.CatchUp && !failedBefore:
		return Decision{Action: Nothing}
	case failedBefore && (last.Approved || last.Repeatable && (trigger.BackedOff || facts.FoundApproved)):
		return Decision{Action: Run}
	case failedBefore && last.Repeatable && facts.Found != nil:
		return HeldBy(facts.Found)
	case failedBefore:
		decision := FailedIn(last)
		decision.Repeatable = decision.Repeatable || facts.Plan.CatchUp
		return decision
	case trigger.Unpoked:
		return WaitFor(Unpoked, `there is a change to apply, and trigger = "poke" leaves it for a webhook`).Advising(" or for `muster apply`")
	}
	return Decision{Action: Run}
}

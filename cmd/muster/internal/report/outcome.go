// Package report words a plan and the outcome of an apply for a CI system: as
// Markdown, JUnit XML, JSON and GitHub's annotations. Text from a state or a host
// stays text in each. The package opens no files.
package report

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/agent"
)

// The results of an apply.
const (
	Passed    = agent.ResultPassed
	Failed    = agent.ResultFailed
	Cancelled = agent.ResultCancelled
	// Unfinished is for a muster that was terminated. A step may still be running.
	Unfinished = "unfinished"
	Held       = agent.PhaseHeld
	Waiting    = agent.PhaseWaiting
)

// severity is lowest for the worst result. A hold, which a job may allow, hides no other.
func severity(result string) int {
	return slices.Index([]string{Failed, Cancelled, Unfinished, Waiting, Held, Passed}, result)
}

// Apply is `muster apply --json`.
type Apply struct {
	// Result is the worst of the pipelines'.
	Result string `json:"result"`
	// Error is why no pipeline was tried, such as a mistake in the configuration.
	Error     string    `json:"error,omitempty"`
	Pipelines []Outcome `json:"pipelines"`
}

// Summarise joins the outcomes of all the pipelines and workspaces.
func Summarise(outcomes []Outcome) Apply {
	apply := Apply{Result: Passed, Pipelines: outcomes}
	for _, outcome := range outcomes {
		if severity(outcome.Result) < severity(apply.Result) {
			apply.Result = outcome.Result
		}
	}
	return apply
}

// Stopped is an apply that has no outcome for any pipeline.
func Stopped(result, reason string) Apply {
	return Apply{Result: result, Error: reason, Pipelines: []Outcome{}}
}

// Outcome is an apply in one workspace of one pipeline.
type Outcome struct {
	Name      string `json:"name"`
	Workspace string `json:"workspace"`
	Result    string `json:"result"`
	// Cause is a stable word for what is waited for.
	Cause string `json:"cause,omitempty"`
	// Reason is why it did not pass, or what was recorded without a run.
	Reason string       `json:"reason"`
	Held   *agent.Hold  `json:"held"`
	Runs   []*agent.Run `json:"runs"`
	// Checks are those that ran outside any run.
	Checks []agent.RunStep `json:"checks"`
	// Pending hosts have failed and were tolerated, in this apply or an earlier one.
	Pending []agent.HostNote `json:"pending"`
	Skipped []agent.HostNote `json:"skipped"`
}

// OutcomeOf takes the status after an apply, what that returned, and the cause of
// its context, which is nil unless it was interrupted.
func OutcomeOf(status *agent.Status, done agent.Outcome, err, interruption error) Outcome {
	outcome := Outcome{
		Name: status.Name, Workspace: status.Workspace, Result: Passed, Reason: done.Recorded,
		Runs: append([]*agent.Run{}, done.Runs...), Checks: append([]agent.RunStep{}, done.Checks...),
		Pending: append([]agent.HostNote{}, status.Pending...), Skipped: append([]agent.HostNote{}, status.Skipped...),
	}
	if err == nil {
		return outcome
	}
	outcome.Reason = err.Error()
	held, isHeld := errors.AsType[*agent.HeldError](err)
	waiting, isWaiting := errors.AsType[*agent.WaitingError](err)
	cancelledRun := slices.ContainsFunc(done.Runs, func(run *agent.Run) bool { return run.Result == Cancelled })
	switch {
	case isHeld:
		outcome.Result = Held
		outcome.Held = held.Hold
	case isWaiting:
		outcome.Result = Waiting
		outcome.Cause = waiting.Cause
	case cancelledRun, errors.Is(err, agent.ErrCancelled), errors.Is(interruption, agent.ErrCancelled):
		outcome.Result = Cancelled
	case interruption != nil:
		outcome.Result = Unfinished
	default:
		outcome.Result = Failed
	}
	// A run that stays open is not among those that an apply returns.
	if last := status.LastRun; last != nil && last.Result == agent.ResultRunning && !isWaiting && !isHeld {
		outcome.Runs = append(slices.DeleteFunc(outcome.Runs, func(run *agent.Run) bool { return run.ID == last.ID }), last)
	}
	return outcome
}

func (o Outcome) title() string { return o.Name + "/" + o.Workspace }

// steps are those of every run, and then the checks.
func (o Outcome) steps() []agent.RunStep {
	var steps []agent.RunStep
	for _, run := range o.Runs {
		steps = append(steps, run.Steps...)
	}
	return append(steps, o.Checks...)
}

// worstFirst keeps what matters at the top, which is also the last part to be cut.
func worstFirst(outcomes []Outcome) []Outcome {
	return slices.SortedStableFunc(slices.Values(outcomes), func(a, b Outcome) int {
		return cmp.Or(severity(a.Result)-severity(b.Result), len(b.Pending)-len(a.Pending))
	})
}

// hostName also has a name for work that was done where Ansible runs.
func hostName(host agent.RunHost) string { return cmp.Or(host.Name, "(controller)") }

// wentWrong reports whether work with this result was begun and did not pass.
func wentWrong(result string) bool {
	return result != agent.ResultPassed && result != agent.ResultSkipped && result != agent.ResultQueued
}

// took is zero for work that has not ended.
func took(started, ended time.Time) time.Duration {
	if started.IsZero() || ended.IsZero() {
		return 0
	}
	return max(ended.Sub(started), 0)
}

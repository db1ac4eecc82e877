package api

import (
	"net/http"
	"slices"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/access"
)

// Masking hides only the secrets that muster knows of. So within a route that every
// role has, some text is kept from the lesser ones.
const (
	// readsValues may see the values and lines that a held change alters, without which it cannot be judged.
	readsValues = access.Approver
	// readsInventory may also see a host's route and variables, which are a part of it.
	readsInventory = access.Operator
	// readsCommands may see what exec was given and what it printed, which can be anything on a host.
	readsCommands = access.Operator
)

// execName is the type of a command's step, and its action in the audit.
const execName = "exec"

// statusFor is a pipeline's status as the caller may see it.
func statusFor(r *http.Request, reconciler *agent.Reconciler) *agent.Status {
	status := statusOrFailure(reconciler)
	if status.Held != nil && !callerOf(r).Role.Includes(readsValues) {
		withholdValues(status.Held)
	}
	return status
}

func withholdValues(hold *agent.Hold) {
	for i := range hold.Changes {
		hold.Changes[i].Details = nil
	}
	if hold.Diff == nil {
		return
	}
	for _, task := range slices.Concat(hold.Diff.Changes, hold.Diff.Unjudged, hold.Diff.Ran) {
		for i, file := range task.Files {
			task.Files[i] = agent.FileDiff{Path: file.Path, Note: "only an approver or an operator sees how it would change"}
		}
	}
}

func isCommand(run *agent.Run) bool {
	return slices.ContainsFunc(run.Steps, func(step agent.RunStep) bool { return step.Type == execName })
}

// withholdCommand leaves of an exec where it ran and how it ended.
func withholdCommand(r *http.Request, run *agent.Run) {
	if isCommand(run) && !callerOf(r).Role.Includes(readsCommands) {
		for i := range run.Steps {
			run.Steps[i].Reason = ""
		}
	}
}

func withholdCommands(r *http.Request, history []agent.HostRun) {
	if callerOf(r).Role.Includes(readsCommands) {
		return
	}
	for _, run := range history {
		for i := range run.Steps {
			run.Steps[i].Command = ""
		}
	}
}

func withholdAuditedCommands(r *http.Request, entries []agent.AuditEntry) {
	for i, entry := range entries {
		if entry.Action == execName && !callerOf(r).Role.Includes(readsCommands) {
			entries[i].Subject = ""
		}
	}
}

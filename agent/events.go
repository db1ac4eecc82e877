package agent

import "time"

// EventKind tells what an Event reports.
type EventKind string

// The kinds of Event. The fields that each sets are named beside it.
const (
	RunStarted    EventKind = "run_started"    // Run; Text when it is resumed
	RunEnded      EventKind = "run_ended"      // Run, Recovers
	StepStarted   EventKind = "step_started"   // Step, Type, Hosts
	StepEnded     EventKind = "step_ended"     // Step, Type, Result, Text, Duration
	HostStarted   EventKind = "host_started"   // Step, Host
	HostEnded     EventKind = "host_ended"     // Step, Host, Result, Text, Duration
	Output        EventKind = "output"         // Step, Host, Text: one line
	Notice        EventKind = "notice"         // Text; Step and Host when it has them
	Warning       EventKind = "warning"        // Text
	Held          EventKind = "held"           // Hold; once for each new hold
	SourceFailed  EventKind = "source_failed"  // Text
	HealthChanged EventKind = "health_changed" // Step, Result, Text
	CheckRound    EventKind = "check_round"    // Step, Result, Duration, Missed
	// DriftChanged has in Hosts all that have drifted now. Its Result is passed once none has, and every one could be looked at.
	DriftChanged EventKind = "drift_changed" // Hosts, Result, Text
	// Trouble comes once when a Service has for a while been unable to read the state, reach
	// the bastion or start a run. It comes again, with the Result passed, when that is over.
	Trouble EventKind = "trouble" // Result, Text
)

// Event is progress, for terminals, metrics and notifications.
type Event struct {
	Kind      EventKind
	Pipeline  string
	Workspace string

	Run   *Run
	Hold  *Hold
	Step  string
	Type  string
	Host  string
	Hosts []string
	// Text has its secrets masked, but may hold escape codes.
	Text     string
	Result   string
	Duration time.Duration
	// More is set on a line of Output that another follows at once, so that a
	// display can write them together.
	More bool
	// Missed counts the periods that went by while this round was still probing.
	Missed int
	// Recovers is set when a run has passed and the one before it, of the same kind, had not.
	Recovers bool
}

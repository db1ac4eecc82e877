// Package progress is how the engine's packages report what happens. Package
// agent turns these events into its public ones.
package progress

import (
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
)

// Kind tells what an Event reports. agent.EventKind has the same words, and
// names the fields that each sets.
type Kind string

// The kinds of Event.
const (
	RunStarted    Kind = "run_started"
	RunEnded      Kind = "run_ended"
	StepStarted   Kind = "step_started"
	StepEnded     Kind = "step_ended"
	HostStarted   Kind = "host_started"
	HostEnded     Kind = "host_ended"
	Output        Kind = "output"
	Notice        Kind = "notice"
	Warning       Kind = "warning"
	Held          Kind = "held"
	SourceFailed  Kind = "source_failed"
	HealthChanged Kind = "health_changed"
	CheckRound    Kind = "check_round"
	DriftChanged  Kind = "drift_changed"
	Trouble       Kind = "trouble"
)

// Event is one thing that has happened. Its texts have their secrets masked.
type Event struct {
	Kind Kind
	// Run changes once the Observer has returned.
	Run      *plan.Run
	Hold     *gate.Hold
	Step     string
	Type     string
	Host     string
	Hosts    []string
	Text     string
	Result   string
	Duration time.Duration
	More     bool
	Missed   int
	Recovers bool
}

// Observer is called from many goroutines, and must not block for long.
type Observer func(Event)

// Notice reports something that the operator may want to know.
func (observe Observer) Notice(text string) { observe(Event{Kind: Notice, Text: text}) }

// Warn reports something that went wrong and stopped nothing.
func (observe Observer) Warn(text string) { observe(Event{Kind: Warning, Text: text}) }

// Hiding masks the text of warnings and notices, which may quote an error.
func (observe Observer) Hiding(hide func(string) string) Observer {
	return func(event Event) {
		if event.Kind == Warning || event.Kind == Notice {
			event.Text = hide(event.Text)
		}
		observe(event)
	}
}

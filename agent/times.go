package agent

import (
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/reconcile"
)

// Schedule is where a scheduled step stands. Only `muster serve` keeps schedules.
type Schedule struct {
	Step     string `json:"step"`
	Schedule string `json:"schedule"`
	// Next is in the past while the step is due, and Waiting then says why it has not started.
	Next    time.Time `json:"next"`
	Waiting string    `json:"waiting,omitempty"`
	// LastRun is the ID of the latest run that the schedule started.
	LastRun    string `json:"last_run,omitempty"`
	LastResult string `json:"last_result,omitempty"`
}

// Drift is what the latest look for drift found, less what has been mended since.
type Drift struct {
	// Checked is zero before the first look.
	Checked time.Time `json:"checked,omitzero"`
	// Next and Waiting are as in a Schedule.
	Next    time.Time   `json:"next"`
	Waiting string      `json:"waiting,omitempty"`
	Hosts   []HostDrift `json:"hosts"`
	// Unchecked are the hosts on which the look failed. One with no name is a whole step.
	Unchecked []HostNote `json:"unchecked"`
	// Unjudged counts the tasks that check mode could not judge.
	Unjudged int `json:"unjudged"`
}

// HostDrift names the tasks of a step that would change a host.
type HostDrift struct {
	Host  string    `json:"host"`
	Step  string    `json:"step"`
	Tasks []string  `json:"tasks"`
	Since time.Time `json:"since"`
}

// Window says whether changes may start.
type Window struct {
	Open bool `json:"open"`
	// Opens and Closes are of the window that is open, or else of the next.
	Opens  time.Time `json:"opens"`
	Closes time.Time `json:"closes"`
}

// addTimes fills in the parts of a Status that go by the clock.
func (view *Status) addTimes(status *reconcile.Status, pipeline *config.Pipeline, now time.Time) {
	view.Schedules = []Schedule{}
	for _, appointment := range status.Appointments {
		if appointment.Name == journal.DriftAppointment {
			view.Drift = viewDrift(status.Drift, appointment)
			continue
		}
		view.Schedules = append(view.Schedules, Schedule{
			Step: appointment.Name, Schedule: appointment.Schedule, Next: appointment.Next, Waiting: appointment.Problem,
			LastRun: appointment.Run, LastResult: appointment.Result,
		})
	}
	if window := pipeline.Window; window != nil {
		opens := window.Opening(now)
		view.Window = &Window{Open: window.IsOpen(now), Opens: opens, Closes: opens.Add(window.Duration)}
	}
	if pause := status.Pause; pause != nil {
		view.Pause = &Pause{Until: pause.Until, Reason: pause.Reason, By: pause.By, Since: pause.Since}
	}
}

func viewDrift(report plan.DriftReport, appointment reconcile.Appointment) *Drift {
	view := &Drift{
		Checked: report.Checked, Next: appointment.Next, Waiting: appointment.Problem,
		Hosts: []HostDrift{}, Unchecked: viewNotes(report.Unchecked), Unjudged: report.Unjudged,
	}
	for _, drifted := range report.Drifted {
		view.Hosts = append(view.Hosts, HostDrift{Host: drifted.Host, Step: drifted.Step, Tasks: drifted.Tasks, Since: drifted.Since})
	}
	return view
}

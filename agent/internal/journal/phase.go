package journal

import (
	"time"

	"github.com/muster/muster/agent/internal/plan"
)

const (
	phaseFile  = "phase.json"
	healthFile = "health.json"
)

// Phase is how the last reconcile ended.
type Phase struct {
	Header
	Phase   string      `json:"phase"`
	Reason  string      `json:"reason,omitempty"`
	Hold    *Hold       `json:"hold,omitempty"`
	Skipped []plan.Note `json:"skipped,omitempty"`
}

// Hold is a change that waits for approval.
type Hold struct {
	ID      string        `json:"id"`
	Guards  []plan.Guard  `json:"guards"`
	Changes []plan.Change `json:"changes,omitempty"`
	// Keys are the host keys that an approval would accept.
	Keys []HostKey `json:"keys,omitempty"`
}

// HostKey is a key that a host has newly shown.
type HostKey struct {
	Identity    string `json:"identity"`
	Fingerprint string `json:"fingerprint"`
}

// Phase returns the zero Phase for a pipeline that has never been reconciled.
func (j *Journal) Phase() (*Phase, error) {
	phase := &Phase{}
	_, err := read(j.path(phaseFile), phase)
	return phase, err
}

// SavePhase replaces the phase.
func (j *Journal) SavePhase(phase *Phase) error { return write(j.path(phaseFile), phase) }

// Health is the checks' latest verdicts.
type Health struct {
	Header
	Checks map[string]Verdict `json:"checks"`
	// Repairs are the starts of the last day's repair runs, kept here so that a
	// restart does not lift the limit on them.
	Repairs []time.Time `json:"repairs,omitempty"`
}

// Verdict is one check's.
type Verdict struct {
	Healthy bool `json:"healthy"`
	// HasPassed is what makes a later failure the unhealthy event.
	HasPassed bool `json:"has_passed,omitempty"`
	// Watched is set for a verdict of the daemon's, which has passed the thresholds.
	Watched bool      `json:"watched,omitempty"`
	Since   time.Time `json:"since"`
	// Probed names every host that the check ran on, the Failing ones too.
	Probed  []string    `json:"probed,omitempty"`
	Failing []plan.Note `json:"failing,omitempty"`
}

// Health returns the verdicts, of which there may be none.
func (j *Journal) Health() (*Health, error) {
	health := &Health{Checks: map[string]Verdict{}}
	_, err := read(j.path(healthFile), health)
	if health.Checks == nil {
		health.Checks = map[string]Verdict{}
	}
	return health, err
}

// SaveHealth replaces the verdicts.
func (j *Journal) SaveHealth(health *Health) error { return write(j.path(healthFile), health) }

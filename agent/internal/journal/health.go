package journal

import (
	"net/url"
	"os"
	"time"

	"github.com/muster/muster/agent/internal/plan"
)

const healthFile = "health.json"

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

// EditHealth saves the verdicts if change reports that it changed them. It needs
// no Lock: `muster check` writes beside the daemon, so the file has one of its own.
func (j *Journal) EditHealth(change func(*Health) bool) error {
	health := &Health{}
	return j.editShared(healthFile, "health.lock", health, func() bool {
		if health.Checks == nil {
			health.Checks = map[string]Verdict{}
		}
		return change(health)
	})
}

// NoteChecked keeps when a check last ran, as the time of an empty file. A round that
// changes no verdict then costs no write that must reach the disk.
func (j *Journal) NoteChecked(check string, now time.Time) error {
	path := j.checkedPath(check)
	if os.Chtimes(path, now, now) == nil {
		return nil
	}
	if err := writeFile(path, nil); err != nil {
		return err
	}
	return os.Chtimes(path, now, now)
}

// Checked is zero for a check that NoteChecked has not been told of.
func (j *Journal) Checked(check string) time.Time {
	file, err := os.Stat(j.checkedPath(check))
	if err != nil {
		return time.Time{}
	}
	return file.ModTime()
}

func (j *Journal) checkedPath(check string) string { return j.path("checked", url.PathEscape(check)) }

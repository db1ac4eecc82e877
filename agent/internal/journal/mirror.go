package journal

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const syncFile = "sync.json"

// Mirror is the part of a journal that the bastion keeps a copy of: enough for
// a muster with an empty state directory to carry on.
type Mirror struct {
	Header
	Stamp
	Key     json.RawMessage   `json:"key,omitempty"`
	Record  json.RawMessage   `json:"applied,omitempty"`
	Results []json.RawMessage `json:"results,omitempty"`
	// Runs are the latest change and the latest run, the older first.
	Runs []mirroredRun `json:"runs,omitempty"`
	Pins string        `json:"pins,omitempty"`
}

type mirroredRun struct {
	Run *Run `json:"run"`
	// Desired is there for a run that is still open.
	Desired json.RawMessage `json:"desired,omitempty"`
}

// Stamp tells which journal wrote a Mirror, and how many it had written.
type Stamp struct {
	Writer     string `json:"writer"`
	Generation int64  `json:"generation"`
}

type syncDocument struct {
	Header
	// Own is the stamp of the last Mirror made here, whether or not it arrived.
	Own Stamp `json:"own"`
	// Restored is the stamp of the last Mirror taken over.
	Restored Stamp `json:"restored,omitzero"`
}

// Export makes the next Mirror.
func (j *Journal) Export(pins []byte) ([]byte, error) {
	var sync syncDocument
	if _, err := read(j.path(syncFile), &sync); err != nil {
		return nil, err
	}
	if sync.Own.Writer == "" {
		sync.Own.Writer = rand.Text()
	}
	sync.Own.Generation++
	// Saved first, so that the bastion is never ahead by this journal's own doing.
	if err := write(j.path(syncFile), &sync); err != nil {
		return nil, err
	}

	var failure error
	content := func(path string) json.RawMessage {
		data, err := os.ReadFile(path)
		if err != nil && !os.IsNotExist(err) {
			failure = err
		}
		return data
	}
	mirror := Mirror{Stamp: sync.Own, Key: content(j.path(keyFile)), Record: content(j.path(recordFile)), Pins: string(pins)}
	for _, path := range j.resultFiles(false) {
		mirror.Results = append(mirror.Results, content(path))
	}
	runs, err := j.runsToMirror()
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		mirrored := mirroredRun{Run: run}
		if run.Result == Running || run.Result == Unknown {
			mirrored.Desired = content(j.path("runs", run.ID, desiredFile))
		}
		mirror.Runs = append(mirror.Runs, mirrored)
	}
	if failure != nil {
		return nil, fmt.Errorf("copy the journal: %w", failure)
	}
	return encode(&mirror)
}

func (j *Journal) runsToMirror() ([]*Run, error) {
	latest, err := j.Latest(nil)
	if latest == nil || err != nil {
		return nil, err
	}
	if latest.Errand {
		if change, err := j.LatestChange(); change != nil || err != nil {
			return []*Run{change, latest}, err
		}
	}
	return []*Run{latest}, nil
}

// ParseMirror reads what Export wrote; place names it in errors.
func ParseMirror(place string, content []byte) (*Mirror, error) {
	mirror := &Mirror{}
	return mirror, decode(place, content, mirror)
}

// Knows reports whether this journal wrote the mirror, or has taken it over.
func (j *Journal) Knows(mirror *Mirror) (bool, error) {
	var sync syncDocument
	_, err := read(j.path(syncFile), &sync)
	own := mirror.Writer == sync.Own.Writer && mirror.Generation <= sync.Own.Generation
	return own || mirror.Stamp == sync.Restored, err
}

// Behind reports whether a mirror that the journal does not know has an open
// run or another record of what is applied.
func (j *Journal) Behind(mirror *Mirror) bool {
	if count := len(mirror.Runs); count > 0 && mirror.Runs[count-1].Run.Result == Running {
		return true
	}
	record, _ := os.ReadFile(j.path(recordFile))
	return mirror.Record != nil && !bytes.Equal(bytes.TrimSpace(record), mirror.Record)
}

// Restore takes the mirror's record, key, results and runs for this journal's.
func (j *Journal) Restore(mirror *Mirror, now time.Time) error {
	for _, content := range mirror.Results {
		var results Results
		if err := decode("on the bastion", content, &results); err != nil {
			return err
		}
		if err := j.SaveResults(&results); err != nil {
			return err
		}
	}
	if err := j.restoreFile(mirror.Key, keyFile); err != nil {
		return err
	}
	if err := j.restoreFile(mirror.Record, recordFile); err != nil {
		return err
	}
	if err := j.restoreRuns(mirror.Runs, now); err != nil {
		return err
	}
	var sync syncDocument
	if _, err := read(j.path(syncFile), &sync); err != nil {
		return err
	}
	// A new writer's name, in case this journal is a copy of the one that wrote the mirror.
	sync.Own, sync.Restored = Stamp{}, mirror.Stamp
	return write(j.path(syncFile), &sync)
}

func (j *Journal) restoreFile(content json.RawMessage, path ...string) error {
	if content == nil {
		return nil
	}
	if err := decode(filepath.Join(path...)+" on the bastion", content, &Header{}); err != nil {
		return err
	}
	return writeFile(j.path(path...), append(content, '\n'))
}

func (j *Journal) restoreRuns(runs []mirroredRun, now time.Time) error {
	open, err := j.Latest(nil)
	if err != nil {
		return err
	}
	if open != nil && open.Result == Running {
		open.Result, open.Error, open.Ended = Cancelled, "another muster took over", now
		if err := j.SaveRun(open); err != nil {
			return err
		}
	}
	for _, mirrored := range runs {
		next, err := j.nextID()
		if err != nil {
			return err
		}
		// Its number is kept unless this journal has got that far by itself.
		id, _ := strconv.Atoi(mirrored.Run.ID)
		mirrored.Run.ID = strconv.Itoa(max(id, next))
		if err := j.restoreFile(mirrored.Desired, "runs", mirrored.Run.ID, desiredFile); err != nil {
			return err
		}
		if err := j.SaveRun(mirrored.Run); err != nil {
			return err
		}
	}
	return nil
}

package journal

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/muster/muster/agent/internal/plan"
)

const syncFile = "sync.json"

// mirror is the part of a journal that the bastion keeps a copy of: enough for
// a muster with an empty state directory to carry on.
type mirror struct {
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
	Run *runDocument `json:"run"`
	// Desired is there for a run that is still open.
	Desired json.RawMessage `json:"desired,omitempty"`
}

// Stamp tells which journal wrote a mirror, and how many it had written.
type Stamp struct {
	Writer     string `json:"writer"`
	Generation int64  `json:"generation"`
}

type syncDocument struct {
	Header
	// Own is the stamp of the last mirror made here, whether or not it arrived.
	Own Stamp `json:"own"`
	// Restored is the stamp of the last mirror taken over.
	Restored Stamp `json:"restored,omitzero"`
}

// export makes the next mirror.
func (j *Journal) export(pins []byte) ([]byte, error) {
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
	doc := mirror{Stamp: sync.Own, Key: content(j.path(keyFile)), Record: content(j.path(recordFile)), Pins: string(pins)}
	for _, path := range j.resultFiles(false) {
		doc.Results = append(doc.Results, content(path))
	}
	runs, err := j.runsToMirror()
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		mirrored := mirroredRun{Run: storeRun(run)}
		if run.Result == plan.Running || run.Result == plan.Unknown {
			mirrored.Desired = content(j.path("runs", run.ID, desiredFile))
		}
		doc.Runs = append(doc.Runs, mirrored)
	}
	if failure != nil {
		return nil, fmt.Errorf("copy the journal: %w", failure)
	}
	return encode(&doc)
}

func (j *Journal) runsToMirror() ([]*plan.Run, error) {
	latest, err := j.Latest()
	if latest == nil || err != nil {
		return nil, err
	}
	if latest.Kind != plan.ChangeRun {
		if change, err := j.LatestChange(); change != nil || err != nil {
			return []*plan.Run{change, latest}, err
		}
	}
	return []*plan.Run{latest}, nil
}

func (m *mirror) validate() error {
	for _, mirrored := range m.Runs {
		if mirrored.Run == nil {
			return errors.New("a run is null")
		}
		if err := mirrored.Run.validate(); err != nil {
			return err
		}
	}
	return nil
}

// isBehind reports whether a mirror that the journal does not know has an open
// run or another record of what is applied.
func (j *Journal) isBehind(mirror *mirror) bool {
	if count := len(mirror.Runs); count > 0 && mirror.Runs[count-1].Run.Result == plan.Running {
		return true
	}
	record, _ := os.ReadFile(j.path(recordFile))
	return mirror.Record != nil && !bytes.Equal(bytes.TrimSpace(record), mirror.Record)
}

// restore takes the mirror's record, key, results and runs for this journal's.
func (j *Journal) restore(mirror *mirror, now time.Time) error {
	for _, content := range mirror.Results {
		var doc resultsDocument
		if err := decode("on the bastion", content, &doc); err != nil {
			return err
		}
		if err := j.SaveResults(doc.load()); err != nil {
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
	sync.Own = Stamp{}
	sync.Restored = mirror.Stamp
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
	open, err := j.OpenRun()
	if err != nil {
		return err
	}
	if open != nil {
		open.Result = plan.Cancelled
		open.Error = "another muster took over"
		open.Ended = now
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
		run := mirrored.Run.load()
		run.TakenOver = run.IsOpen()
		if err := j.SaveRun(run); err != nil {
			return err
		}
	}
	return nil
}

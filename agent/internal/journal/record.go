package journal

import (
	"errors"
	"io/fs"
	"os"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/results"
)

const recordFile = "applied.json"

type cachedRecord struct {
	file   fs.FileInfo
	record *plan.Record
}

// Record returns what is applied, and must not be changed: while the file stays
// the same, every caller gets the same value.
func (j *Journal) Record() (*plan.Record, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	file, err := os.Stat(j.path(recordFile))
	if was := j.cached.file; err == nil && was != nil &&
		os.SameFile(file, was) && file.ModTime().Equal(was.ModTime()) && file.Size() == was.Size() {
		return j.cached.record, nil
	}
	record, err := j.LoadRecord()
	if err != nil {
		return nil, err
	}
	j.cached = cachedRecord{file, record}
	return record, nil
}

// LoadRecord returns a record of the caller's own, to change and save.
func (j *Journal) LoadRecord() (*plan.Record, error) {
	var doc recordDocument
	if _, err := read(j.path(recordFile), &doc); err != nil {
		return nil, err
	}
	return doc.load(), nil
}

// EditRecord changes the record, and lets the results follow their hosts.
func (j *Journal) EditRecord(change func(*plan.Record)) error {
	record, err := j.LoadRecord()
	if err != nil {
		return err
	}
	return j.SaveMoved(record, results.MovesOf(record, change))
}

// SaveMoved is SaveRecord after a change that may have renamed or removed hosts.
func (j *Journal) SaveMoved(record *plan.Record, moves results.Moves) error {
	if len(moves) > 0 {
		stored, err := j.Results()
		if err != nil {
			return err
		}
		for _, step := range stored.Follow(moves) {
			if err := j.saveResults(step); err != nil {
				return err
			}
		}
	}
	return j.SaveRecord(record)
}

// SaveRecord replaces the record, whose secrets must be sealed.
func (j *Journal) SaveRecord(record *plan.Record) error {
	doc := storeRecord(record)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cached = cachedRecord{}
	return write(j.path(recordFile), doc)
}

// SavePasses stores what the record has just been told by Note.
func (j *Journal) SavePasses(record *plan.Record, passes plan.Passes) error {
	line, err := encodeLine(passes)
	if err != nil {
		return err
	}
	if appended, err := appendChanges(j.path(recordFile), presentFormat(), writing(line)); appended || err != nil {
		return err
	}
	return j.SaveRecord(record)
}

// HasRecord reports whether applied.json is there.
func (j *Journal) HasRecord() bool {
	_, err := os.Stat(j.path(recordFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// Empty reports whether nothing has ever been run or adopted here.
func (j *Journal) Empty() bool {
	if j.HasRecord() {
		return false
	}
	ids, err := j.RunIDs()
	return err == nil && len(ids) == 0
}

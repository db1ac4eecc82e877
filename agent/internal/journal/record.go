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
	stored, err := j.Results()
	if err != nil {
		return err
	}
	return j.SaveRecord(record, stored.Follow(record, change)...)
}

// SaveRecord replaces the record, whose secrets must be sealed, and the results
// that have changed with it.
func (j *Journal) SaveRecord(record *plan.Record, changed ...*results.Step) error {
	for _, step := range changed {
		if err := j.SaveResults(step); err != nil {
			return err
		}
	}
	doc := storeRecord(record)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cached = cachedRecord{}
	return write(j.path(recordFile), doc)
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

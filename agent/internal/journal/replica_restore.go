package journal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/muster/muster/agent/internal/plan"
)

// fetchedFile is a file of the copy, whole and checked.
type fetchedFile struct {
	name    string
	content []byte
	// document is nil for the pins.
	document document
}

func (r *Replica) fetch(ctx context.Context, file mirroredFile) (fetchedFile, error) {
	fetched := fetchedFile{name: filepath.Base(file.Name)}
	for _, part := range file.Parts {
		content, place, err := r.bastion.FetchCopy(ctx, part.name())
		if err != nil {
			return fetched, err
		}
		if partOf(content) != part {
			return fetched, damaged(place, errors.New("it is missing, or is not what "+mirrorFile+" says"))
		}
		fetched.content = append(fetched.content, content...)
	}
	fetched.content = append(fetched.content, file.Tail...)
	switch {
	case filepath.Dir(file.Name) == resultsDir(false):
		fetched.document = &resultsDocument{}
	case fetched.name == keyFile:
		fetched.document = &Key{}
	case fetched.name == recordFile:
		fetched.document = &recordDocument{}
	case fetched.name == desiredFile:
		fetched.document = &desiredDocument{}
	case fetched.name == runFile:
		fetched.document = &runDocument{}
	default:
		return fetched, nil
	}
	return fetched, decode(file.Name+" on the bastion", bytes.NewReader(fetched.content), fetched.document)
}

// hasNews reports whether a copy that the journal does not know has an open run or
// another record of what is applied.
func (r *Replica) hasNews(ctx context.Context) (bool, error) {
	if file, found := r.known.find(runFile); found {
		fetched, err := r.fetch(ctx, file)
		if err != nil {
			return false, err
		}
		if run, isRun := fetched.document.(*runDocument); isRun && run.Result == plan.Running {
			return true, nil
		}
	}
	file, found := r.known.find(recordFile)
	if !found {
		return false, nil
	}
	fetched, err := r.fetch(ctx, file)
	own, _ := os.ReadFile(r.journal.path(recordFile))
	return !bytes.Equal(bytes.TrimSpace(own), bytes.TrimSpace(fetched.content)), err
}

// Restore takes the copy that Compare found Ahead for this journal's own. It writes
// nothing until it has all of it, so a lost link leaves the journal as it was.
func (r *Replica) Restore(ctx context.Context) error {
	files := make([]fetchedFile, len(r.known.Files))
	for i, file := range r.known.Files {
		var err error
		if files[i], err = r.fetch(ctx, file); err != nil {
			return err
		}
	}
	j := r.journal
	if err := j.closeOpenRun(time.Now()); err != nil {
		return err
	}
	var desired []byte
	for _, file := range files {
		var err error
		switch doc := file.document.(type) {
		case *resultsDocument:
			// The same bytes need not be sent back.
			err = j.replaceResults(doc.loaded, writing(file.content))
		case *Key, *recordDocument:
			err = writeFile(j.path(file.name), file.content)
		case *desiredDocument:
			desired = file.content
		case *runDocument:
			err = j.restoreRun(doc.load(), desired)
			desired = nil
		default:
			if file.name == pinsFile && len(file.content) > 0 {
				err = r.bastion.ImportPins(file.content)
			}
		}
		if err != nil {
			return err
		}
	}
	r.runs = nil
	// With no writer's name of its own, in case this journal is a copy of the one that wrote the mirror.
	return write(j.path(syncFile), &syncDocument{Restored: r.known.Stamp, LastRun: r.known.LastRun})
}

// GiveUp is for a copy that Compare found Ahead, and that is to be overwritten. It keeps
// the count of its runs, and returns those that have not ended or whose change still waits.
func (r *Replica) GiveUp(ctx context.Context) (unfinished []*plan.Run, err error) {
	last := r.known.LastRun
	for _, file := range r.known.Files {
		if filepath.Base(file.Name) != runFile {
			continue
		}
		fetched, err := r.fetch(ctx, file)
		if err != nil {
			return nil, err
		}
		run := fetched.document.(*runDocument).load()
		number, _ := strconv.Atoi(run.ID)
		last = max(last, number)
		if run.IsOpen() || run.IsUnfinished() {
			unfinished = append(unfinished, run)
		}
	}
	return unfinished, r.journal.countOnFrom(last)
}

func (j *Journal) closeOpenRun(now time.Time) error {
	open, err := j.OpenRun()
	if open == nil {
		return err
	}
	open.Result = plan.Cancelled
	open.Error = "another muster took over"
	open.Ended = now
	return j.SaveRun(open)
}

// restoreRun keeps the run's number, unless this journal has got that far by itself.
func (j *Journal) restoreRun(run *plan.Run, desired []byte) error {
	next, err := j.nextID()
	if err != nil {
		return err
	}
	id, _ := strconv.Atoi(run.ID)
	run.ID = strconv.Itoa(max(id, next))
	run.TakenOver = run.IsOpen()
	for _, step := range run.Steps {
		for _, task := range step.Tasks {
			// The copy learns that a task is about to run in a pod, and may have heard no more.
			if task.Runner != "" && task.Result == plan.Running {
				task.Progress.Attempt = max(1, task.Progress.Attempt)
			}
		}
	}
	if desired != nil {
		if err := writeFile(j.path("runs", run.ID, desiredFile), desired); err != nil {
			return err
		}
	}
	return j.SaveRun(run)
}

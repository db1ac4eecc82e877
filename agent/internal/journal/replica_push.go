package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/muster/muster/agent/internal/plan"
)

const (
	largestPart = 1 << 20
	// largestTail lets the whole copy of a small pipeline go in one file.
	largestTail = 8 << 10
)

// Push brings the copy up to date. It sends only the parts that the bastion lacks,
// and the copy stays as it was until the last of them is there.
func (r *Replica) Push(ctx context.Context) error {
	if !r.bastion.KeepsCopy() {
		return nil
	}
	stamp, err := r.journal.nextStamp()
	if err != nil {
		return err
	}
	nextRun, err := r.journal.nextID()
	if err != nil {
		return err
	}
	next := &mirror{Stamp: stamp, LastRun: nextRun - 1}
	if next.Files, err = r.sendFiles(ctx); err != nil {
		return err
	}
	content, err := encode(next)
	if err != nil {
		return err
	}
	if err := r.bastion.StoreCopy(ctx, mirrorFile, content); err != nil {
		return err
	}
	former := r.known
	r.known = next
	if former == nil || len(former.parts()) > 0 || r.parts != nil {
		r.removeUnusedParts(ctx)
	}
	return nil
}

// nextStamp is saved first, so that the bastion is never ahead by this journal's own doing.
func (j *Journal) nextStamp() (Stamp, error) {
	var sync syncDocument
	if _, err := read(j.path(syncFile), &sync); err != nil {
		return Stamp{}, err
	}
	if sync.Own.Writer == "" {
		sync.Own.Writer = rand.Text()
	}
	sync.Own.Generation++
	return sync.Own, write(j.path(syncFile), &sync)
}

func (r *Replica) sendFiles(ctx context.Context) ([]mirroredFile, error) {
	names := append(r.journal.resultFiles(false), keyFile, recordFile)
	runs, err := r.runsToMirror()
	if err != nil {
		return nil, err
	}
	for _, id := range runs {
		names = append(names, filepath.Join("runs", id, desiredFile), filepath.Join("runs", id, runFile))
	}

	buffer := make([]byte, largestPart)
	pins, err := r.send(ctx, pinsFile, bytes.NewReader(r.bastion.ExportPins()), buffer)
	if err != nil {
		return nil, err
	}
	files := []mirroredFile{pins}
	for _, name := range names {
		content, err := os.Open(r.journal.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("copy the journal: %w", err)
		}
		file, err := r.send(ctx, name, content, buffer)
		content.Close()
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// runsToMirror are the latest change and the latest run, the older first.
func (r *Replica) runsToMirror() ([]string, error) {
	ids, err := r.journal.RunIDs()
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	// Reading a large run after each of its steps would cost more than the steps.
	if len(r.runs) > 0 && r.runs[len(r.runs)-1] == ids[0] {
		return r.runs, nil
	}
	change, err := r.journal.LatestChange()
	if err != nil {
		return nil, err
	}
	r.runs = ids[:1]
	if change != nil && change.ID != ids[0] {
		r.runs = []string{change.ID, ids[0]}
	}
	return r.runs, nil
}

// send cuts a file where it was cut before, for as long as that gives the same parts.
func (r *Replica) send(ctx context.Context, name string, content io.Reader, buffer []byte) (mirroredFile, error) {
	file := mirroredFile{Name: name}
	before, _ := r.known.find(name)
	for earlier := before.Parts; ; {
		size := largestPart
		if len(earlier) > 0 {
			size = earlier[0].Size
		}
		count, err := io.ReadFull(content, buffer[:size])
		ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !ended {
			return file, fmt.Errorf("copy the journal: %w", err)
		}
		if ended && count <= largestTail && utf8.Valid(buffer[:count]) {
			file.Tail = string(buffer[:count])
			return file, nil
		}
		next := partOf(buffer[:count])
		if err := r.sendPart(ctx, next, buffer[:count]); err != nil {
			return file, err
		}
		file.Parts = append(file.Parts, next)
		if len(earlier) > 0 && earlier[0] == next {
			earlier = earlier[1:]
		} else {
			earlier = nil
		}
	}
}

func (r *Replica) sendPart(ctx context.Context, part part, content []byte) error {
	if err := r.listParts(ctx); err != nil || r.parts[part.name()] {
		return err
	}
	// A call that is given up may go on reading, while the buffer is used again.
	if err := r.bastion.StoreCopy(ctx, part.name(), bytes.Clone(content)); err != nil {
		return err
	}
	r.parts[part.name()] = true
	return nil
}

// listParts asks the bastion and not the mirror, so that a lost part is sent again.
func (r *Replica) listParts(ctx context.Context) error {
	if r.parts != nil {
		return nil
	}
	names, err := r.bastion.ListCopy(ctx, PartsDir)
	if err == nil {
		r.parts = plan.SetOf(names)
	}
	return err
}

// removeUnusedParts may fail, since the copy is whole by now and the next session tries again.
func (r *Replica) removeUnusedParts(ctx context.Context) {
	if r.listParts(ctx) != nil {
		return
	}
	used := r.known.parts()
	var unused []string
	for name := range r.parts {
		if !used[name] {
			unused = append(unused, name)
			delete(r.parts, name)
		}
	}
	if len(unused) > 0 {
		_ = r.bastion.RemoveCopy(ctx, unused)
	}
}

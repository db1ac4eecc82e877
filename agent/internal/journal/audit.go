package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

// auditFile has one Entry on each line. It only grows, and no retention touches it.
const auditFile = "audit.jsonl"

// Entry says who did what, when and why.
type Entry struct {
	Time   time.Time `json:"time"`
	Actor  string    `json:"actor"`
	Via    string    `json:"via,omitempty"`
	Action string    `json:"action"`
	// Subject is what it was done to: a hold's ID, a run, a step, hosts or a token.
	Subject string `json:"subject,omitempty"`
	// Guards names those that an approval has overruled.
	Guards []string `json:"guards,omitempty"`
	Reason string   `json:"reason,omitempty"`
}

// Audit is the record of what people have asked for. Any process may add to it.
type Audit struct{ store *Journal }

// Audit is the pipeline's.
func (j *Journal) Audit() Audit { return Audit{j} }

// CommonAudit is for what belongs to no pipeline, such as tokens.
func CommonAudit(stateDir string) Audit { return Audit{&Journal{dir: stateDir}} }

// Add returns once the entry is on the disk.
func (a Audit) Add(entry Entry) error {
	entry.Time = entry.Time.UTC()
	line, err := encodeLine(entry)
	if err != nil {
		return err
	}
	return a.append(line)
}

// append needs no lock, since the system does not mix the writes to a file that is opened to append.
func (a Audit) append(lines []byte) error {
	path := a.store.path(auditFile)
	if err := makeDir(a.store.dir); err != nil {
		return writeError(a.store.dir, err)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return writeError(path, err)
	}
	defer file.Close()
	// A line that a crash has cut short must not swallow the next.
	if info, err := file.Stat(); err == nil && info.Size() > 0 && !hasAt(file, info.Size()-1, []byte("\n")) {
		lines = slices.Concat([]byte("\n"), lines)
	}
	_, err = file.Write(lines)
	if err := errors.Join(err, file.Sync(), syncDir(a.store.dir)); err != nil {
		return writeError(path, err)
	}
	return nil
}

func (a Audit) content() ([]byte, error) {
	content, err := os.ReadFile(a.store.path(auditFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, readError(a.store.path(auditFile), err)
	}
	return content, nil
}

// Entries are in the order of the file. A line that cannot be read is an entry that says so.
func (a Audit) Entries() ([]Entry, error) {
	content, err := a.content()
	var entries []Entry
	var latest time.Time
	for _, line := range linesLacking(content, nil) {
		var entry Entry
		if json.Unmarshal(line, &entry) != nil || entry.Action == "" {
			entry = Entry{Time: latest, Action: "unreadable", Subject: fmt.Sprintf("entry %d of %s", len(entries)+1, auditFile)}
		}
		latest = entry.Time
		entries = append(entries, entry)
	}
	return entries, err
}

// linesLacking gives the whole lines of one text that another does not have, each once.
func linesLacking(text, other []byte) (lacking [][]byte) {
	seen := map[string]bool{"": true}
	for line := range bytes.Lines(other) {
		seen[string(bytes.TrimSpace(line))] = true
	}
	for line := range bytes.Lines(text) {
		bare := string(bytes.TrimSpace(line))
		if !seen[bare] && bytes.HasSuffix(line, []byte("\n")) {
			lacking = append(lacking, line)
		}
		seen[bare] = true
	}
	return lacking
}

// SyncAudit gives the journal and the bastion the entries that each lacks, so that the
// audit outlives a CI runner. It needs no lock.
func (r *Replica) SyncAudit(ctx context.Context) error {
	if !r.bastion.KeepsCopy() {
		return nil
	}
	audit := r.journal.Audit()
	here, err := audit.content()
	if err != nil {
		return err
	}
	there, err := r.bastion.FetchAudit(ctx)
	if err != nil {
		return err
	}
	if lines := linesLacking(there, here); len(lines) > 0 {
		if err := audit.append(slices.Concat(lines...)); err != nil {
			return err
		}
	}
	lines := linesLacking(here, there)
	if len(lines) == 0 {
		return nil
	}
	// The empty line ends one that a lost link has cut short.
	return r.bastion.AppendAudit(ctx, slices.Concat([]byte("\n"), slices.Concat(lines...)))
}

package journal

import (
	"errors"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
)

const findingFile = "phase.json"

type findingDocument struct {
	Header
	Kind    string      `json:"phase"`
	Reason  string      `json:"reason,omitempty"`
	Hold    *storedHold `json:"hold,omitempty"`
	Skipped []plan.Note `json:"skipped,omitempty"`
}

type storedHold struct {
	ID      string        `json:"id"`
	Guards  []plan.Guard  `json:"guards"`
	Changes []plan.Change `json:"changes,omitempty"`
	Forced  bool          `json:"forced,omitempty"`
	Keys    []storedKey   `json:"keys,omitempty"`
}

type storedKey struct {
	Identity    string `json:"identity"`
	Fingerprint string `json:"fingerprint"`
}

// findingWords are how each kind of finding is stored.
func findingWords() map[gate.FindingKind]string {
	return map[gate.FindingKind]string{
		gate.Clear: "idle", gate.Due: "due", gate.Started: "running", gate.Checking: "checking",
		gate.Holding: "held", gate.Waiting: "waiting", gate.Broken: "failed",
	}
}

func (d *findingDocument) validate() error {
	if d.Hold == nil && d.Kind == findingWords()[gate.Holding] {
		return errors.New("it says held, and has no hold")
	}
	if d.Hold != nil && len(d.Hold.Guards) == 0 {
		return errors.New("its hold has no guard")
	}
	return nil
}

// Finding returns what the last look at the state found.
func (j *Journal) Finding() (gate.Finding, error) {
	var doc findingDocument
	if _, err := read(j.path(findingFile), &doc); err != nil {
		return gate.Finding{}, err
	}
	finding := gate.Finding{Reason: doc.Reason, Skipped: doc.Skipped}
	for kind, word := range findingWords() {
		if word == doc.Kind {
			finding.Kind = kind
		}
	}
	if hold := doc.Hold; hold != nil {
		finding.Hold = &gate.Hold{ID: hold.ID, Guards: hold.Guards, Changes: hold.Changes, Forced: hold.Forced}
		for _, key := range hold.Keys {
			finding.Hold.Keys = append(finding.Hold.Keys, gate.HostKey{Identity: key.Identity, Fingerprint: key.Fingerprint})
		}
	}
	return finding, nil
}

// SaveFinding replaces the finding.
func (j *Journal) SaveFinding(finding gate.Finding) error {
	doc := &findingDocument{Kind: findingWords()[finding.Kind], Reason: finding.Reason, Skipped: finding.Skipped}
	if hold := finding.Hold; hold != nil {
		doc.Hold = &storedHold{ID: hold.ID, Guards: hold.Guards, Changes: hold.Changes, Forced: hold.Forced}
		for _, key := range hold.Keys {
			doc.Hold.Keys = append(doc.Hold.Keys, storedKey{Identity: key.Identity, Fingerprint: key.Fingerprint})
		}
	}
	return write(j.path(findingFile), doc)
}

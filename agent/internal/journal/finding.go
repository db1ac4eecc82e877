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
	Summary string      `json:"summary,omitempty"`
	Cause   string      `json:"cause,omitempty"`
	Hold    *storedHold `json:"hold,omitempty"`
	Skipped []plan.Note `json:"skipped,omitempty"`
	Awaited *storedHold `json:"awaited,omitempty"`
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
	if d.Hold != nil && len(d.Hold.Guards) == 0 || d.Awaited != nil && len(d.Awaited.Guards) == 0 {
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
	finding := gate.Finding{
		Reason: doc.Reason, Summary: doc.Summary, Cause: doc.Cause, Skipped: doc.Skipped, Hold: doc.Hold.load(), Awaited: doc.Awaited.load(),
	}
	for kind, word := range findingWords() {
		if word == doc.Kind {
			finding.Kind = kind
		}
	}
	return finding, nil
}

// SaveFinding replaces the finding.
func (j *Journal) SaveFinding(finding gate.Finding) error {
	return write(j.path(findingFile), &findingDocument{
		Kind: findingWords()[finding.Kind], Reason: finding.Reason, Summary: finding.Summary, Cause: finding.Cause, Skipped: finding.Skipped,
		Hold: storeHold(finding.Hold), Awaited: storeHold(finding.Awaited),
	})
}

func storeHold(hold *gate.Hold) *storedHold {
	if hold == nil {
		return nil
	}
	stored := &storedHold{ID: hold.ID, Guards: hold.Guards, Changes: hold.Changes, Forced: hold.Forced}
	for _, key := range hold.Keys {
		stored.Keys = append(stored.Keys, storedKey{Identity: key.Identity, Fingerprint: key.Fingerprint})
	}
	return stored
}

func (s *storedHold) load() *gate.Hold {
	if s == nil {
		return nil
	}
	hold := &gate.Hold{ID: s.ID, Guards: s.Guards, Changes: s.Changes, Forced: s.Forced}
	for _, key := range s.Keys {
		hold.Keys = append(hold.Keys, gate.HostKey{Identity: key.Identity, Fingerprint: key.Fingerprint})
	}
	return hold
}

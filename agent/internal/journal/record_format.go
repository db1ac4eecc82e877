package journal

import (
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// recordDocument starts applied.json, and the plan.Passes of a run's steps may follow.
// plan.Record says what the fields mean.
type recordDocument struct {
	Header
	Attempted []plan.Revision    `json:"attempted,omitempty"`
	Applied   []plan.Revision    `json:"applied,omitempty"`
	Time      time.Time          `json:"time,omitzero"`
	Tainted   []string           `json:"tainted,omitempty"`
	Digest    string             `json:"basis,omitempty"`
	Departed  []*inventory.Host  `json:"departed,omitempty"`
	Once      []string           `json:"once,omitempty"`
	Edition   inventory.Edition  `json:"edition,omitempty"`
	Upgrade   *plan.Upgrade      `json:"upgrade,omitempty"`
	Code      *plan.Code         `json:"code,omitempty"`
	Proven    *plan.Code         `json:"proven,omitempty"`
	Members   []storedMember     `json:"members"`
	Groups    []*inventory.Group `json:"groups"`

	WithoutStateLogins bool `json:"without_state_logins,omitempty"`

	passes []plan.Passes
}

type storedMember struct {
	Host         *inventory.Host   `json:"host"`
	Applied      bool              `json:"applied,omitempty"`
	Bootstrapped bool              `json:"founder,omitempty"`
	Replaced     bool              `json:"replaced,omitempty"`
	Fingerprint  string            `json:"fingerprint,omitempty"`
	Steps        map[string]string `json:"steps,omitempty"`
	Created      map[string]string `json:"created,omitempty"`
	Once         []string          `json:"once,omitempty"`
	Pending      *plan.Pending     `json:"pending,omitempty"`
}

func storeRecord(r *plan.Record) *recordDocument {
	doc := &recordDocument{
		Attempted: r.Attempted, Applied: r.Applied, Time: r.Time, Tainted: r.Tainted, Digest: r.Digest,
		Departed: r.Departed, Once: r.Once, Edition: r.Edition, Upgrade: r.Upgrade, Code: r.Code, Proven: r.Proven,
		WithoutStateLogins: r.WithoutStateLogins,
		Members:            make([]storedMember, len(r.Members)), Groups: storedGroups(r.Groups),
	}
	for i, m := range r.Members {
		doc.Members[i] = storedMember{
			Host: storedHost(m.Host), Applied: m.Applied, Bootstrapped: m.Bootstrapped, Replaced: m.Replaced,
			Fingerprint: m.Fingerprint, Steps: m.Steps, Created: m.Created, Once: m.Once, Pending: m.Pending,
		}
	}
	return doc
}

func (d *recordDocument) load() *plan.Record {
	record := &plan.Record{
		Progress: plan.Progress{
			Attempted: d.Attempted, Applied: d.Applied, Time: d.Time, Tainted: d.Tainted, Digest: d.Digest,
			Departed: d.Departed, Once: d.Once, Edition: d.Edition, Upgrade: d.Upgrade, Code: d.Code, Proven: d.Proven,
			WithoutStateLogins: d.WithoutStateLogins,
		},
		Members: make([]*plan.Member, len(d.Members)), Groups: d.Groups,
	}
	hosts := make([]*inventory.Host, len(d.Members))
	for i, m := range d.Members {
		hosts[i] = m.Host
		record.Members[i] = &plan.Member{
			Host: m.Host, Applied: m.Applied, Bootstrapped: m.Bootstrapped, Replaced: m.Replaced,
			Fingerprint: m.Fingerprint, Steps: m.Steps, Created: m.Created, Once: m.Once, Pending: m.Pending,
		}
	}
	loadVars(hosts, record.Groups)
	for _, passes := range d.passes {
		record.Note(passes)
	}
	return record
}

func (d *recordDocument) apply(change []byte) error {
	var passes plan.Passes
	err := decodeChange(change, &passes)
	d.passes = append(d.passes, passes)
	return err
}

func (d *recordDocument) validate() error {
	// Format 1 has null for a list that is empty.
	if d.Members == nil && d.Version > 1 {
		return errors.New("it has no list of members")
	}
	if slices.ContainsFunc(d.Members, func(member storedMember) bool { return member.Host == nil || member.Host.Name == "" }) {
		return errors.New("a member has no host")
	}
	if slices.Contains(d.Groups, nil) || slices.Contains(d.Departed, nil) {
		return errors.New("a group or a host is null")
	}
	return nil
}

package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
)

// runDocument starts run.json, and runChanges follow while the run is open. plan.Run says what the fields mean.
type runDocument struct {
	Header
	ID          string        `json:"id"`
	Token       string        `json:"token"`
	Events      []string      `json:"events"`
	Result      string        `json:"result"`
	Error       string        `json:"error,omitempty"`
	Started     time.Time     `json:"started"`
	Ended       time.Time     `json:"ended,omitzero"`
	Steps       []*storedStep `json:"steps"`
	Digest      string        `json:"basis,omitempty"`
	HostsDigest string        `json:"hosts,omitempty"`
	// AppliesNothing is set for every kind of run but a change. Events tells them apart.
	AppliesNothing bool                     `json:"errand,omitempty"`
	Drained        []string                 `json:"drained,omitempty"`
	Unhealthy      []string                 `json:"unhealthy,omitempty"`
	Pending        map[string]*plan.Pending `json:"pending,omitempty"`
	Dropped        []string                 `json:"dropped,omitempty"`
	Repeatable     bool                     `json:"repeatable,omitempty"`
	TakenOver      bool                     `json:"taken_over,omitempty"`
	Approved       bool                     `json:"approved,omitempty"`
	Secrets        []string                 `json:"secrets,omitempty"`
	Resumes        []string                 `json:"resumes,omitempty"`
	Folded         int                      `json:"folded,omitempty"`
	Overrides      plan.Overrides           `json:"overrides,omitzero"`
	Code           *plan.Code               `json:"code,omitempty"`
	By             string                   `json:"by,omitempty"`
	Approvals      []plan.Approval          `json:"approvals,omitempty"`
}

type storedStep struct {
	Name     string            `json:"step"`
	Digest   string            `json:"digest,omitempty"`
	Events   []string          `json:"events,omitempty"`
	Reason   string            `json:"reason,omitempty"`
	Added    []string          `json:"added,omitempty"`
	Updated  []string          `json:"updated,omitempty"`
	Removed  []string          `json:"removed,omitempty"`
	Departed []*inventory.Host `json:"departed,omitempty"`
	Joining  []string          `json:"joining,omitempty"`
	Hidden   []string          `json:"hidden,omitempty"`
	Done     []string          `json:"done,omitempty"`
	Only     []string          `json:"only,omitempty"`
	Limit    []string          `json:"limit,omitempty"`
	Waived   bool              `json:"waived,omitempty"`

	Type string `json:"type"`
	storedProgress
}

// storedProgress is the part of a step that changes as it is carried out.
type storedProgress struct {
	Result    string        `json:"result"`
	Message   string        `json:"message,omitempty"`
	Started   time.Time     `json:"started,omitzero"`
	Ended     time.Time     `json:"ended,omitzero"`
	Tasks     []*storedTask `json:"tasks,omitempty"`
	Tolerance int           `json:"tolerance,omitempty"`
}

type storedTask struct {
	Target      string             `json:"host,omitempty"`
	Hosts       []string           `json:"hosts,omitempty"`
	Limited     bool               `json:"limited,omitempty"`
	Inherited   bool               `json:"inherited,omitempty"`
	Unstarted   bool               `json:"unstarted,omitempty"`
	Tolerable   bool               `json:"tolerable,omitempty"`
	Tolerated   bool               `json:"tolerated,omitempty"`
	Batch       int                `json:"batch,omitempty"`
	Runner      string             `json:"runner,omitempty"`
	Place       string             `json:"place,omitempty"`
	Slice       int                `json:"slice,omitempty"`
	Idle        bool               `json:"idle,omitempty"`
	Result      string             `json:"result"`
	Message     string             `json:"message,omitempty"`
	Progress    provision.Progress `json:"progress,omitzero"`
	PassedHosts []string           `json:"passed_hosts,omitempty"`
	FailedHosts map[string]string  `json:"failed_hosts,omitempty"`
	Pace        ansible.Pace       `json:"pace,omitzero"`
	Tallies     ansible.Tallies    `json:"tallies,omitzero"`
	Secrets     []string           `json:"secrets,omitempty"`
}

func storeRun(run *plan.Run) *runDocument {
	doc := &runDocument{
		Header: Header{Version: version},
		ID:     run.ID, Token: run.Token, Events: run.Events, Result: run.Result, Error: run.Error,
		Started: run.Started, Ended: run.Ended, Digest: run.Digest, HostsDigest: run.HostsDigest,
		AppliesNothing: run.Kind != plan.ChangeRun, Drained: run.Drained, Unhealthy: run.Unhealthy,
		Pending: run.Pending, Dropped: run.Dropped, Repeatable: run.Repeatable, Approved: run.Approved, TakenOver: run.TakenOver,
		Secrets: run.Secrets, Resumes: run.Resumes, Folded: run.Folded, Overrides: run.Overrides, Code: run.Code,
		By: run.By, Approvals: run.Approvals,
	}
	for _, step := range run.Steps {
		w := step.Work
		stored := &storedStep{
			Name: w.Step, Digest: w.Digest, Events: w.Events, Reason: w.Reason,
			Added: w.Added, Updated: w.Updated, Removed: w.Removed, Joining: w.Joining, Hidden: w.Hidden, Done: w.Done, Only: w.Only,
			Departed: w.Departed, Limit: w.Limit, Waived: w.Waived,
			Type: step.Type, storedProgress: storeProgress(step),
		}
		doc.Steps = append(doc.Steps, stored)
	}
	return doc
}

func storeProgress(step *plan.RunStep) storedProgress {
	stored := storedProgress{Result: step.Result, Message: step.Message, Started: step.Started, Ended: step.Ended, Tolerance: step.Tolerance}
	for _, task := range step.Tasks {
		stored.Tasks = append(stored.Tasks, storeTask(task))
	}
	return stored
}

func storeTask(t *plan.Task) *storedTask {
	return &storedTask{
		Target: t.Target, Hosts: t.Hosts, Limited: t.Limited, Batch: t.Batch, Runner: t.Runner, Place: t.Place, Slice: t.Slice, Idle: t.Idle,
		Result: t.Result, Message: t.Message, Progress: t.Progress,
		Inherited: t.Inherited, Unstarted: t.Unstarted, Tolerable: t.Tolerable, Tolerated: t.Tolerated,
		PassedHosts: t.PassedHosts, FailedHosts: t.FailedHosts, Pace: t.Pace, Tallies: t.Tallies, Secrets: t.Secrets,
	}
}

func (d *runDocument) load() *plan.Run {
	run := &plan.Run{
		ID: d.ID, Token: d.Token, Kind: d.kind(), Events: d.Events, Result: d.Result, Error: d.Error,
		Started: d.Started, Ended: d.Ended, Digest: d.Digest, HostsDigest: d.HostsDigest,
		Drained: d.Drained, Unhealthy: d.Unhealthy,
		Pending: d.Pending, Dropped: d.Dropped, Repeatable: d.Repeatable, Approved: d.Approved, TakenOver: d.TakenOver,
		Secrets: d.Secrets, Resumes: d.Resumes, Folded: d.Folded, Overrides: d.Overrides, Code: d.Code,
		By: d.By, Approvals: d.Approvals,
	}
	for _, stored := range d.Steps {
		step := &plan.RunStep{
			Work: stored.work(), Type: stored.Type, Result: stored.Result, Message: stored.Message,
			Started: stored.Started, Ended: stored.Ended, Tolerance: stored.Tolerance,
		}
		for _, t := range stored.Tasks {
			step.Tasks = append(step.Tasks, &plan.Task{
				Target: t.Target, Hosts: t.Hosts, Limited: t.Limited, Batch: t.Batch, Runner: t.Runner, Place: t.Place, Slice: t.Slice, Idle: t.Idle,
				Result: t.Result, Message: t.Message, Progress: t.Progress,
				Inherited: t.Inherited, Unstarted: t.Unstarted, Tolerable: t.Tolerable, Tolerated: t.Tolerated,
				PassedHosts: t.PassedHosts, FailedHosts: t.FailedHosts, Pace: t.Pace, Tallies: t.Tallies, Secrets: t.Secrets,
			})
		}
		run.Steps = append(run.Steps, step)
	}
	return run
}

func (s *storedStep) work() plan.Work {
	return plan.Work{
		Step: s.Name, Digest: s.Digest, Events: s.Events, Reason: s.Reason,
		Added: s.Added, Updated: s.Updated, Removed: s.Removed, Joining: s.Joining, Hidden: s.Hidden, Done: s.Done, Only: s.Only,
		Departed: s.Departed, Limit: s.Limit, Waived: s.Waived,
	}
}

func (d *runDocument) kind() plan.RunKind {
	switch {
	case !d.AppliesNothing:
		return plan.ChangeRun
	case slices.Contains(d.Events, plan.Drain):
		return plan.DrainRun
	case slices.Contains(d.Events, plan.Manual), slices.Contains(d.Events, plan.Exec):
		return plan.ManualRun
	case slices.Contains(d.Events, plan.Scheduled):
		return plan.ScheduledRun
	}
	return plan.RepairRun
}

func (d *runDocument) validate() error {
	for _, step := range d.Steps {
		if step == nil || slices.Contains(step.Departed, nil) {
			return errors.New("a step or a host is null")
		}
		if err := step.validate(); err != nil {
			return err
		}
	}
	if kind := d.kind(); kind != plan.ChangeRun && kind != plan.RepairRun && len(d.Steps) == 0 {
		return errors.New("it has no step")
	}
	return cmp.Or(validateResult(d.Result), validatePending(d.Pending))
}

func (p *storedProgress) validate() error {
	batches := 0
	for _, task := range p.Tasks {
		if task == nil {
			return errors.New("a task is null")
		}
		if task.Batch < 0 || task.Batch > batches {
			return errors.New("its batches are out of order")
		}
		batches = max(batches, task.Batch+1)
		if err := validateResult(task.Result); err != nil {
			return err
		}
	}
	return validateResult(p.Result)
}

// validateResult matters because work with any other result would be passed over as if it were done.
func validateResult(result string) error {
	switch result {
	case plan.Queued, plan.Running, plan.Passed, plan.Failed, plan.Skipped, plan.Cancelled, plan.Unknown:
		return nil
	}
	return fmt.Errorf("%q is no result", result)
}

func validatePending(pending map[string]*plan.Pending) error {
	for _, owed := range pending {
		if owed == nil {
			return errors.New("a pending host is null")
		}
	}
	return nil
}

// desiredDocument is desired.json.
type desiredDocument struct {
	Header
	Hosts           []*inventory.Host    `json:"hosts"`
	Groups          []*inventory.Group   `json:"groups"`
	Clusters        []*inventory.Cluster `json:"clusters,omitempty"`
	LooseGroupNames bool                 `json:"loose_group_names,omitempty"`
	Absent          []plan.Absent        `json:"absent,omitempty"`
	Sources         []plan.Revision      `json:"sources"`
	Tainted         []string             `json:"tainted,omitempty"`
	Steps           []plan.Step          `json:"steps"`
	Code            *plan.Code           `json:"code,omitempty"`
}

func storeDesired(desired *plan.Desired) *desiredDocument {
	inv := desired.Inventory
	doc := &desiredDocument{
		Groups: storedGroups(inv.Groups), Clusters: inv.Clusters, LooseGroupNames: inv.LooseGroupNames,
		Absent: desired.Absent, Sources: desired.Sources, Tainted: desired.Tainted, Steps: desired.Steps, Code: desired.Code,
	}
	for _, host := range inv.Hosts {
		doc.Hosts = append(doc.Hosts, storedHost(host))
	}
	return doc
}

func (d *desiredDocument) load() *plan.Desired {
	loadVars(d.Hosts, d.Groups)
	return &plan.Desired{
		Inventory: &inventory.Inventory{Hosts: d.Hosts, Groups: d.Groups, Clusters: d.Clusters, LooseGroupNames: d.LooseGroupNames},
		Absent:    d.Absent, Sources: d.Sources, Tainted: d.Tainted, Steps: d.Steps, Code: d.Code,
	}
}

func (d *desiredDocument) validate() error {
	absentIsNull := slices.ContainsFunc(d.Absent, func(absent plan.Absent) bool { return absent.Host == nil })
	if absentIsNull || slices.Contains(d.Hosts, nil) || slices.Contains(d.Groups, nil) || slices.Contains(d.Clusters, nil) {
		return errors.New("a host, a group or a cluster is null")
	}
	return nil
}

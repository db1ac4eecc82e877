package plan

import (
	"slices"
	"time"
)

// Drifted is a host on which a step would change something, although nothing is due.
type Drifted struct {
	Host  string    `json:"host"`
	Step  string    `json:"step"`
	Tasks []string  `json:"tasks"`
	Since time.Time `json:"since"`
	// Tried is set once a repair has passed without reaching the host. Only the next
	// look for drift calls for another.
	Tried bool `json:"tried,omitempty"`
}

// DriftReport is what the latest look for drift found, less what has been mended since.
type DriftReport struct {
	Checked time.Time `json:"checked"`
	// Grew is when a host last drifted that had not before. It tells one repair from the next.
	Grew    time.Time `json:"grew,omitzero"`
	Drifted []Drifted `json:"drifted,omitempty"`
	// Unchecked are the hosts, and with no host the steps, on which the look failed.
	Unchecked []Note `json:"unchecked,omitempty"`
	// Unjudged counts the tasks that check mode could not judge.
	Unjudged int `json:"unjudged,omitempty"`
}

// Hosts names those that have drifted.
func (r DriftReport) Hosts() []string {
	var hosts []string
	for _, drifted := range r.Drifted {
		hosts = append(hosts, drifted.Host)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// After gives the report that follows a new look. A host that could not be looked at
// is not taken for mended.
func (r DriftReport) After(diff *Diff) DriftReport {
	next := DriftReport{Checked: diff.Time, Grew: r.Grew}
	skipped := SetOf(NotedHosts(diff.Skipped))
	hadDrifted := SetOf(r.Hosts())
	for _, note := range diff.Skipped {
		if hadDrifted[note.Host] {
			next.Unchecked = append(next.Unchecked, note)
		}
	}
	for _, step := range diff.Steps {
		earlier := map[string]Drifted{}
		for _, drifted := range r.Drifted {
			if drifted.Step == step.Name {
				earlier[drifted.Host] = drifted
			}
		}
		changed := step.ChangedTasks()
		for _, host := range sortedHosts(changed) {
			was, known := earlier[host]
			if !known {
				was.Since = diff.Time
				next.Grew = diff.Time
			}
			next.Drifted = append(next.Drifted, Drifted{Host: host, Step: step.Name, Tasks: changed[host], Since: was.Since})
		}
		failed := SetOf(NotedHosts(step.Failed))
		judged := SetOf(step.Judged)
		for _, host := range sortedHosts(earlier) {
			if changed[host] == nil && !judged[host] && (failed[host] || skipped[host] || step.Problem != "") {
				next.Drifted = append(next.Drifted, earlier[host])
			}
		}
		next.Unchecked = append(next.Unchecked, step.Failed...)
		if step.Problem != "" {
			next.Unchecked = append(next.Unchecked, Note{Reason: step.Problem})
		}
		next.Unjudged += len(step.Unjudged)
	}
	return next
}

// Without gives the report once a step has been seen to be in order on some hosts.
func (r DriftReport) Without(step string, hosts []string) DriftReport {
	mended := SetOf(hosts)
	r.Drifted = slices.DeleteFunc(slices.Clone(r.Drifted), func(d Drifted) bool { return d.Step == step && mended[d.Host] })
	return r
}

// addRepairs makes a plan that has no change of its own run the steps again on the hosts
// that have drifted. The digests then name the repair, for its hold and for resuming it.
func (p *Plan) addRepairs(report DriftReport, desired *Desired, due *due) {
	applied := SetOf(names(due.applied))
	pending := SetOf(names(due.pending))
	for _, step := range desired.Steps {
		var hosts []string
		for _, drifted := range report.Drifted {
			if drifted.Step == step.Name && !drifted.Tried && applied[drifted.Host] && !pending[drifted.Host] {
				hosts = append(hosts, drifted.Host)
			}
		}
		if len(hosts) > 0 {
			p.addRepair(step, hosts)
		}
	}
	if !slices.Contains(p.Events, Drift) {
		return
	}
	found := report.Grew.UTC().Format(time.RFC3339Nano)
	p.Digest = digest([]byte(p.Digest + found))
	p.HostsDigest = digest([]byte(p.HostsDigest + found))
	p.CatchUp = false
	p.Repairs = true
}

func (p *Plan) addRepair(step Step, hosts []string) {
	p.Events = union(p.Events, []string{Drift})
	reason := "drifted: " + Summarise(hosts)
	at := slices.IndexFunc(p.Work, func(work Work) bool { return work.Step == step.Name })
	if at < 0 {
		p.Work = append(p.Work, Work{Step: step.Name, Digest: step.Digest, Events: []string{Drift}, Reason: reason, Updated: hosts, Limit: hosts})
		return
	}
	// The step is due for pending hosts too.
	work := &p.Work[at]
	work.Events = append(work.Events, Drift)
	work.Reason += "; " + reason
	work.Updated = union(work.Updated, hosts)
	work.Only = union(work.Only, hosts)
}

// HasChange reports whether the state or the configuration asks for anything that is not applied.
func (p *Plan) HasChange() bool { return len(p.Events) > 0 && !p.CatchUp && !p.Repairs }

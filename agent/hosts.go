package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/inventory"
)

// Hosts lists the hosts that runs have touched. Their secrets are masked.
func (r *Reconciler) Hosts() ([]HostStatus, error) {
	record, err := r.engine.Journal.Record()
	if err != nil {
		return nil, err
	}
	checks, err := r.engine.CheckVerdicts()
	if err != nil {
		return nil, err
	}
	last, err := r.engine.Journal.LatestChange()
	if err != nil {
		return nil, err
	}
	return viewHosts(record, checks, failuresIn(last)), nil
}

func viewHosts(record *plan.Record, checks []reconcile.CheckVerdict, failed map[string]string) []HostStatus {
	healthy := map[string]*bool{}
	failures := map[string]string{}
	for _, check := range checks {
		for _, host := range check.Verdict.Probed {
			if healthy[host] == nil {
				healthy[host] = new(true)
			}
		}
		for _, failure := range check.Verdict.Failing {
			healthy[failure.Host] = new(false)
			failures[failure.Host] = check.Name + ": " + failure.Reason
		}
	}

	var hosts []HostStatus
	for _, member := range record.Members {
		name := member.Host.Name
		host := HostStatus{Host: member.Host, State: "applied", Healthy: healthy[name], Reason: failures[name]}
		switch {
		case member.IsCluster():
			continue
		case member.Host.Drained:
			host.State = "drained"
		case failed[name] != "":
			host.State = "failed"
			host.Reason = failed[name]
		case member.Pending != nil:
			host.State = "pending"
			host.Reason = member.Pending.Reason
		case !member.Applied || member.Fingerprint == "":
			host.State = "unfinished"
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// failuresIn says, by host, why a change that has not passed failed there. The run may be nil.
func failuresIn(run *plan.Run) map[string]string {
	if !run.IsUnfinished() {
		return nil
	}
	failures := map[string]string{}
	for _, step := range run.Steps {
		for _, task := range step.Tasks {
			for _, host := range task.HostResults() {
				if (host.Result == plan.Failed || host.Result == plan.Unknown) && failures[host.Name] == "" {
					failures[host.Name] = step.Name() + ": " + cmp.Or(host.Message, host.Result)
				}
			}
		}
	}
	return failures
}

// HostDetail is all that is known of one host.
type HostDetail struct {
	// HostStatus has the State new for a host that no run has touched.
	HostStatus
	// Route and Variables are as the next run would have them. They are empty if Problem says why.
	Route string
	// Variables has an inventory.Secret, which prints and encodes masked, for a sensitive value.
	Variables inventory.Vars
	Problem   string
	Drift     []HostDrift
}

// Host describes a host that is applied, or desired. It connects to the source alone.
func (r *Reconciler) Host(ctx context.Context, name string) (*HostDetail, error) {
	hosts, err := r.Hosts()
	if err != nil {
		return nil, err
	}
	status, err := r.Status()
	if err != nil {
		return nil, err
	}
	detail := &HostDetail{Drift: []HostDrift{}}
	if status.Drift != nil {
		detail.Drift = slices.DeleteFunc(status.Drift.Hosts, func(drift HostDrift) bool { return drift.Host != name })
	}
	if at := slices.IndexFunc(hosts, func(host HostStatus) bool { return host.Host.Name == name }); at >= 0 {
		detail.HostStatus = hosts[at]
	}

	document, err := r.Document(ctx, "json")
	var listed *inventory.Host
	if err == nil {
		listed = document.Inventory.Host(name)
	}
	switch {
	case listed == nil && detail.Host == nil:
		return nil, fmt.Errorf("the host %q was %w; `muster hosts` lists the hosts", inventory.Printable(name), ErrNotFound)
	case err != nil:
		detail.Problem = err.Error()
		return detail, nil //nolint:nilerr // the journal's part of the answer stands, and Problem says why the rest is missing
	case listed == nil:
		detail.Problem = "the state no longer has this host"
		return detail, nil
	case detail.Host == nil:
		detail.HostStatus = HostStatus{Host: listed, State: "new"}
	}
	detail.Route = cmp.Or(listed.Route, &inventory.Route{}).String()
	detail.Variables = document.Variables(listed)
	return detail, nil
}

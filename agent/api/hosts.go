package api

import (
	"net/http"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory"
)

// host has no variables, which is where an inventory's secrets are.
type host struct {
	Name     string            `json:"name"`
	Address  string            `json:"address"`
	Resource string            `json:"resource"`
	Zone     string            `json:"zone,omitempty"`
	Roles    []string          `json:"roles"`
	Tags     map[string]string `json:"tags,omitempty"`
	State    string            `json:"state"`
	Healthy  *bool             `json:"healthy"`
	Reason   string            `json:"reason,omitempty"`
}

func viewHost(status agent.HostStatus) host {
	h := status.Host
	return host{
		Name: h.Name, Address: h.Address, Resource: h.Resource, Zone: h.Zone, Roles: append([]string{}, h.Roles...), Tags: h.Tags,
		State: status.State, Healthy: status.Healthy, Reason: status.Reason,
	}
}

func listHosts(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	statuses, err := reconciler.Hosts()
	if err != nil {
		return err
	}
	hosts := make([]host, len(statuses))
	for i, status := range statuses {
		hosts[i] = viewHost(status)
	}
	return sendJSON(w, r, http.StatusOK, map[string]any{"hosts": hosts})
}

type hostDetail struct {
	host
	Drift     []agent.HostDrift `json:"drift"`
	Route     string            `json:"route,omitempty"`
	Variables inventory.Vars    `json:"variables,omitzero"`
	Problem   string            `json:"problem,omitempty"`
}

func showHost(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	found, err := reconciler.Host(r.Context(), r.PathValue("host"))
	if err != nil {
		return err
	}
	detail := hostDetail{host: viewHost(found.HostStatus), Drift: found.Drift}
	// A host that is new comes from the state, and not from the journal, which has no secrets.
	detail.Address = found.Host.ShownAddress()
	if callerOf(r).Role.Includes(readsInventory) {
		detail.Route = found.Route
		detail.Variables = found.Variables
		detail.Problem = found.Problem
	}
	return sendJSON(w, r, http.StatusOK, detail)
}

func showHistory(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	runs, err := reconciler.History(r.PathValue("host"))
	if err != nil {
		return err
	}
	withholdCommands(r, runs)
	return sendJSON(w, r, http.StatusOK, map[string]any{"runs": runs})
}

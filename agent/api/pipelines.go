package api

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/muster/muster/agent"
)

// statusOrFailure lets one unreadable journal show as such, beside the pipelines that work.
func statusOrFailure(reconciler *agent.Reconciler) *agent.Status {
	status, err := reconciler.Status()
	if err != nil {
		return &agent.Status{
			Name: reconciler.Name(), Workspace: reconciler.Workspace(), Phase: agent.PhaseFailed, Reason: err.Error(),
			Pending: []agent.HostNote{}, Skipped: []agent.HostNote{}, Checks: []agent.CheckHealth{}, Schedules: []agent.Schedule{}, Served: true,
		}
	}
	return status
}

func (s *Server) listPipelines(w http.ResponseWriter, r *http.Request) error {
	statuses := []*agent.Status{}
	for _, reconciler := range s.visible(r) {
		status := statusFor(r, reconciler)
		if r.URL.Query().Get("brief") == "true" {
			dropHosts(status.LastRun)
			if status.Held != nil {
				status.Held.Changes = nil
				status.Held.Diff = nil
			}
		}
		statuses = append(statuses, status)
	}
	return sendJSON(w, r, http.StatusOK, map[string]any{"pipelines": statuses})
}

func showPipeline(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	return sendJSON(w, r, http.StatusOK, statusFor(r, reconciler))
}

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

func listHosts(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	statuses, err := reconciler.Hosts()
	if err != nil {
		return err
	}
	hosts := make([]host, len(statuses))
	for i, status := range statuses {
		h := status.Host
		hosts[i] = host{
			Name: h.Name, Address: h.Address, Resource: h.Resource, Zone: h.Zone, Roles: append([]string{}, h.Roles...), Tags: h.Tags,
			State: status.State, Healthy: status.Healthy, Reason: status.Reason,
		}
	}
	return sendJSON(w, r, http.StatusOK, map[string]any{"hosts": hosts})
}

func showInventory(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	name := cmp.Or(r.URL.Query().Get("format"), "ini")
	contentType := "text/plain; charset=utf-8"
	switch name {
	case "ini", "ssh-config":
	case "json", "yaml":
		contentType = "application/" + name
	case "kubeconfig":
		return refusalf(http.StatusBadRequest, "a cluster's credentials are not served; use `muster render --format kubeconfig`")
	default:
		return refusalf(http.StatusBadRequest, "format is ini, yaml, json or ssh-config, not %q", name)
	}
	document, err := reconciler.Document(r.Context(), name)
	if err != nil {
		return refusalf(http.StatusServiceUnavailable, "there is no inventory yet: %s", strings.TrimSpace(err.Error()))
	}
	body, err := document.Encode()
	if err != nil {
		return err
	}
	send(w, r, http.StatusOK, contentType, body)
	return nil
}

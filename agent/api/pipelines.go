package api

import (
	"net/http"

	"github.com/muster/muster/agent"
)

// statusOrFailure lets one unreadable journal show as such, beside the pipelines that work.
func statusOrFailure(reconciler *agent.Reconciler) *agent.Status {
	status, err := reconciler.Status()
	if err != nil {
		return &agent.Status{
			Name: reconciler.Name(), Workspace: reconciler.Workspace(), Phase: agent.PhaseFailed, Reason: err.Error(),
			Work: agent.PhaseFailed, Cause: "error", Summary: err.Error(), Attention: true, Repositories: []agent.Repository{},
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

package api

import (
	"net/http"

	"github.com/muster/muster/agent"
)

// dropHosts keeps lists of runs small, however large the fleet.
func dropHosts(run *agent.Run) {
	if run != nil {
		for i := range run.Steps {
			run.Steps[i].Hosts = []agent.RunHost{}
		}
	}
}

func listRuns(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	runs, err := reconciler.Runs()
	if err != nil {
		return err
	}
	for _, run := range runs {
		dropHosts(run)
		withholdCommand(r, run)
	}
	return sendJSON(w, r, http.StatusOK, map[string]any{"runs": runs})
}

func findRun(r *http.Request, reconciler *agent.Reconciler) (*agent.Run, error) {
	if id := r.PathValue("run"); id != "latest" {
		return reconciler.Run(id)
	}
	return reconciler.Run("")
}

func showRun(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	run, err := findRun(r, reconciler)
	if err != nil {
		return err
	}
	withholdCommand(r, run)
	return sendJSON(w, r, http.StatusOK, run)
}

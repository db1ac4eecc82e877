package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/muster/muster/agent"
)

// actingAs names the caller to the engine, which records what it is asked for with that context.
func actingAs(r *http.Request, why reason) context.Context {
	return agent.WithActor(r.Context(), agent.Actor{Name: callerOf(r).Name, Via: "token", Reason: string(why)})
}

func (s *Server) listAudit(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	most, err := strconv.Atoi(cmp.Or(query.Get("limit"), "1000"))
	if err != nil || most < 1 {
		return refusalf(http.StatusBadRequest, "limit is how many entries to give, at least 1")
	}
	entries, err := agent.Audit(s.options.StateDir)
	if err != nil {
		// The error may name a pipeline that the caller must not know of.
		s.log.Error("cannot read the audit", "error", err)
		return refusalf(http.StatusInternalServerError, "the audit cannot be read; the service's log says why")
	}
	entries = slices.DeleteFunc(entries, func(entry agent.AuditEntry) bool {
		isAsked := cmp.Or(query.Get("pipeline"), entry.Pipeline) == entry.Pipeline && cmp.Or(query.Get("workspace"), entry.Workspace) == entry.Workspace
		return !isAsked || !callerOf(r).Sees(entry.Pipeline)
	})
	slices.Reverse(entries)
	truncated := len(entries) > most
	entries = entries[:min(most, len(entries))]
	withholdAuditedCommands(r, entries)
	return sendJSON(w, r, http.StatusOK, map[string]any{"entries": entries, "truncated": truncated})
}

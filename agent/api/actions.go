package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/timetable"
)

// cancelWait is how long a request waits for the run to stop. The cancellation goes on after that.
const cancelWait = 10 * time.Second

func approve(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	var request struct {
		ID          string `json:"id"`
		SameMachine bool   `json:"same_machine"`
		Reason      reason `json:"reason"`
	}
	if err := decodeBody(r, &request, `{"id": "ID"}`); err != nil {
		return err
	}
	approve := reconciler.Approve
	if request.SameMachine {
		approve = reconciler.ApproveSameMachine
	}
	hold, err := approve(actingAs(r, request.Reason), cmp.Or(request.ID, r.URL.Query().Get("id")))
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, map[string]any{"approved": hold})
}

func retry(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	var request struct {
		Skip   []string `json:"skip"`
		Reason reason   `json:"reason"`
	}
	if err := decodeBody(r, &request, `{"skip": ["smoke-test"]}`); err != nil {
		return err
	}
	if _, err := reconciler.RetrySkipping(actingAs(r, request.Reason), request.Skip); err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusAccepted, statusFor(r, reconciler))
}

func cancel(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	ctx, err := actorFrom(r)
	if err != nil {
		return err
	}
	// Someone who is looking at one run must not stop its successor.
	if id := r.URL.Query().Get("run"); id != "" {
		run, err := reconciler.Run(id)
		if err != nil {
			return err
		}
		if run.Result != agent.ResultRunning {
			return refusalf(http.StatusConflict, "run %s has ended, so there is nothing to cancel", run.ID)
		}
	}
	ctx, stop := context.WithTimeout(ctx, cancelWait)
	defer stop()
	code := http.StatusOK
	_, err = reconciler.Cancel(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		code = http.StatusAccepted
	} else if err != nil {
		return err
	}
	return sendJSON(w, r, code, statusFor(r, reconciler))
}

func pause(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	var request struct {
		Until  *string `json:"until"`
		Reason reason  `json:"reason"`
	}
	if err := decodeBody(r, &request, `{"until": "2h", "reason": "database move"}`); err != nil {
		return err
	}
	terms := agent.Pause{Reason: string(request.Reason)}
	if request.Until != nil {
		until, err := timetable.ParseUntil(*request.Until, time.Now())
		if err != nil {
			return refusalf(http.StatusBadRequest, "until %v", err)
		}
		terms.Until = until
	}
	if err := reconciler.PauseAs(actingAs(r, request.Reason), terms); err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, statusFor(r, reconciler))
}

func resume(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
	ctx, err := actorFrom(r)
	if err != nil {
		return err
	}
	if err := reconciler.ResumeAs(ctx); err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, statusFor(r, reconciler))
}

func (s *Server) reconcile(w http.ResponseWriter, r *http.Request) error {
	found, err := requested(r, s.visible(r))
	if err != nil {
		return err
	}
	return s.poke(w, r, http.StatusAccepted, "reconcile", found)
}

func (s *Server) poke(w http.ResponseWriter, r *http.Request, code int, action string, reconcilers []*agent.Reconciler) error {
	for _, reconciler := range reconcilers {
		reconciler.Poke()
		s.logGrant(r, action, reconciler)
	}
	return sendJSON(w, r, code, map[string]any{"poked": workspacesOf(reconcilers)})
}

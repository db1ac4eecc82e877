package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/muster/muster/agent"
)

// writeTime is how long a client may take to read an answer.
const writeTime = time.Minute

var errStopping = refusal{http.StatusServiceUnavailable, "the service is stopping"}

// lengthyWork reaches the hosts, and so takes as long as they do.
type lengthyWork func(*http.Request, *agent.Reconciler) (status int, answer any, err error)

// lengthy is a logged endpoint without the time limits of the others. The work ends when
// the client leaves or the service stops.
func (s *Server) lengthy(action string, work lengthyWork) http.HandlerFunc {
	answer := s.forWorkspace(s.logged(action, func(w http.ResponseWriter, r *http.Request, reconciler *agent.Reconciler) error {
		done, err := s.tasks.begin()
		if err != nil {
			return err
		}
		defer done()
		// Setting a deadline fails only on a connection that is closed, which ends the work too.
		connection := http.NewResponseController(w)
		_ = connection.SetWriteDeadline(time.Time{})
		status, value, err := work(r, reconciler)
		_ = connection.SetWriteDeadline(time.Now().Add(writeTime))
		if err != nil && r.Context().Err() != nil {
			// A client that has left reads no answer, so only the other cause is named.
			return errStopping
		}
		if err != nil {
			return err
		}
		return sendJSON(w, r, status, value)
	}))
	return answer.withoutTimeLimit
}

// tasks are the work on hosts that requests have begun. Serve waits for them, so that
// the process does not exit before they have let go of the hosts and the journal.
type tasks struct {
	// serving ends when the service stops. Its cause is not agent.ErrCancelled, so a run stays open.
	serving context.Context
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (t *tasks) begin() (done func(), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, errStopping
	}
	t.running.Add(1)
	return t.running.Done, nil
}

func (t *tasks) wait() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.running.Wait()
}

package daemon

import (
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/internal/wait"
)

const (
	firstBackoff   = 2 * time.Second
	longestBackoff = 5 * time.Minute
)

// leftOver is what a turn has left to try again.
type leftOver int

const (
	nothing leftOver = iota
	// aLook is left when there was no state to act on.
	aLook
	// someWork is left when what failed is safe to repeat.
	someWork
)

// retries backs off for as long as turns leave something over.
type retries struct {
	left   leftOver
	pauses *backoff.ExponentialBackOff
	at     time.Time
}

// due reports whether the present pause is over.
func (r *retries) due() bool { return r.left == someWork && !time.Now().Before(r.at) }

// next gives the time until the next try, or zero if none is needed. A turn that
// something else prompted leaves the pause as it is, unless it made a run: that is
// a new failure, and starts the pauses afresh.
func (r *retries) next(left leftOver, wasDue, ran bool) time.Duration {
	fresh := left != r.left || ran && !wasDue
	r.left = left
	if left == nothing {
		return 0
	}
	if fresh {
		r.pauses = wait.Doubling(firstBackoff, longestBackoff)
	}
	if fresh || wasDue || left == aLook && !time.Now().Before(r.at) {
		pause := r.pauses.NextBackOff()
		// Jitter keeps many pipelines from trying at the same moment.
		r.at = time.Now().Add(pause + rand.N(pause/4))
	}
	return max(time.Until(r.at), time.Millisecond)
}

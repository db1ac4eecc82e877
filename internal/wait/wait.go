// Package wait has the pauses between tries.
package wait

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Sleep waits for d. If ctx ends first, it returns the cause. With a d of zero
// or less there is nothing to interrupt, so it returns nil.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Doubling gives pauses that start at first and double up to most, without
// jitter and without end. It is not safe for concurrent use.
func Doubling(first, most time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: min(first, most), MaxInterval: most, Multiplier: 2}
}

package wait_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/wait"
)

func TestSleepEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("stopped")
		ctx, stop := context.WithTimeoutCause(t.Context(), 90*time.Second, cause)
		defer stop()
		start := time.Now()
		if err := wait.Sleep(ctx, time.Minute); err != nil || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		if err := wait.Sleep(ctx, time.Minute); !errors.Is(err, cause) || time.Since(start) != 90*time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		if err := wait.Sleep(ctx, 0); err != nil {
			t.Errorf("no pause gave %v", err)
		}
	})
}

func TestDoubling(t *testing.T) {
	pauses := wait.Doubling(time.Second, 5*time.Second)
	for range 2 {
		for _, want := range []time.Duration{1, 2, 4, 5, 5} {
			if got := pauses.NextBackOff(); got != want*time.Second {
				t.Errorf("got %s, want %s", got, want*time.Second)
			}
		}
		pauses.Reset()
	}
	if got := wait.Doubling(time.Minute, time.Second).NextBackOff(); got != time.Second {
		t.Errorf("the first pause is %s, which is over the most", got)
	}
}

package ssh

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFailedWaitSaysHowLongItReallyTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 3 * time.Second
		var machine shared
		for _, c := range []struct{ pause, takes, want time.Duration }{
			{0, limit + time.Second, limit},
			{time.Minute, 30 * time.Second, 30 * time.Second},
			{time.Second, 30 * time.Second, 61 * time.Second},
		} {
			time.Sleep(c.pause)
			began := time.Now()
			time.Sleep(c.takes)
			if got := machine.noteWait(began, limit); got != c.want {
				t.Errorf("%+v gave %s", c, got)
			}
		}
	})
}

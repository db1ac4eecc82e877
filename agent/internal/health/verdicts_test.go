package health

import (
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
)

func TestOnlyARepairInThePastHoldsBackTheNext(t *testing.T) {
	now := time.Unix(1e9, 0)
	limit := config.RepairLimit{Interval: time.Hour, PerDay: 10}
	for offset, allowed := range map[time.Duration]bool{-time.Minute: false, -2 * time.Hour: true, 365 * 24 * time.Hour: true} {
		if got := mayRepair(lastDay([]time.Time{now.Add(offset)}, now), limit, now); got != allowed {
			t.Errorf("with a repair at %s from now, another is allowed: %t", offset, got)
		}
	}
}

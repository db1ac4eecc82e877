package health

import (
	"errors"
	"testing"

	"github.com/muster/muster/agent/config"
)

func TestHealthChangesOnlyAtAThreshold(t *testing.T) {
	check := &config.Stage{FailureThreshold: 3, SuccessThreshold: 2}
	const results, want = "xx.xx.xxx.x.x..x", "........xxxxxx.."
	var s streak
	var got []byte
	for _, result := range results {
		var err error
		if result == 'x' {
			err = errors.New("down")
		}
		got = append(got, map[bool]byte{true: 'x', false: '.'}[s.observe(err, check)])
	}
	if string(got) != want {
		t.Errorf("results %s\n   gave %s\n   want %s", results, got, want)
	}
}

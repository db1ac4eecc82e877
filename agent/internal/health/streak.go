package health

import "github.com/muster/muster/agent/config"

// streak is one target's health, and its run of results that disagree with that.
type streak struct {
	failing bool
	count   int
	reason  string
}

// observe reports whether the target counts as failing after this result.
func (s *streak) observe(err error, check *config.Stage) bool {
	if err != nil {
		s.reason = err.Error()
	}
	if (err != nil) == s.failing {
		s.count = 0
		return s.failing
	}
	threshold := check.FailureThreshold
	if s.failing {
		threshold = check.SuccessThreshold
	}
	s.count++
	if s.count >= threshold {
		s.failing = !s.failing
		s.count = 0
	}
	return s.failing
}

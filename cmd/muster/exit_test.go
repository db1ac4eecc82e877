package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
)

func TestAHoldNeverHidesAFailure(t *testing.T) {
	held := fmt.Errorf("site/pro: %w", &agent.WaitingError{Reason: "locked"})
	if got := exitCode(severalErrors{held, errors.New("step failed"), held}); got != exitFailed {
		t.Errorf("a hold and a failure exit %d", got)
	}
	if got := exitCode(severalErrors{held, held}); got != exitHeld {
		t.Errorf("two holds exit %d", got)
	}
}

func TestNoErrorCanDriveTheTerminal(t *testing.T) {
	var screen strings.Builder
	printError(&screen, errors.New("x\x1b[2J\x1b]0;title\a\r\u009b31m\u202e\x9b"))
	if text := screen.String(); strings.ContainsAny(text, "\x1b\a\r\u009b\u202e") || !strings.Contains(text, `x\x1b[2J`) {
		t.Errorf("the codes are not shown as text: %q", text)
	}
}

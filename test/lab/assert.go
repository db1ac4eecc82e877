package lab

import (
	"os"
	"strings"
	"testing"
	"time"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NeedRoot ends a test that only root can run.
func NeedRoot(t testing.TB) {
	t.Helper()
	Slow(t, "needs root")
	if os.Geteuid() != 0 {
		Unavailable(t, "this test needs root")
	}
}

// Eventually waits for a condition, for long enough on an overloaded machine.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !comesTrue(holds) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func comesTrue(holds func() bool) bool {
	deadline := time.Now().Add(2 * time.Minute)
	for pause := 5 * time.Millisecond; !holds(); pause = min(pause*3/2, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Contains fails the test for each part that the text lacks.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

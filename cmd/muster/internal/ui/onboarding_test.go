package ui

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

func TestChooseAsksUntilItHasAChoice(t *testing.T) {
	for typed, want := range map[string]int{"\n": 0, "2\n": 1, "0\nyes\n3\n 2 \r\n": 1, "3\n": -1} {
		got, err := Choose(bufio.NewReader(strings.NewReader(typed)), io.Discard, "Which?", []string{"a", "b"})
		if (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: got %d, %v", typed, got, err)
		}
	}
}

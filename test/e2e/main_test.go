// Package e2e drives the built binary against the lab, as an operator would.
package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/muster/muster/test/lab"
)

// TestMain builds first, so that a compile error is reported once.
func TestMain(m *testing.M) {
	if _, err := lab.BuildMuster(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

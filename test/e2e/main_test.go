// Package e2e drives the built binary against the lab, as an operator would.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/muster/muster/test/lab"
)

// TestMain builds first, so that a compile error is reported once.
func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		fmt.Println("not with -short: these tests build the binary")
		return
	}
	if _, err := lab.BuildMuster(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

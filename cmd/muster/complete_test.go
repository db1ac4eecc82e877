package main

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/spf13/cobra"

	"github.com/muster/muster/test/lab"
)

func TestEachTermOfAPatternCompletes(t *testing.T) {
	dir := t.TempDir()
	state := &lab.State{Machines: []lab.Machine{{Name: "node1", Role: "node", Address: "192.0.2.1"}}}
	lab.Must(t, state.Write(filepath.Join(dir, "terraform.tfstate")))
	t.Chdir(dir)
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	got, _ := new(app).completePatterns(cmd, nil, "all:!no")
	if !slices.Contains(got, "all:!node1") || !slices.Contains(got, "all:!nodes") || slices.Contains(got, "all:!all") {
		t.Errorf("got %q", got)
	}
}

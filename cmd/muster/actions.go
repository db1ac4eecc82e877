package main

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/report"
)

// guardActionsLog keeps what a host or a state says from acting as a workflow command
// under GitHub Actions. What must come out byte for byte is left alone.
func (a *app) guardActionsLog(root *cobra.Command, args []string) {
	cmd, _, err := root.Find(args)
	if os.Getenv("GITHUB_ACTIONS") != "true" || err != nil || cmd.Name() == "ssh" || cmd.Name() == "shell" {
		return
	}
	a.stderr = report.NewDefuser(a.stderr)
	if cmd.GroupID != "" && !slices.Contains([]string{"render", "result", "init", "fmt"}, cmd.Name()) {
		a.stdout = report.NewDefuser(a.stdout)
	}
}

// annotate does nothing outside GitHub Actions. Its runner also reads commands from
// standard error, which leaves standard output to the data.
func (a *app) annotate(annotations []report.Annotation) {
	if log, inActions := a.stderr.(*report.Defuser); inActions {
		log.Annotate(annotations)
	}
}

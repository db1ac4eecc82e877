package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/filekind"
)

func newAuditCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show who did what, when and why",
		Long: `Lists every approval, retry, cancellation, pause, run by hand and change of a token,
the oldest first. The record only grows, and outlives the runs. It connects to nothing.`,
		Example: `  muster audit --workspace pro
  muster audit --json | jq '.entries[] | select(.action == "approve")'`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			stateDir := a.ownStateDir()
			if !filekind.Exists(stateDir) {
				return fmt.Errorf("there is no state directory %s; %s", stateDir, nameTheJournal)
			}
			if err := a.requireJournal(stateDir); err != nil {
				return err
			}
			entries, err := agent.Audit(stateDir)
			if err != nil {
				return err
			}
			entries = slices.DeleteFunc(entries, func(entry agent.AuditEntry) bool { return !a.selects(entry.Pipeline, entry.Workspace) })
			if asJSON {
				return a.printJSON(map[string]any{"entries": entries})
			}
			_, err = fmt.Fprint(a.stdout, ui.AuditText(ui.PaletteFor(a.stdout), entries))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {entries: [{time, actor, via, action, pipeline, workspace, subject, reason}]}")
	return cmd
}

// requireJournal keeps a misspelt --pipeline or --workspace from reading as an empty audit.
func (a *app) requireJournal(stateDir string) error {
	isSelected := func(journal agent.JournalName) bool { return a.selects(journal.Pipeline, journal.Workspace) }
	if a.pipelineName == "" && a.workspace == "" || slices.ContainsFunc(agent.Journals(stateDir), isSelected) {
		return nil
	}
	return usagef("%s has no journal of that pipeline and workspace; 'muster status' lists them", stateDir)
}

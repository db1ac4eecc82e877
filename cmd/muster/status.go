package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

// statusEntry is one pipeline of status --json.
type statusEntry struct {
	*agent.Status
	Outdated []outdated `json:"outdated,omitempty"`
}

func newStatusCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is applied, running, failed or held",
		Long: `Shows each pipeline's phase, why it is in it, and what to do about it. It reads
the journal, so it works whether or not the service is running. It exits 0 in
every phase. While the service runs, it says if that has an older configuration
or program than the one on disk, and ends with a link to the status page.`,
		Example: `  sudo muster status
  muster status --json | jq -r '.pipelines[] | [.name, .workspace, .phase] | @tsv'`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reconcilers, err := a.openDespiteMistakes()
			if err != nil {
				return err
			}
			var statuses []*agent.Status
			var entries []statusEntry
			services := a.servicesOf(reconcilers[0].Pipeline())
			err = forEach(cmd.Context(), reconcilers, func(r *agent.Reconciler) error {
				status, err := r.Status()
				if err == nil {
					statuses = append(statuses, status)
					entries = append(entries, statusEntry{status, outdatedOf(status, r.Pipeline(), services)})
				}
				return err
			})
			if len(statuses) == 0 {
				return err
			}
			a.warnOfRemovedFiles(statuses, services)
			if asJSON {
				return cmp.Or(a.printJSON(map[string]any{"pipelines": entries}), err)
			}
			texts := make([]string, len(statuses))
			colours := ui.PaletteFor(a.stdout)
			for i, entry := range entries {
				texts[i] = ui.StatusText(colours, entry.Status)
				for _, old := range entry.Outdated {
					texts[i] += ui.OutdatedLine(colours, old.Reason)
				}
			}
			fmt.Fprint(a.stdout, strings.Join(texts, "\n"), a.signInText(reconcilers, statuses))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {pipelines: [...]}")
	return cmd
}

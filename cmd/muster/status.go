package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newStatusCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is applied, running, failed or held",
		Long: `Shows each pipeline's phase, why it is in it, and what to do about it. It reads
the journal, so it works whether or not the service is running. It exits 0 in
every phase. While the service runs, it ends with a link that signs in to the
status page.`,
		Example: `  muster status -c /etc/muster --state-dir /var/lib/muster
  muster status --json | jq -r '.pipelines[] | [.name, .workspace, .phase] | @tsv'`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reconcilers, err := a.openDespiteMistakes()
			if err != nil {
				return err
			}
			var statuses []*agent.Status
			err = forEach(cmd.Context(), reconcilers, func(r *agent.Reconciler) error {
				status, err := r.Status()
				if err == nil {
					statuses = append(statuses, status)
				}
				return err
			})
			if len(statuses) == 0 {
				return err
			}
			if asJSON {
				return cmp.Or(a.printJSON(map[string]any{"pipelines": statuses}), err)
			}
			texts := make([]string, len(statuses))
			for i, status := range statuses {
				texts[i] = ui.StatusText(ui.PaletteFor(a.stdout), status)
			}
			fmt.Fprint(a.stdout, strings.Join(texts, "\n"), a.signInText(reconcilers, statuses))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {pipelines: [...]}")
	return cmd
}

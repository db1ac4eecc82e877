package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory"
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
			reconcilers, err := a.openJournals()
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
				texts[i] = statusText(paletteFor(a.stdout), status)
			}
			fmt.Fprint(a.stdout, strings.Join(texts, "\n"), a.signInText(reconcilers, statuses))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {pipelines: [...]}")
	return cmd
}

// valueIndent is the column in which status's values start.
const valueIndent = "            "

func statusText(c palette, status *agent.Status) string {
	var text strings.Builder
	field := func(label string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "  %-*s%s\n", len(valueIndent)-2, label, strings.Join(lines, "\n"+valueIndent))
		}
	}
	fmt.Fprintf(&text, "%s: %s\n", c.paint(bold, inventory.Printable(status.Name+"/"+status.Workspace)), c.verdict(status.Phase, status.Phase))
	if status.Reason != "" {
		field("Reason", hanging(strings.TrimPrefix(status.Reason, status.Phase+": "), valueIndent))
	}
	field("Applied", appliedText(status.Applied))
	if status.Held != nil {
		field("Held", heldLines(c, status.Held)...)
	}
	if run := status.LastRun; run != nil {
		field("Last run", runTitle(c, run))
		text.WriteString(stepTable(c, run.Steps, valueIndent))
	}
	field("Health", healthLines(c, status.Checks)...)
	field("Pending", noteLines(status.Pending, "")...)
	field("Skipped", noteLines(status.Skipped, "")...)
	if status.Served {
		field("Service", "running")
	} else {
		field("Service", "not running")
	}
	return text.String()
}

func appliedText(applied *agent.Applied) string {
	if applied == nil {
		return "nothing yet"
	}
	text := counted(applied.Hosts, "host")
	if applied.Serial != nil {
		text += fmt.Sprintf(", serial %d", *applied.Serial)
	}
	return text + ", " + ago(applied.Time)
}

func runTitle(c palette, run *agent.Run) string {
	title := inventory.Printable(run.ID)
	if len(run.Events) > 0 {
		title += " (" + strings.Join(run.Events, ", ") + ")"
	}
	if title += " " + c.verdict(run.Result, run.Result); run.Ended.IsZero() {
		return title + ", started " + ago(run.Started)
	}
	return title + ", " + ago(run.Ended)
}

// linesShown keeps the status of a large fleet to one screen; --json has it all.
const linesShown = 10

func andMore(total int) []string {
	if total <= linesShown {
		return nil
	}
	return []string{fmt.Sprintf("and %d more", total-linesShown)}
}

func heldLines(c palette, hold *agent.Hold) []string {
	lines := []string{"to let it run: " + c.paint(bold, "muster approve "+inventory.Printable(hold.ID))}
	var changes strings.Builder
	writeChanges(&changes, c, "", hold.Changes[:min(len(hold.Changes), linesShown)])
	for line := range strings.Lines(changes.String()) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return append(lines, andMore(len(hold.Changes))...)
}

func healthLines(c palette, checks []agent.CheckHealth) []string {
	var lines []string
	for _, check := range checks {
		verdict := c.paint(green, "healthy")
		if !check.Healthy {
			verdict = c.paint(red, "unhealthy")
		}
		lines = append(lines, fmt.Sprintf("%s: %s since %s", inventory.Printable(check.Name), verdict, ago(check.Since)))
		lines = append(lines, noteLines(check.Failing, "  ")...)
	}
	return lines
}

func noteLines(notes []agent.HostNote, indent string) []string {
	var lines []string
	for _, note := range notes[:min(len(notes), linesShown)] {
		line := hanging(note.Reason, valueIndent+indent+"  ")
		if note.Host != "" {
			line = inventory.Printable(note.Host) + ": " + line
		}
		lines = append(lines, indent+line)
	}
	return append(lines, andMore(len(notes))...)
}

package report

import (
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/prose"
)

// Plan is the preview of one workspace of one pipeline, or why there is none.
type Plan struct {
	// Title is empty when the error came before any pipeline was opened.
	Title   string
	Preview *agent.Preview
	Err     error
}

// Plans are all that one command previewed.
type Plans []Plan

// The concerns of a plan, the gravest first.
const (
	noPreview = iota
	wouldHold
	losesHosts
	partlyUnknown
	harmless
)

func (p Plan) concern() int {
	switch {
	case p.Err != nil:
		return noPreview
	case p.Preview.Held != nil:
		return wouldHold
	case len(p.Preview.Removed)+len(p.Preview.Replaced) > 0:
		return losesHosts
	case len(p.Preview.Unknown) > 0:
		return partlyUnknown
	}
	return harmless
}

func (p Plan) titled(text string) string {
	if p.Title == "" {
		return "muster plan: " + text
	}
	return p.Title + ": " + text
}

func (p Plans) worstFirst() Plans {
	return slices.SortedStableFunc(slices.Values(p), func(a, b Plan) int { return a.concern() - b.concern() })
}

// Markdown is for a comment on a pull request, and has at most MarkdownBytes.
func (p Plans) Markdown() string {
	plans := p.worstFirst()
	grave := slices.DeleteFunc(slices.Clone(plans), func(plan Plan) bool { return plan.concern() == harmless })
	headline := plans.headline()
	return fitted(len(plans), "`muster plan` prints all of it.", func(d *document) {
		d.paragraph("## muster plan: %s", headline)
		sections(d, plans, len(grave), d.plan)
	})
}

// headline sums up every plan, so it is true even when some are not shown.
func (p Plans) headline() string {
	var all agent.Preview
	var failed, held int
	for _, plan := range p {
		if plan.Err != nil {
			failed++
			continue
		}
		if plan.Preview.Held != nil {
			held++
		}
		all.Added = append(all.Added, plan.Preview.Added...)
		all.Updated = append(all.Updated, plan.Preview.Updated...)
		all.Replaced = append(all.Replaced, plan.Preview.Replaced...)
		all.Removed = append(all.Removed, plan.Preview.Removed...)
		all.Steps = append(all.Steps, plan.Preview.Steps...)
		all.Unknown = append(all.Unknown, plan.Preview.Unknown...)
	}
	var parts []string
	switch {
	case failed == len(p):
		return "no preview"
	case failed > 0:
		parts = append(parts, "no preview of "+prose.Count(failed, "workspace"))
	}
	if held > 0 {
		parts = append(parts, "needs approval")
	}
	if len(parts) == 0 && ui.ChangesNothing(&all) {
		return "no changes"
	}
	return strings.Join(append(parts, ui.Totals(&all)), "; ")
}

func (d *document) plan(plan Plan) {
	if plan.Title != "" {
		d.paragraph("### %s", code(plan.Title))
	}
	if plan.Err != nil {
		d.paragraph("**There is no preview, so this says nothing of what would change:**")
		d.quote(plan.Err.Error())
		return
	}
	preview := plan.Preview
	if ui.ChangesNothing(preview) {
		d.paragraph("No changes. %s", ui.Compared(preview))
	} else {
		d.paragraph("Plan: %s. %s", ui.Totals(preview), ui.Compared(preview))
	}
	d.hold(preview.Held)
	list(d, "**Not known, so more may change or go:**", preview.Unknown, d.room.reasons, code)
	d.changes(slices.Concat(preview.Removed, preview.Replaced, preview.Updated, preview.Added))
	list(d, "Steps that would start:", preview.Steps, d.room.rows, func(step agent.PlannedStep) string {
		line := code(step.Name)
		if len(step.Hosts) > 0 {
			line += " on " + prose.Count(len(step.Hosts), "host") + " (" + d.names(step.Hosts, d.room.rows/10) + ")"
		}
		return line + ", for " + code(step.Reason)
	})
	list(d, "Checks that must pass:", preview.Checks, d.room.rows, code)
	d.notes("Left out of steps and checks:", preview.Skipped, d.room.rows)
	list(d, "Warnings:", preview.Warnings, d.room.rows, code)
}

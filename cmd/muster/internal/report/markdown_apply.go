package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/prose"
)

// Markdown is for a job's summary or a comment, and has at most MarkdownBytes.
func (a Apply) Markdown() string {
	outcomes := worstFirst(a.Pipelines)
	grave := slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return o.Result == Passed && len(o.Pending) == 0 })
	pending := 0
	for _, outcome := range outcomes {
		pending += len(outcome.Pending)
	}
	return fitted(len(outcomes), "`muster apply --json` and the JUnit report have all of it.", func(d *document) {
		d.paragraph("## muster apply: %s", verdict(a.Result, pending))
		if a.Error != "" {
			d.quote(a.Error)
		}
		sections(d, outcomes, len(grave), d.outcome)
	})
}

func verdict(result string, pending int) string {
	if pending == 0 {
		return result
	}
	return result + ", with " + prose.Count(pending, "host") + " pending"
}

func (d *document) outcome(outcome Outcome) {
	d.paragraph("### %s: %s", code(outcome.title()), verdict(outcome.Result, len(outcome.Pending)))
	switch {
	case outcome.Held != nil:
		d.hold(outcome.Held)
		d.changes(outcome.Held.Changes)
	case outcome.Reason != "":
		d.quote(outcome.Reason)
	case len(outcome.Runs) == 0:
		d.paragraph("No changes, so no step ran.")
	}
	for _, run := range outcome.Runs {
		d.paragraph("Run %s, for %s: %s.", code(run.ID), code(strings.Join(run.Events, ", ")), stressed(run.Result))
		list(d, "Approved by:", run.Approvals, d.room.rows, func(approval agent.Approval) string {
			return code(strings.TrimSuffix(approval.By+": "+approval.Reason, ": "))
		})
		d.steps(run.Steps)
	}
	d.steps(outcome.Checks)
	list(d, "What went wrong:", troubles(outcome.steps()), d.room.rows, func(t trouble) string {
		return fmt.Sprintf("%s %s on %s: %s", ui.StageWord(t.step.Type), code(t.step.Name), d.names(t.hosts, d.room.rows/10), code(t.message))
	})
	d.notes("Pending, and tried again by the next apply:", outcome.Pending, d.room.rows)
	d.notes("Left out of steps and checks:", outcome.Skipped, d.room.rows)
}

// steps is a table. When it is too long, those that went wrong are kept.
func (d *document) steps(steps []agent.RunStep) {
	if len(steps) > d.room.rows {
		d.cut = true
		steps = slices.DeleteFunc(slices.Clone(steps), func(step agent.RunStep) bool {
			return !wentWrong(step.Result) && !slices.ContainsFunc(step.Hosts, func(host agent.RunHost) bool { return wentWrong(host.Result) })
		})
	}
	steps, _ = some(d, steps, d.room.reasons)
	if len(steps) == 0 {
		return
	}
	d.text.WriteString("| Step | Result | Hosts | Time |\n|---|---|---|---|\n")
	for _, step := range steps {
		elapsed := ""
		if duration := took(step.Started, step.Ended).Round(100 * time.Millisecond); duration > 0 {
			elapsed = duration.String()
		}
		fmt.Fprintf(&d.text, "| %s %s | %s | %s | %s |\n", ui.StageWord(step.Type), cell(step.Name), stressed(step.Result), d.hostsByResult(step), elapsed)
	}
	d.text.WriteString("\n")
}

// hostsByResult has those that went wrong first.
func (d *document) hostsByResult(step agent.RunStep) string {
	var results []string
	names := map[string][]string{}
	for _, host := range step.Hosts {
		if names[host.Result] == nil {
			results = append(results, host.Result)
		}
		names[host.Result] = append(names[host.Result], hostName(host))
	}
	var wrong, others []string
	for _, result := range results {
		label := fmt.Sprintf("%d %s: ", len(names[result]), stressed(result))
		if wentWrong(result) {
			wrong = append(wrong, label+d.names(names[result], d.room.names))
		} else {
			others = append(others, label+d.names(names[result], d.room.rows/10))
		}
	}
	return strings.Join(append(wrong, others...), "; ")
}

// stressed words the result of a run, a step or a host.
func stressed(result string) string {
	switch {
	case result == agent.ResultQueued:
		return "not reached"
	case wentWrong(result):
		return "**" + result + "**"
	}
	return result
}

// trouble is the hosts on which a step went wrong in the same words.
type trouble struct {
	step    agent.RunStep
	message string
	hosts   []string
}

func troubles(steps []agent.RunStep) []trouble {
	var found []trouble
	for _, step := range steps {
		places := map[string]int{}
		for _, host := range step.Hosts {
			if !wentWrong(host.Result) || host.Message == "" {
				continue
			}
			place, known := places[host.Message]
			if !known {
				place = len(found)
				places[host.Message] = place
				found = append(found, trouble{step: step, message: host.Message})
			}
			found[place].hosts = append(found[place].hosts, hostName(host))
		}
	}
	return found
}

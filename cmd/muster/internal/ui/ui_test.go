package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

func sameText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAPlanReadsLikeTerraforms(t *testing.T) {
	sameText(t, PlanText(false, "site/pro", &agent.Preview{
		Added:    []agent.Change{{Action: "add", Name: "node-10", Address: "10.0.0.10", Resource: "aws_instance.node[10]", Roles: []string{"nodes"}}},
		Updated:  []agent.Change{{Action: "update", Name: "m0", Address: "10.0.0.9", Resource: "aws_instance.m", Details: []string{"address: 10.0.0.4 -> 10.0.0.9"}}},
		Replaced: []agent.Change{{Action: "replace", Name: "gke", Resource: "google_container_cluster.main", Cluster: true}},
		Steps:    []agent.PlannedStep{{Name: "join", Type: "bash", Hosts: []string{"node-10"}, Reason: "add: node-10"}},
		Checks:   []string{"api"},
		Held:     &agent.Hold{Guards: []agent.Guard{{Reason: "a cluster would be replaced"}}},
	}), `site/pro differs from what is applied:

    + node-10  10.0.0.10  aws_instance.node[10] (nodes)
    ~ m0       10.0.0.9   aws_instance.m
          address: 10.0.0.4 -> 10.0.0.9
  -/+ gke                 google_container_cluster.main (cluster)

Steps that would start in site/pro:

   1. join (bash) on node-10
      add: node-10

Checks that must pass: api.

Held for approval:

    ! a cluster would be replaced

Plan: 1 to add, 1 to change, 1 to replace, 0 to remove; 1 step to start.
`)
	sameText(t, PlanText(false, "site/pro", &agent.Preview{Checks: []string{"api"}}), "No changes. site/pro matches what is applied.\n")
}

func TestNoTextFromAHostCanDriveTheTerminal(t *testing.T) {
	const evil = "x\x1b[2J\x1b]0;title\a\r\u009b31m\u202e\x9b"
	notes := []agent.HostNote{{Host: evil, Reason: evil}}
	changes := []agent.Change{{Action: "add", Name: evil, Address: evil, Resource: evil, Roles: []string{evil}, Details: []string{evil}}}
	hold := &agent.Hold{ID: evil, Guards: []agent.Guard{{Reason: evil}}, Changes: changes}
	run := &agent.Run{ID: evil, Steps: []agent.RunStep{
		{Name: evil, Message: evil},
		{Name: evil, Hosts: []agent.RunHost{{Name: evil, Result: agent.ResultFailed, Message: evil}}},
	}}

	var events strings.Builder
	display := &Progress{out: &events}
	for _, kind := range []agent.EventKind{agent.RunStarted, agent.StepStarted, agent.StepEnded, agent.HostEnded, agent.Output, agent.Notice, agent.Warning} {
		display.Observe(agent.Event{Kind: kind, Pipeline: evil, Run: run, Step: evil, Host: evil, Hosts: []string{evil}, Text: evil})
	}
	live := &liveStage{hosts: []liveHost{{name: evil}}}

	for view, text := range map[string]string{
		"plan":     PlanText(false, evil, &agent.Preview{Added: changes, Held: hold, Skipped: notes, Steps: []agent.PlannedStep{{Hosts: []string{evil}, Reason: evil}}}),
		"status":   StatusText(false, &agent.Status{Name: evil, Reason: evil, LastRun: run, Held: hold, Pending: notes, Skipped: notes, Checks: []agent.CheckHealth{{Name: evil, Failing: notes}}}),
		"summary":  summary(false, evil, agent.Outcome{Runs: []*agent.Run{run}}, nil),
		"logs":     new(Output).Line(agent.LogLine{Step: evil, Host: evil, Text: evil}),
		"runs":     RunEntry(false, evil, &agent.Run{ID: evil, Error: evil, Steps: []agent.RunStep{{Name: evil, Reason: evil}}}),
		"progress": events.String(),
		"board":    strings.Join(live.rows(false, time.Now(), 200), "\n"),
	} {
		if strings.ContainsAny(text, "\x1b\a\r\u009b\u202e") || !strings.Contains(text, `x\x1b[2J`) {
			t.Errorf("%s does not show the codes as text: %q", view, text)
		}
	}
}

func TestTheBoardFitsTheTerminalAndErasesItself(t *testing.T) {
	var screen strings.Builder
	b := &board{out: &screen, size: func() (int, int) { return 60, 5 }}
	start := time.Unix(0, 0)
	hosts := []string{"a", "b", "c", "d", "e", "f", "g", strings.Repeat("long", 30)}
	b.update(agent.Event{Kind: agent.StepStarted, Step: "join", Type: "bash", Hosts: hosts}, start)
	for i := range hosts {
		b.update(agent.Event{Kind: agent.HostStarted, Step: "join", Host: hosts[len(hosts)-1-i]}, start)
	}
	b.update(agent.Event{Kind: agent.HostEnded, Step: "join", Host: "g", Result: agent.ResultPassed}, start)
	b.update(agent.Event{Kind: agent.HostEnded, Step: "join", Host: "f", Result: agent.ResultFailed}, start)
	b.draw(start.Add(2 * time.Second))
	sameText(t, screen.String(), "  | step join  2s  [#####...............] 2/8 hosts, 1 fail\n      "+hosts[7][:53]+"\n      e  2s\n      d  2s\n")

	screen.Reset()
	b.update(agent.Event{Kind: agent.StepEnded, Step: "join", Type: "bash"}, start)
	b.draw(start)
	b.erase()
	sameText(t, screen.String(), "\r\x1b[4A\x1b[J")
}

func TestABurstOfOutputIsWrittenAtItsEnd(t *testing.T) {
	var screen strings.Builder
	display := &Progress{out: &screen}
	display.Observe(agent.Event{Kind: agent.Output, Host: "a", Text: "one", More: true})
	sameText(t, screen.String(), "")
	display.Observe(agent.Event{Kind: agent.Output, Host: "a", Text: "two"})
	sameText(t, screen.String(), "    a | one\n    a | two\n")
}

func TestASummaryTellsARecordedChangeFromNone(t *testing.T) {
	sameText(t, summary(false, "site/pro", agent.Outcome{}, nil), "site/pro: no changes.")
	sameText(t, summary(false, "site/pro", agent.Outcome{Recorded: "no applied host is left"}, nil), "site/pro: no applied host is left.")
}

func TestStatusStaysShortForALargeFleet(t *testing.T) {
	status := &agent.Status{Name: "site", Workspace: "pro", Phase: agent.PhaseIdle, Pending: make([]agent.HostNote, 5000)}
	text := StatusText(false, status)
	lab.Contains(t, text, "and 4990 more")
	if lines := strings.Count(text, "\n"); lines > 20 {
		t.Errorf("%d lines", lines)
	}
}

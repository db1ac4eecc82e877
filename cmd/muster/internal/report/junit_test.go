package report_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/test/lab"
)

func (n node) attribute(name string) string {
	for _, attribute := range n.Attributes {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

// casesOf gives "class: name: verdict: text" for each case, once the document has only
// what junit-10.xsd allows, and its counts are true.
func casesOf(t *testing.T, apply report.Apply) (cases []string) {
	t.Helper()
	allowed := map[string]string{
		"testsuites": "name tests failures errors time", "testsuite": "name tests failures errors time skipped",
		"testcase": "name classname time", "failure": "type message", "error": "type message", "skipped": "type message",
	}
	var root node
	lab.Must(t, xml.Unmarshal([]byte(apply.JUnit()), &root))
	for _, n := range root.all() {
		for _, attribute := range n.Attributes {
			if !slices.Contains(strings.Fields(allowed[n.XMLName.Local]), attribute.Name.Local) {
				t.Errorf("the schema has no %s in %s", attribute.Name.Local, n.XMLName.Local)
			}
		}
		switch n.XMLName.Local {
		case "testsuites", "testsuite":
			for attribute, kind := range map[string]string{"tests": "testcase", "failures": "failure", "errors": "error"} {
				count := len(slices.DeleteFunc(kindsOf(n.all()), func(other string) bool { return other != kind }))
				if n.attribute(attribute) != fmt.Sprint(count) {
					t.Errorf("%s has %s=%q, and %d of them", n.XMLName.Local, attribute, n.attribute(attribute), count)
				}
			}
		case "testcase":
			line := n.attribute("classname") + ": " + n.attribute("name")
			for _, verdict := range n.Children {
				line += ": " + verdict.XMLName.Local + ": " + verdict.Text
			}
			cases = append(cases, line)
		}
	}
	return cases
}

func TestJUnitHasACaseForEachStepOnEachHost(t *testing.T) {
	run := &agent.Run{Steps: []agent.RunStep{
		{Name: "join", Result: "passed", Hosts: []agent.RunHost{{Name: "a-1", Result: "passed"}, {Name: "a.1", Result: "passed"}, {Name: "b", Result: "failed", Message: "down"}}},
		{Name: "join", Result: "passed", Hosts: []agent.RunHost{{Name: "a-1", Result: "passed"}}},
		{Name: "roll", Result: "failed", Message: "its gate", Hosts: []agent.RunHost{{Result: "passed"}}},
		{Name: "lost", Result: "unknown", Hosts: []agent.RunHost{{Name: "c", Result: "unknown"}}},
		{Name: "web", Type: "check", Result: "queued"},
	}}
	got := casesOf(t, report.Summarise([]report.Outcome{{
		Name: "k8s", Workspace: "pro", Result: report.Failed, Reason: "why", Runs: []*agent.Run{run},
		Pending: []agent.HostNote{{Host: "b", Reason: "down"}, {Host: "d", Reason: "before"}}, Skipped: []agent.HostNote{{Host: "e", Reason: "stopped"}},
	}}))
	want := []string{
		"k8s/pro: apply: failure: why",
		"k8s/pro step join: a-1", "k8s/pro step join: a.1 (2)", "k8s/pro step join: b: failure: tolerated: down", "k8s/pro step join: a-1 (3)",
		"k8s/pro step roll: (controller)", "k8s/pro step roll: roll: failure: its gate",
		"k8s/pro step lost: c: error: unknown", "k8s/pro check web: web: skipped: not reached",
		"k8s/pro pending: d: failure: before", "k8s/pro left out: e: skipped: stopped",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestOnlyAPassLooksLikeOne(t *testing.T) {
	status := &agent.Status{Name: "k8s", Workspace: "pro"}
	passed := report.OutcomeOf(status, agent.Outcome{}, nil, nil)
	stopped := errors.New("stopped")
	for _, c := range []struct {
		result, verdict string
		outcome         report.Outcome
	}{
		{"passed", "", passed},
		{"failed", ": failure: ", report.OutcomeOf(status, agent.Outcome{}, stopped, nil)},
		{"held", ": error: ", report.OutcomeOf(status, agent.Outcome{}, &agent.HeldError{Hold: majority}, nil)},
		{"waiting", ": error: ", report.OutcomeOf(status, agent.Outcome{}, &agent.WaitingError{Reason: "locked"}, nil)},
		{"cancelled", ": error: ", report.OutcomeOf(status, agent.Outcome{}, stopped, agent.ErrCancelled)},
		{"cancelled", ": error: ", report.OutcomeOf(status, agent.Outcome{Runs: []*agent.Run{{Result: "cancelled"}}}, stopped, nil)},
		{"unfinished", ": error: ", report.OutcomeOf(status, agent.Outcome{}, stopped, stopped)},
	} {
		apply := report.Summarise([]report.Outcome{passed, c.outcome, passed})
		if apply.Result != c.result || (len(apply.Annotations()) == 0) != (c.result == "passed") {
			t.Errorf("want %s, got %s with the annotations %v", c.result, apply.Result, apply.Annotations())
		}
		lab.Contains(t, apply.Markdown(), "## muster apply: "+c.result+"\n\n### `k8s/pro`: "+c.result)
		lab.Contains(t, casesOf(t, apply)[1], "k8s/pro: apply"+c.verdict)
	}
}

func TestNoTextBreaksTheXML(t *testing.T) {
	for _, text := range awkward {
		cases := casesOf(t, applyOf(text))
		lab.Contains(t, strings.Join(cases, "\n"), "EVIL")
		if want := len(casesOf(t, applyOf("plain"))); len(cases) != want || len(commandsIn(applyOf(text).JUnit())) > 0 {
			t.Errorf("%.60q gives a workflow command, or %d cases in place of %d", text, len(cases), want)
		}
	}
}

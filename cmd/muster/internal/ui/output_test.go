package ui

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

func TestAPlaybookGetsAnsiblesColours(t *testing.T) {
	output := &Output{Colours: true}
	for _, painted := range []string{
		"TASK [one] ***",
		"<31>--- before<0>",
		"<32>+new<0>",
		" same",
		"<33>changed: [a] => {<0>",
		`<33>    "ok: [a]"<0>`,
		"<33>}<0>",
		"<1;31>fatal: [b]: UNREACHABLE! => {}<0>",
		"<36>skipping: [c]<0>",
		"PLAY RECAP ***",
		"<33>a<0>  : <32>ok=2<0> <33>changed=1<0> failed=0",
		"<31>b<0>  : ok=0 changed=0 <1;31>unreachable=1<0>",
	} {
		want := strings.NewReplacer("<", "\x1b[", ">", "m").Replace(painted)
		plain := sgr().ReplaceAllString(want, "")
		sameText(t, output.text(agent.LogLine{Step: "play", Text: plain}), want)
		sameText(t, new(Output).text(agent.LogLine{Step: "play", Text: plain}), plain)
	}
	sameText(t, output.text(agent.LogLine{Step: "script", Host: "a", Text: "ok: [a]"}), "ok: [a]")
}

func TestOnlyColoursPassAndOnlyToATerminal(t *testing.T) {
	line := agent.LogLine{Text: "\x1b[0;32mok\x1b[2J\x1b]0;x\a\x1b[>4;2m\x1b\x1b[m[H"}
	const others = `\x1b[2J\x1b]0;x\a\x1b[>4;2m\x1b`
	sameText(t, (&Output{Colours: true}).text(line), "\x1b[0;32mok"+others+"\x1b[m[H\x1b[0m")
	sameText(t, new(Output).text(line), "ok"+others+"[H")
}

func TestEachFailureIsPrintedOnce(t *testing.T) {
	failed := func(host, message string) []agent.RunHost {
		return []agent.RunHost{{Name: host, Result: agent.ResultFailed, Message: message}}
	}
	run := &agent.Run{Result: agent.ResultFailed, Steps: []agent.RunStep{
		{Name: "tolerant", Result: agent.ResultPassed, Hosts: failed("a", "no route")},
		{Name: "strict", Result: agent.ResultFailed, Message: "failed on b: disk full", Hosts: failed("b", "disk full")},
	}}
	var screen strings.Builder
	display := &Progress{out: &screen}
	for _, step := range run.Steps {
		host := step.Hosts[0]
		display.Observe(agent.Event{Kind: agent.HostEnded, Step: step.Name, Host: host.Name, Result: host.Result, Text: host.Message})
		display.Observe(agent.Event{Kind: agent.StepEnded, Step: step.Name, Result: step.Result, Text: step.Message})
	}
	err := errors.New(`step "strict" failed on b: disk full`)
	display.PrintSummary("site/pro", agent.Outcome{Runs: []*agent.Run{run}}, err)
	screen.WriteString(err.Error())
	for _, cause := range []string{"no route", "disk full"} {
		if count := strings.Count(screen.String(), cause); count != 1 {
			t.Errorf("%q is there %d times:\n%s", cause, count, screen.String())
		}
	}
}

func TestHostsAreCutOnlyToFitATerminal(t *testing.T) {
	resource := "module." + strings.Repeat("long_", 20) + ".aws_instance.web[0]"
	host := &inventory.Host{Name: "web-0", Address: "192.0.2.1", Resource: resource, Drained: true}
	result := &rules.Result{Inventory: &inventory.Inventory{}}
	machines := []*rules.Machine{{Host: host}}
	lab.Contains(t, HostsTables(result, machines, ScreenWidth(new(strings.Builder))), resource+"  drained\n")
	lab.Contains(t, HostsTables(result, machines, 60), "..", "/web[0]  drained\n")
	sameText(t, HostsTables(result, machines, 40), "NAME   ADDRESS    ROLES  NOTE\nweb-0  192.0.2.1  -      drained\n")
}

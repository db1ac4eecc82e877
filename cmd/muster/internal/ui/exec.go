package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/prose"
)

// ExecText prints equal answers once, under the names of all their hosts. The rare ones
// and the failures come last, where they stay on the screen.
func ExecText(c Palette, execution *agent.Execution) string {
	var answers []agent.HostAnswer
	hosts := map[agent.HostAnswer][]string{}
	failed := 0
	for _, answer := range execution.Hosts {
		name := answer.Name
		answer.Name = ""
		if hosts[answer] == nil {
			answers = append(answers, answer)
		}
		hosts[answer] = append(hosts[answer], name)
		if answer.ExitCode != 0 {
			failed++
		}
	}
	slices.SortStableFunc(answers, func(a, b agent.HostAnswer) int {
		if worse := min(a.ExitCode, 1) - min(b.ExitCode, 1); worse != 0 {
			return worse
		}
		return len(hosts[b]) - len(hosts[a])
	})

	output := Output{Colours: c}
	var text strings.Builder
	for _, answer := range answers {
		text.WriteString(c.paint(bold, allOf(hosts[answer])) + answerEnding(c, answer) + "\n")
		for line := range strings.Lines(answer.Output) {
			text.WriteString(output.Line(agent.LogLine{Text: strings.TrimSuffix(line, "\n")}) + "\n")
		}
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "%s: %d passed, %d failed; %s.\n",
		prose.Count(len(execution.Hosts), "host"), len(execution.Hosts)-failed, failed, describeAnswers(len(answers)))
	return text.String()
}

func answerEnding(c Palette, answer agent.HostAnswer) string {
	switch {
	case answer.Error != "":
		return ": " + c.paint(red, hanging(answer.Error, "      "))
	case answer.ExitCode != 0:
		return ": " + c.paint(red, fmt.Sprintf("exit code %d", answer.ExitCode))
	case answer.Output == "":
		return ": no output"
	}
	return ""
}

func describeAnswers(kinds int) string {
	if kinds == 1 {
		return "all alike"
	}
	return fmt.Sprintf("%d different answers", kinds)
}

package report_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/test/lab"
)

// commandsIn gives the lines that GitHub's runner would try as a workflow command.
func commandsIn(log string) (commands []string) {
	for line := range strings.FieldsFuncSeq(log, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") {
			commands = append(commands, line)
		}
	}
	return commands
}

func TestNoTextIsAWorkflowCommandHoweverItIsSplit(t *testing.T) {
	for _, text := range []string{"::error::x", "a\n \t::add-mask::x", "a\r:::x::", "\u3000::error::x", "node | ##[error]x", "###[[x]"} {
		for split := range len(text) {
			var log strings.Builder
			defuser := report.NewDefuser(&log)
			fmt.Fprint(defuser, text[:split])
			fmt.Fprint(defuser, text[split:])
			if len(commandsIn(text)) != 1 || len(commandsIn(log.String())) != 0 {
				t.Errorf("%q, split at %d, gives %q", text, split, log.String())
			}
		}
	}
}

func TestDefusingKeepsOrdinaryTextAndTheMeaningOfJSON(t *testing.T) {
	const ordinary = "node | fe80::1 #[a] ## [b]\n: c\n"
	var log strings.Builder
	fmt.Fprint(report.NewDefuser(&log), ordinary)
	if log.String() != ordinary {
		t.Errorf("got %q", log.String())
	}

	log.Reset()
	const text = "\n::error::##[error]\\##["
	lab.Must(t, json.NewEncoder(report.NewDefuser(&log)).Encode(text))
	var decoded string
	lab.Must(t, json.Unmarshal([]byte(log.String()), &decoded))
	if decoded != text || len(commandsIn(log.String())) > 0 {
		t.Errorf("got %s", log.String())
	}
}

func annotated(annotations []report.Annotation) string {
	var log strings.Builder
	report.NewDefuser(&log).Annotate(annotations)
	return log.String()
}

func TestAnAnnotationIsOneCommand(t *testing.T) {
	got := annotated(report.Summarise([]report.Outcome{{Name: "a,file=b::", Workspace: "%0A", Result: report.Failed, Reason: "50%0A\nb"}}).Annotations())
	if want := "::error title=a%2Cfile=b%3A%3A/%250A%3A failed::50%250A%0Ab\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, text := range awkward {
		annotations := append(planOf(text).Annotations(), applyOf(text).Annotations()...)
		log := annotated(annotations)
		if len(commandsIn(log)) != len(annotations) || strings.Count(log, "\n") != len(annotations) || strings.Contains(log, "##[") {
			t.Errorf("%.60q gives:\n%.2000s", text, log)
		}
	}
}

func TestAHoldIsAmongTheTenAnnotationsThatAreShown(t *testing.T) {
	log := annotated(report.Summarise([]report.Outcome{
		{Result: report.Passed, Pending: make([]agent.HostNote, 30)}, {Result: report.Held, Reason: "muster approve 1f"},
	}).Annotations())
	lab.Contains(t, log, "muster approve 1f", "22 more")
	if got := len(commandsIn(log)); got != 10 {
		t.Errorf("there are %d annotations", got)
	}
}

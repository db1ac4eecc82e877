package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

// problemBytes is the most of one message that a test case has.
const problemBytes = 16 << 10

// The elements and attributes are those of junit-10.xsd in Jenkins's xUnit plugin.
type testSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	tally
	Suites []*testSuite `xml:"testsuite"`
}

type tally struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type testSuite struct {
	Name string `xml:"name,attr"`
	tally
	Skipped int        `xml:"skipped,attr"`
	Time    string     `xml:"time,attr"`
	Cases   []testCase `xml:"testcase"`

	// taken counts the cases by their key.
	taken map[string]int
}

type testCase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Time    string   `xml:"time,attr"`
	Failure *problem `xml:"failure"`
	Error   *problem `xml:"error"`
	Skipped *problem `xml:"skipped"`
}

// problem has its message twice: GitLab shows the text, and others the attribute.
type problem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit has a suite for each pipeline and workspace. Its first case is the apply itself,
// and the others are each step on each host. Work that is held or waits is an error, since
// a report that has only skipped cases counts as a success.
func (a Apply) JUnit() string {
	root := testSuites{Name: "muster apply"}
	if a.Error != "" {
		suite := newSuite("muster", 0)
		suite.add("", "apply", a.Result, a.Error, 0)
		root.Suites = append(root.Suites, suite)
	}
	for _, outcome := range a.Pipelines {
		root.Suites = append(root.Suites, suiteOf(outcome))
	}
	for _, suite := range root.Suites {
		root.Tests += suite.Tests
		root.Failures += suite.Failures
		root.Errors += suite.Errors
	}
	// It fails only on types that XML cannot hold.
	text, _ := xml.MarshalIndent(root, "", "  ")
	// A job may well print the report, too.
	return xml.Header + defuse(string(text)) + "\n"
}

func newSuite(name string, duration time.Duration) *testSuite {
	return &testSuite{Name: oneLine(name), Time: seconds(duration), taken: map[string]int{}}
}

func suiteOf(outcome Outcome) *testSuite {
	steps := outcome.steps()
	var total time.Duration
	for _, step := range steps {
		total += took(step.Started, step.Ended)
	}
	suite := newSuite(outcome.title(), total)
	suite.add("", "apply", outcome.Result, outcome.Reason, 0)
	failed := map[string]bool{}
	for _, step := range steps {
		suite.addStep(step)
		for _, host := range step.Hosts {
			failed[host.Name] = failed[host.Name] || wentWrong(host.Result)
		}
	}
	for _, note := range outcome.Pending {
		// One that failed in this apply has its case already.
		if !failed[note.Host] {
			suite.add("pending", note.Host, Failed, note.Reason, 0)
		}
	}
	for _, note := range outcome.Skipped {
		suite.add("left out", note.Host, agent.ResultSkipped, note.Reason, 0)
	}
	return suite
}

func (s *testSuite) addStep(step agent.RunStep) {
	class := ui.StageWord(step.Type) + " " + step.Name
	// Readers add up the cases' times, and a host has none of its own.
	share := took(step.Started, step.Ended) / time.Duration(max(len(step.Hosts), 1))
	explained := false
	for _, host := range step.Hosts {
		message := host.Message
		if host.Result == Failed && step.Result == Passed {
			message = "tolerated: " + message
		}
		s.add(class, hostName(host), host.Result, message, share)
		explained = explained || wentWrong(host.Result)
	}
	// A step can fail although its hosts passed, as at its gate.
	if len(step.Hosts) == 0 || wentWrong(step.Result) && !explained {
		s.add(class, step.Name, step.Result, step.Message, 0)
	}
}

func (s *testSuite) add(class, name, result, message string, duration time.Duration) {
	added := testCase{Class: strings.TrimSpace(s.Name + " " + oneLine(class)), Time: seconds(duration)}
	added.Name = s.unique(added.Class, oneLine(name))
	if result == agent.ResultQueued {
		message = "not reached"
	}
	text := clip(ui.PrintableLines(cmp.Or(message, result)), problemBytes)
	first, _, _ := strings.Cut(text, "\n")
	found := &problem{Type: result, Message: oneLine(first), Text: text}
	switch result {
	case Passed:
	case Failed:
		added.Failure = found
		s.Failures++
	case agent.ResultSkipped, agent.ResultQueued:
		added.Skipped = found
		s.Skipped++
	default:
		added.Error = found
		s.Errors++
	}
	s.Tests++
	s.Cases = append(s.Cases, added)
}

// unique numbers a name that comes again, as when a step runs for two events. GitLab keeps
// one case for each class and name, and some of its versions take all punctuation for the same.
func (s *testSuite) unique(class, name string) string {
	key := strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' || r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' {
			return r
		}
		return '-'
	}, class+" "+name)
	s.taken[key]++
	if s.taken[key] == 1 {
		return name
	}
	return s.unique(class, fmt.Sprintf("%s (%d)", name, s.taken[key]))
}

func seconds(duration time.Duration) string { return fmt.Sprintf("%.3f", duration.Seconds()) }

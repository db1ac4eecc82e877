package report_test

import (
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/test/lab"
)

// awkward texts each have the word EVIL, so that a test can see where they went.
var awkward = []string{
	"@EVIL #1 !2 ~EVIL :tada: $EVIL$ EVIL@example.com www.EVIL.example https://EVIL.example",
	"[EVIL](https://example.com) ![EVIL](x) <img src=EVIL> <!-- EVIL &amp; **EVIL**",
	"`EVIL", "EVIL`", "`` EVIL ` @EVIL", "EVIL\\", "a|EVIL", "a\\|EVIL `|` \\\\|@EVIL",
	"x\n```\n@EVIL\n", "x\r```\r# EVIL", "x\n\n/close EVIL", "```EVIL", "x\n~~~\nEVIL",
	strings.Repeat("`", 90) + " @EVIL", "x\n::error::EVIL", "\u00a0::error::EVIL", "x ##[error]EVIL",
	"]]></failure>EVIL\x00\x1b[2J\xff\ufffe\u202e\u2028\"'", "EVIL" + strings.Repeat("é`", 3000),
}

func planOf(text string) report.Plans {
	change := func(action string) []agent.Change {
		return []agent.Change{{Action: action, Name: text, Resource: text, Address: text, Roles: []string{text}, Details: []string{text}}}
	}
	return report.Plans{{Title: text, Err: errors.New(text)}, {Title: text, Preview: &agent.Preview{
		Added: change("add"), Updated: change("update"), Replaced: change("replace"), Removed: change("remove"),
		Steps: []agent.PlannedStep{{Name: text, Hosts: []string{text, text}, Reason: text}},
		Held:  &agent.Hold{ID: text, Guards: []agent.Guard{{Name: text, Reason: text}}}, Checks: []string{text},
		Skipped: []agent.HostNote{{Host: text, Reason: text}}, Warnings: []string{text}, Unknown: []string{text},
	}}}
}

func applyOf(text string) report.Apply {
	hosts := []agent.RunHost{{Name: text, Result: "failed", Message: text}, {Name: text, Result: "passed"}}
	steps := []agent.RunStep{{Name: text, Result: "failed", Message: text, Hosts: hosts}}
	notes := []agent.HostNote{{Host: text, Reason: text}}
	run := &agent.Run{ID: text, Result: "failed", Events: []string{text}, Steps: steps, Approvals: []agent.Approval{{By: text, Reason: text}}}
	return report.Apply{Result: report.Failed, Error: text, Pipelines: []report.Outcome{
		{Name: text, Workspace: text, Result: report.Failed, Reason: text, Runs: []*agent.Run{run}, Checks: steps, Pending: notes, Skipped: notes},
		{Name: text, Result: report.Held, Reason: text, Held: planOf(text)[1].Preview.Held},
	}}
}

// node is an element of XML.
type node struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []node     `xml:",any"`
}

func (n node) all() []node {
	nodes := []node{n}
	for _, child := range n.Children {
		nodes = append(nodes, child.all()...)
	}
	return nodes
}

// parse uses GitHub's own parser.
func parse(t *testing.T, markdown string) []node {
	t.Helper()
	cmd := exec.Command(lab.Program(t, "cmark-gfm"), "--to", "xml", "-e", "table", "-e", "autolink", "-e", "strikethrough", "-e", "tasklist")
	cmd.Stdin = strings.NewReader(markdown)
	tree, err := cmd.Output()
	lab.Must(t, err)
	var root node
	lab.Must(t, xml.Unmarshal(tree, &root))
	return root.all()
}

func kindsOf(nodes []node) (kinds []string) {
	for _, n := range nodes {
		kinds = append(kinds, n.XMLName.Local)
	}
	return kinds
}

func TestTextFromAStateOrAHostStaysCodeInMarkdown(t *testing.T) {
	both := func(text string) string { return planOf(text).Markdown() + "\n" + applyOf(text).Markdown() }
	plain := kindsOf(parse(t, both("plain")))
	for _, kind := range []string{"heading", "table", "list", "code", "code_block"} {
		if !slices.Contains(plain, kind) {
			t.Errorf("the reports have no %s", kind)
		}
	}
	for _, text := range awkward {
		markdown := both(text)
		nodes := parse(t, markdown)
		if !slices.Equal(kindsOf(nodes), plain) {
			t.Errorf("%.60q changes the structure:\n%.3000s", text, markdown)
		}
		for _, n := range nodes {
			if strings.Contains(n.Text, "EVIL") && !strings.HasPrefix(n.XMLName.Local, "code") {
				t.Errorf("%.60q has left its code: %s %.60q", text, n.XMLName.Local, n.Text)
			}
		}
		lab.Contains(t, markdown, "EVIL")
		// GitLab looks for quick actions with a pattern of its own, not with the parser.
		if strings.Contains(markdown, "\n/") || len(commandsIn(markdown)) > 0 {
			t.Errorf("%.60q gives a quick action or a workflow command", text)
		}
	}
}

func TestACodeSpanShowsTheTextAsItIs(t *testing.T) {
	for _, text := range []string{"a|b", "`a", "a`", "a ``b`` `c`", `a\`, "<b>&amp;*a*", `aws_instance.node["a_b"]`} {
		nodes := parse(t, report.Plans{{Title: text, Preview: &agent.Preview{}}}.Markdown())
		if !slices.ContainsFunc(nodes, func(n node) bool { return n.XMLName.Local == "code" && n.Text == text }) {
			t.Errorf("%q is not shown", text)
		}
	}
}

// scattered are changes whose names make no range.
func scattered(action string, count int) []agent.Change {
	changes := make([]agent.Change, count)
	for i := range changes {
		name := fmt.Sprintf("i-%x", sha256.Sum256(fmt.Append(nil, action, i)))[:19]
		changes[i] = agent.Change{Action: action, Name: name, Resource: "aws_instance." + name, Address: "10.0.0.1", Details: []string{"address: a -> b"}}
	}
	return changes
}

func numbered(format string, count int) []agent.Change {
	changes := make([]agent.Change, count)
	for i := range changes {
		changes[i] = agent.Change{Action: "remove", Name: fmt.Sprintf(format, i+1)}
	}
	return changes
}

func fitting(t *testing.T, markdown string) string {
	t.Helper()
	if len(markdown) > report.MarkdownBytes {
		t.Fatalf("the report has %d bytes", len(markdown))
	}
	if strings.Count(markdown, "```")%2 != 0 {
		t.Error("a fenced block is left open")
	}
	return markdown
}

var majority = &agent.Hold{Guards: []agent.Guard{{Name: "majority", Reason: "masters would lose its majority"}}}

func TestRemovalsAndGuardsOutlastAllElse(t *testing.T) {
	var plans report.Plans
	crowd := &agent.Preview{Added: scattered("add", 300), Updated: scattered("update", 300)}
	for i := range 400 {
		plans = append(plans, report.Plan{Title: fmt.Sprint("calm/", i), Preview: crowd})
	}
	grave := &agent.Preview{
		Added: scattered("add", 5000), Removed: scattered("remove", 2000), Replaced: scattered("replace", 400),
		Held: majority, Unknown: []string{"the output hosts"},
	}
	markdown := fitting(t, append(plans, report.Plan{Title: "last/pro", Preview: grave}).Markdown())
	for _, change := range slices.Concat(grave.Removed, grave.Replaced) {
		if !strings.Contains(markdown, change.Name) {
			t.Fatalf("%s is cut", change.Name)
		}
	}
	lab.Contains(t, markdown, "## muster plan: needs approval; partly unknown; so far 125000 to add, 120000 to change, 400 to replace, 2000 to remove",
		"masters would lose its majority", "the output hosts", "Not shown: 400 workspaces, of which 0 need attention", "Shortened")
}

func TestMoreRemovalsThanACommentHoldsAreRangesOrCounted(t *testing.T) {
	ranged := slices.Concat(numbered("eu-1-node-%05d-tf01", 20_000), numbered("master-%d", 3), numbered("n%d", 300))
	ranged = slices.Delete(ranged, 500, 501)
	markdown := fitting(t, report.Plans{{Preview: &agent.Preview{Removed: ranged}}}.Markdown())
	lab.Contains(t, markdown, "- remove   eu-1-node-[00001:00500]-tf01 eu-1-node-[00502:20000]-tf01 master-1 master-2 master-3 n[1:300]\n")

	markdown = fitting(t, report.Plans{{Preview: &agent.Preview{Removed: scattered("remove", 5000), Held: majority}}}.Markdown())
	lab.Contains(t, markdown, "5000 to remove", "(5000 in all)", "masters would lose its majority")
}

func TestAnyNumberOfGraveWorkspacesFits(t *testing.T) {
	long := strings.Repeat("long ", 300)
	hold := &agent.Hold{Guards: slices.Repeat([]agent.Guard{{Name: "cluster", Reason: long}}, 6)}
	plans := slices.Repeat(report.Plans{{Title: "a/b", Preview: &agent.Preview{Held: hold}}}, 20)
	lab.Contains(t, fitting(t, plans.Markdown()), "needs approval", "need attention")
}

func TestTheHeadlineNeverSaysNoChangesOfWhatItDoesNotKnow(t *testing.T) {
	calm := report.Plan{Title: "a/dev", Preview: &agent.Preview{}}
	broken := report.Plan{Title: "a/pro", Err: errors.New("locked")}
	for want, plans := range map[string]report.Plans{
		"no changes\n":                {calm},
		"no preview\n":                {broken},
		"no preview of 1 workspace; ": {calm, broken},
		"partly unknown; ":            {calm, {Preview: &agent.Preview{Unknown: []string{"hosts"}}}},
		"needs approval; ":            {calm, {Preview: &agent.Preview{Held: majority}}},
	} {
		if markdown := plans.Markdown(); !strings.HasPrefix(markdown, "## muster plan: "+want) {
			t.Errorf("want %q in the headline of:\n%s", want, markdown)
		}
	}
}

func TestTheHostsThatFailedOutlastThoseThatPassed(t *testing.T) {
	step := agent.RunStep{Name: "configure", Result: "passed"}
	for _, change := range scattered("add", 1000) {
		step.Hosts = append(step.Hosts, agent.RunHost{Name: change.Name, Result: "passed"})
	}
	last := agent.RunStep{Name: "restart", Result: "failed", Hosts: slices.Clone(step.Hosts)}
	failed := scattered("update", 1500)
	for _, change := range failed {
		last.Hosts = append(last.Hosts, agent.RunHost{Name: change.Name, Result: "failed", Message: strings.Repeat(change.Name[:8], 100)})
	}
	run := &agent.Run{ID: "7", Result: "failed", Steps: append(slices.Repeat([]agent.RunStep{step}, 30), last)}
	markdown := fitting(t, report.Summarise([]report.Outcome{{Result: report.Failed, Runs: []*agent.Run{run}}}).Markdown())
	for _, change := range failed {
		if !strings.Contains(markdown, change.Name) {
			t.Fatalf("%s is cut", change.Name)
		}
	}
}

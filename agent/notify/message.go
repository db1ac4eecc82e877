package notify

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// A message about a large fleet must still fit what chat services accept.
const (
	longestText = 1500
	hostsListed = 50
)

// message is the JSON format. Event is a value of a notify block's `on`.
type message struct {
	Event     string    `json:"event"`
	Pipeline  string    `json:"pipeline"`
	Workspace string    `json:"workspace"`
	Time      time.Time `json:"time"`
	Text      string    `json:"text"`
	URL       string    `json:"url,omitempty"`

	Run   *run   `json:"run,omitempty"`
	Held  *hold  `json:"held,omitempty"`
	Check *check `json:"check,omitempty"`
	Drift *drift `json:"drift,omitempty"`
}

type run struct {
	ID     string   `json:"id"`
	Events []string `json:"events"`
	Step   string   `json:"step"`
	Hosts  []string `json:"hosts"`
}

type hold struct {
	ID     string        `json:"id"`
	Guards []agent.Guard `json:"guards"`
}

type check struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
}

type drift struct {
	Hosts []string `json:"hosts"`
	Count int      `json:"count"`
	// Clean is not the same as having no hosts: the look may have failed.
	Clean bool `json:"clean"`
}

// compose returns nil for a kind of event that is never posted.
func compose(event agent.Event) *message {
	m := &message{Pipeline: event.Pipeline, Workspace: event.Workspace, Time: time.Now().UTC().Truncate(time.Second)}
	var text string
	switch {
	case event.Kind == agent.RunEnded && hasFailed(event.Run.Result):
		step, hosts := failureOf(event.Run)
		m.Event = "failed"
		m.Run = &run{event.Run.ID, event.Run.Events, step, firstOf(hosts)}
		text = fmt.Sprintf("run %s failed: %s", event.Run.ID, event.Run.Error)
	case event.Kind == agent.RunEnded && event.Run.Result == agent.ResultPassed:
		text = m.describePass(event)
	case event.Kind == agent.DriftChanged:
		m.Event = "drift"
		m.Drift = &drift{firstOf(event.Hosts), len(event.Hosts), event.Result == agent.ResultPassed}
		text = event.Text
	case event.Kind == agent.Trouble && event.Result == agent.ResultPassed:
		m.Event = "recovered"
		text = event.Text
	case event.Kind == agent.Trouble:
		m.Event = "error"
		text = "muster cannot work: " + event.Text
	case event.Kind == agent.Held:
		m.Event = "held"
		m.Held = &hold{event.Hold.ID, event.Hold.Guards}
		var reasons []string
		for _, guard := range event.Hold.Guards {
			reasons = append(reasons, guard.Reason)
		}
		text = fmt.Sprintf("a change is held until `muster approve %s`: %s", event.Hold.ID, strings.Join(reasons, "; "))
	case event.Kind == agent.HealthChanged:
		m.Event = "health"
		m.Check = &check{event.Step, event.Result == agent.ResultPassed}
		text = fmt.Sprintf("check %q is %s", event.Step, event.Text)
	default:
		return nil
	}
	m.Text = inventory.Printable(strings.Join(strings.Fields(event.Pipeline+"/"+event.Workspace+": "+text), " "))
	m.Text = prose.Clip(m.Text, longestText)
	return m
}

// describePass names the hosts whose failure was tolerated, since the run is not done on those.
func (m *message) describePass(event agent.Event) (text string) {
	m.Event = "passed"
	tolerated := toleratedIn(event.Run)
	m.Run = &run{ID: event.Run.ID, Events: event.Run.Events, Hosts: firstOf(tolerated)}
	cause := strings.Join(event.Run.Events, ", ")
	if event.Run.IsSingleStep() {
		m.Run.Step = event.Run.Steps[0].Name
		cause += ": " + m.Run.Step
	}
	text = fmt.Sprintf("run %s (%s) passed", event.Run.ID, cause)
	if event.Recovers {
		m.Event = "recovered"
		text += " after a failure"
	}
	if len(tolerated) > 0 {
		text += ", but not on " + strings.Join(tolerated, ", ")
	}
	return text
}

func toleratedIn(run *agent.Run) (hosts []string) {
	for _, step := range run.Steps {
		hosts = append(hosts, failedHosts(step)...)
	}
	slices.SortFunc(hosts, inventory.NaturalCompare)
	return slices.Compact(hosts)
}

// firstOf is never nil, so that JSON has a list.
func firstOf(hosts []string) []string {
	return append([]string{}, hosts[:min(len(hosts), hostsListed)]...)
}

// forReceiver is nil for one that does not ask for the message. A run that recovers has also passed.
func (m *message) forReceiver(on []string) *message {
	switch {
	case slices.Contains(on, m.Event):
		return m
	case m.Event == "recovered" && m.Run != nil && slices.Contains(on, "passed"):
		passed := *m
		passed.Event = "passed"
		return &passed
	}
	return nil
}

func (m *message) link(page string) {
	if page == "" {
		return
	}
	m.URL = page + "#/" + url.PathEscape(m.Pipeline) + "/" + url.PathEscape(m.Workspace)
	if m.Run != nil {
		m.URL += "/runs/" + url.PathEscape(m.Run.ID)
	}
}

// slack escapes the text, in which a host could otherwise call <!channel> or plant a link.
func (m *message) slack() map[string]any {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	text := escape.Replace(m.Text)
	if m.URL != "" {
		text += "\n<" + escape.Replace(m.URL) + "|Open the status page>"
	}
	return map[string]any{"text": text, "unfurl_links": false, "unfurl_media": false}
}

func hasFailed(result string) bool {
	return result == agent.ResultFailed || result == agent.ResultUnknown
}

// failureOf names the step that stopped a run, if one did, and where.
func failureOf(run *agent.Run) (name string, hosts []string) {
	at := slices.IndexFunc(run.Steps, func(step agent.RunStep) bool { return hasFailed(step.Result) })
	if at < 0 {
		return "", nil
	}
	return run.Steps[at].Name, failedHosts(run.Steps[at])
}

func failedHosts(step agent.RunStep) (hosts []string) {
	for _, host := range step.Hosts {
		if hasFailed(host.Result) && host.Name != "" {
			hosts = append(hosts, host.Name)
		}
	}
	return hosts
}

// failureKey is the same for two runs that failed alike. It leaves out the wording,
// which may differ on every try.
func failureKey(run *agent.Run) string {
	step, hosts := failureOf(run)
	slices.Sort(hosts)
	return fmt.Sprintf("%q %q %q", run.Events, cmp.Or(step, "(none)"), hosts)
}

package notify

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/test/lab"
)

func block(url string) config.Notify {
	return config.Notify{URL: url, Format: "json", On: []string{"failed", "held", "health"}}
}

// receiver answers with these codes in turn, and then with 200.
func receiver(t *testing.T, codes ...int) (url string, bodies chan string) {
	bodies = make(chan string, 20)
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- r.Header.Get("X-Team") + string(body)
		if n := int(count.Add(1)); n <= len(codes) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(codes[n-1])
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/secret-path", bodies
}

func ended(id int, result, host string) agent.Event {
	return agent.Event{Kind: agent.RunEnded, Pipeline: "web", Workspace: "pro", Run: &agent.Run{
		ID: fmt.Sprint(id), Result: result, Events: []string{"add"}, Error: fmt.Sprintf("<!channel> \x1b[2J try %d", id),
		Steps: []agent.RunStep{{Name: "api", Type: "check", Result: result, Hosts: []agent.RunHost{{Name: host, Result: result}}}},
	}}
}

func TestAFailureIsPostedOnceUntilSomethingChanges(t *testing.T) {
	url, bodies := receiver(t)
	s := New(func(_ string, err error) { lab.Must(t, err) })
	p := &config.Pipeline{Notify: []config.Notify{block(url), block("")}}
	for i, end := range []string{"failed a", "failed a", "failed a", "failed b", "passed b", "failed b", "cancelled b"} {
		result, host, _ := strings.Cut(end, " ")
		s.Observe(p, ended(i+1, result, host))
	}
	s.Close(time.Minute)
	var posted []string
	for range len(bodies) {
		var m message
		lab.Must(t, json.Unmarshal([]byte(<-bodies), &m))
		posted = append(posted, fmt.Sprint(m.Run.ID, m.Run.Hosts))
	}
	if want := []string{"1[a]", "4[b]", "6[b]"}; !slices.Equal(posted, want) {
		t.Errorf("posted %q, want %q", posted, want)
	}
}

func TestSlackGetsEscapedTextForWhatItAskedFor(t *testing.T) {
	url, bodies := receiver(t)
	file := filepath.Join(t.TempDir(), "url")
	lab.Must(t, os.WriteFile(file, []byte(url+"\n"), 0o600))
	p := &config.Pipeline{Notify: []config.Notify{{URLFile: file, Format: "slack", On: []string{"failed"}, Headers: map[string]string{"X-Team": "ops"}}}}
	s := New(func(_ string, err error) { lab.Must(t, err) })
	s.LinkTo("https://muster.example/")
	s.Observe(p, agent.Event{Kind: agent.HealthChanged})
	s.Observe(p, ended(7, agent.ResultFailed, "a"))
	s.Close(time.Minute)

	body, hasHeader := strings.CutPrefix(<-bodies, "ops")
	var posted struct{ Text string }
	lab.Must(t, json.Unmarshal([]byte(body), &posted))
	want := `web/pro: run 7 failed: &lt;!channel&gt; \x1b[2J try 7` + "\n<https://muster.example/#/web/pro/runs/7|Open the status page>"
	if posted.Text != want || !hasHeader || len(bodies) > 0 {
		t.Errorf("posted %q and %d more, header: %v", posted.Text, len(bodies), hasHeader)
	}
}

func TestOnlyWhatMayPassLaterIsTriedAgain(t *testing.T) {
	for code, wantTries := range map[int]int{503: 2, 404: 1, 307: 1} {
		url, bodies := receiver(t, code)
		reports := make(chan error, 1)
		s := New(func(_ string, err error) { reports <- err })
		s.Observe(&config.Pipeline{Notify: []config.Notify{block(url)}}, ended(1, agent.ResultFailed, "a"))
		if err := <-reports; len(bodies) != wantTries || (err == nil) != (wantTries == 2) {
			t.Errorf("after %d: %d tries, %v", code, len(bodies), err)
		}
		s.Close(time.Minute)
	}
}

func TestAReceiverThatHangsOrIsDownHoldsUpNothing(t *testing.T) {
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer hanging.Close()
	down := httptest.NewServer(nil)
	down.Close()
	url, bodies := receiver(t)

	var givenUp atomic.Int32
	s := New(func(_ string, err error) {
		if err != nil && !strings.Contains(err.Error(), "secret-path") {
			givenUp.Add(1)
		}
	})
	p := &config.Pipeline{Notify: []config.Notify{block(hanging.URL + "/secret-path"), block(down.URL + "/secret-path"), block(url)}}
	const posts = backlog + 5
	for range posts {
		s.Observe(p, agent.Event{Kind: agent.HealthChanged, Step: "api"})
		<-bodies
	}
	s.Close(200 * time.Millisecond)
	// The last post to the good receiver may be cut off too.
	if givenUp.Load() < 2*posts {
		t.Errorf("%d of %d were reported as given up, without their URL", givenUp.Load(), 2*posts)
	}
}

// posted gives what a receiver with this `on` gets of the events.
func posted(t *testing.T, on []string, events ...agent.Event) (messages []message) {
	url, bodies := receiver(t)
	s := New(func(_ string, err error) { lab.Must(t, err) })
	p := &config.Pipeline{Notify: []config.Notify{{URL: url, Format: "json", On: on}}}
	for _, event := range events {
		s.Observe(p, event)
	}
	s.Close(time.Minute)
	for range len(bodies) {
		var m message
		lab.Must(t, json.Unmarshal([]byte(<-bodies), &m))
		messages = append(messages, m)
	}
	return messages
}

func TestASingleStepIsNoRepeatAndLeavesTheMemoryAlone(t *testing.T) {
	var events []agent.Event
	for i, end := range []string{
		"add failed", "schedule failed", "schedule failed", "add failed", "manual failed", "manual failed",
		"manual passed", "schedule passed", "add failed",
	} {
		cause, result, _ := strings.Cut(end, " ")
		event := ended(i+1, result, "a")
		event.Run.Events = []string{cause}
		events = append(events, event)
	}
	var ids []string
	for _, m := range posted(t, []string{"failed"}, events...) {
		ids = append(ids, m.Run.ID)
	}
	if want := []string{"1", "2", "3", "5", "6"}; !slices.Equal(ids, want) {
		t.Errorf("posted %q, want %q", ids, want)
	}
}

func TestAReceiverGetsEachOccasionThatItNamesOnce(t *testing.T) {
	recovers := ended(2, agent.ResultPassed, "a")
	recovers.Recovers = true
	events := []agent.Event{
		ended(1, agent.ResultPassed, "a"), recovers, ended(3, agent.ResultCancelled, "a"),
		{Kind: agent.Trouble, Result: agent.ResultFailed}, {Kind: agent.Trouble, Result: agent.ResultPassed},
		{Kind: agent.DriftChanged, Result: agent.ResultFailed},
	}
	for on, want := range map[string]string{
		"failed held health": "",
		"passed":             "passed passed",
		"recovered":          "recovered recovered",
		"passed recovered":   "passed recovered recovered",
		"error drift":        "error drift",
	} {
		var got []string
		for _, m := range posted(t, strings.Fields(on), events...) {
			got = append(got, m.Event)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("on = %q gets %q, want %q", on, got, want)
		}
	}
}

func TestGoodNewsSaysWhatStandsAgainstIt(t *testing.T) {
	tolerant := ended(1, agent.ResultPassed, "a")
	tolerant.Run.Steps[0].Hosts[0].Result = agent.ResultFailed
	messages := posted(t, []string{"passed", "drift"}, tolerant,
		agent.Event{Kind: agent.DriftChanged, Result: agent.ResultFailed, Hosts: []string{"a", "b"}},
		agent.Event{Kind: agent.DriftChanged, Result: agent.ResultFailed, Text: "the look for drift failed"},
		agent.Event{Kind: agent.DriftChanged, Result: agent.ResultPassed})
	if want := "web/pro: run 1 (add) passed, but not on a"; messages[0].Text != want {
		t.Errorf("posted %q, want %q", messages[0].Text, want)
	}
	if got := fmt.Sprint(*messages[1].Drift, *messages[2].Drift, *messages[3].Drift); got != "{[a b] 2 false} {[] 0 false} {[] 0 true}" {
		t.Errorf("drift is posted as %s", got)
	}
}

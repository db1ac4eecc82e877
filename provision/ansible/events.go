package ansible

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// galaxyFailed is the one event that the script writes, not the plugin.
const galaxyFailed = "galaxy_failed"

// event is one line from muster_events.py, or from the accelerator.
type event struct {
	Event string `json:"event"`
	Play  string `json:"play"`
	// Last is set on a play after which nothing is left to run.
	Last    bool   `json:"last"`
	Host    string `json:"host"`
	Task    string `json:"task"`
	Message string `json:"message"`
	// Detail is what a task that failed has printed.
	Detail  string `json:"detail"`
	Ignored bool   `json:"ignored"`
	Changed bool   `json:"changed"`
	// Reached is set on a task that could not have passed without its host.
	Reached bool `json:"reached"`
	// Check, Tags and SkipTags are the options that Ansible runs with.
	Check    bool     `json:"check"`
	Tags     []string `json:"tags"`
	SkipTags []string `json:"skip_tags"`
	// Fatal is set on a failure that, unless rescued, stops the other hosts too.
	Fatal    bool           `json:"fatal"`
	Failures map[string]int `json:"failures"`
	// Counts has, in the recap, each host's ok and changed.
	Counts map[string][2]int `json:"counts"`
	// Seconds is how long the task took on the host, or in the recap the whole playbook.
	Seconds float64 `json:"seconds"`
}

// history is what matters of a run's events. It grows with hosts and with tasks,
// and only by a number for each change with their product.
type history struct {
	// totals counts the failures of each host that ran a task. It is nil when
	// Ansible did not get as far as its recap.
	totals   map[string]int
	failures map[string]Failure
	// lost has the hosts that were unreachable and have not answered since.
	lost   map[string]Failure
	plays  []string
	intent intent
	// batch holds the hosts of the latest play, or of its latest serial batch.
	batch                           map[string]bool
	lastPlay, aborted, galaxyFailed bool
	pace                            paceRecord
	tally                           tallyRecord
}

// readHistory masks what it keeps, unless hide is nil.
func readHistory(events io.Reader, hide func(string) string) (history, error) {
	run := history{failures: map[string]Failure{}, lost: map[string]Failure{}, batch: map[string]bool{}}
	for decoder := json.NewDecoder(events); ; {
		var next event
		// A run that was killed may leave half a line.
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return run, nil
		} else if err != nil {
			return run, err
		}
		if hide != nil {
			next.hide(hide)
		}
		run.add(next)
	}
}

func (e *event) hide(hide func(string) string) {
	texts := []*string{&e.Play, &e.Task}
	if e.Event == "failed" || e.Event == "unreachable" {
		texts = append(texts, &e.Message, &e.Detail)
	}
	for _, text := range texts {
		if *text != "" {
			*text = hide(*text)
		}
	}
}

// longestMessage is how many characters are kept of a failure's message, and of its detail.
const longestMessage = 2000

// reason is the start of the message and the end of the detail.
func (e *event) reason() string {
	message := []rune(e.Message)
	detail := []rune(e.Detail)
	parts := []string{
		strings.TrimSpace(string(message[:min(len(message), longestMessage)])),
		string(detail[max(0, len(detail)-longestMessage):]),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func (h *history) add(next event) {
	h.pace.add(next)
	h.tally.add(next)
	if next.Host != "" {
		h.batch[next.Host] = true
	}
	h.intent.add(next)
	switch next.Event {
	case "play":
		if name := oneLine(next.Play); len(h.plays) == 0 || h.plays[len(h.plays)-1] != name {
			h.plays = append(h.plays, name)
		}
		h.lastPlay = next.Last
		h.aborted = false
		clear(h.batch)
	case "failed", "unreachable":
		if !next.Ignored {
			h.failures[next.Host] = Failure{oneLine(next.Task), oneLine(next.reason()), next.Event == "unreachable", next.Fatal}
		}
		if _, known := h.lost[next.Host]; !known && next.Event == "unreachable" {
			h.lost[next.Host] = h.failures[next.Host]
		}
	case "ok":
		if next.Reached {
			delete(h.lost, next.Host)
		}
	case "aborted":
		h.aborted = true
	case "stats":
		h.totals = next.Failures
	case galaxyFailed:
		h.galaxyFailed = true
	}
}

// failLostHosts counts as failed the hosts that ignore_unreachable has let pass, and
// gives the exit code that Ansible would then have had.
func (h *history) failLostHosts(code int) int {
	const unreachable = 4
	for host, failure := range h.lost {
		if total, counted := h.totals[host]; counted && total == 0 {
			failure.fatal = false
			h.failures[host] = failure
			h.totals[host] = 1
			code = cmp.Or(code, unreachable)
		}
	}
	return code
}

// cutShort reports whether failures kept the other hosts from some of their
// tasks: by any_errors_fatal, run_once or max_fail_percentage, or because Ansible
// gives up on the whole playbook once every host of a batch has failed.
func (h *history) cutShort() bool {
	for host, failure := range h.failures {
		if failure.fatal && h.totals[host] > 0 {
			return true
		}
	}
	for host := range h.batch {
		if h.totals[host] == 0 {
			return h.aborted
		}
	}
	return !h.lastPlay
}

func (h *history) describe(hosts []string) string {
	lines := make([]string, len(hosts))
	for i, host := range hosts {
		lines[i] = inventory.Printable(host) + ": " + h.failures[host].String()
	}
	return abridge(lines, "; ")
}

func (h *history) position() string {
	if len(h.plays) == 0 {
		return " before its first play"
	}
	return ` in the play "` + h.plays[len(h.plays)-1] + `"`
}

func (h *history) playNames() string { return sample(h.plays) }

func oneLine(text string) string {
	return inventory.Printable(strings.NewReplacer("\r\n", " ", "\n", " ").Replace(strings.TrimSpace(text)))
}

// Package playlog tells what each line of ansible-playbook's output is, and which host
// it is about. It knows the default callback, with results in JSON or YAML.
package playlog

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/muster/muster/internal/textfile"
)

// Kind is the part of the output that a line belongs to.
type Kind int

// The kinds of part.
const (
	// General is about the playbook as a whole: what precedes the first play, and errors.
	General Kind = iota
	// Play and Task are headings. That of the recap is a Play.
	Play
	Task
	// Result is what a task or one of its items did on a host.
	Result
	// Prelude comes before the Result that it belongs to, and names no host: a diff, a
	// traceback or a warning.
	Prelude
	// Connection is a line of -vvv. It names a host or its address.
	Connection
	// Recap is a host's counts.
	Recap
)

// The statuses of a part. Those of a Result are mostly Ansible's own words.
const (
	OK          = "ok"
	Changed     = "changed"
	Skipped     = "skipping"
	Included    = "included"
	Failed      = "failed"
	Unreachable = "unreachable"
	Ignored     = "ignored"
	Waiting     = "waiting"
	Warning     = "warning"
	Diff        = "diff"
)

// Part is one line or several that belong together.
type Part struct {
	Kind   Kind
	Status string
	// Hosts has several names only for an include.
	Hosts []string
}

var (
	heading    = pattern(`^(PLAY|TASK|RUNNING HANDLER|NO MORE HOSTS LEFT|DRY RUN|CUSTOM STATS:)( .*)? \*{3,}$`)
	result     = pattern(`^(ok|changed|skipping|failed|fatal|FAILED - RETRYING): \[(.+?)(?: -> .*?)?\](?:$|[: ])`)
	async      = pattern(`^ASYNC (OK|FAILED|POLL) on (\S+): jid=`)
	included   = pattern(`^included: .+? for (.+?)(?: => \(item=.*)?$`)
	notified   = pattern(`^NOTIFIED HANDLER .* for (\S+)$`)
	connection = pattern(`^<([^\s<>]+)> `)
	recap      = pattern(`^(\S+) +: ok=\d`)
	// sections are how the debug callback prints a result's texts, with no margin.
	sections = pattern(`^(STDOUT|STDERR|MSG|MODULE_STDOUT|MODULE_STDERR):$`)
)

// pattern is compiled at its first use, so that it costs an inventory script's start nothing.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// statuses has the words that are not a status themselves.
var statuses = map[string]string{"fatal": Failed, "FAILED - RETRYING": Waiting, "OK": OK, "FAILED": Failed, "POLL": Waiting}

// longLine is a length from which a line may be the first piece of a folded one.
const longLine = 32 << 10

// Reader follows the output of one playbook. The zero value is at its start.
type Reader struct {
	part    Part
	inPlay  bool
	inRecap bool
	// verbatim is set within a text that Ansible prints with no margin, such as an item's label.
	verbatim bool
}

// Read gives the part that the next line belongs to, and whether the line begins it.
func (r *Reader) Read(line string) (part Part, begins bool) {
	line = textfile.WithoutColour(line)
	if line == "" || line[0] == ' ' || line[0] == '\t' {
		return r.part, false
	}
	part, begins = r.recognise(line)
	switch {
	case begins:
		_, label, labelled := strings.Cut(line, " (item=")
		r.verbatim = labelled && !endsLabel(label) || len(line) > longLine
	case r.part.Kind == Result && (r.verbatim || line == "}" || line == "]" || sections().MatchString(line)):
		r.verbatim = r.verbatim || sections().MatchString(line)
		return r.part, false
	case r.part.Kind == Prelude || r.part.Kind == General:
		return r.part, false
	default:
		part = Part{Kind: Prelude}
	}
	r.part = part
	return part, true
}

func endsLabel(text string) bool {
	return strings.HasSuffix(strings.TrimSpace(text), ")") || strings.Contains(text, ") =>") || strings.Contains(text, ")  =>")
}

func (r *Reader) recognise(line string) (Part, bool) {
	if match := heading().FindStringSubmatch(line); match != nil {
		r.inPlay = true
		r.inRecap = strings.HasPrefix(line, "PLAY RECAP ")
		if match[1] == "TASK" || match[1] == "RUNNING HANDLER" {
			return Part{Kind: Task}, true
		}
		return Part{Kind: Play}, true
	}
	if match := result().FindStringSubmatch(line); match != nil {
		if strings.HasPrefix(line[len(match[0]):], " UNREACHABLE!") {
			return resultOf(Unreachable, match[2]), true
		}
		return resultOf(match[1], match[2]), true
	}
	if match := async().FindStringSubmatch(line); match != nil {
		return resultOf(match[1], match[2]), true
	}
	if match := included().FindStringSubmatch(line); match != nil {
		return resultOf(Included, strings.Split(match[1], ", ")...), true
	}
	if match := notified().FindStringSubmatch(line); match != nil {
		return resultOf(Included, match[1]), true
	}
	if match := connection().FindStringSubmatch(line); match != nil {
		return Part{Kind: Connection, Hosts: match[1:]}, true
	}
	if match := recap().FindStringSubmatch(line); match != nil && r.inRecap {
		return Part{Kind: Recap, Hosts: match[1:]}, true
	}
	return r.recogniseHostless(line)
}

func (r *Reader) recogniseHostless(line string) (Part, bool) {
	has := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
	// Before the first play there is no result to belong to.
	aside := Prelude
	if !r.inPlay {
		aside = General
	}
	switch {
	case line == "...ignoring":
		return resultOf(Ignored, r.part.Hosts...), true
	case line == "skipping: no hosts matched":
		return resultOf(Skipped), true
	case has("--- before"):
		return Part{Kind: aside, Status: Diff}, true
	case has("[WARNING]:"), has("[DEPRECATION WARNING]:"):
		return Part{Kind: aside, Status: Warning}, true
	case has("[ERROR]: Task failed"), has("An exception occurred during task execution"), has("The full traceback is:"):
		return Part{Kind: aside, Status: Failed}, true
	case has("ERROR!"), has("[ERROR]:"):
		return Part{Kind: General, Status: Failed}, true
	}
	return Part{}, false
}

func resultOf(word string, hosts ...string) Part {
	return Part{Kind: Result, Status: cmp.Or(statuses[word], word), Hosts: hosts}
}

package report

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/prose"
)

// GitHub shows ten annotations of each level for a step, and its runner cuts a
// message at 4,096 characters.
const (
	annotationsShown = 10
	annotationBytes  = 4000
)

// Defuser writes to the log of a GitHub job, and keeps any text from acting as a
// workflow command. The runner obeys a line that starts with "::" after blanks, and
// one that has "##[" anywhere, on either stream. The last character of each is written
// as a \u escape, which leaves the meaning of JSON as it is.
//
// The runner's own stop-commands is no substitute: it reads the two streams apart,
// so nothing says that a line of one comes after the command on the other.
type Defuser struct {
	log io.Writer

	mutex sync.Mutex
	// hashes counts those that were just written.
	hashes int
	// begun is set once the line has more than blanks.
	begun bool
	// afterColon is set when the line so far is blanks and a colon.
	afterColon bool
}

// NewDefuser takes a stream that is at the start of a line.
func NewDefuser(log io.Writer) *Defuser { return &Defuser{log: log} }

// Write holds nothing back, and is safe for concurrent use.
func (d *Defuser) Write(text []byte) (int, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	safe := make([]byte, 0, len(text))
	for _, b := range text {
		if b == '[' && d.hashes >= 2 || b == ':' && d.afterColon {
			safe = fmt.Appendf(safe, `\u%04x`, b)
		} else {
			safe = append(safe, b)
		}
		d.follow(b)
	}
	if _, err := d.log.Write(safe); err != nil {
		return 0, err
	}
	return len(text), nil
}

func (d *Defuser) follow(b byte) {
	d.hashes++
	if b != '#' {
		d.hashes = 0
	}
	d.afterColon = b == ':' && !d.begun
	switch {
	case b == '\n' || b == '\r':
		d.begun = false
	// The runner also trims Unicode's blanks, so only ASCII surely begins a line.
	case b > ' ' && b <= '~':
		d.begun = true
	}
}

// defuse is a Defuser for text that is at hand.
func defuse(text string) string {
	var safe strings.Builder
	_, _ = NewDefuser(&safe).Write([]byte(text))
	return safe.String()
}

// Annotate writes annotations to the log as the commands that they are.
func (d *Defuser) Annotate(annotations []Annotation) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	byLevel := map[string][]Annotation{}
	for _, annotation := range annotations {
		byLevel[annotation.level] = append(byLevel[annotation.level], annotation)
	}
	for _, level := range []string{levelError, levelWarning} {
		shown := byLevel[level]
		if len(shown) > annotationsShown {
			more := fmt.Sprintf("%d more are in the job's log", len(shown)-annotationsShown+1)
			shown = append(shown[:annotationsShown-1], Annotation{level, "muster", more})
		}
		for _, annotation := range shown {
			_, _ = io.WriteString(d.log, annotation.command())
		}
	}
}

const (
	levelError   = "error"
	levelWarning = "warning"
)

// Annotation is a line that GitHub shows on the page of a job and of its pull request.
type Annotation struct{ level, title, message string }

func (a Annotation) command() string {
	title := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C").Replace(defuse(oneLine(a.title)))
	message := clip(defuse(ui.PrintableLines(a.message)), annotationBytes)
	return fmt.Sprintf("::%s title=%s::%s\n", a.level, title, strings.NewReplacer("%", "%25", "\n", "%0A").Replace(message))
}

// Annotations has one for each pipeline that did not pass, and then one for each pending host.
func (a Apply) Annotations() []Annotation {
	var verdicts, pending []Annotation
	if a.Error != "" {
		verdicts = append(verdicts, Annotation{levelError, "muster apply: " + a.Result, a.Error})
	}
	for _, outcome := range worstFirst(a.Pipelines) {
		title := outcome.title() + ": " + outcome.Result
		switch outcome.Result {
		case Passed:
		case Held, Waiting:
			verdicts = append(verdicts, Annotation{levelWarning, title, outcome.Reason})
		default:
			verdicts = append(verdicts, Annotation{levelError, title, outcome.Reason})
		}
		for _, note := range outcome.Pending {
			pending = append(pending, Annotation{levelWarning, outcome.title() + ": " + note.Host + " is pending", note.Reason})
		}
	}
	return append(verdicts, pending...)
}

// Annotations has the errors and guards, and warns of the hosts that would go and of what is unknown.
func (p Plans) Annotations() []Annotation {
	var annotations []Annotation
	for _, plan := range p.worstFirst() {
		if plan.Err != nil {
			annotations = append(annotations, Annotation{levelError, plan.titled("no preview"), plan.Err.Error()})
			continue
		}
		preview := plan.Preview
		if preview.Held != nil {
			annotations = append(annotations, Annotation{levelError, plan.titled("held for approval"), ui.GuardReasons(preview.Held)})
		}
		goes := func(verb string, changes []agent.Change) {
			if len(changes) > 0 {
				title := plan.titled(fmt.Sprintf("%d to %s", len(changes), verb))
				annotations = append(annotations, Annotation{levelWarning, title, prose.List(folded(namesOf(changes)), 50)})
			}
		}
		goes("remove", preview.Removed)
		goes("replace", preview.Replaced)
		if len(preview.Unknown) > 0 {
			annotations = append(annotations, Annotation{levelWarning, plan.titled("partly unknown"), strings.Join(preview.Unknown, "\n")})
		}
	}
	return annotations
}

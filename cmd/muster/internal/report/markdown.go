package report

import (
	"fmt"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/prose"
)

// MarkdownBytes is the most that a Markdown report takes. GitHub refuses a comment of
// more than 65,536 characters, and a job may want to add a few lines of its own. GitLab's
// comments and GitHub's summaries may have a million.
const MarkdownBytes = 60_000

// room says how much of each kind of list is written. Its fields are in the order in
// which they give way.
type room struct {
	// rows is for lists whose rest a count can stand for.
	rows int
	// harmless is set while pipelines that need no attention have a section.
	harmless bool
	// names is for hosts that go or have failed, once there are too many for a row each.
	names int
	// reasons is for guards, errors and what is unknown.
	reasons  int
	sections int
}

func (r room) tighter() room {
	switch {
	case r.rows > 0:
		r.rows /= 2
	case r.harmless:
		r.harmless = false
	case r.names > 4:
		r.names = r.names * 7 / 8
	case r.reasons > 4:
		r.reasons /= 2
	default:
		r.sections = r.sections * 3 / 4
	}
	return r
}

// document is Markdown that is being written. Whatever is not muster's own wording goes
// into a code span or a fenced block, since only there do GitHub and GitLab make no
// link, mention or reference of it. No line starts with such text, so none is a quick action.
type document struct {
	room room
	text strings.Builder
	// cut is set once anything has been left out.
	cut bool
}

// fitted writes a document with less and less room, until it fits. The last words
// say where the rest is.
func fitted(workspaces int, rest string, write func(*document)) string {
	r := room{rows: 200, harmless: true, names: MarkdownBytes / 3, reasons: 1000, sections: workspaces}
	for ; ; r = r.tighter() {
		d := &document{room: r}
		write(d)
		if d.text.Len() > MarkdownBytes {
			continue
		}
		if d.cut {
			d.paragraph("_Shortened to fit a comment. %s_", rest)
		}
		// A job may well print the report, too.
		text := defuse(strings.TrimSuffix(d.text.String(), "\n"))
		if len(text) <= MarkdownBytes {
			return text
		}
	}
}

func (d *document) paragraph(format string, args ...any) {
	fmt.Fprintf(&d.text, format+"\n\n", args...)
}

// some keeps the first few items, and counts the rest.
func some[T any](d *document, items []T, most int) (shown []T, more int) {
	shown = items[:min(len(items), most)]
	d.cut = d.cut || len(shown) < len(items)
	return shown, len(items) - len(shown)
}

// sections writes one for each workspace. The first few are grave, and need attention.
func sections[T any](d *document, workspaces []T, grave int, write func(T)) {
	most := d.room.sections
	if !d.room.harmless {
		most = min(most, grave)
	}
	shown, more := some(d, workspaces, most)
	for _, workspace := range shown {
		// What is too long already will be written again, with less room.
		if d.text.Len() <= MarkdownBytes {
			write(workspace)
		}
	}
	if more > 0 {
		d.paragraph("Not shown: %s, of which %d need attention.", prose.Count(more, "workspace"), max(grave-len(shown), 0))
	}
}

// list writes a few items under a label. With no items it writes nothing.
func list[T any](d *document, label string, items []T, most int, word func(T) string) {
	if len(items) == 0 {
		return
	}
	shown, more := some(d, items, most)
	d.paragraph("%s", label)
	for _, item := range shown {
		d.text.WriteString("- " + word(item) + "\n")
	}
	if more > 0 {
		fmt.Fprintf(&d.text, "- %d not shown\n", more)
	}
	d.text.WriteString("\n")
}

// fence takes lines that are printable, and that start with a sign or with four blanks,
// so that none can close it.
func (d *document) fence(language string, lines []string) {
	if len(lines) > 0 {
		d.paragraph("```%s\n%s\n```", language, strings.Join(lines, "\n"))
	}
}

// quote shows a message of several lines.
func (d *document) quote(message string) {
	lines, more := some(d, strings.Split(ui.PrintableLines(message), "\n"), min(d.room.reasons, max(d.room.rows, 10)))
	for i, line := range lines {
		lines[i] = "    " + clip(line, lineBytes)
	}
	if more > 0 {
		lines = append(lines, "    and "+prose.Count(more, "more line"))
	}
	d.fence("text", lines)
}

// names lists hosts in a sentence.
func (d *document) names(names []string, most int) string {
	shown, more := some(d, folded(names), most)
	for i, name := range shown {
		shown[i] = cell(name)
	}
	if more > 0 {
		shown = append(shown, "...")
	}
	return strings.Join(shown, ", ")
}

func (d *document) notes(label string, notes []agent.HostNote, most int) {
	list(d, label, notes, most, func(note agent.HostNote) string { return code(note.Host) + ": " + code(note.Reason) })
}

func (d *document) hold(hold *agent.Hold) {
	if hold == nil {
		return
	}
	label := "**Once applied, this change would be held for approval:**"
	if hold.ID != "" {
		label = "**Held for approval.** To let it run: " + code("muster approve "+hold.ID)
	}
	if hold.Forced {
		label += ", then `muster apply --force`"
	}
	list(d, label, hold.Guards, d.room.reasons, func(guard agent.Guard) string { return code(guard.Name) + ": " + code(guard.Reason) })
}

// code is a code span that holds the text, whatever that is.
func code(text string) string {
	text = oneLine(strings.ReplaceAll(strings.TrimSpace(text), "\n", " "))
	ticks := "`"
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	// GitHub's parser takes no more than 80 backticks for a delimiter.
	if len(ticks) > 8 {
		return code(strings.ReplaceAll(text, "`", `\u0060`))
	}
	if len(ticks) > 1 || text == "" {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// cell is code for a table, where parsers differ on a bar that has backslashes before it.
func cell(text string) string { return code(strings.ReplaceAll(text, "|", `\u007c`)) }

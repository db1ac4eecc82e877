package playlog

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/textfile"
)

// Filter keeps one host's part of one playbook's output: its results, under their
// headings and with what leads up to them, and its recap.
type Filter struct {
	Host string
	// Address is what lines of -vvv may call the host.
	Address string
	// General also keeps what is about the playbook as a whole.
	General bool

	reader Reader
	// play and task are the headings that have not been given out yet.
	play, task string
	// held waits for a line that shows whose it is: a prelude, or empty lines.
	held []string
}

// Take gives the lines that the next one has shown to be the host's.
func (f *Filter) Take(line string) []string {
	previous := f.reader.part.Kind
	part, begins := f.reader.Read(line)
	if begins && previous != Prelude {
		f.held = nil
	}
	switch {
	case part.Kind == Prelude, strings.TrimSpace(textfile.WithoutColour(line)) == "":
		f.held = append(f.held, line)
		return nil
	case part.Kind == Play && begins:
		f.play = line
		f.task = ""
	case part.Kind == Task && begins:
		f.task = line
	case part.Kind == Connection && previous == Prelude && slices.ContainsFunc(f.held, startsDiff):
		// Another worker's line may come between a diff and its result.
		f.reader.part = Part{Kind: Prelude}
		if f.wants(part) {
			return append(f.headings(), line)
		}
		return nil
	}
	held := f.held
	f.held = nil
	if !f.wants(part) {
		return nil
	}
	return slices.Concat(f.headings(), held, []string{line})
}

func (f *Filter) wants(part Part) bool {
	return part.Kind == General && f.General || slices.Contains(part.Hosts, f.Host) ||
		part.Kind == Connection && part.Hosts[0] == f.Address
}

func (f *Filter) headings() []string {
	headings := slices.DeleteFunc([]string{f.play, f.task}, func(heading string) bool { return heading == "" })
	f.play = ""
	f.task = ""
	return headings
}

func startsDiff(line string) bool {
	return strings.HasPrefix(textfile.WithoutColour(line), "--- before")
}

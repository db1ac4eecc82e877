package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

// lineBytes is the most of one name or reason that is shown.
const lineBytes = 1000

// oneLine is printable, and short.
func oneLine(text string) string { return clip(ui.PrintableLine(clip(text, 2*lineBytes)), lineBytes) }

// clip cuts between two characters.
func clip(text string, most int) string {
	const mark = "..."
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len(mark)], "") + mark
}

func namesOf(changes []agent.Change) []string {
	names := make([]string, len(changes))
	for i, change := range changes {
		names[i] = change.Name
	}
	return names
}

// shortestRange keeps a few names whole, so that a reader can search for them.
const shortestRange = 10

// folded writes neighbours that are numbered in a row as a range, the way an
// Ansible inventory does: node-[01:40]-pro.
func folded(names []string) []string {
	var short []string
	for len(names) > 0 {
		text, length := longestRange(names)
		short = append(short, text)
		names = names[length:]
	}
	return short
}

// longestRange stands for the first few names, or else for the first alone. Any of
// that name's numbers may be the one that counts up.
func longestRange(names []string) (text string, length int) {
	const digits = "0123456789"
	name := names[0]
	for suffix := name; strings.ContainsAny(suffix, digits); {
		number := suffix[strings.IndexAny(suffix, digits):]
		prefix := name[:len(name)-len(number)]
		suffix = strings.TrimLeft(number, digits)
		number = strings.TrimSuffix(number, suffix)
		first, err := strconv.Atoi(number)
		if err != nil {
			continue
		}
		nth := func(n int) string { return fmt.Sprintf("%0*d", len(number), first+n) }
		length = 1
		for length < len(names) && names[length] == prefix+nth(length)+suffix {
			length++
		}
		if length >= shortestRange {
			return prefix + "[" + number + ":" + nth(length-1) + "]" + suffix, length
		}
	}
	return name, 1
}

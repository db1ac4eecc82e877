package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

// kindOfChange is how one action is shown. The signs are those that colour a diff.
type kindOfChange struct {
	action string
	sign   string
	// loses is set when a machine goes, so that its name matters more than anything else.
	loses bool
}

func kindsOfChange() []kindOfChange {
	return []kindOfChange{{"remove", "-", true}, {"replace", "-", true}, {"update", "!", false}, {"add", "+", false}}
}

// changes writes them as a diff, with the losses first.
func (d *document) changes(changes []agent.Change) {
	var lines []string
	for _, kind := range kindsOfChange() {
		ofKind := slices.DeleteFunc(slices.Clone(changes), func(change agent.Change) bool { return change.Action != kind.action })
		start := fmt.Sprintf("%s %-7s  ", kind.sign, kind.action)
		switch {
		case len(ofKind) <= d.room.rows:
			lines = append(lines, d.changeRows(start, ofKind)...)
		case kind.loses:
			lines = append(lines, d.nameRows(start, namesOf(ofKind), d.room.names)...)
		default:
			lines = append(lines, d.nameRows(start, namesOf(ofKind), d.room.rows)...)
		}
	}
	d.fence("diff", lines)
}

func (d *document) changeRows(start string, changes []agent.Change) []string {
	const widestColumn = 64
	var nameWidth, addressWidth int
	for _, change := range changes {
		nameWidth = min(max(nameWidth, len(change.Name)), widestColumn)
		addressWidth = min(max(addressWidth, len(change.Address)), widestColumn)
	}
	var lines []string
	for _, change := range changes {
		row := fmt.Sprintf("%s%-*s  %-*s  %s", start, nameWidth, oneLine(change.Name), addressWidth, oneLine(change.Address), oneLine(ui.About(change)))
		lines = append(lines, strings.TrimRight(row, " "))
		details, _ := some(d, change.Details, d.room.rows/10)
		for _, detail := range details {
			lines = append(lines, strings.Repeat(" ", len(start)+2)+oneLine(detail))
		}
	}
	return lines
}

// nameRows has nothing but the names, several to a line.
func (d *document) nameRows(start string, names []string, most int) []string {
	const width = 120
	d.cut = true
	shown, more := some(d, folded(names), most)
	var lines []string
	for _, name := range shown {
		name = oneLine(name)
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(name) < width {
			lines[last] += " " + name
		} else {
			lines = append(lines, start+name)
		}
	}
	if more > 0 {
		lines = append(lines, fmt.Sprintf("%s... (%d in all)", start, len(names)))
	}
	return lines
}

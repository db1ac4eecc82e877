package ui

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// ScreenWidth is the terminal's width, or 80 when that is very narrow. A pipe or a
// file has no limit.
func ScreenWidth(w io.Writer) int {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return math.MaxInt
	}
	if width, _ := sizeOf(file); width >= 40 {
		return width
	}
	return 80
}

// HostsTables lists machines and clusters in lines of at most that width.
func HostsTables(result *rules.Result, machines []*rules.Machine, width int) string {
	clusters := result.Inventory.Clusters
	var tables []string
	if len(machines) > 0 {
		rows := [][]string{{"NAME", "ADDRESS", "ROLES", "UNIT", "RESOURCE", "NOTE"}}
		for _, machine := range machines {
			host := machine.Host
			groups := slices.Clip(host.Roles)
			for _, word := range result.OwnWords(machine) {
				// "nodes,worker" would say one thing twice.
				if !slices.Contains(host.Roles, word.Role) {
					groups = append(groups, word.Group)
				}
			}
			_, unit := inventory.SplitSource(host.Source)
			rows = append(rows, []string{
				host.Name, cmp.Or(host.ShownAddress(), "-"), cmp.Or(strings.Join(groups, ","), "-"), unit, cmp.Or(host.Resource, "-"), machineNote(machine),
			})
		}
		// The resource is shortened first. The name and address come last, since people copy them.
		tables = append(tables, fitTable(rows, width, []columnLimit{{4, 16}, {2, 20}, {4, 0}, {3, 12}, {2, 8}, {0, 12}, {1, 15}}))
	}
	if len(clusters) > 0 {
		rows := [][]string{{"CLUSTER", "ENDPOINT", "UNIT", "RESOURCE", "NOTE"}}
		for _, cluster := range clusters {
			_, unit := inventory.SplitSource(cluster.Source)
			row := []string{cluster.Name, cmp.Or(cluster.Endpoint, "-"), unit, cluster.Resource, ""}
			if cluster.Tainted {
				row[4] = "tainted"
			}
			rows = append(rows, row)
		}
		tables = append(tables, fitTable(rows, width, []columnLimit{{3, 16}, {3, 0}, {2, 12}, {1, 30}, {0, 12}}))
	}
	return strings.Join(tables, "\n")
}

func machineNote(machine *rules.Machine) string {
	switch {
	case machine.Host.Drained && machine.Host.Tainted:
		return "drained,tainted"
	case machine.Host.Drained:
		return "drained"
	case machine.Host.Tainted:
		return "tainted"
	case machine.LeftOut != "":
		return "left out"
	case machine.Host.Skip:
		return "skipped"
	}
	return ""
}

// columnLimit lets a column shrink to a width, or with zero be dropped.
type columnLimit struct{ column, least int }

// fitTable lays out rows under their heading. Their last two columns are a
// resource and a note. If they are too wide, resources are abbreviated, and then
// columns shrink in the order of limits.
func fitTable(rows [][]string, width int, limits []columnLimit) string {
	widths := columnWidths(rows)
	if resource := len(widths) - 2; lineWidth(widths) > width {
		for _, row := range rows[1:] {
			row[resource] = abbreviateResource(row[resource])
		}
		widths = columnWidths(rows)
	}
	for _, limit := range limits {
		excess := lineWidth(widths) - width
		if limit.least == 0 && excess > 0 {
			excess = widths[limit.column]
		}
		widths[limit.column] -= max(0, min(excess, widths[limit.column]-limit.least))
	}
	var table strings.Builder
	for _, row := range rows {
		var line string
		for column, columnWidth := range widths {
			if columnWidth > 0 {
				line += fmt.Sprintf("%-*s  ", columnWidth, elide(inventory.Printable(row[column]), columnWidth))
			}
		}
		table.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return table.String()
}

// columnWidths gives zero for a column that has only its heading.
func columnWidths(rows [][]string) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows[1:] {
		for column, cell := range row {
			if cell != "" {
				widths[column] = max(widths[column], utf8.RuneCountInString(inventory.Printable(cell)), len(rows[0][column]))
			}
		}
	}
	return widths
}

func lineWidth(widths []int) int {
	total := -2
	for _, width := range widths {
		if width > 0 {
			total += width + 2
		}
	}
	return total
}

// abbreviateResource turns module.app.aws_instance.web[0] into app/web[0].
func abbreviateResource(address string) string {
	var short string
	for {
		first, rest, found := strings.Cut(address, ".")
		if !found || first != "module" {
			return short + cmp.Or(rest, address)
		}
		// A module's key may hold dots.
		end := strings.IndexAny(rest, ".[")
		if end >= 0 && rest[end] == '[' {
			end = strings.Index(rest, "].") + 1
		}
		if end <= 0 {
			return short + rest
		}
		short = short + rest[:end] + "/"
		address = rest[end+1:]
	}
}

// elide cuts from the middle, and keeps more of the end, where names differ.
func elide(text string, width int) string {
	letters := []rune(text)
	if len(letters) <= width {
		return text
	}
	head := (width - 2) / 3
	return string(letters[:head]) + ".." + string(letters[len(letters)-(width-2-head):])
}

package ui

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/onboard"
	"github.com/muster/muster/inventory"
)

// Onboarding tells what init wrote to a path. muster starts a command that uses that file.
func Onboarding(path, muster string, o *onboard.Outcome) string {
	var text strings.Builder
	for _, line := range o.Found {
		text.WriteString(inventory.Printable(line) + "\n")
	}
	if len(o.Open) > 0 {
		text.WriteString("\nTo look at:\n")
	}
	for _, item := range o.Open {
		text.WriteString("- " + hanging(item, "  ") + "\n")
	}
	if text.Len() > 0 {
		text.WriteString("\n")
	}
	next := "`" + muster + " plan`"
	if o.Compare != "" {
		next = "`" + inventory.Printable(o.Compare) + "` and " + next
	}
	fmt.Fprintf(&text, "Wrote %s. Hosts: %d; clusters: %d. Read it, then try %s.\n", path, len(o.Inventory.Hosts), len(o.Inventory.Clusters), next)
	if o.HasSteps {
		fmt.Fprintf(&text, "If the machines are configured already, `%s adopt` records that and runs nothing.\n", muster)
	}
	return strings.TrimPrefix(text.String(), "\n")
}

// Choose asks until it is given the number of a choice. An empty line is the first.
func Choose(in *bufio.Reader, out io.Writer, question string, choices []string) (int, error) {
	fmt.Fprintln(out, inventory.Printable(question))
	for i, choice := range choices {
		fmt.Fprintf(out, "  %d. %s\n", i+1, inventory.Printable(choice))
	}
	for {
		fmt.Fprintf(out, "Choose 1 to %d [1]: ", len(choices))
		line, err := in.ReadString('\n')
		if err != nil {
			fmt.Fprintln(out)
			return 0, errors.New("there was no answer, so nothing was written; --no-input asks nothing")
		}
		answer := strings.TrimSpace(line)
		if answer == "" {
			return 0, nil
		}
		if number, err := strconv.Atoi(answer); err == nil && number >= 1 && number <= len(choices) {
			return number - 1, nil
		}
	}
}

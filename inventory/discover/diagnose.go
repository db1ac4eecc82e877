package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// Diagnose explains why a snapshot gave no hosts: it says what the state does
// hold, and shows the configuration that would use it. It says most about a
// snapshot that was read with Keep.Survey. The text is indented lines, each
// ending in a newline, and holds no value from the state.
func Diagnose(snapshot *state.Snapshot) string {
	var report strings.Builder
	say := func(format string, args ...any) {
		report.WriteString(strings.TrimRight("  "+inventory.Printable(fmt.Sprintf(format, args...)), " ") + "\n")
	}
	switch {
	case snapshot.Planned != nil && len(snapshot.Types) == 0:
		say("This is a plan, and nothing in it exists yet. `muster plan FILE` previews it.")
	case len(snapshot.Types) == 0 && len(snapshot.Outputs) == 0:
		say("It holds no resources and no outputs: it was destroyed, or never applied.")
		say("If that is a surprise, check the workspace and the backend.")
	case len(snapshot.Types) > 0:
		say("Resources: %s.", abridge(typeCounts(snapshot)))
	}
	if found, err := Find(snapshot, Options{}); err == nil {
		for _, ignored := range found.Ignored[:min(len(found.Ignored), listed)] {
			say("%s is not listed: %s.", ignored.Resource, ignored.Reason)
		}
	}
	if len(snapshot.Outputs) > 0 {
		say("Outputs: %s.", abridge(outputNames(snapshot)))
	}
	suggestions := Suggest(snapshot)
	for _, suggestion := range suggestions[:min(len(suggestions), 3)] {
		say("")
		say("%s, put this in muster.hcl:", suggestion.When)
		say("")
		say("  inventory {")
		for _, line := range suggestion.Lines {
			say("    %s", line)
		}
		say("  }")
	}
	if len(suggestions) == 0 && (len(snapshot.Types) > 0 || len(snapshot.Outputs) > 0) {
		say("None of these is a machine or holds a host's address. To list hosts that")
		say("Terraform knows of, add an output with their IP addresses and apply.")
	}
	return report.String()
}

// Suggestion is configuration that might find hosts where none were found.
type Suggestion struct {
	// When is the start of a sentence that says when it applies.
	When string
	// Lines belong in the inventory block.
	Lines []string
}

// Suggest proposes machine blocks for unknown types that hold addresses, and
// outputs that would give hosts if they were named.
func Suggest(snapshot *state.Snapshot) []Suggestion {
	var suggestions []Suggestion
	known := knownTypes()
	types := sortedKeys(snapshot.Types)
	slices.SortStableFunc(types, func(a, b string) int { return machineLikeness(b) - machineLikeness(a) })
	for _, name := range types {
		attributes := slices.DeleteFunc(slices.Clone(snapshot.Types[name].AddressAttributes), isForeignAddress)
		if _, isKnown := known[name]; isKnown || len(attributes) == 0 || !isTraversal(name) || !isTraversal(attributes[0]) {
			continue
		}
		suggestions = append(suggestions, Suggestion{
			When:  fmt.Sprintf("%s has an address in %s. If these are machines", name, abridge(attributes)),
			Lines: []string{fmt.Sprintf("machine %q {", name), "  address = host.attributes." + attributes[0], "}"},
		})
	}
	for _, name := range sortedKeys(snapshot.Outputs) {
		if name == state.Nameless || !isTraversal(name) {
			continue
		}
		hosts, _ := newFinder(snapshot, Options{}).searchNamed(name)
		_, isInventory := inventoryText(snapshot.Outputs[name].Value)
		if !isInventory && !slices.ContainsFunc(hosts, (*Machine).hasAddress) {
			continue
		}
		when := fmt.Sprintf("The output %s is used only when it is named. If it lists your hosts, pass --output %s; or else", name, name)
		suggestions = append(suggestions, Suggestion{When: when, Lines: []string{fmt.Sprintf("output = %q", name)}})
	}
	return suggestions
}

// machineLikeness is 1 for a type whose name has a word such as "server".
func machineLikeness(resourceType string) int {
	for word := range words(resourceType) {
		if isGenericWord(word) {
			return 1
		}
	}
	return 0
}

// isTraversal reports whether text from a state can be pasted into HCL as it is.
func isTraversal(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r >= 0x80 || !isLetter(r) && !strings.ContainsRune("0123456789_-.[]", r)
	})
}

func typeCounts(snapshot *state.Snapshot) []string {
	var counts []string
	for _, name := range sortedKeys(snapshot.Types) {
		counts = append(counts, fmt.Sprintf("%d %s", snapshot.Types[name].Count, name))
	}
	return counts
}

func outputNames(snapshot *state.Snapshot) []string {
	var names []string
	for _, name := range sortedKeys(snapshot.Outputs) {
		switch {
		case name == state.Nameless:
			name = "one value without a name"
		case snapshot.Outputs[name].Sensitive:
			name += " (sensitive)"
		}
		names = append(names, name)
	}
	return names
}

// listed is how many items of a list a diagnosis shows.
const listed = 8

func abridge(items []string) string {
	if len(items) <= listed {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:listed], ", "), len(items)-listed)
}

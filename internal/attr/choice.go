package attr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
)

// Choice reads one of the allowed words.
func (r Reader) Choice(name, fallback string, allowed ...string) string {
	marked := r.Marked(name)
	if marked == nil {
		return fallback
	}
	text, ok := r.toText(name, inventory.Reveal(marked), Alternatives(allowed))
	if !ok || !r.checkChoice(name, text, secret.IsIn(marked), allowed) {
		return fallback
	}
	return text
}

// Choices reads a list of at least one of the allowed words.
func (r Reader) Choices(name string, fallback, allowed []string) []string {
	marked := r.Marked(name)
	texts := r.TextsOf(name, inventory.Reveal(marked))
	if texts == nil {
		return slices.Clone(fallback)
	}
	if len(texts) == 0 {
		r.Invalid(name, "must list at least one of %s", Alternatives(allowed))
	}
	for _, text := range texts {
		r.checkChoice(name, text, secret.IsIn(marked), allowed)
	}
	return texts
}

func (r Reader) checkChoice(name, text string, sensitive bool, allowed []string) bool {
	switch {
	case slices.Contains(allowed, text):
		return true
	case sensitive:
		r.Invalid(name, "must be %s", Alternatives(allowed))
	default:
		r.Reject(name, "Invalid value", "%s cannot be %q. %s", name, text, Suggest(text, allowed))
	}
	return false
}

// Suggest is a sentence that names the choice that was probably meant, or else
// all of them.
func Suggest(given string, choices []string) string {
	if len(choices) == 0 {
		return "There are none."
	}
	if meant := Nearest(given, choices); meant != "" {
		return fmt.Sprintf("Did you mean %q?", meant)
	}
	return "Expected " + Alternatives(choices) + "."
}

// Nearest is the choice that given is a misspelling of, or "".
func Nearest(given string, choices []string) string {
	given = strings.ToLower(given)
	best := ""
	bestDistance := min(3, len(given)/2+1)
	for _, choice := range choices {
		if distance := levenshtein.Distance(given, strings.ToLower(choice), nil); distance < bestDistance {
			best = choice
			bestDistance = distance
		}
	}
	return best
}

// Alternatives spells "a, b or c".
func Alternatives(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

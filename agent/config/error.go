package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Error is a mistake in a configuration. Its text names the file and the line,
// and quotes neither that line nor a sensitive value.
type Error struct{ message string }

func (e *Error) Error() string { return e.message }

func errorf(format string, args ...any) *Error { return &Error{fmt.Sprintf(format, args...)} }

// newError lists the problems in file order. The host, if any, is the one that
// the expressions were evaluated for.
func newError(diags hcl.Diagnostics, host *inventory.Host) *Error {
	offset := func(diag *hcl.Diagnostic) int {
		if diag.Subject == nil {
			return 0
		}
		return diag.Subject.Start.Byte
	}
	diags = slices.Clone(diags)
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int { return cmp.Compare(offset(a), offset(b)) })
	diags = slices.CompactFunc(diags, func(a, b *hcl.Diagnostic) bool { return a.Error() == b.Error() })
	return &Error{rules.Describe(diags, host).Error()}
}

func problem(at hcl.Range, summary, format string, args ...any) *hcl.Diagnostic {
	return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: &at}
}

// suggest names the choice that was probably meant, else all of them.
func suggest(given string, choices []string) string {
	if len(choices) == 0 {
		return "There are none."
	}
	if meant := nearest(given, choices); meant != "" {
		return fmt.Sprintf("Did you mean %q?", meant)
	}
	return "Expected " + alternatives(choices) + "."
}

func nearest(given string, choices []string) string {
	given = strings.ToLower(given)
	best, bestDistance := "", min(3, len(given)/2+1)
	for _, choice := range choices {
		if distance := levenshtein.Distance(given, strings.ToLower(choice), nil); distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	return best
}

func alternatives(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

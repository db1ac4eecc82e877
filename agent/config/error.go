package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Error is a mistake in a configuration. Its text names the file and the line,
// and quotes neither that line nor a sensitive value.
type Error struct{ message string }

func (e *Error) Error() string { return e.message }

func errorf(format string, args ...any) *Error { return &Error{fmt.Sprintf(format, args...)} }

// joinErrors makes one *Error of several, and nil of none.
func joinErrors(errs []error) error {
	if len(errs) == 0 {
		return nil
	}
	return &Error{errors.Join(errs...).Error()}
}

// newError lists the problems in file order. The host, if any, is the one that
// the expressions were evaluated for.
func newError(diags hcl.Diagnostics, host *inventory.Host) *Error {
	place := func(diag *hcl.Diagnostic) hcl.Range { return *cmp.Or(diag.Subject, &hcl.Range{}) }
	diags = slices.Clone(diags)
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(place(a).Filename, place(b).Filename), cmp.Compare(place(a).Start.Byte, place(b).Start.Byte))
	})
	diags = slices.CompactFunc(diags, func(a, b *hcl.Diagnostic) bool { return a.Error() == b.Error() })
	return &Error{rules.Describe(diags, host).Error()}
}

package config

import (
	"cmp"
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

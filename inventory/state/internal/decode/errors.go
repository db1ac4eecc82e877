package decode

import (
	"errors"
	"fmt"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/state/internal/scan"
)

// Advice that ends several messages.
const (
	WhatIsRead   = "give a state file, or what `terraform show -json` or `terraform output -json` prints"
	WhenComplete = "if Terraform is writing it, try again when it has finished"
)

var (
	// ErrIncomplete is state.ErrIncomplete.
	ErrIncomplete = errors.New("incomplete document")
	// ErrNotTerraform is a document of no known kind.
	ErrNotTerraform = errors.New("not a Terraform state, plan or output; " + WhatIsRead)
)

// Explain adds what to do to a scanner's error.
func Explain(err error) error {
	var fault *scan.Error
	switch {
	case !errors.As(err, &fault), errors.Is(err, textfile.ErrStrayByte):
		return err
	case errors.Is(err, scan.ErrCut):
		return CutShort(fault.Line)
	case errors.Is(err, limits.ErrDigits):
		return fmt.Errorf("%w; make it a string", err)
	case errors.Is(err, scan.ErrTooMany):
		return fmt.Errorf("%w; check that it is the right file, or split the state", err)
	}
	return fmt.Errorf("%w; use the document as Terraform wrote it", err)
}

// CutShort is the ErrIncomplete of a document that ends inside a value.
func CutShort(line int) error {
	return fmt.Errorf("%w: it is cut short at line %d; %s, or else fetch it again", ErrIncomplete, line, WhenComplete)
}

// TooLarge is the error for what exceeds a limit, in bytes.
func TooLarge(what string, limit int64) error {
	size := fmt.Sprintf("%d MiB", limit>>20)
	if limit >= 1<<30 {
		size = fmt.Sprintf("%d GiB", limit>>30)
	}
	return fmt.Errorf("%s is larger than the limit of %s; check that it is the right file", what, size)
}

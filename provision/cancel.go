package provision

import (
	"context"
	"fmt"
	"io"
)

// Cancel ends the job of a step that no Run follows, given its id and its last
// saved Progress. It does nothing for a step that has not started. The error is
// ErrOutcomeUnknown if the job had ended by itself, since only Run can judge that.
func Cancel(ctx context.Context, ex Executor, id string, progress Progress) error {
	if progress.Attempt == 0 {
		return nil
	}
	id = attemptID(id, progress.Attempt)
	if err := ex.Cancel(ctx, id); err != nil {
		return err
	}
	exit, err := ex.Attach(ctx, id, 0, io.Discard)
	if err == nil && !exit.Cancelled {
		return fmt.Errorf("%w: the job had ended by itself, with exit code %d, and nothing judged it", ErrOutcomeUnknown, exit.Code)
	}
	return nil
}

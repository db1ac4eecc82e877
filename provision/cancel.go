package provision

import "context"

// Cancel ends the job of a step that no Run follows, given its id and its last
// saved Progress. It does nothing for a step that has not started.
func Cancel(ctx context.Context, ex Executor, id string, progress Progress) error {
	if progress.Attempt == 0 {
		return nil
	}
	return ex.Cancel(ctx, attemptID(id, progress.Attempt))
}

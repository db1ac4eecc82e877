package provision

import (
	"context"
	"errors"
)

// Run takes a step to its end on one machine.
func Run(ctx context.Context, ex Executor, id string, step Step, tracker Tracker) (Result, error) {
	return Result{}, errors.ErrUnsupported
}

// Discard removes the folders of a step's attempts; step.Attempts is a safe count.
func Discard(ctx context.Context, ex Executor, id string, attempts int) error {
	return errors.ErrUnsupported
}

// Reboot runs step.Script (empty: the usual command, as root) and waits step.Timeout for a new boot id.
func Reboot(ctx context.Context, ex Executor, id string, step Step, tracker Tracker) error {
	return errors.ErrUnsupported
}

// Sync makes remoteDir hold the files of localDir.
func Sync(ctx context.Context, ex Executor, localDir, remoteDir string) error {
	return errors.ErrUnsupported
}

// Digest is a hash of the content of a local file or folder, as Sync sees it.
func Digest(path string) (string, error) { return "", errors.ErrUnsupported }

package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/wait"
)

const (
	defaultRebootTimeout = 10 * time.Minute
	bootPoll             = time.Second
	// bootPollLimit keeps a connection that died with the machine from using up the time.
	bootPollLimit = 20 * time.Second

	readBootID = `cat /proc/sys/kernel/random/boot_id 2>/dev/null || PATH=$PATH:/usr/sbin:/sbin sysctl -n kern.boottime`
	// The pause lets the answer to Start get out.
	usualReboot = `sleep 1; PATH=$PATH:/usr/sbin:/sbin; shutdown -r now || reboot`
)

// Reboot runs the step's Script, or else the usual command as root, and waits
// for the step's Timeout until the machine answers with a new boot id. Like
// Run, it can be called again with the saved Progress, and it sends the
// command once for each attempt.
func Reboot(ctx context.Context, ex Executor, id string, step Step, tracker Tracker) error {
	if step.Script == "" {
		step.Interpreter = "sh"
		step.Script = usualReboot
		step.User = cmp.Or(step.User, "root")
	}
	step.Timeout = cmp.Or(step.Timeout, defaultRebootTimeout)
	step.StoreResult = false
	resumed := tracker.Progress.Attempt > 0
	if !resumed {
		if err := wait.Sleep(ctx, step.PauseBefore); err != nil {
			return NotStarted(err)
		}
		boot, err := bootID(ctx, ex)
		if err != nil {
			return NotStarted(err)
		}
		tracker.Progress.BootID = boot
	}
	for number := max(1, tracker.Progress.Attempt); ; number++ {
		try := &attempt{ex: ex, id: attemptID(id, number), number: number, step: step, tracker: &tracker, mayHaveStarted: resumed}
		resumed = false
		mayRetry, err := try.reboot(ctx)
		if err == nil {
			return wait.Sleep(ctx, step.PauseAfter)
		}
		if !mayRetry || number >= step.Attempts {
			return err
		}
		if err := wait.Sleep(ctx, step.AttemptPause); err != nil {
			return err
		}
	}
}

func bootID(ctx context.Context, ex Executor) (string, error) {
	output, err := ex.Output(ctx, readBootID)
	if err != nil {
		return "", fmt.Errorf("reading the boot id: %w", err)
	}
	id := strings.TrimSpace(string(output))
	if id == "" {
		return "", errors.New("the machine has no boot id")
	}
	return id, nil
}

func (a *attempt) reboot(ctx context.Context) (mayRetry bool, err error) {
	oldBoot := a.tracker.Progress.BootID
	hasRebooted := func() (bool, error) {
		ctx, stop := context.WithTimeout(ctx, bootPollLimit)
		defer stop()
		boot, err := bootID(ctx, a.ex)
		return err == nil && boot != oldBoot, err
	}
	// After a crash the machine may have come back without the job's folder,
	// which is all that keeps Start from rebooting it again.
	if a.mayHaveStarted {
		if done, _ := hasRebooted(); done {
			return false, nil
		}
	}
	// A lost link is expected here, so the start is not sent again.
	a.step.Patience = time.Nanosecond
	if err := a.start(ctx); err != nil && !errors.Is(err, ErrOutcomeUnknown) {
		return false, err
	}

	following, stop := context.WithCancel(ctx)
	exits := make(chan Exit, 1)
	go func() {
		defer close(exits)
		if exit, err := a.follow(following); err == nil {
			exits <- exit
		}
	}()
	defer func() {
		stop()
		for range exits {
		}
	}()

	deadline := time.Now().Add(a.step.Timeout)
	for ended := exits; ; {
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case exit, ok := <-ended:
			ended = nil
			// A command that the shutdown itself killed has not failed.
			if ok && exit.Code >= 0 && exit.Code <= 128 {
				if err := a.judge(exit); err != nil {
					return !slices.Contains(a.step.HaltCodes, exit.Code), fmt.Errorf("the reboot command failed: %w", err)
				}
			}
		case <-time.After(bootPoll):
		}
		done, err := hasRebooted()
		switch {
		case done:
			return false, nil
		case time.Now().Before(deadline):
		case err != nil:
			return false, fmt.Errorf("the machine did not come back within %s: %w", a.step.Timeout, started{err})
		default:
			return true, fmt.Errorf("the machine did not reboot within %s: its boot id is unchanged", a.step.Timeout)
		}
	}
}

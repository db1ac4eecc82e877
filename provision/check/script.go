package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/muster/muster/provision"
)

// tidyLimit bounds the removal of a probe's job folders.
const tidyLimit = 10 * time.Second

// Script passes when a script does, by the rules of a step.
type Script struct {
	Step provision.Step
}

// Validate reports a mistake that no try could get past.
func (s Script) Validate() error {
	if strings.TrimSpace(s.Step.Script) == "" {
		return errors.New("script is empty, so it could never fail")
	}
	return nil
}

// Probe implements Probe.
func (s Script) Probe(ctx context.Context, from From) error {
	step := s.Step
	// A host that is gone is unhealthy now, and not worth minutes of waiting.
	step.Patience = cmp.Or(step.Patience, defaultTimeout)
	step.Env = map[string]string{}
	maps.Copy(step.Env, from.Env)
	maps.Copy(step.Env, s.Step.Env)

	// Nothing ever picks a probe up again, so it is stopped and not left running.
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() { stop(provision.ErrCancelled) })()

	id := "check-" + rand.Text()
	_, err := provision.Run(running, from.Executor, id, step, provision.Tracker{})
	if !errors.Is(err, provision.ErrNotStarted) {
		tidying, done := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
		defer done()
		// A folder that stays is pruned by age, and says nothing about health.
		_ = provision.Discard(tidying, from.Executor, id, step.Attempts)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("script: stopped before it ended: %w", context.Cause(ctx))
	}
	return fmt.Errorf("script: %w", err)
}

package check

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

const (
	// keptOutput and shownLines bound what a failure quotes of a script's output.
	keptOutput = 16 << 10
	shownLines = 3
	// tidyLimit bounds the removal of a probe's job folders.
	tidyLimit = 10 * time.Second
)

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
	step.Env = map[string]string{}
	maps.Copy(step.Env, from.Env)
	maps.Copy(step.Env, s.Step.Env)

	// Nothing ever picks a probe up again, so it is stopped and not left running.
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() { stop(provision.ErrCancelled) })()

	id, output := "check-"+rand.Text(), &tail{}
	_, err := provision.Run(running, from.Executor, id, step, provision.Tracker{Output: func(int) io.Writer {
		output.text = output.text[:0]
		return output
	}})
	if !errors.Is(err, provision.ErrNotStarted) {
		tidying, done := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
		defer done()
		// A folder that stays is pruned by age, and says nothing about health.
		_ = provision.Discard(tidying, from.Executor, id, max(step.Attempts, 1))
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("script: stopped before it ended: %w", context.Cause(ctx))
	case output.lastLines() == "" || strings.Contains(err.Error(), output.lastLines()):
		return fmt.Errorf("script: %w", err)
	}
	return fmt.Errorf("script: %w: %s", err, output.lastLines())
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	if extra := len(t.text) - keptOutput; extra > 0 {
		t.text = append(t.text[:0], t.text[extra:]...)
	}
	return len(p), nil
}

// lastLines never cuts a line short, so that a secret in it can still be masked.
func (t *tail) lastLines() string {
	lines := strings.FieldsFunc(string(t.text), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(t.text) == keptOutput && len(lines) > 0 {
		lines = lines[1:]
	}
	return inventory.Printable(strings.Join(lines[max(0, len(lines)-shownLines):], "; "))
}

package shell

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/provision"
)

// The log is asked for often while it grows, and seldom while it does not.
// The job's end is not polled for: the host reports it.
const (
	briskPoll = 100 * time.Millisecond
	idlePoll  = 800 * time.Millisecond
)

// Attach implements provision.Executor.
func (m Machine) Attach(ctx context.Context, id string, offset int64, output io.Writer) (provision.Exit, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	log := &logWriter{ctx: ctx, to: output, abort: abort}

	ended := make(chan struct{})
	sawEnd := false
	report := &capped{limit: provision.MaxResult + 16*maxMessage, watch: func(said []byte) {
		if !sawEnd && bytes.Contains(said, []byte("muster:ended\n")) {
			sawEnd = true
			close(ended)
		}
	}}

	commands, send := io.Pipe()
	var prompter sync.WaitGroup
	prompter.Go(func() {
		defer send.Close()
		command := m.wrap(InFolder(m, id) + fmt.Sprintf("attach %d", offset))
		pauses := wait.Doubling(briskPoll, idlePoll)
		for {
			if _, err := io.WriteString(send, command); err != nil {
				return
			}
			if log.grew.Swap(false) {
				pauses.Reset()
			}
			select {
			case <-ctx.Done():
				return
			case <-ended:
				fmt.Fprintf(send, "finish %d\n", provision.MaxResult)
				return
			case <-time.After(pauses.NextBackOff()):
				command = "copy_log\n"
			}
		}
	})
	code, err := m.open(ctx, commands, log, report)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	abort(nil)
	commands.Close()
	prompter.Wait()
	if err != nil {
		return provision.Exit{}, err
	}
	return parseOutcome(code, report.bytes())
}

func parseOutcome(code int, report []byte) (provision.Exit, error) {
	complaint, rest, found := bytes.Cut(report, []byte("muster:outcome "))
	if code < 0 {
		return provision.Exit{}, fmt.Errorf("%w: the shell that read the job's output was killed", provision.ErrLinkLost)
	}
	if code != 0 || !found {
		return provision.Exit{}, fmt.Errorf("reading the job's output: %w", &provision.ScriptError{Code: code, Stderr: string(complaint)})
	}
	line, stdout, _ := bytes.Cut(rest, []byte("\n"))
	outcome, incomplete := strings.CutSuffix(string(line), ".incomplete")
	exit := provision.Exit{Code: -1, Stdout: stdout, OutputLost: incomplete}
	switch outcome {
	case "none":
		return provision.Exit{}, provision.ErrNoJob
	case "timeout":
		exit.TimedOut = true
	case "cancel":
		exit.Cancelled = true
	default:
		number, err := strconv.Atoi(outcome)
		if err != nil {
			return provision.Exit{}, provision.ErrJobLost
		}
		exit.Code = number
	}
	return exit, nil
}

// logWriter ends the session when the output cannot be written, or is no longer wanted.
type logWriter struct {
	ctx   context.Context
	to    io.Writer
	abort func(error)
	grew  atomic.Bool
}

func (w *logWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	w.grew.Store(true)
	n, err := w.to.Write(p)
	if err != nil {
		w.abort(err)
	}
	return n, err
}

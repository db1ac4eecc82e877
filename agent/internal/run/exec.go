package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/redact"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// Command is a program to run on some hosts, outside any step.
type Command struct {
	Pipeline *config.Pipeline
	Journal  *journal.Journal
	Secrets  *redact.Secrets
	// On runs it on one host, as hosts.Session.Exec does.
	On        func(context.Context, *inventory.Host, []string, io.Writer) (int, error)
	Hosts     []*inventory.Host
	Arguments []string
	Parallel  int
	// By is who asks.
	By string
}

// Answer is what a Command did on one host. Its texts are masked.
type Answer struct {
	Host   string
	Output string
	// ExitCode is that of ssh's own failures when the command has none.
	ExitCode int
	// Problem is then why.
	Problem string
}

const noExitCode = 255

// Exec records the command, runs it, and records how it ended. The run is nil if it was not started.
func Exec(ctx context.Context, command Command) (*plan.Run, []Answer, error) {
	line := command.Line()
	step := &plan.RunStep{Work: plan.Work{Step: plan.Exec, Reason: line}, Type: plan.Exec, Result: plan.Running, Started: time.Now()}
	for _, host := range command.Hosts {
		step.Tasks = append(step.Tasks, &plan.Task{Target: host.Name, Result: plan.Running})
	}
	run := &plan.Run{Kind: plan.ManualRun, Events: []string{plan.Exec}, Steps: []*plan.RunStep{step}, By: command.By}
	record, err := command.Journal.Commands().Begin(run, step.Started)
	if err != nil {
		return nil, nil, err
	}
	unlogged := record.Append(journal.Origin{Step: plan.Exec}, strings.Split(line, "\n")...)

	var mu sync.Mutex
	answers := make([]Answer, len(command.Hosts))
	places := make([]int, len(answers))
	for i := range places {
		places[i] = i
	}
	forEach(places, cmp.Or(command.Parallel, defaultParallel), func(i int) {
		answers[i] = command.ask(ctx, command.Hosts[i], step.Tasks[i])
		if answers[i].Output == "" {
			return
		}
		origin := journal.Origin{Step: plan.Exec, Host: answers[i].Host, Stream: streamName(0, step.Tasks[i], 1)}
		err := record.Append(origin, strings.Split(strings.TrimSuffix(answers[i].Output, "\n"), "\n")...)
		mu.Lock()
		defer mu.Unlock()
		unlogged = cmp.Or(unlogged, err)
	})
	endCommand(run)
	return run, answers, cmp.Or(record.End(run, retentionOf(command.Pipeline)), unlogged)
}

// Line is the command as a shell would take it, with its secrets masked.
func (c Command) Line() string {
	masked := make([]string, len(c.Arguments))
	for i, argument := range c.Arguments {
		masked[i] = c.Secrets.All.Hide(argument)
	}
	return sshargs.Join(masked)
}

func (c Command) ask(ctx context.Context, host *inventory.Host, task *plan.Task) Answer {
	output := &head{room: int(c.Pipeline.LogLimit) + secret.Reach}
	code, err := c.On(ctx, host, c.Arguments, output)
	answer := Answer{Host: host.Name, Output: output.masked(&c.Secrets.All), ExitCode: code}
	task.Result = plan.Failed
	switch {
	case errors.Is(err, provision.ErrNotStarted):
		answer.Problem = "not started: " + err.Error()
	case err != nil:
		task.Result = plan.Unknown
		answer.Problem = "it may still be running: " + err.Error()
	case code < 0:
		answer.Problem = "a signal ended it"
	case code > 0:
		task.Message = fmt.Sprintf("exit code %d", code)
	default:
		task.Result = plan.Passed
	}
	if answer.Problem != "" {
		answer.ExitCode = noExitCode
		answer.Problem = c.Secrets.All.Hide(answer.Problem)
		task.Message = answer.Problem
	}
	return answer
}

func endCommand(run *plan.Run) {
	step := run.Steps[0]
	var failed []string
	for _, task := range step.Tasks {
		if task.Result != plan.Passed {
			failed = append(failed, task.Target)
		}
	}
	step.Result = plan.Passed
	if len(failed) > 0 {
		step.Result = plan.Failed
		run.Error = "the command did not pass on " + plan.Summarise(failed)
	}
	if step.HasTask(plan.Unknown) {
		step.Result = plan.Unknown
	}
	step.Ended = time.Now()
	run.Ended = step.Ended
	run.Result = step.Result
}

// head keeps the start of an output.
type head struct {
	text strings.Builder
	room int
	cut  bool
}

func (h *head) Write(data []byte) (int, error) {
	fits := min(len(data), h.room-h.text.Len())
	h.text.Write(data[:fits])
	h.cut = h.cut || fits < len(data)
	return len(data), nil
}

// masked ends a text that was cut early enough for a secret there to be whole.
func (h *head) masked(secrets *secret.Masker) string {
	text := h.text.String()
	if !h.cut {
		return secrets.Hide(text)
	}
	return secrets.HideIn(text, []secret.Span{{End: len(text) - secret.Reach}})[0] + "\n[muster: the rest is beyond log_limit]\n"
}

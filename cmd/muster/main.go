// Muster turns Terraform state into an Ansible inventory, and keeps the
// machines in it configured and checked.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/source"
)

const (
	exitFailed = 1
	exitUsage  = 2
	exitHeld   = 3
	exitDiffer = 4
)

func main() {
	a := &app{program: os.Args[0], stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := newRootCommand(a)
	root.SetArgs(withLongCheck(root, os.Args[1:]))
	a.guardActionsLog(root, os.Args[1:])
	err := root.ExecuteContext(context.Background())
	a.flushNotifications()
	if a.releaseLoan != nil {
		a.releaseLoan()
	}
	if err != nil {
		printError(a.stderr, err)
		os.Exit(exitCode(err))
	}
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// heldError is for a plan that a guard holds. It gives exit code 3.
type heldError struct{ error }

func (e heldError) Unwrap() error { return e.error }

// remoteExit carries the exit code of a command that muster ran for the user.
type remoteExit int

func (e remoteExit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// severalErrors are the failures of several pipelines or workspaces.
type severalErrors []error

func (e severalErrors) Error() string { return errors.Join(e...).Error() }

func exitCode(err error) int {
	if several, ok := errors.AsType[severalErrors](err); ok {
		return worstExitCode(several)
	}
	if code, ok := errors.AsType[remoteExit](err); ok {
		return int(code)
	}
	// A command that only reads exits 3 for a locked state, and fails for one that is
	// missing or cut short. Commands that act return a WaitingError for all three.
	if wait, ok := errors.AsType[*desired.WaitError](err); ok && wait.Locked {
		return exitHeld
	}
	switch {
	case errors.Is(err, errDifferent):
		return exitDiffer
	case is[heldError](err), is[*agent.HeldError](err), is[*agent.WaitingError](err):
		return exitHeld
	case is[usageError](err), errors.Is(err, agent.ErrInvalid), is[*config.Error](err), is[*rules.Error](err), is[*source.SpecError](err):
		return exitUsage
	}
	return exitFailed
}

// worstExitCode never lets a hold, which a CI job may allow, hide a failure.
func worstExitCode(errs []error) int {
	worst := exitHeld
	for _, err := range errs {
		worst = min(worst, exitCode(err))
	}
	return worst
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// printError prints an error, which may quote text from a state or a host.
func printError(w io.Writer, err error) {
	if several, ok := errors.AsType[severalErrors](err); ok {
		for _, err := range several {
			printError(w, err)
		}
	} else if !is[remoteExit](err) && !errors.Is(err, errDifferent) {
		fmt.Fprintf(w, "muster: %s\n", ui.PrintableLines(err.Error()))
	}
}

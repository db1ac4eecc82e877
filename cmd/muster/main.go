// Muster turns Terraform state into an Ansible inventory, and keeps the
// machines in it configured and checked.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
)

const (
	exitFailed = 1
	exitUsage  = 2
	exitHeld   = 3
)

func main() {
	a := &app{program: os.Args[0], stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := newRootCommand(a)
	root.SetArgs(os.Args[1:])
	if err := root.ExecuteContext(context.Background()); err != nil {
		report(os.Stderr, err)
		os.Exit(exitCode(err))
	}
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// heldError means that nothing is wrong, but a guard or the source says not yet.
type heldError struct{ error }

func (e heldError) Unwrap() error { return e.error }

// remoteExit carries the exit code of a command that muster ran for the user.
type remoteExit int

func (e remoteExit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func exitCode(err error) int {
	if code, ok := errors.AsType[remoteExit](err); ok {
		return int(code)
	}
	switch {
	case is[heldError](err):
		return exitHeld
	case is[usageError](err), is[*config.Error](err):
		return exitUsage
	}
	return exitFailed
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// report prints an error, which may quote text from a state or a host.
func report(w io.Writer, err error) {
	if is[remoteExit](err) {
		return
	}
	fmt.Fprintf(w, "muster: %s\n", printableLines(strings.TrimRight(err.Error(), "\n")))
}

// printableLines is inventory.Printable for text that keeps its line breaks.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = inventory.Printable(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

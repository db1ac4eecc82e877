package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/loan"
	"github.com/muster/muster/internal/filekind"
)

// describeProcess is the part of a loan that no reload changes. Call it before anything
// makes files, since the umask can be read only by setting it.
func (a *app) describeProcess() loan.Loan {
	umask := syscall.Umask(0o077)
	syscall.Umask(umask)
	source := os.Getenv("MUSTER_SOURCE")
	if filekind.Exists(source) {
		source = absolute(source)
	}
	described := loan.Loan{
		Env: loan.Environ(), Dir: absolute("."), Umask: umask, StateDir: a.ownStateDir(),
		Source: source, Pipeline: a.pipelineName, Workspace: a.workspace,
	}
	if path := a.ownConfig(); path != "" {
		described.Config = absolute(path)
	}
	return described
}

// lend lets commands work as the service does, until stop is called. The service
// can do without.
func (s *server) lend(process loan.Loan) (stop func()) {
	program, _ := os.Executable()
	started, _ := os.Stat(program)
	lender, err := loan.Lend(process.StateDir, func() loan.Loan {
		described := process
		for _, r := range s.service.Reconcilers() {
			p := r.Pipeline()
			file := loan.File{Pipeline: p.Name, Path: p.Path, Digest: p.Digest}
			if !slices.Contains(described.Files, file) {
				described.Files = append(described.Files, file)
			}
		}
		// A running binary cannot be written to, so a new one is another file.
		now, err := os.Stat(program)
		described.ProgramReplaced = started != nil && err == nil && !os.SameFile(started, now)
		return described
	})
	if err != nil {
		s.log.Warn("commands cannot borrow the service's environment", "error", err)
		return func() {}
	}
	return lender.Close
}

// newLendCommand is what loan.FromUnit has systemd run in place of serve, with its flags.
func newLendCommand(a *app) *cobra.Command {
	cmd := newServeCommand(a)
	cmd.Use = loan.Command
	cmd.Short = "Lend the environment to one command, and serve nothing"
	cmd.Hidden = true
	cmd.RunE = func(*cobra.Command, []string) error {
		process := a.describeProcess()
		// In the state directory, other commands would come to rely on it.
		private, err := os.MkdirTemp("", "muster-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(private)
		lender, err := loan.Lend(private, func() loan.Loan { return process })
		if err != nil {
			return err
		}
		defer lender.Close()
		fmt.Fprintln(a.stdout, lender.Path)
		_, err = io.Copy(io.Discard, a.stdin)
		return err
	}
	return cmd
}

package main

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
)

func newShellCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell [-- COMMAND...]",
		Short: "Open a shell in which ansible and ssh reach the hosts",
		Long: `Starts your shell, or a command, on this machine. In it, plain ansible,
ansible-playbook, ssh, scp and sftp have the pipeline's inventory, routes, keys, pinned
host keys, Vault password and collections. The exit code is the command's.

The keys are in a private folder, which is removed when it ends. Nothing that is done
there is in the journal, and no lock or pause holds it back.`,
		Example: `  muster shell
  muster shell -- ansible all -m ping
  muster shell -- scp web-1:/var/log/syslog .`,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.openOne(stdinIsNoState, a.showWarnings)
			if err != nil {
				return err
			}
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			bench, err := r.Workbench(cmd.Context(), dir)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				args = []string{loginShell()}
				a.tell("%s: ansible and ssh reach its hosts until you leave this shell.", titleOf(r))
			}
			return cmp.Or(a.runInForeground(slices.Concat(bench.Command, args)), bench.Close())
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// loginShell passes over the one that a service's account has.
func loginShell() string {
	shell := os.Getenv("SHELL")
	if name := filepath.Base(shell); shell == "" || name == "nologin" || name == "false" {
		return "/bin/sh"
	}
	return shell
}

// runInForeground leaves Ctrl-C to the command, which the terminal has told too, and
// passes a termination on.
func (a *app) runInForeground(words []string) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	command := exec.Command(words[0], words[1:]...)
	command.Stdin = a.stdin
	command.Stdout = a.stdout
	command.Stderr = a.stderr
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case received := <-signals:
			if received == syscall.SIGTERM || received == syscall.SIGHUP {
				// This fails only if the command has just ended.
				_ = command.Process.Signal(received)
			}
		case err := <-ended:
			return asRemoteExit(err)
		}
	}
}

// asRemoteExit gives a command that a signal has ended the code that a shell would.
func asRemoteExit(err error) error {
	exited, hasCode := errors.AsType[*exec.ExitError](err)
	if !hasCode {
		return err
	}
	if status, known := exited.Sys().(syscall.WaitStatus); known && status.Signaled() {
		return remoteExit(128 + int(status.Signal()))
	}
	return remoteExit(exited.ExitCode())
}

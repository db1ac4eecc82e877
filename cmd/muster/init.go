package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/onboard"
	"github.com/muster/muster/internal/urlsecret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/templates"
)

func newInitCommand(a *app) *cobra.Command {
	var overrides rules.Overrides
	var noInput bool
	command := &cobra.Command{
		Use:   "init [SOURCE]",
		Short: "Write a commented muster.hcl that fits the repository",
		Long: `Read the repository and write a commented muster.hcl for it, or the file that -c
names. It never overwrites a file.

It finds the Terraform states and their environments, ansible.cfg, today's
inventory and its variables, the requirements, the Vault password file and the
playbooks to run. It lists each hosts: pattern that would match nothing. On a
terminal it asks where it cannot tell. If it finds no state it writes nothing,
and the exit code is 1.

With an installer's preset, the file has the steps that install the cluster, add
hosts and remove them, and the checks of its health.`,
		Example: `  muster init
  muster init ../terraform --preset kubespray`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usagef("init takes one source; add a source block to the file for each of the others")
			}
			return runInit(command.Context(), a, overrides, noInput, args)
		},
	}
	command.Flags().StringVar(&overrides.Preset, "preset", "", "write the steps for `NAME`: "+strings.Join(templates.Presets(), ", "))
	command.Flags().StringVar(&overrides.Output, "output", "", "take the hosts from the output `NAME` alone")
	command.Flags().BoolVar(&noInput, "no-input", false, "ask nothing, even on a terminal")
	return command
}

func runInit(ctx context.Context, a *app, overrides rules.Overrides, noInput bool, args []string) error {
	path := cmp.Or(a.namedConfig(), ".")
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, cmp.Or(a.pipelineName, "muster")+".hcl")
	}
	exists := fmt.Errorf("%s exists, and init never overwrites; move it away, or name another file with -c", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	here, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("find the current directory: %w", err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	stdin := bufio.NewReader(a.stdin)
	options := onboard.Options{
		Here: here, Dir: dir, Source: a.sourceToInit(args, stdin), Workspace: a.workspace, Preset: overrides.Preset, Output: overrides.Output,
		Muster: "muster",
	}
	if path != defaultConfig {
		options.Muster = shellquote.Join("muster", "-c", path)
	}
	if !noInput && ui.IsTerminal(a.stdin) && ui.IsTerminal(a.stderr) {
		options.Ask = func(question string, choices []string) (int, error) {
			return ui.Choose(stdin, a.stderr, question, choices)
		}
	}
	engine := initEngine{here: here, path: path, overrides: overrides, stdin: stdin}
	if public, err := urlsecret.Remove(options.Source); err == nil && strings.Contains(options.Source, "://") && public != options.Source {
		engine.sources = []string{options.Source}
		a.warn("the credentials in the source's URL were not written; give them in the backend's environment variables, or keep the URL in MUSTER_SOURCE")
	}
	outcome, err := onboard.Run(ctx, engine, options)
	if err != nil {
		return err
	}
	err = createFile(path, outcome.Text)
	if errors.Is(err, fs.ErrExist) {
		return exists
	}
	if err != nil {
		return err
	}
	for _, warning := range outcome.Warnings {
		a.warn(warning)
	}
	fmt.Fprint(a.stderr, ui.Onboarding(inventory.Printable(path), options.Muster, outcome))
	return nil
}

// sourceToInit is empty when nothing names a source.
func (a *app) sourceToInit(args []string, stdin *bufio.Reader) string {
	if sources := a.sources(args); sources != nil {
		return sources[0]
	}
	if info, err := a.stdin.Stat(); err == nil && info.Mode()&fs.ModeCharDevice == 0 {
		// Only a pipe with content counts, since CI systems give every command an empty one.
		if _, err := stdin.Peek(1); err == nil {
			return "-"
		}
	}
	return ""
}

// createFile fails if the path exists, and leaves no partial file behind.
func createFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	err = errors.Join(err, file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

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

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/internal/urlsecret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/templates"
)

func newInitCommand(a *app) *cobra.Command {
	var overrides rules.Overrides
	command := &cobra.Command{
		Use:   "init [SOURCE]",
		Short: "Write a commented muster.hcl that fits the state",
		Long: `Read the state and write a commented muster.hcl for it, or the file that -c
names. It never overwrites a file.

With an installer's preset, the file also has the steps that install the
cluster, add hosts and remove them, and the checks of its health.`,
		Example: `  muster init
  muster init ../terraform --preset kubespray`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usagef("init takes one source; add a source block to the file for each of the others")
			}
			return runInit(command.Context(), a, overrides, args)
		},
	}
	command.Flags().StringVar(&overrides.Preset, "preset", "", "write the steps for `NAME`: "+strings.Join(templates.Presets(), ", "))
	command.Flags().StringVar(&overrides.Output, "output", "", "take the hosts from the output `NAME` alone")
	return command
}

func runInit(ctx context.Context, a *app, overrides rules.Overrides, args []string) error {
	path := cmp.Or(a.namedConfig(), ".")
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, cmp.Or(a.pipelineName, "muster")+".hcl")
	}
	exists := fmt.Errorf("%s exists, and init never overwrites; move it away, or name another file with -c", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	starter, err := a.newStarter(ctx, overrides, a.sources(args), filepath.Dir(path))
	if err != nil {
		return err
	}
	text, err := starter.Text()
	if err != nil {
		return err
	}
	err = createFile(path, text)
	if errors.Is(err, fs.ErrExist) {
		return exists
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Wrote %s. Hosts: %d; clusters: %d. Read it, then try `muster plan`.\n",
		inventory.Printable(path), len(starter.Inventory.Hosts), len(starter.Inventory.Clusters))
	return nil
}

// newStarter reads the state, and describes a configuration for it that will be written in dir.
func (a *app) newStarter(ctx context.Context, overrides rules.Overrides, sources []string, dir string) (*templates.Starter, error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the current directory: %w", err)
	}
	starter := &templates.Starter{
		SourceName: "terraform", Workspace: a.workspace, Preset: overrides.Preset, Output: overrides.Output, Inventory: &inventory.Inventory{},
	}
	from := "."
	stdin := bufio.NewReader(a.stdin)
	if sources != nil {
		from = sources[0]
	} else if info, err := a.stdin.Stat(); err == nil && info.Mode()&fs.ModeCharDevice == 0 {
		// Only a pipe with content counts, since CI systems give every command an empty one.
		if _, err := stdin.Peek(1); err == nil {
			from = "-"
		}
	}
	state, result, err := inspectSources(ctx, target{config.Empty(here), a.workspace}, overrides, []string{from}, stdin)
	if wait, waiting := errors.AsType[*desired.WaitError](err); waiting && wait.Missing && isFolder(from) {
		// People write the configuration before their first apply, too.
		a.warn(wait.Reason)
		starter.From, err = a.sourceSetting(from, dir)
		return starter, err
	}
	if err != nil {
		return nil, err
	}

	for _, warning := range result.Warnings {
		a.warn(warning)
	}
	if err := result.Check(); err != nil {
		a.warn(err.Error())
	}
	source := state.Sources[0]
	if hclsyntax.ValidIdentifier(source.Name) {
		starter.SourceName = source.Name
	}
	starter.Inventory = result.Inventory
	if len(result.Machines)+len(result.Inventory.Clusters) == 0 {
		starter.Suggestions = discover.Suggest(source.Snapshot)
	}
	if from == "-" {
		return starter, nil
	}
	starter.From, err = a.sourceSetting(from, dir)
	return starter, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// sourceSetting turns a source argument into the `from` of a file in dir. That file
// is likely to be committed, so it gets no credentials.
func (a *app) sourceSetting(from, dir string) (string, error) {
	if strings.Contains(from, "://") {
		public, err := urlsecret.Remove(from)
		if err != nil {
			return "", fmt.Errorf("the source is %w", err)
		}
		if public != from {
			a.warn("the credentials in the source's URL were not written; give them in the backend's environment variables, or keep the URL in MUSTER_SOURCE")
		}
		return public, nil
	}
	if filepath.IsAbs(from) {
		return from, nil
	}
	source, err := filepath.Abs(from)
	if err != nil {
		return "", err
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.Rel(dir, source)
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

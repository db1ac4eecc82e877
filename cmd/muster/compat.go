package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// addCompatibility makes muster a stand-in for adammck/terraform-inventory:
// wholly when it is called by that name, and otherwise through --inventory.
func addCompatibility(a *app, root *cobra.Command) {
	if filepath.Base(a.program) == rules.LegacyPreset {
		root.ResetCommands()
		root.DisableFlagParsing = true
		root.CompletionOptions.DisableDefaultCmd = true
		root.RunE = func(cmd *cobra.Command, args []string) error { return a.runAsLegacy(cmd.Context(), args) }
		return
	}
	ini := root.Flags().Bool("inventory", false, "print INI with terraform-inventory's groups, as that tool does")
	otherwise := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*ini || root.Flags().Changed("list") {
			return otherwise(cmd, args)
		}
		return a.renderLegacy(cmd.Context(), args)
	}
}

// runAsLegacy has that tool's flags, which take one dash or two, and its exit codes.
func (a *app) runAsLegacy(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet(rules.LegacyPreset, flag.ContinueOnError)
	flags.SetOutput(a.stderr)
	showVersion := flags.Bool("version", false, "print the version")
	list := flags.Bool("list", false, "print the inventory as JSON")
	ini := flags.Bool("inventory", false, "print the inventory as INI")
	host := flags.String("host", "", "print the variables of the host with this `name`")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return nil
	case err != nil:
		// The flag package has said what is wrong.
		return remoteExit(exitUsage)
	case *showVersion:
		_, err := fmt.Fprintf(a.stdout, "%s version %s (muster)\n", a.program, version())
		return err
	case *ini && !*list:
		return a.renderLegacy(ctx, flags.Args())
	case !*list && *host == "":
		return errors.New("give one of --list, --inventory and --host NAME")
	}
	request := scriptRequest{overrides: rules.Overrides{Preset: rules.LegacyPreset}, args: flags.Args()}
	if !*list {
		request.host = *host
	}
	answer, err := a.answerScript(ctx, request)
	if err != nil {
		return err
	}
	if _, err := a.stdout.Write(answer); err != nil {
		return err
	}
	// That tool fails on an unknown host. A known one has at least ansible_host.
	if string(bytes.TrimSpace(answer)) == "{}" {
		return fmt.Errorf("there is no host %s", inventory.Printable(*host))
	}
	return nil
}

func (a *app) renderLegacy(ctx context.Context, args []string) error {
	a.findConfigByLink()
	return a.render(ctx, renderOptions{format: "ini", overrides: rules.Overrides{Preset: rules.LegacyPreset}}, args)
}

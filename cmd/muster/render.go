package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/templates"
)

// renderOptions say which inventory to make, and in which form.
type renderOptions struct {
	overrides      rules.Overrides
	format, file   string
	json           bool
	noJump, strict bool
	wait           time.Duration
}

// knownHostsFormat is made from the journal, and the other formats from the state.
const knownHostsFormat = "known-hosts"

func renderFormats() []string { return append(format.Names(), knownHostsFormat) }

func newRenderCommand(a *app) *cobra.Command {
	var options renderOptions
	cmd := &cobra.Command{
		Use:   "render [SOURCE...]",
		Short: "Print the Ansible inventory",
		Long: `Print the inventory of the machines in a state. It needs no configuration.

A SOURCE is a Terraform directory, a state file, a URL, or - for standard input.
Several are merged into one inventory. With none, the source is $MUSTER_SOURCE,
else the configuration's, else piped standard input, else the current directory.

The inventory is checked before a byte is written. With a preset, what the
installer would refuse is refused here.

The format known-hosts has the host keys that the journal has pinned.`,
		Example: `  terraform output -json | muster render > hosts.ini
  muster render --preset openshift-3.9 terraform.tfstate
  muster render --format ssh-config -o ssh.cfg ../terraform`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.json {
				if cmd.Flags().Changed("format") && options.format != "json" {
					return usagef("--json and --format %s contradict each other", options.format)
				}
				options.format = "json"
			}
			return a.render(cmd.Context(), options, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.format, "format", "ini", "`name` of the format: "+strings.Join(renderFormats(), ", "))
	flags.BoolVar(&options.json, "json", false, "the same as --format json")
	flags.StringVar(&options.overrides.Preset, "preset", "", "`name` of a preset: "+strings.Join(templates.Presets(), ", "))
	flags.StringVar(&options.overrides.Template, "template", "", "lay the inventory out by this `file`, in Terraform's templatefile syntax")
	flags.StringVar(&options.overrides.Address, "address", "", "the `kind` of address to prefer: private or public")
	flags.StringVar(&options.overrides.Output, "output", "", "take the hosts from the Terraform output with this `name`")
	flags.BoolVar(&options.noJump, "no-jump", false, "write no routes, as for use on the bastion")
	flags.BoolVar(&options.strict, "strict", false, "fail on any warning, such as a machine with no address")
	flags.DurationVar(&options.wait, "wait", 0, "wait this `long` for a state that is locked or not there yet")
	flags.StringVarP(&options.file, "out", "o", "", "write this `file` atomically, and leave it alone if it would not change")
	for flag, choices := range map[string][]string{"format": renderFormats(), "preset": templates.Presets(), "address": {"private", "public"}} {
		// This fails only for a flag that does not exist.
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	return cmd
}

func (a *app) render(ctx context.Context, options renderOptions, args []string) error {
	if !slices.Contains(renderFormats(), options.format) {
		return usagef("there is no format %q; choose from %s", options.format, strings.Join(renderFormats(), ", "))
	}
	if options.format == knownHostsFormat {
		return a.renderKnownHosts(options, args)
	}
	r, err := a.startReading(options.overrides, args, stateFromStdin)
	if err != nil {
		return err
	}
	state, err := a.readState(ctx, r, options.wait)
	if err != nil {
		return err
	}
	document, err := state.Render(desired.RenderOptions{Format: options.format, NoJump: options.noJump, Strict: options.strict})
	if err != nil {
		return err
	}
	for _, warning := range document.Warnings {
		a.warn(warning)
	}
	for _, note := range document.Notes {
		a.tell("muster: note: %s", note)
	}
	content, err := document.Encode()
	if err != nil {
		return err
	}
	return a.output(options.file, content, document.HoldsSecrets())
}

func (a *app) renderKnownHosts(options renderOptions, args []string) error {
	t, err := a.targetToRead()
	if err != nil {
		return err
	}
	reconciler, err := a.openToRead(t, args)
	if err != nil {
		return err
	}
	content, err := reconciler.KnownHosts()
	if err != nil {
		return err
	}
	if len(content) == 0 {
		const none = "no host key is pinned yet; `muster apply` and `muster ssh` pin the keys of the hosts that they reach"
		if options.strict {
			return errors.New(none)
		}
		a.warn(none)
	}
	return a.output(options.file, content, false)
}

// output writes to the file that -o names, or else to standard output.
func (a *app) output(file string, content []byte, private bool) error {
	if file == "" || file == "-" {
		_, err := a.stdout.Write(content)
		return err
	}
	return atomicfile.WriteIfChanged(file, content, private)
}

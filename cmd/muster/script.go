package main

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// scriptRequest is one call by Ansible's script protocol.
type scriptRequest struct {
	// host is empty for --list.
	host      string
	overrides rules.Overrides
	noJump    bool
	args      []string
}

// addScriptProtocol gives the root command --list and --host. It wraps
// root.RunE, which handles whatever is not Ansible's script protocol.
func addScriptProtocol(a *app, root *cobra.Command) {
	var request scriptRequest
	var list bool
	flags := root.Flags()
	flags.BoolVar(&list, "list", false, "print the inventory as a dynamic inventory script does")
	flags.StringVar(&request.host, "host", "", "print the variables of the host with this `name`, as such a script does")
	flags.StringVar(&request.overrides.Preset, "preset", "", "`name` of a preset, for --list and --host")
	flags.StringVar(&request.overrides.Address, "address", "", "the `kind` of address to prefer, for --list and --host: private or public")
	flags.StringVar(&request.overrides.Output, "output", "", "`name` of the Terraform output that has the hosts, for --list and --host")
	flags.BoolVar(&request.noJump, "no-jump", false, "give no routes in --list and --host, as for use on the bastion")
	otherwise := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		request.args = args
		switch {
		case list && flags.Changed("host"):
			return usagef("give either --list or --host")
		case flags.Changed("host") && request.host == "":
			return usagef("--host needs a host's name")
		case !list && request.host == "":
			return otherwise(cmd, args)
		}
		answer, err := a.answerScript(cmd.Context(), request)
		if err == nil {
			_, err = a.stdout.Write(answer)
		}
		return err
	}
}

// answerScript prints no warning: Ansible shows whatever is on stderr as an error.
func (a *app) answerScript(ctx context.Context, request scriptRequest) ([]byte, error) {
	a.findConfigByLink()
	r, err := a.startReading(request.overrides, request.args, stdinIsNoState)
	if err != nil {
		return nil, err
	}
	return r.reader.List(desired.ListRequest{
		Host: request.host, NoJump: request.noJump,
		Read: func() (*desired.State, error) { return a.readState(ctx, r, 0) },
		Applied: func() (*inventory.Inventory, error) {
			reconciler, err := a.openToRead(r.target, request.args)
			if err != nil {
				return nil, err
			}
			return reconciler.Applied()
		},
	})
}

// findConfigByLink lets a symlink to muster in an inventory folder stand for a
// configuration. Beside the link it has to be hidden, or Ansible would parse it.
func (a *app) findConfigByLink() {
	if a.namedConfig() != "" || filepath.Base(a.program) == a.program {
		return
	}
	if info, err := os.Lstat(a.program); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return
	}
	dir := filepath.Dir(a.program)
	for _, path := range []string{filepath.Join(dir, "."+defaultConfig), filepath.Join(dir, "..", defaultConfig)} {
		if _, err := os.Lstat(path); err == nil {
			a.configPath = path
			return
		}
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory/format"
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
	flags.BoolVar(&request.noJump, "no-jump", false, "give no ProxyJump in --list and --host, as for use on the bastion")
	otherwise := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		switch request.args = args; {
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
	options := renderOptions{format: "json", overrides: request.overrides, noJump: request.noJump}
	r, err := a.newRenderer(options, request.args, stdinIsNoState)
	if err != nil {
		return nil, err
	}
	encode := func(d *document, err error) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		answer := d.newBuffer()
		err = request.encode(answer, d)
		return answer.Bytes(), err
	}
	variant := fmt.Sprintf("%q %q %t", request.host, r.options.overrides, request.noJump)
	answer, err := r.reader.Cached(variant, func() ([]byte, error) { return encode(r.read(ctx)) })
	if wait, waiting := errors.AsType[*desired.WaitError](err); waiting && wait.Locked && request.overrides == (rules.Overrides{}) {
		if recalled := r.recall(request.args); recalled != nil {
			return encode(recalled, nil)
		}
	}
	return answer, err
}

func (request scriptRequest) encode(w io.Writer, d *document) error {
	if request.host != "" {
		return format.HostJSON(w, d.Inventory, request.host)
	}
	return d.encode(w)
}

// recall returns the applied inventory. If there is none to be had it returns
// nil, and the lock is what the operator is told of.
func (r *renderer) recall(args []string) *document {
	pipeline := r.target.pipeline
	reconciler, err := agent.Open(pipeline, r.target.workspace, agent.Options{StateDir: r.stateDir(pipeline), Sources: r.sources(args)})
	if err != nil {
		return nil
	}
	applied, err := reconciler.Applied()
	if err != nil || applied == nil || len(applied.Hosts) == 0 {
		return nil
	}
	d := &document{renderer: r}
	d.Result, err = pipeline.Rules.Recall(applied, rules.Input{Workspace: r.reader.Workspace(), Jump: !r.options.noJump, Via: d.findRoute})
	if err != nil || d.finish() != nil {
		return nil
	}
	return d
}

// targetToRead is target for a command that only reads. Ansible passes no flag
// to a script, so TF_WORKSPACE also chooses among the configured workspaces.
func (a *app) targetToRead() (target, error) {
	targets, err := a.targets()
	if err != nil {
		return target{}, err
	}
	if len(targets) == 1 {
		return targets[0], nil
	}
	selected := os.Getenv("TF_WORKSPACE")
	chosen := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return t.workspace != selected })
	if len(chosen) != 1 || slices.ContainsFunc(targets, func(t target) bool { return t.pipeline != chosen[0].pipeline }) {
		return target{}, ambiguous(targets)
	}
	return chosen[0], nil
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

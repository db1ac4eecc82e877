package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// inspectOptions are the flags of the commands that show what a state holds.
type inspectOptions struct {
	rules.Overrides
	json bool
}

func (o *inspectOptions) register(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.StringVar(&o.Preset, "preset", "", "lay out the groups for the installer `NAME`, as render does")
	flags.StringVar(&o.Address, "address", "", "prefer each host's private or public address (`KIND`)")
	flags.StringVar(&o.Output, "output", "", "take the hosts from the output `NAME` alone")
}

func newHostsCommand(a *app) *cobra.Command {
	var options inspectOptions
	command := &cobra.Command{
		Use:   "hosts [SOURCE...]",
		Short: "List every machine and cluster in the state",
		Long: `List every machine and managed cluster in the state, with the name, address and
roles that the inventory gives it. After the roles come the groups that are
named by your own words for it, unless they only repeat a role, as workers does
nodes. Machines with no address are listed too, and drained ones are marked.

On a terminal, the table is cut to fit. In a pipe nothing is cut, and --json has
every field.`,
		Example: `  muster hosts
  terraform show -json | muster hosts
  muster hosts --json terraform.tfstate | jq -r '.hosts[].private_ip'`,
		RunE: func(command *cobra.Command, args []string) error {
			return runHosts(command.Context(), a, options, args)
		},
	}
	options.register(command)
	return command
}

func runHosts(ctx context.Context, a *app, options inspectOptions, args []string) error {
	t, err := a.targetToRead()
	if err != nil {
		return err
	}
	_, result, err := inspectSources(ctx, t, options.Overrides, args, a.stdin)
	if err != nil {
		return err
	}
	var machines []*rules.Machine
	for _, machine := range result.Machines {
		if !machine.Excluded {
			machines = append(machines, machine)
		}
	}
	if err := a.markDrained(t, args, machines); err != nil {
		a.warn("drained hosts are not marked: " + err.Error())
	}
	if options.json {
		err = a.printJSON(newHostsDocument(result, machines))
	} else {
		_, err = io.WriteString(a.stdout, ui.HostsTables(result, machines, ui.ScreenWidth(a.stdout)))
	}
	for _, warning := range result.Warnings {
		a.warn(warning)
	}
	for _, note := range result.Overlooked() {
		a.tell("muster: note: %s", note)
	}
	return err
}

// markDrained goes by the journal, if there is one. A new machine under a drained host's name is not drained.
func (a *app) markDrained(t target, args []string, machines []*rules.Machine) error {
	if !filekind.Exists(a.stateDir(t.pipeline)) {
		return nil
	}
	r, err := a.openToRead(t, args)
	if err != nil {
		return err
	}
	recorded, err := r.Hosts()
	type identity struct{ name, id string }
	drained := map[identity]bool{}
	for _, status := range recorded {
		drained[identity{status.Host.Name, status.Host.ID}] = status.Host.Drained
	}
	for _, machine := range machines {
		machine.Host.Drained = drained[identity{machine.Host.Name, machine.Host.ID}]
	}
	return err
}

// inspectSources reads the sources once and builds the inventory that render would.
func inspectSources(ctx context.Context, t target, overrides rules.Overrides, args []string, stdin io.Reader) (*desired.State, *rules.Result, error) {
	state, err := readSources(ctx, t, overrides, args, stdin)
	if err != nil {
		return nil, nil, err
	}
	result, err := state.Inspect()
	return state, result, err
}

func readSources(ctx context.Context, t target, overrides rules.Overrides, args []string, stdin io.Reader) (*desired.State, error) {
	reader, err := desired.Open(t.pipeline, desired.Options{
		Workspace: t.workspace, Sources: args, Overrides: &overrides, Stdin: stdin, Piped: true, Survey: true,
	})
	if err != nil {
		return nil, err
	}
	return reader.Read(ctx)
}

type hostsDocument struct {
	Hosts    []hostRecord    `json:"hosts"`
	Clusters []clusterRecord `json:"clusters"`
}

type hostRecord struct {
	Source      *string           `json:"source"`
	Unit        string            `json:"unit,omitempty"`
	Resource    *string           `json:"resource"`
	Type        *string           `json:"type"`
	ID          *string           `json:"id"`
	Incarnation *string           `json:"incarnation"`
	Name        *string           `json:"name"`
	MachineName *string           `json:"machine_name"`
	Address     *string           `json:"address"`
	PrivateIP   *string           `json:"private_ip"`
	PublicIP    *string           `json:"public_ip"`
	Zone        *string           `json:"zone"`
	Tags        map[string]string `json:"tags"`
	Roles       []string          `json:"roles"`
	Words       []string          `json:"words,omitempty"`
	Tainted     bool              `json:"tainted"`
	Drained     bool              `json:"drained,omitempty"`
}

type clusterRecord struct {
	Unit     string  `json:"unit,omitempty"`
	Resource string  `json:"resource"`
	Type     string  `json:"type"`
	Name     string  `json:"name"`
	Endpoint *string `json:"endpoint"`
}

func newHostsDocument(result *rules.Result, machines []*rules.Machine) hostsDocument {
	clusters := result.Inventory.Clusters
	document := hostsDocument{Hosts: make([]hostRecord, len(machines)), Clusters: make([]clusterRecord, len(clusters))}
	for i, machine := range machines {
		document.Hosts[i] = newHostRecord(machine.Host)
		for _, word := range result.OwnWords(machine) {
			document.Hosts[i].Words = append(document.Hosts[i].Words, word.Group)
		}
	}
	for i, cluster := range clusters {
		_, unit := inventory.SplitSource(cluster.Source)
		document.Clusters[i] = clusterRecord{unit, cluster.Resource, cluster.Type, cluster.Name, textOrNull(cluster.Endpoint)}
	}
	return document
}

func newHostRecord(host *inventory.Host) hostRecord {
	block, unit := inventory.SplitSource(host.Source)
	record := hostRecord{
		Source: textOrNull(block), Unit: unit, Resource: textOrNull(host.Resource), Type: textOrNull(host.Type),
		ID: textOrNull(host.ID), Incarnation: textOrNull(host.Incarnation),
		Name: textOrNull(host.Name), MachineName: textOrNull(host.MachineName),
		Address: textOrNull(host.ShownAddress()), PrivateIP: textOrNull(host.PrivateIP), PublicIP: textOrNull(host.PublicIP),
		Zone: textOrNull(host.Zone), Tags: host.Tags, Roles: host.Roles, Tainted: host.Tainted, Drained: host.Drained,
	}
	if record.Tags == nil {
		record.Tags = map[string]string{}
	}
	if record.Roles == nil {
		record.Roles = []string{}
	}
	return record
}

func textOrNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

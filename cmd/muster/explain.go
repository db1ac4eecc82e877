package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

func newExplainCommand(a *app) *cobra.Command {
	var options inspectOptions
	command := &cobra.Command{
		Use:   "explain HOST [SOURCE...]",
		Short: "Say why a host has its name, address, groups and variables",
		Long: `Say where a host's name, address, groups and each of its variables come from, or
why it is not in the inventory. Sensitive values are masked.

HOST is a name in the inventory, a Terraform address, the provider's name or id
for the machine, or one of its IP addresses.`,
		Example: `  muster explain master-1
  muster explain 'module.app.aws_instance.web[0]' terraform.tfstate`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return usagef("explain needs a host; `muster hosts` lists them")
			}
			return runExplain(command.Context(), a, options, args[0], args[1:])
		},
	}
	options.register(command)
	return command
}

// explanation is what explain says of one host, and its JSON.
type explanation struct {
	Host hostRecord `json:"host"`
	// LeftOut is why the host is not in the inventory.
	LeftOut *string         `json:"left_out"`
	Facts   []explainedItem `json:"facts"`
	Groups  []explainedItem `json:"groups"`
	Vars    []explainedItem `json:"vars"`
}

type explainedItem struct {
	Name  string `json:"name"`
	Value any    `json:"value,omitempty"`
	From  string `json:"from"`
}

func runExplain(ctx context.Context, a *app, options inspectOptions, name string, sources []string) error {
	t, err := a.targetToRead()
	if err != nil {
		return err
	}
	_, result, err := inspectSources(ctx, t, options.Overrides, sources, a.stdin)
	if err != nil {
		return err
	}
	told, err := explain(result, name)
	if err != nil {
		return err
	}
	if options.json {
		return a.printJSON(told)
	}
	_, err = io.WriteString(a.stdout, told.String())
	return err
}

func explain(result *rules.Result, name string) (*explanation, error) {
	told := &explanation{Facts: []explainedItem{}, Groups: []explainedItem{}, Vars: []explainedItem{}}
	matches := machinesCalled(result.Machines, name)
	if len(matches) > 1 {
		return nil, usagef("%q fits several hosts; choose one of %s", name, someHostNames(matches))
	}
	if len(matches) == 0 {
		for _, ignored := range result.Ignored {
			if name == ignored.Resource || name == ignored.MachineName {
				told.Host = newHostRecord(&inventory.Host{Resource: ignored.Resource, MachineName: ignored.MachineName})
				told.LeftOut = &ignored.Reason
				return told, nil
			}
		}
		return nil, noSuchHost(result, name)
	}

	machine := matches[0]
	host, reasons := machine.Host, result.Explain(machine)
	told.Host, told.LeftOut = newHostRecord(host), textOrNull(machine.LeftOut)
	fact := func(name, value, from string) {
		if value != "" {
			told.Facts = append(told.Facts, explainedItem{name, value, from})
		}
	}
	fact("name", host.Name, reasons.Name)
	fact("address", shownAddress(host), reasons.Address)
	if found := machine.Found; found != nil {
		fact("private_ip", host.PrivateIP, found.Why.PrivateIP)
		fact("public_ip", host.PublicIP, found.Why.PublicIP)
		fact("incarnation", host.Incarnation, found.Why.Incarnation)
	}
	for _, group := range reasons.Groups {
		told.Groups = append(told.Groups, explainedItem{Name: group.Name, From: group.From})
	}
	for _, variable := range reasons.Vars {
		told.Vars = append(told.Vars, explainedItem{variable.Name, variable.Value, variable.From})
	}
	return told, nil
}

// machinesCalled tries the surest ways of naming a machine first.
func machinesCalled(machines []*rules.Machine, name string) []*rules.Machine {
	for _, fits := range []func(*inventory.Host) bool{
		func(h *inventory.Host) bool { return h.Name == name },
		func(h *inventory.Host) bool { return h.Resource == name || h.Key == name },
		func(h *inventory.Host) bool {
			return slices.Contains([]string{h.MachineName, h.ID, shownAddress(h), h.PrivateIP, h.PublicIP}, name)
		},
		func(h *inventory.Host) bool { return strings.HasPrefix(h.Resource, name+"[") },
	} {
		if matches := slices.DeleteFunc(slices.Clone(machines), func(m *rules.Machine) bool { return !fits(m.Host) }); len(matches) > 0 {
			return matches
		}
	}
	return nil
}

func noSuchHost(result *rules.Result, name string) error {
	for _, cluster := range result.Inventory.Clusters {
		if name == cluster.Name || name == cluster.Resource {
			return fmt.Errorf("%s is a managed cluster, not a host; `muster hosts` shows it", cluster.Resource)
		}
	}
	// Names that start alike are the likeliest to have been meant.
	shared := func(m *rules.Machine) int {
		have, want := strings.ToLower(m.Host.Name), strings.ToLower(name)
		if strings.Contains(have, want) {
			return len(want)
		}
		length := 0
		for length < min(len(have), len(want)) && have[length] == want[length] {
			length++
		}
		return length
	}
	closest := slices.Clone(result.Machines)
	slices.SortStableFunc(closest, func(a, b *rules.Machine) int { return cmp.Compare(shared(b), shared(a)) })
	if len(closest) == 0 {
		return fmt.Errorf("there is no host %q, nor any other; `muster hosts` says why", name)
	}
	return fmt.Errorf("there is no host %q; the hosts are %s", name, someHostNames(closest))
}

func someHostNames(machines []*rules.Machine) string {
	const most = 6
	var names []string
	for _, machine := range machines[:min(len(machines), most)] {
		names = append(names, machine.Host.Name)
	}
	if len(machines) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(machines)-most)
	}
	return strings.Join(names, ", ")
}

func (e *explanation) String() string {
	var text strings.Builder
	line := func(format string, args ...any) {
		text.WriteString(inventory.Printable(strings.TrimRight(fmt.Sprintf(format, args...), " ")) + "\n")
	}
	// item puts the reason on a line of its own if the two would not fit.
	item := func(what, from string) {
		switch one := fmt.Sprintf("  %-34s  from %s", what, from); {
		case from == "":
			line("  %s", what)
		case len(one) <= 80:
			line("%s", one)
		default:
			line("  %s", what)
			line("      from %s", from)
		}
	}
	switch host := e.Host; {
	case host.Name != nil && host.Resource != nil:
		line("%s is %s", *host.Name, *host.Resource)
	default:
		line("%s", *cmp.Or(host.Name, host.Resource))
	}
	if e.Host.Tainted {
		line("It is tainted: the next apply will replace it.")
	}
	if e.LeftOut != nil {
		line("It is left out of the inventory: %s", *e.LeftOut)
	}
	if len(e.Facts) > 0 {
		line("")
	}
	for _, fact := range e.Facts {
		item(fmt.Sprintf("%-12s %s", fact.Name, fact.Value), fact.From)
	}
	if len(e.Groups) > 0 {
		text.WriteString("\nGroups\n")
	} else if e.LeftOut == nil {
		text.WriteString("\nIt is in no group: no role tag, name or rule gives it one.\n")
	}
	for _, group := range e.Groups {
		item(group.Name, group.From)
	}
	if len(e.Vars) > 0 {
		text.WriteString("\nVariables\n")
	}
	for _, variable := range e.Vars {
		item(variable.Name+" = "+shownValue(variable.Value), variable.From)
	}
	return text.String()
}

// shownValue spells a variable's value as JSON, in which secrets are masked.
func shownValue(value any) string {
	switch value := value.(type) {
	case inventory.Secret:
		return inventory.Masked
	case inventory.Jinja:
		return "jinja(" + shownValue(string(value)) + ")"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSpace(text.String())
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

func newExplainCommand(a *app) *cobra.Command {
	var options inspectOptions
	command := &cobra.Command{
		Use:   "explain HOST [SOURCE...]",
		Short: "Say why a host has its name, address, route, groups and variables",
		Long: `Say where a host's name, address, route, groups and each of its variables come
from, or why it is not in the inventory. Sensitive values are masked.

HOST is a name in the inventory, a Terraform address, the provider's name or id
for the machine, or one of its IP addresses.`,
		Example: `  muster explain master-1
  muster explain 'module.app.aws_instance.web[0]' terraform.tfstate`,
		ValidArgsFunction: byPosition(a.completeHosts, completeFiles),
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
	state, err := readSources(ctx, t, options.Overrides, sources, a.stdin)
	if err != nil {
		return err
	}
	found, err := state.Explain(name)
	if _, ambiguous := errors.AsType[*desired.AmbiguousError](err); ambiguous {
		return usagef("%v", err)
	}
	if err != nil {
		return err
	}
	told := &explanation{
		Host: newHostRecord(found.Host), LeftOut: textOrNull(found.LeftOut),
		Facts: explainedItems(found.Facts), Groups: explainedItems(found.Groups), Vars: explainedItems(found.Vars),
	}
	if options.json {
		return a.printJSON(told)
	}
	_, err = io.WriteString(a.stdout, told.String())
	return err
}

func explainedItems(reasons []rules.Reason) []explainedItem {
	items := make([]explainedItem, len(reasons))
	for i, reason := range reasons {
		items[i] = explainedItem{Name: reason.Name, Value: reason.Value, From: reason.From}
	}
	return items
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

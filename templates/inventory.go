package templates

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/inventory/rules"
)

// inventoryTemplate is an operator's inventory in Terraform's templatefile syntax.
type inventoryTemplate struct {
	path string
	expr hclsyntax.Expression
	// hasStrayBytes is set when hideStrayBytes found any.
	hasStrayBytes bool
}

func load(path string) (rules.Template, error) {
	source, err := textfile.Read(path)
	if err != nil {
		return nil, &rules.Error{Message: "template: " + err.Error()}
	}
	text, hasStrayBytes := hideStrayBytes(textfile.UnixLines(string(source)))
	if err := textfile.Check(path, 1, []byte(text)); err != nil {
		return nil, &rules.Error{Message: err.Error()}
	}
	expr, diags := metered.ParseTemplate([]byte(text), path)
	if !diags.HasErrors() {
		diags = rules.CheckTemplate(expr)
	}
	if diags.HasErrors() {
		return nil, rules.Describe(diags, nil)
	}
	return &inventoryTemplate{path: path, expr: expr, hasStrayBytes: hasStrayBytes}, nil
}

// hideStrayBytes writes U+FFFD for the stray bytes in what looks like a comment
// line, since HCL takes none. Render puts stray bytes back, so that the
// inventory's parser refuses them if the line turns out to be part of a value.
func hideStrayBytes(source string) (text string, found bool) {
	var hidden strings.Builder
	for line := range strings.Lines(source) {
		start := strings.TrimLeft(line, " \t")
		isComment := strings.HasPrefix(start, "#") || strings.HasPrefix(start, ";")
		if isComment && !strings.Contains(line, "${") && !strings.Contains(line, "%{") {
			line = strings.ToValidUTF8(line, "\uFFFD")
		}
		hidden.WriteString(line)
	}
	return hidden.String(), hidden.String() != source
}

func (t *inventoryTemplate) Expression() hcl.Expression { return t.expr }

func (t *inventoryTemplate) Render(inv *inventory.Inventory, ctx *hcl.EvalContext, shield *rules.Shield) (*inventory.Inventory, error) {
	var lines []string
	for _, traversal := range t.expr.Variables() {
		if name := traversal.RootName(); slices.Contains(rules.ReadyMadeLines(), name) && ctx.Variables[name] == cty.NilVal {
			lines = append(lines, name)
			ctx.Variables[name] = cty.StringVal(hostLines(hostsOf(inv, name), shield))
		}
	}
	text, diags := shield.EvaluateDocument(t.expr, ctx, lines...)
	if diags.HasErrors() {
		return nil, rules.Describe(diags, nil)
	}
	if t.hasStrayBytes {
		text = strings.ReplaceAll(text, "\uFFFD", "\xff")
	}
	// The shield has replaced the state's text, so any Jinja here is the operator's.
	rendered, err := format.ParseTrusted(t.path+" (as rendered)", []byte(text))
	if err != nil {
		return nil, &rules.Error{Message: shield.Show(err.Error())}
	}
	if err := restore(rendered, shield); err != nil {
		return nil, &rules.Error{Message: t.path + ": " + err.Error()}
	}
	if slices.ContainsFunc(rendered.Hosts, func(host *inventory.Host) bool { return strings.ContainsAny(host.Name, " \t\n") }) {
		return nil, errors.New(t.path + ": a value with spaces or line breaks stands where a host's name should. " +
			"A value cannot add lines to a template that reads output, resource or group. Write only its own variables, as in ${lines}, " +
			"and give them in template_vars; an output of the same name is the default")
	}
	if err := rendered.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", t.path, err)
	}
	return rendered, nil
}

// hostsOf returns the hosts of one of the ready-made lists. Masters, infra
// hosts and nodes do not overlap, since all three go under [nodes].
func hostsOf(inv *inventory.Inventory, list string) []*inventory.Host {
	without := func(group string, others ...string) []*inventory.Host {
		elsewhere := map[*inventory.Host]bool{}
		for _, other := range others {
			for _, host := range inv.Members(other) {
				elsewhere[host] = true
			}
		}
		return slices.DeleteFunc(inv.Members(group), func(host *inventory.Host) bool { return elsewhere[host] })
	}
	switch list {
	case "etcd_hosts":
		return inv.Members(inventory.Etcd)
	case "infra_hosts":
		return without(inventory.Infra, inventory.Masters)
	case "node_hosts":
		return without(inventory.Nodes, inventory.Masters, inventory.Infra)
	}
	return inv.Members(inventory.Masters)
}

func hostLines(hosts []*inventory.Host, shield *rules.Shield) string {
	var lines strings.Builder
	for i, host := range hosts {
		if i > 0 {
			lines.WriteByte('\n')
		}
		lines.WriteString(shield.Protect(host.Name))
		if host.Address != "" {
			lines.WriteString(" ansible_host=" + shield.Protect(host.Address))
		}
		for _, name := range slices.Sorted(maps.Keys(host.Vars)) {
			lines.WriteString(" " + name + "=" + shield.Protect(host.Vars[name]))
		}
	}
	return lines.String()
}

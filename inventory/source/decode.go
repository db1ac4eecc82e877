package source

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Decode reads a source block of the file in dir. Its expressions see what ctx
// holds, and `workspace`. It connects to nothing.
func Decode(block *hcl.Block, dir string, ctx *hcl.EvalContext) (Spec, hcl.Diagnostics) {
	schema := &hcl.BodySchema{}
	for _, name := range []string{
		"from", "command", "workspace", "workspaces", "interval", "settle", "timeout", "trigger",
		"passphrase", "passphrase_file", "cache", "cache_on_error", "webhook_secret", "webhook_secret_file",
	} {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	content, diags := block.Body.Content(schema)
	if diags.HasErrors() {
		return Spec{}, diags
	}
	base := Spec{Name: "default", Dir: dir}
	if len(block.Labels) > 0 {
		base.Name = block.Labels[0]
	}
	d := &decoder{attributes: content.Attributes, ctx: ctx}
	d.workspaces(&base)
	if d.diags.HasErrors() {
		return base, d.diags
	}
	base.templated = d.usesWorkspace("from")

	evaluate := func(workspace string) (Spec, hcl.Diagnostics) {
		d := &decoder{attributes: content.Attributes, ctx: ctx.NewChild()}
		d.ctx.Variables = map[string]cty.Value{"workspace": cty.StringVal(workspace)}
		spec := base
		d.location(&spec, workspace)
		d.settings(&spec)
		return spec, d.diags
	}
	names := base.Workspaces
	if len(names) == 0 {
		names = []string{orDefault(base.Workspace)}
	}
	var spec Spec
	for _, name := range slices.Backward(names) {
		if spec, diags = evaluate(name); diags.HasErrors() {
			return spec, diags
		}
	}
	if len(names) > 1 && !spec.templated && spec.Command == nil && !hasWorkspaces(spec.From) {
		d.problem("workspaces", "This source has one state",
			"Every workspace would read the same state. Put ${workspace} in from, where the name belongs.")
	}
	spec.evaluate = evaluate
	return spec, d.diags
}

func orDefault(workspace string) string {
	if workspace == "" {
		return defaultWorkspace
	}
	return workspace
}

type decoder struct {
	attributes hcl.Attributes
	ctx        *hcl.EvalContext
	diags      hcl.Diagnostics
}

func (d *decoder) workspaces(spec *Spec) {
	d.either("workspace", "workspaces")
	spec.Workspace = d.text("workspace")
	if spec.Workspace != "" {
		if err := checkWorkspace(spec.Workspace); err != nil {
			d.problem("workspace", "Invalid workspace", err.Error()+".")
		}
	}
	spec.Workspaces = d.list("workspaces")
	for i, name := range spec.Workspaces {
		if err := checkWorkspace(name); err != nil {
			d.problem("workspaces", "Invalid workspace", err.Error()+".")
		} else if slices.Contains(spec.Workspaces[:i], name) {
			d.problem("workspaces", "Duplicate workspace", fmt.Sprintf("%q is listed twice.", name))
		}
	}
}

func (d *decoder) location(spec *Spec, workspace string) {
	from, given := d.value("from", cty.String)
	if given {
		if spec.From = from.AsString(); spec.From == "" {
			d.problem("from", "Empty source", "Name a directory, a file or a URL. If this comes from env(), the variable is not set.")
		}
	}
	if attribute := d.attributes["command"]; attribute != nil {
		if value, _ := attribute.Expr.Value(d.ctx); value.Type() != cty.String {
			spec.Command = d.list("command")
		} else if line := d.text("command"); strings.TrimSpace(line) != "" {
			spec.Command = []string{"/bin/sh", "-c", line}
		} else {
			d.problem("command", "Empty command", "Name a command that prints the state.")
		}
	}
	switch {
	case !isURL(spec.From):
	case spec.Command != nil:
		d.problem("from", "A command needs a directory", "With command, from is the directory that it runs in.")
	default:
		trial := *spec
		trial.Workspace = workspace // --workspace may yet supply one
		if _, _, err := openURL(trial); err != nil {
			d.problem("from", "Invalid source", err.Error()+".")
		}
	}
}

func (d *decoder) settings(spec *Spec) {
	spec.Interval = d.duration("interval", time.Millisecond)
	spec.Timeout = d.duration("timeout", time.Millisecond)
	spec.Cache = d.duration("cache", 0)
	if d.attributes["settle"] != nil {
		spec.Settle = new(d.duration("settle", 0))
	}
	switch spec.Trigger = d.text("trigger"); spec.Trigger {
	case "":
		spec.Trigger = TriggerPoll
	case TriggerPoll, TriggerPoke:
	default:
		d.problem("trigger", "Invalid trigger", fmt.Sprintf(`The trigger is "poll" or "poke", not %q.`, spec.Trigger))
	}
	if value, given := d.value("cache_on_error", cty.Bool); given {
		spec.CacheOnError = value.True()
	}
	d.either("passphrase", "passphrase_file")
	spec.Passphrase = d.text("passphrase")
	spec.PassphraseFile = d.path("passphrase_file", spec.Dir)
	d.either("webhook_secret", "webhook_secret_file")
	spec.WebhookSecret = d.text("webhook_secret")
	spec.WebhookSecretFile = d.path("webhook_secret_file", spec.Dir)
}

func (d *decoder) usesWorkspace(name string) bool {
	attribute := d.attributes[name]
	return attribute != nil && slices.ContainsFunc(attribute.Expr.Variables(), func(t hcl.Traversal) bool {
		return t.RootName() == "workspace"
	})
}

func (d *decoder) problem(name, summary, detail string) {
	d.diags = append(d.diags, &hcl.Diagnostic{
		Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: d.attributes[name].Expr.Range().Ptr(),
	})
}

func (d *decoder) either(one, other string) {
	if d.attributes[one] != nil && d.attributes[other] != nil {
		d.problem(other, "Conflicting arguments", fmt.Sprintf("Set %s or %s, not both.", one, other))
	}
}

func (d *decoder) value(name string, want cty.Type) (value cty.Value, given bool) {
	attribute := d.attributes[name]
	if attribute == nil {
		return cty.NilVal, false
	}
	value, diags := attribute.Expr.Value(d.ctx)
	if d.diags = append(d.diags, diags...); diags.HasErrors() {
		return cty.NilVal, false
	}
	value, _ = value.UnmarkDeep()
	value, err := convert.Convert(value, want)
	if err != nil || !value.IsWhollyKnown() {
		d.problem(name, "Unsuitable value", fmt.Sprintf("%s must be a %s.", name, want.FriendlyName()))
		return cty.NilVal, false
	}
	return value, !value.IsNull()
}

func (d *decoder) text(name string) string {
	if value, given := d.value(name, cty.String); given {
		return value.AsString()
	}
	return ""
}

func (d *decoder) path(name, dir string) string {
	if path := d.text(name); path != "" {
		return environment(nil).Path(dir, path)
	}
	return ""
}

func (d *decoder) list(name string) []string {
	value, given := d.value(name, cty.List(cty.String))
	if !given {
		return nil
	}
	var items []string
	for _, item := range value.AsValueSlice() {
		if item.IsNull() {
			d.problem(name, "Unsuitable value", name+" cannot hold null.")
			return nil
		}
		items = append(items, item.AsString())
	}
	if len(items) == 0 {
		d.problem(name, "Empty list", fmt.Sprintf("Give %s at least one item, or leave it out.", name))
	}
	return items
}

// duration takes "30s", or a bare number of seconds.
func (d *decoder) duration(name string, least time.Duration) time.Duration {
	value, given := d.value(name, cty.String)
	if !given {
		return 0
	}
	duration, err := time.ParseDuration(value.AsString())
	if err != nil && strings.Trim(value.AsString(), "0123456789.") == "" {
		duration, err = time.ParseDuration(value.AsString() + "s")
	}
	if err != nil {
		d.problem(name, "Invalid duration", fmt.Sprintf(`%s must be a duration such as "500ms", "30s" or "5m".`, name))
	} else if duration < least {
		d.problem(name, "Invalid duration", fmt.Sprintf("%s must be at least %s.", name, least))
	}
	return duration
}

// readSecret gives a file's text without the line end that an editor adds.
func readSecret(setting, path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", setting, err)
	}
	secret := strings.TrimRight(string(content), "\r\n")
	if secret == "" {
		return "", fmt.Errorf("%s %s is empty", setting, path)
	}
	return secret, nil
}

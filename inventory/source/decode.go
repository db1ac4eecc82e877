package source

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory/rules"
)

// Decode reads a source block of the file in dir. Its expressions see what ctx
// holds, and `workspace`. It connects to nothing.
func Decode(block *hcl.Block, dir string, ctx *hcl.EvalContext) (Spec, hcl.Diagnostics) {
	schema := &hcl.BodySchema{}
	for _, name := range []string{
		"from", "command", "optional", "workspace", "workspaces", "interval", "settle", "timeout", "trigger",
		"passphrase", "passphrase_file", "cache", "cache_on_error", "webhook_secret", "webhook_secret_file",
		"members", "members_profile", "members_role",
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
	newReader := func(ctx *hcl.EvalContext) attr.Reader {
		resolve := func(path string) (string, error) { return environment(nil).Path(dir, path), nil }
		evaluation := &attr.Evaluation{Context: ctx, ToVar: rules.ToVar, Resolve: resolve}
		return evaluation.Attributes(content.Attributes)
	}
	r := newReader(ctx)
	readWorkspaces(r, &base)
	if r.Eval.Problems.HasErrors() {
		return base, r.Eval.Problems
	}
	base.templated = usesWorkspace(r.Attribute("from"))

	evaluate := func(workspace string) (Spec, hcl.Diagnostics) {
		inWorkspace := ctx.NewChild()
		inWorkspace.Variables = map[string]cty.Value{"workspace": cty.StringVal(workspace)}
		r := newReader(inWorkspace)
		spec := base
		readLocation(r, &spec, workspace)
		readSettings(r, &spec)
		return spec, r.Eval.Problems
	}
	names := base.Workspaces
	if len(names) == 0 {
		names = []string{orDefault(base.Workspace)}
	}
	// Going backwards leaves the first workspace's settings in spec.
	var spec Spec
	for _, name := range slices.Backward(names) {
		spec, diags = evaluate(name)
		if diags.HasErrors() {
			return spec, diags
		}
	}
	if len(names) > 1 && !spec.templated && spec.Command == nil && !hasWorkspaces(spec.From) {
		r.Reject("workspaces", "This source has one state",
			"Every workspace would read the same state. Put ${workspace} in from, where the name belongs.")
	}
	spec.evaluate = evaluate
	return spec, r.Eval.Problems
}

func orDefault(workspace string) string {
	if workspace == "" {
		return defaultWorkspace
	}
	return workspace
}

func readWorkspaces(r attr.Reader, spec *Spec) {
	r.Exclusive("workspace", "workspaces")
	spec.Workspace = r.Text("workspace")
	if spec.Workspace != "" {
		if err := checkWorkspace(spec.Workspace); err != nil {
			r.Reject("workspace", "Invalid workspace", "%v.", err)
		}
	}
	spec.Workspaces = readList(r, "workspaces", r.Value("workspaces"))
	for i, name := range spec.Workspaces {
		if err := checkWorkspace(name); err != nil {
			r.Reject("workspaces", "Invalid workspace", "%v.", err)
		} else if slices.Contains(spec.Workspaces[:i], name) {
			r.Reject("workspaces", "Duplicate workspace", "%q is listed twice.", name)
		}
	}
}

func readLocation(r attr.Reader, spec *Spec, workspace string) {
	from, given := r.Scalar("from", "a string")
	if given && from == "" {
		r.Reject("from", "Empty source", "Name a directory, a file or a URL. If this comes from env(), the variable is not set.")
	}
	spec.From = from
	spec.Command = readCommand(r)
	switch {
	case !isURL(spec.From):
		if _, err := globOf(*spec); err != nil && spec.Command == nil {
			r.Reject("from", "Invalid source", "%v.", err)
		}
	case spec.Command != nil:
		r.Reject("from", "A command needs a directory", "With command, from is the directory that it runs in.")
	default:
		trial := *spec
		trial.Workspace = workspace // --workspace may yet supply one
		if _, _, err := openURL(trial); err != nil {
			r.Reject("from", "Invalid source", "%v.", err)
		}
	}
}

// readCommand takes a list of arguments, or a line for the shell.
func readCommand(r attr.Reader) []string {
	value := r.Value("command")
	line, isLine := value.(string)
	if !isLine {
		return readList(r, "command", value)
	}
	if strings.TrimSpace(line) == "" {
		r.Reject("command", "Empty command", "Name a command that prints the state.")
		return nil
	}
	return []string{"/bin/sh", "-c", line}
}

func readList(r attr.Reader, name string, value any) []string {
	// A lone string is refused, since "dev,pro" would be taken for one item.
	if _, isList := value.([]any); !isList && value != nil {
		r.Invalid(name, "must be a list of strings")
		return nil
	}
	items := r.TextsOf(name, value)
	if items != nil && len(items) == 0 {
		r.Reject(name, "Empty list", "Give %s at least one item, or leave it out.", name)
		return nil
	}
	return items
}

func readSettings(r attr.Reader, spec *Spec) {
	spec.Interval = r.DurationAtLeast("interval", 0, time.Millisecond)
	spec.Timeout = r.DurationAtLeast("timeout", 0, time.Millisecond)
	spec.Optional = r.Flag("optional", false)
	spec.Cache = r.Duration("cache", 0)
	spec.CacheOnError = r.Flag("cache_on_error", false)
	if r.Has("settle") {
		spec.Settle = new(r.Duration("settle", 0))
	}
	spec.Trigger = cmp.Or(r.Text("trigger"), TriggerPoll)
	if spec.Trigger != TriggerPoll && spec.Trigger != TriggerPoke {
		r.Reject("trigger", "Invalid trigger", `The trigger is "poll" or "poke", not %q.`, spec.Trigger)
	}
	spec.Members = readMembers(r)
	r.Exclusive("passphrase", "passphrase_file")
	spec.Passphrase = r.Key("passphrase")
	spec.PassphraseFile = r.Path("passphrase_file")
	r.Exclusive("webhook_secret", "webhook_secret_file")
	spec.WebhookSecret = r.Key("webhook_secret")
	spec.WebhookSecretFile = r.Path("webhook_secret_file")
}

func usesWorkspace(attribute *hcl.Attribute) bool {
	return attribute != nil && slices.ContainsFunc(attribute.Expr.Variables(), func(t hcl.Traversal) bool {
		return t.RootName() == "workspace"
	})
}

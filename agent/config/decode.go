package config

import (
	"maps"
	"net/url"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/templates"
)

type functions = map[string]function.Function

// decode fills in the pipeline from its parsed file, and finds every mistake
// that shows without a state.
func (p *Pipeline) decode() hcl.Diagnostics {
	var shape structure
	shape.checkBody(p.file, "at the top of the file", fileSchema(), schema{})
	p.expressions = shape.expressions
	p.constants = shape.constants
	funcs := rules.Functions(p.Dir)

	var body hcl.Body
	if block := findBlock(p.file, "inventory"); block != nil {
		body = block.Body
	}
	var diags hcl.Diagnostics
	p.Rules, diags = rules.Decode(body, p.Dir, templates.Env())
	diags = append(diags, p.decodeSources(funcs)...)
	if shape.diags.HasErrors() {
		// A misspelt key would be reported again as a missing one.
		return append(diags, shape.diags...)
	}
	// Ending on the first workspace leaves its settings in p.
	workspaces := p.Workspaces()
	for i := len(workspaces) - 1; i >= 0; i-- {
		if !diags.HasErrors() {
			p.Rules, diags = p.Rules.In(workspaces[i])
		}
		if found := p.decodeSettings(workspaces[i], funcs); found.HasErrors() {
			return append(diags, found...)
		}
	}
	return diags
}

func (p *Pipeline) decodeSources(funcs functions) (diags hcl.Diagnostics) {
	for _, block := range p.file.Blocks {
		if block.Type != "source" {
			continue
		}
		spec, found := source.Decode(block.AsHCLBlock(), p.Dir, &hcl.EvalContext{Functions: funcs})
		diags = append(diags, found...)
		if found.HasErrors() {
			continue
		}
		p.Sources = append(p.Sources, spec)
		var err error
		p.workspaces, err = source.Workspaces(p.Sources)
		if err != nil {
			return append(diags, attr.Problem(block.DefRange(), "Conflicting workspaces", "%v.", err))
		}
	}
	return diags
}

// decodeSettings reads what needs no state. It evaluates the rest with the state
// unknown, to find mistakes. An empty workspace is one that is not known yet.
func (p *Pipeline) decodeSettings(workspace string, funcs functions) hcl.Diagnostics {
	p.workspace = workspace
	variables := map[string]cty.Value{"workspace": cty.StringVal(workspace)}
	if workspace == "" {
		variables["workspace"] = cty.UnknownVal(cty.String)
	}
	for _, root := range []string{"host", "group", "output", "resource", "cluster", "source", "step", "repository"} {
		variables[root] = cty.DynamicVal
	}
	withoutState := func(funcs functions) *attr.Evaluation {
		e := newEvaluation(&hcl.EvalContext{Variables: variables, Functions: funcs}, p.Dir)
		e.AllowUnknown = true
		return e
	}

	settings := withoutState(funcs)
	file := settings.File(p.file)
	p.decodeLimits(file)
	p.Drift = decodeDrift(file.Block("drift"))
	p.Window = decodeWindow(file.Block("window"))
	p.Bastion = NoBastion
	if bastion := file.Block("bastion"); bastion.Present() {
		p.Bastion = BastionMode(bastion.Choice("mode", string(OnBastion), string(OnBastion), string(ThroughBastion)))
	}
	p.Stages = nil
	p.Notify = nil
	p.Repositories = nil
	p.Promotion = p.decodePromotion(file.Block("promotion"))
	for _, block := range file.Blocks() {
		switch block.Node.Type {
		case "step", "check":
			p.Stages = append(p.Stages, p.decodeStage(block))
		case "repository":
			p.Repositories = append(p.Repositories, p.decodeRepository(block))
		case "notify":
			p.Notify = append(p.Notify, decodeNotify(block))
		}
	}
	if settings.Problems.HasErrors() {
		return settings.Problems
	}

	// Someone who only renders or validates may lack the environment variables and
	// the keys that a run needs.
	stages := withoutState(deferring(funcs, "env"))
	for _, stage := range p.Stages {
		stage.evaluateAll(stages)
	}
	readRunners(stages.File(p.file))
	access := withoutState(deferring(funcs, "env", "file", "filebase64"))
	p.readAccess(access.File(p.file))
	p.checkRoutes(access)
	access.File(p.file).Block("guard").Flag("approve", false)
	return append(append(stages.Problems, access.Problems...), p.checkCrossReferences()...)
}

// deferring returns the functions with the named ones giving unknown values.
func deferring(funcs functions, names ...string) functions {
	if funcs == nil {
		return nil
	}
	funcs = maps.Clone(funcs)
	for _, name := range names {
		if original, ok := funcs[name]; ok {
			funcs[name] = function.Unpredictable(original)
		}
	}
	return funcs
}

func (p *Pipeline) decodeLimits(file reader) {
	p.MaxRemoved = readAmount(file.Block("guard"), "max_removed", Amount{Percent: 50})
	journal := file.Block("journal")
	repair := file.Block("repair")
	p.Retention = Retention{Runs: journal.Integer("keep_runs", 50, 1, attr.NoLimit), Age: journal.Duration("keep_for", 0)}
	p.Retention.Bytes = journal.Size("keep_size", 1<<30, 0)
	p.LogLimit = journal.Size("log_limit", provision.DefaultOutputLimit, provision.LeastOutputLimit)
	p.Repair = RepairLimit{Interval: repair.Duration("interval", 10*time.Minute), PerDay: repair.Integer("max_per_day", 10, 1, attr.NoLimit)}
}

func decodeNotify(r reader) Notify {
	occasions := []string{"failed", "held", "health", "passed", "recovered", "drift", "error"}
	r.Exclusive("url", "url_file")
	if !r.Has("url_file") {
		r.Require("url")
	}
	notify := Notify{
		URL:     r.Text("url"),
		URLFile: r.Path("url_file"),
		Format:  r.Choice("format", "json", "json", "slack"),
		On:      r.Choices("on", occasions[:3], occasions),
		Headers: r.TextMap("headers"),
	}
	if len(r.Node.Labels) > 0 {
		notify.Name = r.Node.Labels[0]
	}
	// An empty URL is a variable that only the service has; see Warnings.
	if notify.URL != "" {
		if parsed, err := url.Parse(notify.URL); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			r.Invalid("url", "must start with https:// or http:// and name a host")
		}
	}
	return notify
}

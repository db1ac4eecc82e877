package config

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Results are the steps' last good results, by step name.
type Results map[string]StepResult

// StepResult is one step's last good result. Values are as in inventory.Vars,
// so a sensitive one is an inventory.Secret.
type StepResult struct {
	Result, Structured any
	// Hosts holds the result on each host, by inventory name.
	Hosts map[string]StepResult
}

// Scope is what expressions see. It is safe for concurrent use.
type Scope struct {
	built     *rules.Result
	inventory *inventory.Inventory
	state     *rules.Scope
	steps     func() cty.Value
	// removed, if set, has the group muster_removed in place of the inventory.
	removed   *rules.Scope
	checkouts Checkouts
}

// NewScope makes a scope on inv. With nil results, step.* is unknown. Neither
// may change while the scope is in use.
func NewScope(built *rules.Result, inv *inventory.Inventory, results Results) *Scope {
	return &Scope{built: built, inventory: inv, state: built.Scope(inv), steps: sync.OnceValue(results.value)}
}

// WithRemoved returns a scope whose group muster_removed has these hosts, which
// the inventory need not list.
func (s *Scope) WithRemoved(hosts []*inventory.Host) *Scope {
	group := &inventory.Group{Name: inventory.Removed}
	for _, host := range hosts {
		group.Hosts = append(group.Hosts, host.Name)
	}
	with := *s
	with.removed = s.built.Scope(&inventory.Inventory{Hosts: hosts, Groups: []*inventory.Group{group}})
	return &with
}

func (results Results) value() cty.Value {
	if results == nil {
		return cty.DynamicVal
	}
	steps := make(map[string]cty.Value, len(results))
	for name, result := range results {
		hosts := make(map[string]cty.Value, len(result.Hosts))
		for host, onHost := range result.Hosts {
			hosts[host] = cty.ObjectVal(onHost.fields())
		}
		fields := result.fields()
		fields["hosts"] = cty.ObjectVal(hosts)
		steps[name] = cty.ObjectVal(fields)
	}
	return cty.ObjectVal(steps)
}

func (r StepResult) fields() map[string]cty.Value {
	return map[string]cty.Value{"result": rules.FromVar(r.Result), "structured_result": rules.FromVar(r.Structured)}
}

// bastions uses the state's bastions if the inventory has no such group, as with a
// template that leaves it out.
func (s *Scope) bastions() []*inventory.Host {
	if s.inventory.Group(inventory.Bastions) != nil {
		return s.inventory.Members(inventory.Bastions)
	}
	var hosts []*inventory.Host
	for _, machine := range s.built.Machines {
		if host := machine.Host; host != nil && host.Address != "" && !machine.Excluded && slices.Contains(host.Roles, inventory.Bastions) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// context has what the expressions use. With no host, `host` is unknown.
func (s *Scope) context(host *inventory.Host, expressions ...hcl.Expression) *hcl.EvalContext {
	ctx := s.state.Context(host, expressions...).NewChild()
	ctx.Variables = map[string]cty.Value{}
	if host == nil {
		ctx.Variables["host"] = cty.DynamicVal
	}
	if refersTo("step", expressions...) {
		ctx.Variables["step"] = s.steps()
	}
	if refersTo("repository", expressions...) {
		ctx.Variables["repository"] = s.checkouts.value(expressions)
	}
	// These groups exist in every run, so they are empty rather than missing
	// outside one.
	if refersTo("group", expressions...) {
		setRunGroups(ctx, func(name string, members cty.Value, exists bool) cty.Value {
			if name == inventory.Removed && s.removed != nil {
				members, exists = runGroup(s.removed.Context(nil, expressions...), name)
			}
			if exists {
				return members
			}
			return cty.EmptyTupleVal
		})
	}
	return ctx
}

func runGroups() []string {
	return []string{inventory.Added, inventory.Updated, inventory.Removed, "muster_unhealthy"}
}

func usesRunGroups(expressions []hcl.Expression) bool {
	for _, expr := range expressions {
		for _, reference := range expr.Variables() {
			if name, named := nameAt(reference, 1); reference.RootName() == "group" && (!named || slices.Contains(runGroups(), name)) {
				return true
			}
		}
	}
	return false
}

func runGroup(ctx *hcl.EvalContext, name string) (members cty.Value, exists bool) {
	members, diags := hcl.Traversal{hcl.TraverseRoot{Name: "group"}, hcl.TraverseAttr{Name: name}}.TraverseAbs(ctx)
	return members, !diags.HasErrors()
}

// setRunGroups overlays group.muster_* in a context that the caller owns.
func setRunGroups(ctx *hcl.EvalContext, choose func(name string, members cty.Value, exists bool) cty.Value) {
	all, diags := hcl.Traversal{hcl.TraverseRoot{Name: "group"}}.TraverseAbs(ctx)
	if diags.HasErrors() || !all.IsKnown() || all.IsNull() {
		return
	}
	all, marks := all.Unmark()
	groups := all.AsValueMap()
	if groups == nil {
		groups = map[string]cty.Value{}
	}
	for _, name := range runGroups() {
		members, exists := groups[name]
		groups[name] = choose(name, members, exists)
	}
	ctx.Variables["group"] = cty.ObjectVal(groups).WithMarks(marks)
}

// evaluation prepares to evaluate the expressions of a file in dir.
func (s *Scope) evaluation(dir string, host *inventory.Host, expressions ...hcl.Expression) *attr.Evaluation {
	return newEvaluation(s.context(host, expressions...), dir)
}

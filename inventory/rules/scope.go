package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/uses"
	"github.com/muster/muster/inventory/state"
)

// Scope is what expressions see of one inventory and of the state behind it.
// Values are made when an expression first needs them. It is safe for
// concurrent use, as long as the inventory is not changed.
type Scope struct {
	result *Result
	groups groupView

	mutex  sync.Mutex
	frames map[string]*frame
	// known keeps the expressions alive, because their addresses are the keys of
	// frames.
	known []hcl.Expression
}

// groupView is the groups of an inventory, finished or not.
type groupView interface {
	names() []string
	members(name string) (machines []*Machine, exists bool)
}

// frame is the part of a context that is the same for every host.
type frame struct {
	uses *uses.Uses
	ctx  *hcl.EvalContext
}

// Scope returns the scope in which `group` describes inv. That may be another
// inventory than the result's own, such as the applied one.
func (r *Result) Scope(inv *inventory.Inventory) *Scope {
	return &Scope{result: r, groups: &finishedGroups{result: r, inv: inv}}
}

// Context returns a context for evaluating exprs, which has only what they use.
// host may be nil, or be gone from the state; its attributes are then null. The
// caller may add to the context's Variables.
func (s *Scope) Context(host *inventory.Host, exprs ...hcl.Expression) *hcl.EvalContext {
	f := s.frame(exprs)
	ctx := f.ctx.NewChild()
	ctx.Variables = map[string]cty.Value{}
	if host != nil && f.uses.Roots["host"] {
		ctx.Variables["host"] = s.result.machineOf(host).object(&f.uses.Host)
	}
	return ctx
}

func (s *Scope) frame(exprs []hcl.Expression) *frame {
	var key []byte
	reusable := true
	for _, expr := range exprs {
		if expr != nil {
			// Every native expression is a pointer, so its address identifies it.
			_, native := expr.(hclsyntax.Expression)
			reusable = reusable && native
			key = fmt.Appendf(key, "%p", expr)
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if f := s.frames[string(key)]; f != nil {
		return f
	}
	used := uses.Of(exprs...)
	f := &frame{uses: used, ctx: s.context(used)}
	if reusable {
		if s.frames == nil {
			s.frames = map[string]*frame{}
		}
		s.frames[string(key)] = f
		s.known = append(s.known, exprs...)
	}
	return f
}

func (s *Scope) context(used *uses.Uses) *hcl.EvalContext {
	variables := map[string]cty.Value{}
	sources := s.result.sources
	if slices.ContainsFunc(sources, Source.isUnit) {
		variables[hasUnits] = cty.True
	}
	for root := range used.Roots {
		switch root {
		case "workspace":
			variables[root] = cty.StringVal(s.result.workspace)
		case "group":
			variables[root] = s.groupObject(used)
		case "output":
			variables[root] = outputObject(sources, &used.Outputs)
		case "resource":
			variables[root] = resourceObject(sources, used.Resources)
		case "cluster":
			variables[root] = clusterObject(s.result.clusters)
		case "source":
			variables[root] = sourceObject(s.result.blocks, sources, &used.Outputs)
		}
	}
	return &hcl.EvalContext{Variables: variables, Functions: s.result.rules.functions()}
}

func (s *Scope) groupObject(used *uses.Uses) cty.Value {
	names := used.Groups.Known
	if used.Groups.Any() {
		names = slices.Concat(names, s.groups.names(), []string{inventory.All})
	}
	groups := map[string]cty.Value{}
	for _, name := range names {
		machines, exists := s.groups.members(name)
		if _, done := groups[name]; done || !exists && !isReserved(name) && !slices.Contains(standardGroups(), name) {
			continue
		}
		hosts := make([]cty.Value, len(machines))
		for i, m := range machines {
			hosts[i] = cty.EmptyObjectVal
			if !used.Member.Fields.None() {
				hosts[i] = m.object(&used.Member)
			}
		}
		if len(hosts) > 0 && used.Member.Attributes.None() {
			groups[name] = cty.ListVal(hosts)
		} else {
			groups[name] = cty.TupleVal(hosts)
		}
	}
	return cty.ObjectVal(groups)
}

// outputObject merges the sources' outputs; the first source to have one wins.
func outputObject(sources []Source, used *uses.Names) cty.Value {
	outputs := newMerger()
	for _, source := range slices.Backward(sources) {
		for name, output := range source.Snapshot.Outputs {
			// A sensitive output is left out unless the expression asks for it by key.
			withheld := output.Sensitive && !used.Computed && !used.Named(name)
			hidden := output.Unknown && source.Snapshot.Kind == state.KindOutputs
			if !used.Has(name) || withheld || hidden {
				continue
			}
			value := cty.DynamicVal
			if !output.Unknown {
				value = FromVar(output.Value)
			}
			if output.Sensitive {
				value = value.Mark(Sensitive)
			}
			outputs.add(source, name, value)
		}
	}
	return outputs.object()
}

// resourceObject has each address's attributes or, as in Terraform, a list or
// map of them when the address leaves out the index.
func resourceObject(sources []Source, addresses map[string]bool) cty.Value {
	resources := newMerger()
	for _, source := range slices.Backward(sources) {
		for address := range addresses {
			var counted []cty.Value
			keyed := map[string]cty.Value{}
			for i := range source.Snapshot.Resources {
				resource := &source.Snapshot.Resources[i]
				index, matches := strings.CutPrefix(resource.Address, address)
				if !matches || index != "" && (index[0] != '[' || !strings.HasSuffix(address, resource.Type+"."+resource.Name)) {
					continue
				}
				value := cty.DynamicVal
				if !resource.Pending {
					value = FromVar(resource.Attributes)
				}
				if key, isText := resource.Key.(string); index == "" {
					resources.add(source, address, value)
				} else if isText {
					keyed[key] = value
				} else {
					counted = append(counted, value)
				}
			}
			if len(counted) > 0 {
				resources.add(source, address, cty.TupleVal(counted))
			} else if len(keyed) > 0 {
				resources.add(source, address, cty.ObjectVal(keyed))
			}
		}
	}
	return resources.object()
}

func clusterObject(clusters []*inventory.Cluster) cty.Value {
	all := newMerger()
	for _, cluster := range slices.Backward(clusters) {
		block, _ := inventory.SplitSource(cluster.Source)
		fields := map[string]any{}
		for name, text := range map[string]string{
			"source": block, "resource": cluster.Resource, "type": cluster.Type,
			"name": cluster.Name, "incarnation": cluster.Incarnation, "endpoint": cluster.Endpoint,
		} {
			fields[name] = cty.NullVal(cty.String)
			if text != "" {
				fields[name] = text
			}
		}
		all.add(Source{Name: cluster.Source}, cluster.Resource, FromVar(fields))
	}
	return all.object()
}

// finishedGroups views an inventory.
type finishedGroups struct {
	result *Result
	inv    *inventory.Inventory
	// The indexes are made on first use, under the scope's mutex.
	hosts  map[string]*inventory.Host
	groups map[string]*inventory.Group
}

func (f *finishedGroups) index() {
	if f.groups != nil {
		return
	}
	f.hosts = f.inv.ByName()
	f.groups = map[string]*inventory.Group{}
	for _, group := range f.inv.Groups {
		f.groups[group.Name] = group
	}
}

func (f *finishedGroups) names() []string {
	f.index()
	return slices.DeleteFunc(slices.Collect(maps.Keys(f.groups)), func(name string) bool { return f.groups[name].Implied })
}

func (f *finishedGroups) members(name string) ([]*Machine, bool) {
	f.index()
	var hosts []*inventory.Host
	switch group := f.groups[name]; {
	case name == inventory.Bastions && group == nil:
		// muster goes through a bastion even if the template leaves it out.
		return f.result.bastions, true
	case name == inventory.All || group != nil && len(group.Children) > 0:
		hosts = f.inv.Members(name)
	case group == nil:
		return nil, false
	default:
		for _, member := range group.Hosts {
			if host := f.hosts[member]; host != nil {
				hosts = append(hosts, host)
			}
		}
	}
	machines := make([]*Machine, len(hosts))
	for i, host := range hosts {
		machines[i] = f.result.machineOf(host)
	}
	return machines, true
}

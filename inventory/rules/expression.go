package rules

import (
	"encoding/json"
	"maps"
	"runtime"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/sourcegraph/conc"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
	"github.com/muster/muster/inventory/rules/internal/uses"
)

// expression is an expression of the block, ready to be evaluated for many
// hosts. Evaluation costs microseconds, so two shortcuts avoid most of it.
type expression struct {
	expr     hcl.Expression
	uses     *uses.Uses
	inPreset bool
	// field and key are set when the expression is just host.FIELD or
	// host.attributes.KEY, which is then read straight from the host.
	field, key string
	// shared is set when the expression reads only what many hosts have in
	// common, so that it is evaluated once for each distinct input.
	shared bool
}

func (d *decoder) compile(expr hcl.Expression) *expression {
	e := &expression{expr: expr, uses: uses.Of(expr), inPreset: d.inPreset}
	if plain, ok := expr.(*hclsyntax.ScopeTraversalExpr); ok && plain.Traversal.RootName() == "host" {
		if steps := plain.Traversal[1:]; len(steps) == 1 {
			e.field = keyOf(steps[0])
		} else if len(steps) == 2 && keyOf(steps[0]) == "attributes" {
			e.key = keyOf(steps[1])
		}
	}
	host := &e.uses.Host
	e.shared = !host.Fields.Any() && !host.Tags.Any() && !host.Attributes.Any() &&
		!slices.ContainsFunc(host.Fields.Known, func(field string) bool {
			return !slices.Contains([]string{"source", "type", "zone", "tags", "roles", "tainted", "attributes"}, field)
		})
	return e
}

func (e *expression) at() hcl.Range { return e.expr.Range() }

// reads reports whether the expression reads a field of `host`.
func (e *expression) reads(field string) bool { return e != nil && e.uses.Host.Fields.Has(field) }

// once evaluates an expression that has no host.
func (e *expression) once(scope *Scope) (any, error) {
	return e.value(metered.New(e.expr), scope.context(e.uses), nil)
}

// each evaluates the expression for every machine, on all cores when there are
// many, and then visits them in order. Machines may be given the same value, so
// visit must not change it.
func (e *expression) each(scope *Scope, machines []*Machine, visit func(*Machine, any) error) error {
	const leastShare = 500
	if len(machines) == 0 {
		return nil
	}
	ctx := scope.context(e.uses)
	shares := slices.Collect(slices.Chunk(machines, max(leastShare, len(machines)/runtime.GOMAXPROCS(0)+1)))
	values := make([][]any, len(shares))
	errs := make([]error, len(shares))
	var helpers conc.WaitGroup
	for i := 1; i < len(shares); i++ {
		own := &hcl.EvalContext{Variables: maps.Clone(ctx.Variables), Functions: ctx.Functions}
		helpers.Go(func() { values[i], errs[i] = e.values(own, shares[i]) })
	}
	values[0], errs[0] = e.values(ctx, shares[0])
	helpers.Wait()

	for i, share := range shares {
		for j, value := range values[i] {
			if err := visit(share[j], value); err != nil {
				return err
			}
		}
		if errs[i] != nil {
			return errs[i]
		}
	}
	return nil
}

// values evaluates the expression for each machine. After an error, it also
// returns the values of the machines before the one that failed.
func (e *expression) values(ctx *hcl.EvalContext, machines []*Machine) ([]any, error) {
	// The cache is bounded, because it is useless when all inputs differ.
	const mostRemembered = 1024
	values := make([]any, 0, len(machines))
	remembered := map[string]any{}
	prepared := metered.New(e.expr)
	var input []byte
	for _, m := range machines {
		value, found := e.direct(m)
		shared := false
		if !found {
			input, shared = e.appendInput(input[:0], m)
			if shared {
				value, found = remembered[string(input)]
			}
		}
		if !found {
			var err error
			value, err = e.value(prepared, ctx, m)
			if err != nil {
				return values, err
			}
			if shared && len(remembered) < mostRemembered {
				remembered[string(input)] = value
			}
		}
		values = append(values, value)
	}
	return values, nil
}

func (e *expression) direct(m *Machine) (any, bool) {
	if e.key != "" {
		text, ok := m.attributes()[e.key].(string)
		return text, ok
	}
	if text, _ := textField(m.Host, e.field); text != "" {
		return text, true
	}
	return nil, false
}

// appendInput appends a cache key: all that the expression reads of m.
func (e *expression) appendInput(input []byte, m *Machine) ([]byte, bool) {
	if !e.shared || m.pending() {
		return input, false
	}
	add := func(present bool, text string) {
		input = strconv.AppendBool(input, present)
		input = append(append(strconv.AppendInt(input, int64(len(text)), 10), ':'), text...)
	}
	used := &e.uses.Host
	for _, field := range used.Fields.Known {
		text, _ := textField(m.Host, field)
		add(field == "tainted" && m.Host.Tainted, text)
	}
	for _, key := range used.Tags.Known {
		value, present := m.Host.Tags[key]
		add(present, value)
	}
	for _, key := range used.Attributes.Known {
		text, isText := m.attributes()[key].(string)
		if !isText {
			return input, false
		}
		add(true, text)
	}
	if e.reads("roles") {
		for _, role := range m.Host.Roles {
			add(true, role)
		}
	}
	return input, true
}

func (e *expression) value(prepared *metered.Expression, ctx *hcl.EvalContext, m *Machine) (any, error) {
	var host *inventory.Host
	if m != nil && e.uses.Roots["host"] {
		host = m.Host
		ctx.Variables["host"] = m.object(&e.uses.Host)
	}
	value, diags := prepared.Value(ctx)
	if diags.HasErrors() {
		return nil, Describe(diags, host)
	}
	converted, err := ToVar(value)
	if err != nil {
		return nil, failAt(e.at(), host, "%v", err)
	}
	return converted, nil
}

// filter returns the machines for which the expression is true.
func (e *expression) filter(scope *Scope, machines []*Machine) (matching []*Machine, err error) {
	err = e.each(scope, machines, func(m *Machine, value any) error {
		yes, err := e.truth(m.Host, value)
		if yes {
			matching = append(matching, m)
		}
		return err
	})
	return matching, err
}

// truth reads a condition. One that is null, or not known yet, is false.
func (e *expression) truth(host *inventory.Host, value any) (bool, error) {
	if secret, ok := value.(inventory.Secret); ok {
		value = secret.Value
	}
	switch value {
	case true, "true":
		return true, nil
	case false, "false", nil, funcs.Unknown:
		return false, nil
	}
	return false, failAt(e.at(), host, "this must be true or false, as in host.name == \"web-1\", and is %s", kindOf(value))
}

// text reads a value that will be shown. One that is null, or not known yet, is empty.
func (e *expression) text(host *inventory.Host, what string, value any) (string, error) {
	switch value := value.(type) {
	case nil:
		return "", nil
	case string:
		if value == funcs.Unknown {
			return "", nil
		}
		return value, nil
	case json.Number:
		return string(value), nil
	case bool:
		return strconv.FormatBool(value), nil
	case inventory.Secret:
		return "", failAt(e.at(), host, "%s is shown everywhere, so it cannot be sensitive; wrap it in nonsensitive() if it may be", what)
	}
	return "", failAt(e.at(), host, "%s must be text, and is %s", what, kindOf(value))
}

func kindOf(value any) string {
	switch value.(type) {
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	case json.Number:
		return "a number"
	case bool:
		return "true or false"
	case inventory.Jinja:
		return "a Jinja template"
	}
	return "text"
}

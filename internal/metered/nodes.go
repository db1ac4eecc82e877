package metered

import (
	"math/big"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/limits"
)

// around makes a node of this package pass for parentheses, which is the one way
// for it to be part of a syntax tree that HCL can walk.
type around struct{ hclsyntax.ParenthesesExpr }

func enclose(expr hclsyntax.Expression) around {
	return around{hclsyntax.ParenthesesExpr{Expression: expr, SrcRange: expr.Range()}}
}

// UnwrapExpression is for hcl.UnwrapExpression.
func (a *around) UnwrapExpression() hcl.Expression { return a.Expression }

// weighed spends the steps for an expression's value.
type weighed struct {
	around
	meter *meter
	deep  bool
	// numeric is set where a string would be read as a number.
	numeric bool
	// printed is set where a number would be turned into text.
	printed bool
	// unified is set where a tuple would be turned into a list.
	unified bool
}

func (w *weighed) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := w.Expression.Value(ctx)
	w.meter.spend(1)
	if !w.meter.weigh(value, w.deep) || w.numeric && limits.Length(textOf(value)) > limits.Digits {
		return cty.DynamicVal, append(diags, overLimit(w.SrcRange, sentence(limits.ErrDigits))...)
	}
	if w.printed && value.Type() == cty.Number {
		value = w.print(value)
	}
	if w.unified {
		w.meter.spend(int(unifying(value)))
	}
	return value, diags
}

// print is for a number. cty would take fifty times as long over a whole one.
func (w *weighed) print(number cty.Value) cty.Value {
	if bare, marks := number.Unmark(); bare.IsKnown() && !bare.IsNull() {
		exact := bare.AsBigFloat()
		if whole, accuracy := exact.Int64(); accuracy == big.Exact && !exact.Signbit() && whole < 1<<53 {
			return cty.StringVal(strconv.FormatInt(whole, 10)).WithMarks(marks)
		}
	}
	w.meter.spend(stepsPerFraction)
	return number
}

// loop is a for expression. It is not entered again while it runs, so it can keep
// what its parts note.
type loop struct {
	around
	meter      *meter
	collection cty.Value
	failures   int
	// isFirstPass is set for an outermost loop over variables.
	isFirstPass bool
}

func (l *loop) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	l.failures = 0
	marked := l.meter.marked
	l.meter.loops++
	value, diags := l.Expression.Value(ctx)
	l.meter.loops--
	if diags.HasErrors() {
		diags = diags[:min(len(diags), mostFailures)]
		noteLoop(diags, l.meter.marked > marked || l.collection.ContainsMarked())
	}
	return value, diags
}

// collection is what a loop goes over.
type collection struct {
	around
	loop *loop
}

func (c *collection) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := c.Expression.Value(ctx)
	c.loop.collection = value
	c.loop.meter.spend(stepsPerTurn * lengthOf(value))
	return value, diags
}

// mostFailures is how many errors a loop reports. Each holds its turn's variables.
const mostFailures = 5

// turn is a part of a loop that is evaluated for each item.
type turn struct {
	around
	loop *loop
}

func (t *turn) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if t.loop.isFirstPass {
		defer t.loop.meter.refund(t.loop.meter.spent)
	}
	value, diags := t.Expression.Value(ctx)
	if diags.HasErrors() {
		t.loop.meter.spend(stepsPerCall)
		t.loop.failures++
		if t.loop.failures > mostFailures {
			return value, nil
		}
	}
	return value, diags
}

// priced is an operator or a constructor, which has a price of its own.
type priced struct {
	around
	meter *meter
	steps int
}

func (p *priced) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	p.meter.spend(p.steps)
	return p.Expression.Value(ctx)
}

// call is a call of a function.
type call struct {
	around
	meter   *meter
	name    string
	expands bool
	// estimate is nil for most functions. If it is not, args collects its input.
	estimate estimate
	args     []cty.Value
	pending  int
}

func (c *call) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	c.meter.spend(priceOf(c.name))
	c.pending = len(c.args)
	if c.name == "jinja" {
		ctx = ctx.NewChild()
		ctx.Variables = map[string]cty.Value{meterName: cty.CapsuleVal(meterType, c.meter)}
	}
	marked := c.meter.marked
	value, diags := c.Expression.Value(ctx)
	noteCall(diags, c.meter.marked > marked)
	return value, diags
}

// argument belongs to a call that has an estimate. The last one to be evaluated
// spends that, before the function is entered.
type argument struct {
	around
	call  *call
	index int
}

func (a *argument) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	c := a.call
	value, diags := a.Expression.Value(ctx)
	if takesList(c.name) && !c.expands {
		value = asList(value)
	}
	c.args[a.index] = value
	c.pending--
	if c.pending > 0 {
		return value, diags
	}
	args := c.args
	if last := len(args) - 1; c.expands {
		args = append(args[:last:last], itemsOf(args[last])...)
	}
	steps, err := c.estimate(args)
	if err != nil {
		return cty.DynamicVal, append(diags, overLimit(c.SrcRange, sentence(err))...)
	}
	c.meter.spend(int(min(steps, maxSteps+1)))
	return value, diags
}

// templateVariables adds the meter to the variables of templatefile().
type templateVariables struct {
	around
	meter *meter
}

func (t *templateVariables) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := t.Expression.Value(ctx)
	bare, marks := value.Unmark()
	if kind := bare.Type(); !bare.IsKnown() || bare.IsNull() || !kind.IsObjectType() && !kind.IsMapType() {
		return value, diags
	}
	variables := map[string]cty.Value{}
	for name, variable := range bare.Elements() {
		variables[name.AsString()] = variable
	}
	variables[meterName] = cty.CapsuleVal(meterType, t.meter)
	return cty.ObjectVal(variables).WithMarks(marks), diags
}

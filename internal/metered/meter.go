// Package metered parses and evaluates HCL within limits, where HCL itself would
// overflow the stack, exhaust memory or never end.
//
// Work is counted in steps and not in time, so that the same input always gives
// the same answer. An expression is evaluated through a copy of its syntax tree
// that has the counters in it. The tree itself stays as it was parsed, because
// digests are made of it.
package metered

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/limits"
)

// Steps are weighted so that each takes about as long, and holds about as much
// memory, as any other.
const (
	maxSteps       = 30_000_000
	stepsPerTurn   = 6
	stepsPerCall   = 10
	stepsPerItem   = 2
	stepsPerObject = 30
	// stepsPerFraction is for printing a number that is not whole.
	stepsPerFraction = 80
	bytesPerStep     = 16
)

// One pass over the state is never too much work, however many hosts there are.
// So a light turn of an outermost loop over variables is not counted.
const (
	freePerTurn = 1000
	maxFree     = 100_000_000
)

// meter counts the steps of one evaluation.
type meter struct {
	limit, spent, free int
	// loops is how many are under way.
	loops int
	// marked counts the marked values that it has weighed.
	marked int
}

// exhausted is a panic, since HCL goes on after an error and try() would hide one.
type exhausted struct{}

func (m *meter) spend(steps int) {
	m.spent += steps
	if m.spent > m.limit {
		panic(exhausted{})
	}
}

// refund takes back some of what has been spent since then.
func (m *meter) refund(since int) {
	if m.spent > m.limit {
		return
	}
	steps := min(m.spent-since, freePerTurn, maxFree-m.free)
	m.spent -= steps
	m.free += steps
}

// weigh spends what it costs to make a value or to go through it. A part that is
// shared counts each time. It reports whether the numbers in it are short enough.
func (m *meter) weigh(value cty.Value, deep bool) (fits bool) {
	if value.IsMarked() {
		value, _ = value.Unmark()
		m.marked++
	}
	switch kind := value.Type(); {
	case !value.IsKnown() || value.IsNull():
	case kind == cty.String:
		m.spend(len(value.AsString()) / bytesPerStep)
	case kind == cty.Number:
		digits := Digits(value.AsBigFloat())
		if digits > limits.Digits {
			return false
		}
		// Printing takes time with the square of the length.
		m.spend(1 + digits*digits/256)
	case !value.CanIterateElements():
	case !deep:
		m.spend(stepsPerItem * value.LengthInt())
	case kind.IsObjectType():
		// Ranging over the value itself would sort the names.
		for name := range kind.AttributeTypes() {
			m.spend(stepsPerItem)
			if !m.weigh(value.GetAttr(name), true) {
				return false
			}
		}
	default:
		for _, item := range value.Elements() {
			m.spend(stepsPerItem)
			if !m.weigh(item, true) {
				return false
			}
		}
	}
	return true
}

// Digits is about how long a number is without an exponent.
func Digits(number *big.Float) int {
	return int(math.Abs(float64(number.MantExp(nil))) * math.Ln2 / math.Ln10)
}

// Expression is one that is ready to be evaluated many times, by one goroutine.
type Expression struct {
	meter *meter
	root  hcl.Expression
}

// New prepares an expression.
func New(expr hcl.Expression) *Expression { return prepare(expr, &meter{limit: maxSteps}) }

func prepare(expr hcl.Expression, m *meter) *Expression {
	if native, ok := expr.(hclsyntax.Expression); ok {
		expr = (&copier{meter: m, inLoop: m.loops > 0}).weighed(native, false)
	}
	return &Expression{meter: m, root: expr}
}

// Value evaluates the expression, with all of its steps to spend.
func (e *Expression) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	*e.meter = meter{limit: e.meter.limit}
	return e.evaluate(ctx)
}

func (e *Expression) evaluate(ctx *hcl.EvalContext) (value cty.Value, diags hcl.Diagnostics) {
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case exhausted{}:
			value = cty.DynamicVal
			diags = overLimit(e.root.Range(), fmt.Sprintf("The expression takes more than the limit of %d steps. "+
				"Look for a loop inside a loop, or for a function that gets or gives a very large value.", e.meter.limit))
		default:
			panic(cause)
		}
	}()
	return e.root.Value(ctx)
}

// Value evaluates an expression once. Within jinja() or templatefile(), it spends
// the steps of the expression that made the call.
func Value(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	for scope := ctx; scope != nil; scope = scope.Parent() {
		if outer, ok := scope.Variables[meterName]; ok && outer.Type() == meterType {
			return prepare(expr, outer.EncapsulatedValue().(*meter)).evaluate(ctx)
		}
	}
	return New(expr).Value(ctx)
}

// meterName is the variable that takes a meter into a function. No operator can spell it.
const meterName = "(meter)"

var meterType = cty.Capsule("meter", reflect.TypeFor[meter]())

// OverLimit is the summary of this package's diagnostics. They quote no value.
const OverLimit = "Over a limit"

func overLimit(at hcl.Range, detail string) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: OverLimit, Detail: detail, Subject: &at}}
}

func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

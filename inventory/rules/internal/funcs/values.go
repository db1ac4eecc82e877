package funcs

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory"
)

// Mark is the type of Sensitive.
type Mark string

// Sensitive marks a secret, and whatever is computed from one.
const Sensitive Mark = "sensitive"

// Unknown stands for a value that only the Terraform apply will tell.
const Unknown = "(known after apply)"

// jinjaValue is Jinja, or a plain string in the other branch of a conditional.
type jinjaValue struct {
	text    string
	literal bool
}

// jinjaType is opaque rather than a mark on a string, because a mark would
// spread to any text from state that the template was joined to.
var jinjaType = cty.CapsuleWithOps("jinja template", reflect.TypeFor[jinjaValue](), &cty.CapsuleOps{
	RawEquals: func(a, b any) bool { return *a.(*jinjaValue) == *b.(*jinjaValue) },
	ConversionTo: func(from cty.Type) func(cty.Value, cty.Path) (any, error) {
		if from != cty.String {
			return nil
		}
		return func(value cty.Value, _ cty.Path) (any, error) {
			return &jinjaValue{text: value.AsString(), literal: true}, nil
		}
	},
})

// ToVar converts an expression's value to a variable's.
func ToVar(value cty.Value) (any, error) {
	if value.IsMarked() {
		bare, _ := value.UnmarkDeep()
		converted, err := ToVar(bare)
		if err != nil || converted == nil || !value.HasMark(Sensitive) {
			return converted, err
		}
		return inventory.Secret{Value: converted}, nil
	}
	switch kind := value.Type(); {
	case value.IsNull():
		return nil, nil
	case !value.IsKnown():
		return Unknown, nil
	case kind == cty.String:
		return value.AsString(), nil
	case kind == cty.Bool:
		return value.True(), nil
	case kind == cty.Number:
		return toNumber(value)
	case kind == jinjaType:
		jinja := value.EncapsulatedValue().(*jinjaValue)
		if jinja.literal {
			return jinja.text, nil
		}
		return inventory.Jinja(jinja.text), nil
	case kind.IsObjectType() || kind.IsMapType():
		items := make(map[string]any, value.LengthInt())
		for key, item := range value.Elements() {
			converted, err := ToVar(item)
			if err != nil {
				return nil, err
			}
			items[key.AsString()] = converted
		}
		return items, nil
	case value.CanIterateElements():
		items := make([]any, 0, value.LengthInt())
		for _, item := range value.Elements() {
			converted, err := ToVar(item)
			if err != nil {
				return nil, err
			}
			items = append(items, converted)
		}
		return items, nil
	}
	return nil, fmt.Errorf("a %s cannot be a variable", value.Type().FriendlyName())
}

// toNumber writes whole numbers in full, except where JSON encoders turn to an
// exponent and that loses no digit.
func toNumber(value cty.Value) (json.Number, error) {
	const exponentFrom = 1e21
	number := value.AsBigFloat()
	if number.IsInf() {
		return "", errors.New("infinity cannot be a variable")
	}
	if metered.Digits(number) > limits.Digits {
		return "", limits.ErrDigits
	}
	approximate, _ := number.Float64()
	short, err := json.Marshal(approximate)
	if number.IsInt() && (math.Abs(approximate) < exponentFrom || !FromVar(json.Number(short)).RawEquals(value)) {
		return json.Number(number.Text('f', 0)), nil
	}
	return json.Number(short), err
}

// FromVar converts a variable's value, or one from a state, to an expression's.
func FromVar(value any) cty.Value {
	switch value := value.(type) {
	case cty.Value:
		return value
	case string:
		return cty.StringVal(value)
	case bool:
		return cty.BoolVal(value)
	case int:
		return cty.NumberIntVal(int64(value))
	case float64:
		return cty.NumberFloatVal(value)
	case json.Number:
		if number, err := cty.ParseNumberVal(string(value)); err == nil {
			return number
		}
		return cty.StringVal(string(value))
	case inventory.Jinja:
		return cty.CapsuleVal(jinjaType, &jinjaValue{text: string(value)})
	case inventory.Secret:
		return FromVar(value.Value).Mark(Sensitive)
	case inventory.Vars:
		return FromVar(map[string]any(value))
	case map[string]any:
		items := make(map[string]cty.Value, len(value))
		for key, item := range value {
			items[key] = FromVar(item)
		}
		return cty.ObjectVal(items)
	case []any:
		items := make([]cty.Value, len(value))
		for i, item := range value {
			items[i] = FromVar(item)
		}
		return cty.TupleVal(items)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

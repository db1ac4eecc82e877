package funcs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// These are the collection functions that go-cty lacks, or defines otherwise
// than Terraform does.

func isSequence(value cty.Value) bool {
	kind := value.Type()
	return kind.IsListType() || kind.IsTupleType() || kind.IsSetType()
}

func isMapping(value cty.Value) bool { return value.Type().IsMapType() || value.Type().IsObjectType() }

func length() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		value, marks := args[0].Unmark()
		switch {
		case !value.IsKnown():
			return cty.UnknownVal(cty.Number), nil
		case value.IsNull():
		case value.Type() == cty.String:
			return stdlib.Strlen(args[0])
		case value.CanIterateElements():
			return cty.NumberIntVal(int64(value.LengthInt())).WithMarks(marks), nil
		}
		return cty.NilVal, function.NewArgErrorf(0, "must be a string, a list or a map")
	}, nil, anything("value"))
}

func lookup() function.Function {
	fallback := anything("default")
	return define(func(args []cty.Value) (cty.Value, error) {
		mapping, marks := args[0].Unmark()
		kind := mapping.Type()
		key := args[1]
		switch {
		case len(args) > 3:
			return cty.NilVal, errors.New("takes two or three arguments")
		case !mapping.IsKnown():
			return cty.DynamicVal, nil
		case mapping.IsNull() || !isMapping(mapping):
			return cty.NilVal, function.NewArgErrorf(0, "must be a map or an object")
		case kind.IsObjectType() && kind.HasAttribute(key.AsString()):
			return mapping.GetAttr(key.AsString()).WithMarks(marks), nil
		case kind.IsMapType() && mapping.HasIndex(key).True():
			return mapping.Index(key).WithMarks(marks), nil
		case len(args) == 3:
			return args[2].WithMarks(marks), nil
		}
		return cty.NilVal, fmt.Errorf("there is no key %q, and no default is given", args[1].AsString())
	}, &fallback, anything("map"), param("key", cty.String))
}

func coalesce() function.Function {
	values := anything("values")
	return define(func(args []cty.Value) (cty.Value, error) {
		for _, arg := range args {
			if bare, _ := arg.Unmark(); !bare.IsNull() && !bare.RawEquals(cty.StringVal("")) {
				return arg, nil
			}
		}
		return cty.NilVal, errors.New("every argument is null or empty")
	}, &values)
}

// onSequence makes a function whose first argument is a list, tuple or set.
func onSequence(impl func(items, rest []cty.Value) (cty.Value, error), rest ...function.Parameter) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		if !isSequence(args[0]) {
			return cty.NilVal, function.NewArgErrorf(0, "must be a list")
		}
		return impl(args[0].AsValueSlice(), args[1:])
	}, nil, append([]function.Parameter{param("list", cty.DynamicPseudoType)}, rest...)...)
}

func index() function.Function {
	return onSequence(func(items, rest []cty.Value) (cty.Value, error) {
		for i, item := range items {
			if equal := item.Equals(rest[0]); !equal.IsKnown() {
				return cty.UnknownVal(cty.Number), nil
			} else if equal.True() {
				return cty.NumberIntVal(int64(i)), nil
			}
		}
		return cty.NilVal, errors.New("the list does not hold that value")
	}, param("value", cty.DynamicPseudoType))
}

func one() function.Function {
	return onSequence(func(items, _ []cty.Value) (cty.Value, error) {
		switch len(items) {
		case 0:
			return cty.NullVal(cty.DynamicPseudoType), nil
		case 1:
			return items[0], nil
		}
		return cty.NilVal, function.NewArgErrorf(0, "must have one element at most, and has %d", len(items))
	})
}

func matchKeys() function.Function {
	return onSequence(func(items, rest []cty.Value) (cty.Value, error) {
		keys := rest[0].AsValueSlice()
		wanted := rest[1].AsValueSlice()
		if len(keys) != len(items) {
			return cty.NilVal, function.NewArgErrorf(1, "must be as long as the list of values")
		}
		if !rest[0].IsWhollyKnown() || !rest[1].IsWhollyKnown() {
			return cty.DynamicVal, nil
		}
		isWanted := map[any]bool{}
		for _, key := range wanted {
			isWanted[textOrNil(key)] = true
		}
		var matched []cty.Value
		for i, key := range keys {
			if isWanted[textOrNil(key)] {
				matched = append(matched, items[i])
			}
		}
		return cty.TupleVal(matched), nil
	}, param("keys", cty.List(cty.String)), param("searchset", cty.List(cty.String)))
}

// textOrNil makes a known string fit to be a map's key.
func textOrNil(text cty.Value) any {
	if text.IsNull() {
		return nil
	}
	return text.AsString()
}

// distinct is stdlib.DistinctFunc, which compares each item with every other.
func distinct() function.Function {
	return function.New(&function.Spec{
		Params:       stdlib.DistinctFunc.Params(),
		Type:         stdlib.DistinctFunc.ReturnTypeForValues,
		RefineResult: func(b *cty.RefinementBuilder) *cty.RefinementBuilder { return b.NotNull() },
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !args[0].IsWhollyKnown() || args[0].LengthInt() == 0 {
				return stdlib.DistinctFunc.Call(args)
			}
			var kept []cty.Value
			seen := cty.NewValueSet(args[0].Type().ElementType())
			for _, item := range args[0].Elements() {
				if !seen.Has(item) {
					seen.Add(item)
					kept = append(kept, item)
				}
			}
			return cty.ListVal(kept), nil
		},
	})
}

func transpose() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		if !args[0].IsWhollyKnown() {
			return cty.DynamicVal, nil
		}
		holders := map[string][]cty.Value{}
		for key, list := range args[0].Elements() {
			if list.IsNull() || slices.ContainsFunc(list.AsValueSlice(), cty.Value.IsNull) {
				return cty.NilVal, function.NewArgErrorf(0, "must not hold null")
			}
			for _, item := range list.Elements() {
				holders[item.AsString()] = append(holders[item.AsString()], key)
			}
		}
		transposed := make(map[string]cty.Value, len(holders))
		for item, keys := range holders {
			transposed[item] = cty.ListVal(keys)
		}
		return cty.ObjectVal(transposed), nil
	}, nil, param("map", cty.Map(cty.List(cty.String))))
}

func sum() function.Function {
	return onSequence(func(items, _ []cty.Value) (cty.Value, error) {
		total := cty.Zero
		for _, item := range items {
			number, err := convert.Convert(item, cty.Number)
			if err != nil || number.IsNull() {
				return cty.NilVal, function.NewArgErrorf(0, "must hold only numbers")
			}
			total = total.Add(number)
		}
		return total, nil
	})
}

// truth makes the function alltrue, or with false the function anytrue.
func truth(all bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		result := cty.BoolVal(all)
		for _, item := range args[0].AsValueSlice() {
			if item.IsNull() {
				item = cty.False
			}
			if all {
				result = result.And(item)
			} else {
				result = result.Or(item)
			}
		}
		return result, nil
	}, nil, param("list", cty.List(cty.Bool)))
}

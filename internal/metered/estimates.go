package metered

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/limits"
)

// An estimate gives the steps of a call before it is made, for a function that
// can do far more than its arguments weigh. They are as yet unchecked: what is
// missing or of the wrong type counts as nothing, and the function will say so.
type estimate func(args []cty.Value) (steps float64, err error)

func estimateOf(function string) estimate {
	switch function {
	case "setproduct":
		return product
	case "indent":
		return indentation
	case "format", "formatlist":
		return formatting
	case "join":
		return joining
	case "replace":
		return replacing
	case "split":
		return splitting
	case "regexall":
		return matching
	case "parseint":
		return parsingInteger
	case "csvdecode":
		return decodingCSV
	case "jsondecode":
		return decodingJSON
	case "yamldecode":
		return decodingYAML
	case "distinct", "setintersection", "setsubtract", "setunion", "toset":
		return hashing
	}
	if takesList(function) {
		return converting
	}
	return nil
}

// priceOf is what any call of a function costs.
func priceOf(function string) int {
	switch function {
	case "file", "filebase64", "fileexists", "filemd5", "filesha256", "templatefile", "jinja",
		"regex", "regexall", "replace", "yamldecode", "yamlencode", "jsondecode", "jsonencode":
		return 10 * stepsPerCall
	case "format", "formatlist":
		return 4 * stepsPerCall
	}
	return stepsPerCall
}

// stepsPerMade is for a value that a function makes from nothing, or from text.
const stepsPerMade = 10

// takesNumbers reports whether all of a function's arguments are read as numbers.
func takesNumbers(function string) bool {
	switch function {
	case "abs", "ceil", "floor", "log", "max", "min", "pow", "range", "signum", "tonumber":
		return true
	}
	return false
}

// takesList reports whether a function turns a tuple into a list or a set.
func takesList(function string) bool {
	switch function {
	case "alltrue", "anytrue", "chunklist", "compact", "distinct", "join", "setintersection", "setsubtract", "setunion", "sort", "tolist", "toset":
		return true
	}
	return false
}

// asList turns a long tuple whose items have one type into a list. cty would give
// the same, after comparing the type of each item with that of every other.
func asList(value cty.Value) cty.Value {
	const long = 64
	kind := value.Type()
	if !kind.IsTupleType() || lengthOf(value) < long {
		return value
	}
	first := kind.TupleElementType(0)
	for _, other := range kind.TupleElementTypes() {
		if !other.Equals(first) || other.HasDynamicTypes() {
			return value
		}
	}
	bare, marks := value.Unmark()
	return cty.ListVal(bare.AsValueSlice()).WithMarks(marks)
}

// unifying is for a tuple that cty may turn into a list in the slow way. It is
// lenient, so that one with an item for each of 100,000 hosts still passes.
func unifying(value cty.Value) float64 {
	if !value.Type().IsTupleType() {
		return 0
	}
	length := float64(lengthOf(value))
	return min(length*length/1000, maxSteps+1)
}

// converting is for the tuples that asList has left.
func converting(args []cty.Value) (steps float64, err error) {
	for _, arg := range args {
		steps += unifying(arg)
	}
	return steps, nil
}

// hashing is for the functions that make a set.
func hashing(args []cty.Value) (float64, error) {
	steps, err := converting(args)
	for _, arg := range args {
		steps += 5 * stepsPerMade * float64(lengthOf(arg))
	}
	return steps, err
}

func product(args []cty.Value) (float64, error) {
	steps := float64(stepsPerMade * len(args))
	for _, arg := range args {
		steps = min(steps*float64(lengthOf(arg)), maxSteps*maxSteps)
	}
	return steps, nil
}

func indentation(args []cty.Value) (float64, error) {
	spaces, _ := at(args, 0).Unmark()
	spaces, err := convert.Convert(spaces, cty.Number)
	if err != nil || !spaces.IsKnown() || spaces.IsNull() {
		return 0, nil //nolint:nilerr // the function reports it
	}
	width, _ := spaces.AsBigFloat().Float64()
	return max(width, 0) * float64(1+strings.Count(textOf(at(args, 1)), "\n")) / bytesPerStep, nil
}

// formatting counts the padding, and each use of an argument.
func formatting(args []cty.Value) (float64, error) {
	rest := textOf(at(args, 0))
	length := float64(len(rest))
	next := 1
	for {
		_, after, found := strings.Cut(rest, "%")
		rest = strings.TrimLeft(after, "+-# 0123456789.[]")
		if !found || rest == "" {
			break
		}
		verb := rest[0]
		sizes, index, indexed := strings.Cut(after[:len(after)-len(rest)], "[")
		rest = rest[1:]
		if verb == '%' {
			continue
		}
		if indexed {
			next, _ = strconv.Atoi(strings.TrimSuffix(index, "]"))
		}
		for size := range strings.SplitSeq(strings.TrimLeft(sizes, "+-# "), ".") {
			if size != "" {
				width, _ := strconv.ParseFloat(size, 64)
				length += max(width, 0)
			}
		}
		text := textOf(at(args, next))
		if !strings.ContainsRune("sqvt", rune(verb)) && limits.Length(text) > limits.Digits {
			return 0, limits.ErrDigits
		}
		length += float64(len(text))
		next++
	}
	rows := 1
	for _, arg := range args {
		rows = max(rows, lengthOf(arg))
	}
	return length * float64(rows) / bytesPerStep, nil
}

func joining(args []cty.Value) (float64, error) {
	steps, err := converting(args)
	for _, list := range args {
		steps += float64(lengthOf(list)) * float64(len(textOf(args[0]))) / bytesPerStep
	}
	return steps, err
}

func replacing(args []cty.Value) (float64, error) {
	text := textOf(at(args, 0))
	old := textOf(at(args, 1))
	replacement := textOf(at(args, 2))
	each := float64(len(replacement)) / bytesPerStep
	if len(old) < 2 || old[0] != '/' || old[len(old)-1] != '/' {
		return each * float64(strings.Count(text, old)), nil
	}
	// Each $1 can repeat the whole text.
	repeats := float64(strings.Count(replacement, "$")) * float64(len(text)) / bytesPerStep
	return repeats + forEachMatch(old[1:len(old)-1], text, each), nil
}

func splitting(args []cty.Value) (float64, error) {
	return stepsPerMade * float64(strings.Count(textOf(at(args, 1)), textOf(at(args, 0)))), nil
}

func matching(args []cty.Value) (float64, error) {
	pattern := textOf(at(args, 0))
	return forEachMatch(pattern, textOf(at(args, 1)), stepsPerMade*float64(1+strings.Count(pattern, "("))), nil
}

// forEachMatch looks for the matches only if there could be enough to matter.
func forEachMatch(pattern, text string, steps float64) float64 {
	if steps*float64(len(text)) < maxSteps/100 {
		return 0
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return 0
	}
	steps = max(steps, stepsPerMade)
	return steps * float64(len(compiled.FindAllStringIndex(text, int(maxSteps/steps)+1)))
}

func parsingInteger(args []cty.Value) (float64, error) {
	if len(textOf(at(args, 0))) > limits.Digits {
		return 0, limits.ErrDigits
	}
	return 0, nil
}

func decodingCSV(args []cty.Value) (float64, error) {
	text := textOf(at(args, 0))
	return stepsPerMade * float64(strings.Count(text, ",")+4*strings.Count(text, "\n")), nil
}

// decodingJSON counts a token once for each level, as cty reads it that often.
func decodingJSON(args []cty.Value) (steps float64, err error) {
	decoder := jsontext.NewDecoder(strings.NewReader(textOf(at(args, 0))), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for steps <= maxSteps {
		start := decoder.InputOffset()
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return steps, nil //nolint:nilerr // it is the end, or the function reports it
		case decoder.StackDepth() > limits.Depth:
			return 0, limits.ErrDepth
		case token.Kind() == '0' && limits.Length(token.String()) > limits.Digits:
			return 0, limits.ErrDigits
		}
		steps += 2*stepsPerMade + float64(decoder.StackDepth())*float64(decoder.InputOffset()-start)/bytesPerStep
	}
	return steps, nil
}

// decodingYAML counts what aliases repeat, too.
func decodingYAML(args []cty.Value) (float64, error) {
	text := []byte(textOf(at(args, 0)))
	steps := 3 * stepsPerMade * float64(limits.CountItems(text))
	var document yaml.Node
	if steps > maxSteps || yaml.Unmarshal(text, &document) != nil {
		return steps, nil //nolint:nilerr // the function reports it
	}
	known := map[*yaml.Node]float64{}
	tooDeep := false
	var weigh func(node *yaml.Node, depth int) float64
	weigh = func(node *yaml.Node, depth int) float64 {
		if node.Alias != nil {
			return known[node.Alias]
		}
		tooDeep = tooDeep || depth > limits.Depth+1
		weight := 3*stepsPerMade + float64(len(node.Value))/bytesPerStep
		for _, child := range node.Content {
			weight += weigh(child, depth+1)
		}
		if node.Anchor != "" {
			known[node] = weight
		}
		return weight
	}
	steps = weigh(&document, 0)
	if tooDeep {
		return 0, limits.ErrDepth
	}
	return steps, nil
}

// at is an argument, or null if there are too few.
func at(args []cty.Value, index int) cty.Value {
	if index < 0 || index >= len(args) {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return args[index]
}

// textOf is empty for anything but a known string.
func textOf(value cty.Value) string {
	value, _ = value.Unmark()
	if value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
		return ""
	}
	return value.AsString()
}

// lengthOf is 0 for anything but a known collection.
func lengthOf(value cty.Value) int {
	value, _ = value.Unmark()
	if !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
		return 0
	}
	return value.LengthInt()
}

func itemsOf(value cty.Value) []cty.Value {
	if lengthOf(value) == 0 {
		return nil
	}
	value, _ = value.Unmark()
	return value.AsValueSlice()
}

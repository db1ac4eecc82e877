package funcs

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/inventory"
)

// jinja takes its argument unevaluated, so that only what the operator wrote
// becomes a template, and what is interpolated into it stays literal.
func jinja() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		closure := customdecode.ExpressionClosureFromVal(args[0])
		expr, ok := closure.Expression.(hclsyntax.Expression)
		if !ok {
			return cty.NilVal, errors.New("needs HCL's native syntax")
		}
		shield := NewShield()
		text, diags := shield.Evaluate(expr, closure.EvalContext)
		if diags.HasErrors() {
			return cty.NilVal, diags
		}
		restored, err := shield.Restore(inventory.Jinja(text))
		return FromVar(restored), err
	}, nil, param("template", customdecode.ExpressionClosureType))
}

// quoteInJinja returns Jinja source that yields text when it follows source.
func quoteInJinja(source, text string) (string, error) {
	switch {
	case onlyWordAnd(text, ".-:/@"):
		return text, nil
	case mayBeCode(source):
		return "", errors.New("a value with spaces or punctuation is interpolated into Jinja code, where it could run; " +
			"make it a variable of its own and name that variable in the template")
	case onlyWordAnd(text, ".-:/@ ,=+"):
		return text, nil
	}
	return "{{ '" + encodeBase64(text) + "' | b64decode | string }}", nil
}

// mayBeCode reports whether source ends inside {{ }} or {% %}.
func mayBeCode(source string) bool {
	var closer string
	var quote byte
	for i := 0; i < len(source); i++ {
		rest := source[i:]
		c := source[i]
		switch {
		case closer == "" && strings.HasPrefix(rest, "{{"):
			closer = "}}"
			i++
		case closer == "" && strings.HasPrefix(rest, "{%"):
			closer = "%}"
			i++
		case closer == "":
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '{':
			// A dictionary's closing braces must not be taken for the end.
			closer = "}" + closer
		case len(closer) > 2 && c == '}':
			closer = closer[1:]
		case strings.HasPrefix(rest, closer):
			closer = ""
			i++
		}
	}
	return closer != "" || strings.HasSuffix(source, "{")
}

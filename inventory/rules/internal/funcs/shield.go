package funcs

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory"
)

// Shield keeps data from becoming syntax when it is interpolated into text that
// will be parsed. Each value that could mean something to the parser stands in
// the text as a plain word, and is put back once the structure is settled.
type Shield struct {
	// prefix starts every stand-in. It is random, so no state can hold it.
	prefix string
	values []any
	// texts gives equal strings the same stand-in, so that two mentions of a host
	// match.
	texts map[string]string
}

// NewShield returns a shield for one text.
func NewShield() *Shield {
	return &Shield{prefix: "v" + strings.ToLower(rand.Text()[:16]), texts: map[string]string{}}
}

// Protect returns a word that stands for the variable value.
func (s *Shield) Protect(value any) string {
	text, isText := value.(string)
	if isText && isHarmless(text) {
		return text
	}
	if word, seen := s.texts[text]; isText && seen {
		return word
	}
	word := s.prefix + strconv.Itoa(len(s.values)) + "x"
	s.values = append(s.values, value)
	if isText {
		s.texts[text] = word
	}
	return word
}

// isHarmless reports whether INI and YAML both read text as that very string,
// and it cannot name a connection variable.
func isHarmless(text string) bool {
	if address, err := netip.ParseAddr(text); text == "" || err == nil && address.Is4() {
		return true
	}
	switch strings.ToLower(text) {
	case "true", "false", "yes", "no", "on", "off", "null", "none":
		return false
	}
	return text[0] > '9' && onlyWordAnd(text, ".-") && !strings.HasPrefix(text, "ansible")
}

func onlyWordAnd(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		word := r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		return !word && !strings.ContainsRune(punctuation, r)
	})
}

// Evaluate returns the text of a template, with its interpolations protected.
// The trusted variables hold text that is meant as structure. A text that
// depends on a value that is not known yet is Unknown.
func (s *Shield) Evaluate(expr hclsyntax.Expression, ctx *hcl.EvalContext, trusted ...string) (string, hcl.Diagnostics) {
	return s.evaluate(guard(expr, trusted), ctx)
}

func (s *Shield) evaluate(expr hclsyntax.Expression, ctx *hcl.EvalContext) (string, hcl.Diagnostics) {
	unary := func(impl func(cty.Value) (cty.Value, error)) function.Function {
		return define(func(args []cty.Value) (cty.Value, error) { return impl(args[0]) }, nil, anything("value"))
	}
	ctx = ctx.NewChild()
	ctx.Functions = map[string]function.Function{
		protectName: unary(s.protect), encodeName: unary(s.protectJSON), yamlName: unary(s.protectYAML),
		spreadName: remark(spread),
	}
	value, diags := metered.Value(expr, ctx)
	if diags.HasErrors() {
		return "", diags
	}
	// Stand-ins have replaced the secrets. Any mark that is left comes from a
	// condition.
	value, _ = value.UnmarkDeep()
	value, err := convert.Convert(value, cty.String)
	if err != nil || value.IsNull() {
		return "", hcl.Diagnostics{{
			Severity: hcl.DiagError, Summary: "Invalid template", Detail: "A template must give text.", Subject: expr.Range().Ptr(),
		}}
	}
	if !value.IsKnown() {
		return Unknown, nil
	}
	return value.AsString(), nil
}

func (s *Shield) protect(value cty.Value) (cty.Value, error) {
	bare, _ := value.Unmark()
	switch kind := bare.Type(); {
	case bare.IsNull(), (kind == cty.Number || kind == cty.Bool) && bare.IsKnown() && !value.IsMarked():
		return bare, nil
	case bare.IsKnown() && isSequence(bare):
		items := spread(value).AsValueSlice()
		for i, item := range items {
			protected, err := s.protect(item)
			if err != nil {
				return cty.NilVal, err
			}
			items[i] = protected
		}
		return cty.TupleVal(items), nil
	}
	converted, err := ToVar(value)
	return cty.StringVal(s.Protect(converted)), err
}

// encoded is the argument of a jsonencode or yamlencode call. On its own it comes
// back as the value, as if the parser had read it. Within text it is the encoding.
type encoded struct {
	value any
	// yaml is empty for JSON.
	yaml string
}

func (s *Shield) protectJSON(value cty.Value) (cty.Value, error) {
	converted, err := ToVar(value)
	return cty.StringVal(s.Protect(encoded{value: converted})), err
}

func (s *Shield) protectYAML(value cty.Value) (cty.Value, error) {
	text, err := yamlEncode().Call([]cty.Value{value})
	if err != nil || !text.IsKnown() {
		return cty.StringVal(s.Protect(Unknown)), err
	}
	text, _ = text.Unmark()
	converted, err := ToVar(value)
	return cty.StringVal(s.Protect(encoded{converted, text.AsString()})), err
}

// spread moves a collection's sensitivity to its elements, where a loop's
// variable would otherwise lose it.
func spread(value cty.Value) cty.Value {
	bare, marks := value.Unmark()
	if len(marks) == 0 || !bare.IsKnown() || bare.IsNull() || !bare.CanIterateElements() {
		return value
	}
	if isMapping(bare) {
		items := bare.AsValueMap()
		for key, item := range items {
			items[key] = item.WithMarks(marks)
		}
		return cty.ObjectVal(items)
	}
	items := bare.AsValueSlice()
	for i, item := range items {
		items[i] = item.WithMarks(marks)
	}
	return cty.TupleVal(items)
}

// cut finds the first stand-in in text.
func (s *Shield) cut(text string) (before string, value any, after string, found bool) {
	before, rest, found := strings.Cut(text, s.prefix)
	digits, after, closed := strings.Cut(rest, "x")
	n, err := strconv.Atoi(digits)
	if !found || !closed || err != nil || n < 0 || n >= len(s.values) {
		return text, nil, "", false
	}
	return before, s.values[n], after, true
}

// Restore puts the protected values back into a variable value that was parsed
// from the text.
func (s *Shield) Restore(value any) (any, error) {
	switch value := value.(type) {
	case string:
		if before, whole, after, found := s.cut(value); found && before == "" && after == "" {
			if document, ok := whole.(encoded); ok {
				return document.value, nil
			}
			return whole, nil
		}
		return s.splice(value, false)
	case inventory.Jinja:
		return s.splice(string(value), true)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			restored, err := s.Restore(item)
			if err != nil {
				return nil, err
			}
			items[i] = restored
		}
		return items, nil
	case map[string]any:
		items := make(map[string]any, len(value))
		for key, item := range value {
			name, err := s.RestoreName(key)
			if err == nil {
				items[name], err = s.Restore(item)
			}
			if err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return value, nil
}

// RestoreName is Restore for a name, which cannot be kept secret.
func (s *Shield) RestoreName(name string) (string, error) {
	restored, err := s.splice(name, false)
	text, ok := restored.(string)
	if err == nil && !ok {
		err = errors.New("a sensitive value is used in a name; wrap it in nonsensitive() if it may be shown")
	}
	return text, err
}

// Show returns a message with its stand-ins replaced by something fit to print.
func (s *Shield) Show(message string) string {
	before, value, after, found := s.cut(message)
	if !found {
		return message
	}
	text, secret, err := textOf(value)
	if secret || err != nil {
		text = inventory.Masked
	}
	return before + inventory.Printable(text) + s.Show(after)
}

func (s *Shield) splice(text string, jinja bool) (any, error) {
	var whole, written strings.Builder
	anySecret := false
	for found := true; found; {
		var before string
		var value any
		before, value, text, found = s.cut(text)
		whole.WriteString(before)
		written.WriteString(before)
		if !found {
			break
		}
		piece, secret, err := textOf(value)
		if err == nil && jinja {
			piece, err = quoteInJinja(written.String(), piece)
		}
		if err != nil {
			return nil, err
		}
		whole.WriteString(piece)
		anySecret = anySecret || secret
	}
	var result any = whole.String()
	if jinja {
		result = inventory.Jinja(whole.String())
	}
	if anySecret {
		result = inventory.Secret{Value: result}
	}
	return result, nil
}

func textOf(value any) (text string, secret bool, err error) {
	document, isDocument := value.(encoded)
	if isDocument {
		value = document.value
	}
	secret = inventory.Vars{"": value}.HasSecrets()
	if document.yaml != "" {
		return document.yaml, secret, nil
	}
	switch plain := inventory.Reveal(value).(type) {
	case inventory.Jinja:
		return "", secret, errors.New("jinja() must be a whole value, not part of a text")
	case string:
		if !isDocument {
			return plain, secret, nil
		}
	}
	raw, err := json.Marshal(inventory.Reveal(value))
	return string(raw), secret, err
}

package funcs

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/inventory"
)

type textFunc func(string) (string, error)

func infallible(change func(string) string) textFunc {
	return func(text string) (string, error) { return change(text), nil }
}

func onText(change textFunc) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		text, err := change(args[0].AsString())
		return cty.StringVal(text), err
	}, nil, param("text", cty.String))
}

func textTest(test func(text, part string) bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, nil, param("text", cty.String), param("part", cty.String))
}

// replace takes a /pattern/ as a regular expression, as Terraform's does.
func replace() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		if old := args[1].AsString(); len(old) > 1 && old[0] == '/' && old[len(old)-1] == '/' {
			return stdlib.RegexReplace(args[0], cty.StringVal(old[1:len(old)-1]), args[2])
		}
		return stdlib.Replace(args[0], args[1], args[2])
	}, nil, param("text", cty.String), param("old", cty.String), param("new", cty.String))
}

func encodeBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func decodeBase64(text string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err == nil && !utf8.Valid(decoded) {
		err = errors.New("the decoded bytes are not UTF-8")
	}
	return string(decoded), err
}

func digest(start func() hash.Hash) textFunc {
	return func(text string) (string, error) {
		sum := start()
		sum.Write([]byte(text))
		return hex.EncodeToString(sum.Sum(nil)), nil
	}
}

// encoder makes a function that turns a value into a document.
func encoder(encode func(value cty.Value, plain any) (cty.Value, error)) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		value, marks := args[0].UnmarkDeep()
		if !value.IsWhollyKnown() {
			return cty.UnknownVal(cty.String), nil
		}
		plain, err := ToVar(value)
		inventory.MapLeaves(plain, func(leaf any) any {
			if _, isJinja := leaf.(inventory.Jinja); isJinja {
				err = errors.New("jinja() cannot be encoded; use Ansible's to_json inside the template")
			}
			return leaf
		})
		if err != nil {
			return cty.NilVal, err
		}
		text, err := encode(value, plain)
		if err != nil {
			return cty.NilVal, err
		}
		return text.WithMarks(marks), nil
	}, nil, anything("value"))
}

func jsonEncode() function.Function {
	return encoder(func(value cty.Value, _ any) (cty.Value, error) { return stdlib.JSONEncode(value) })
}

func yamlEncode() function.Function {
	return encoder(func(_ cty.Value, plain any) (cty.Value, error) {
		var text strings.Builder
		out := yaml.NewEncoder(&text)
		out.SetIndent(2)
		err := out.Encode(inventory.MapLeaves(plain, func(leaf any) any {
			if number, ok := leaf.(json.Number); ok {
				return &yaml.Node{Kind: yaml.ScalarNode, Value: string(number)}
			}
			return leaf
		}))
		err = errors.Join(err, out.Close())
		return cty.StringVal(text.String()), err
	})
}

func yamlDecode() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		var value any
		if err := yaml.Unmarshal([]byte(args[0].AsString()), &value); err != nil {
			return cty.NilVal, err
		}
		text, err := json.Marshal(value)
		if err != nil {
			return cty.NilVal, fmt.Errorf("the document has no JSON form: %w", err)
		}
		return stdlib.JSONDecode(cty.StringVal(string(text)))
	}, nil, param("text", cty.String))
}

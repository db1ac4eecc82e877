package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/inventory"
)

// jsonNumberTag marks a number that was read as JSON, where 1e3 is not text.
const jsonNumberTag = "!json-number"

// entry is a key of a mapping with its value.
type entry struct {
	name  string
	line  int
	value *yaml.Node
}

// document reads JSON, or else YAML, as Ansible's loader does.
func (b *builder) document(text []byte) (*yaml.Node, error) {
	if json.Valid(text) {
		reader := &jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
		reader.decoder.UseNumber()
		return reader.node(), nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		line := 1
		reason := strings.TrimPrefix(err.Error(), "yaml: ")
		if _, err := fmt.Sscanf(reason, "line %d:", &line); err == nil {
			_, reason, _ = strings.Cut(reason, ": ")
		}
		return nil, b.errorAt(line, "invalid YAML or JSON: %s", inventory.Printable(reason))
	}
	if len(document.Content) == 0 {
		return nil, b.errorAt(1, "the document is empty")
	}
	return document.Content[0], nil
}

// jsonReader gives valid JSON the form of YAML nodes, which keep order and lines.
type jsonReader struct {
	decoder      *json.Decoder
	text         []byte
	offset, line int
}

func (r *jsonReader) node() *yaml.Node {
	token, _ := r.decoder.Token()
	end := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			node.Content = append(node.Content, r.node())
		}
		_, _ = r.decoder.Token()
	case string:
		node.Value = token
		node.Style = yaml.DoubleQuotedStyle
	case json.Number:
		node.Value = string(token)
		node.Tag = jsonNumberTag
	case bool:
		node.Value = strconv.FormatBool(token)
	}
	return node
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style == 0 && plainScalar(node.Value) == nil
}

// entries lists a mapping, or null, with what << merges into it first.
func (b *builder) entries(node *yaml.Node, what string, depth int) ([]entry, error) {
	if isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode {
		return nil, b.errorAt(node.Line, "%s is a mapping, written as NAME: VALUE", what)
	}
	if err := b.descend(node, depth); err != nil {
		return nil, err
	}
	var merged, own []entry
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := resolved(node.Content[i])
		value := resolved(node.Content[i+1])
		if key.Kind != yaml.ScalarNode {
			return nil, b.errorAt(key.Line, "a key is not text; put quotes around a value that starts with {{")
		}
		if key.Value != "<<" || key.Style != 0 {
			own = append(own, entry{key.Value, key.Line, value})
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for j := len(sources) - 1; j >= 0; j-- {
			more, err := b.entries(resolved(sources[j]), "what << merges", depth+1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	return lastOfEach(append(merged, own...)), nil
}

// lastOfEach gives a repeated key its first place and its last value.
func lastOfEach(entries []entry) []entry {
	places := make(map[string]int, len(entries))
	kept := entries[:0]
	for _, e := range entries {
		if at, repeated := places[e.name]; repeated {
			kept[at] = e
		} else {
			places[e.name] = len(kept)
			kept = append(kept, e)
		}
	}
	return kept
}

// descend stops an alias that contains itself, or that multiplies without end.
func (b *builder) descend(node *yaml.Node, depth int) error {
	if depth > maxNesting {
		return b.errorAt(node.Line, "this is nested more than %d deep; does an alias contain itself?", maxNesting)
	}
	return b.spend(node.Line, len(node.Content)/2+1)
}

func (b *builder) treeValue(node *yaml.Node, literal bool, depth int) (any, error) {
	literal = literal || node.Tag == "!unsafe"
	switch node.Kind {
	case yaml.SequenceNode:
		err := b.descend(node, depth)
		items := make([]any, len(node.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = b.treeValue(resolved(node.Content[i]), literal, depth+1)
		}
		return items, err
	case yaml.MappingNode:
		entries, err := b.entries(node, "", depth)
		if len(entries) == 1 && entries[0].name == "__ansible_unsafe" {
			return b.treeValue(entries[0].value, true, depth+1)
		}
		items := make(map[string]any, len(entries))
		for i := 0; i < len(entries) && err == nil; i++ {
			if entries[i].name == "__ansible_vault" {
				return nil, b.errorAt(node.Line, "%w", errVaulted)
			}
			items[entries[i].name], err = b.treeValue(entries[i].value, literal, depth+1)
		}
		return items, err
	}
	var value any = node.Value
	switch tagged := node.Style&yaml.TaggedStyle != 0; {
	case node.Tag == jsonNumberTag:
		value = json.Number(node.Value)
	case node.Tag == "!vault":
		return nil, b.errorAt(node.Line, "%w", errVaulted)
	case node.Style == 0, tagged && (node.Tag == "!!int" || node.Tag == "!!float" || node.Tag == "!!bool" || node.Tag == "!!null"):
		value = plainScalar(node.Value)
	case tagged && node.Tag != "!unsafe" && node.Tag != "!!str":
		return nil, b.errorAt(node.Line, "the tag %q has no meaning in an inventory", node.Tag)
	}
	if text, ok := value.(string); ok && !literal {
		return b.text(text), nil
	}
	return value, nil
}

var errVaulted = errors.New("a vaulted value cannot be carried into another inventory; move it to group_vars or host_vars under vars_dir")

// yamlNumber matches the integers, fractions and base-60 integers of YAML 1.1.
var yamlNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:([-+]?(?:0b[01_]+|0[0-7_]*|[1-9][0-9_]*|0x[0-9a-fA-F_]+))` +
		`|((?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?)` +
		`|([-+]?[1-9][0-9_]*(?::[0-5]?[0-9])+))$`)
})

// plainScalar types an unquoted word by YAML 1.1, which Ansible reads and the
// library does not. A date stays text.
func plainScalar(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false
	}
	if isLetter(text[0]) || len(text) > longestNumber {
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	switch match := yamlNumber().FindStringSubmatch(text); {
	case match == nil:
	case match[1] != "":
		if integer, ok := new(big.Int).SetString(digits, 0); ok {
			return json.Number(integer.String())
		}
	case match[2] != "":
		if number, ok := fraction(digits); ok {
			return number
		}
	default:
		total := new(big.Int)
		for part := range strings.SplitSeq(strings.TrimLeft(digits, "+-"), ":") {
			place, _ := new(big.Int).SetString(part, 10)
			total.Mul(total, big.NewInt(60)).Add(total, place)
		}
		if text[0] == '-' {
			total.Neg(total)
		}
		return json.Number(total.String())
	}
	return text
}

// Package hcltext writes the pieces of a configuration.
package hcltext

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/inventory"
)

// Quote writes a text as a string that is no template.
func Quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// Texts writes a list of strings.
func Texts(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = Quote(text)
	}
	return List(items)
}

// List takes a line for each expression unless all fit on one.
func List(exprs []string) string {
	if short := strings.Join(exprs, ", "); len(short) <= 80 {
		return "[" + short + "]"
	}
	return "[\n" + strings.Join(exprs, ",\n") + ",\n]"
}

// Comment makes a comment of each line.
func Comment(lines string) (text string) {
	for line := range strings.Lines(lines) {
		text += strings.TrimSpace("# "+inventory.Printable(strings.TrimSuffix(line, "\n"))) + "\n"
	}
	return text
}

// Format indents and aligns blocks.
func Format(text string) string { return string(hclwrite.Format([]byte(text))) }

package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory"
)

const noLimit = math.MaxInt32

// reader gives one block's attributes as Go values. What is left out, null or
// wrong reads as the fallback, and a block that is absent reads as empty.
//
// Its messages quote no value, unless it is one of a few public words.
type reader struct {
	*evaluation
	node *hclsyntax.Block
}

func (r reader) present() bool { return r.node != nil }

func (r reader) has(name string) bool { return r.present() && r.node.Body.Attributes[name] != nil }

func (r reader) block(kind string) reader {
	if !r.present() {
		return r
	}
	return reader{r.evaluation, findBlock(r.node.Body, kind)}
}

func (r reader) blocks() []reader {
	readers := make([]reader, len(r.node.Body.Blocks))
	for i, block := range r.node.Body.Blocks {
		readers[i] = reader{r.evaluation, block}
	}
	return readers
}

func (r reader) invalid(name, format string, args ...any) {
	r.fail(r.node.Body.Attributes[name].Expr.Range(), "Invalid value", "%s %s.", name, fmt.Sprintf(format, args...))
}

func (r reader) require(name string) {
	if !r.has(name) {
		r.fail(r.node.DefRange(), "Missing required argument", "%s needs %s.", titleOf(r.node), name)
	}
}

func (r reader) exclusive(one, other string) {
	if r.has(one) && r.has(other) {
		r.fail(r.node.Body.Attributes[other].NameRange, "Conflicting arguments", "Set %s or %s, not both.", one, other)
	}
}

// marked is the value with its secrets still wrapped.
func (r reader) marked(name string) any {
	if !r.has(name) {
		return nil
	}
	return r.evaluate(r.node.Body.Attributes[name])
}

func (r reader) value(name string) any { return inventory.Reveal(r.marked(name)) }

// scalar converts as Terraform does, from a number or a bool too.
func (r reader) scalar(name string, value any, want string) (string, bool) {
	switch value := value.(type) {
	case string:
		if strings.ContainsRune(value, 0) {
			r.invalid(name, "cannot hold a NUL character")
			return "", false
		}
		return value, true
	case json.Number:
		return value.String(), true
	case bool:
		return strconv.FormatBool(value), true
	case inventory.Jinja:
		r.invalid(name, "cannot use jinja(), which only Ansible's variables understand")
	default:
		r.invalid(name, "must be %s", want)
	}
	return "", false
}

// given reads a scalar that may be absent.
func (r reader) given(name, want string) (string, bool) {
	value := r.value(name)
	if value == nil {
		return "", false
	}
	return r.scalar(name, value, want)
}

func (r reader) text(name string) string {
	text, _ := r.given(name, "a string")
	return text
}

// filled reads text that must be there and say something.
func (r reader) filled(name string) string {
	r.require(name)
	unknowns, problems := r.unknowns, len(r.diags)
	text := r.text(name)
	if r.has(name) && strings.TrimSpace(text) == "" && unknowns == r.unknowns && problems == len(r.diags) {
		r.invalid(name, "cannot be empty")
	}
	return text
}

// path reads a local path and makes it absolute.
func (r reader) path(name string) string {
	if path := r.text(name); path != "" {
		return localPath(r.dir, path)
	}
	return ""
}

func localPath(dir, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (r reader) flag(name string, fallback bool) bool {
	const want = "true or false"
	text, ok := r.given(name, want)
	if !ok {
		return fallback
	}
	if text != "true" && text != "false" {
		r.invalid(name, "must be %s", want)
	}
	return text == "true"
}

func wholeNumber(least, most int) string {
	if most == noLimit {
		return fmt.Sprintf("a whole number, %d or more", least)
	}
	return fmt.Sprintf("a whole number from %d to %d", least, most)
}

func (r reader) integer(name string, fallback, least, most int) int {
	text, ok := r.given(name, wholeNumber(least, most))
	if !ok {
		return fallback
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		r.invalid(name, "must be %s", wholeNumber(least, most))
		return fallback
	}
	return number
}

func (r reader) integers(name string, fallback []int, least, most int) []int {
	texts := r.texts(name)
	if texts == nil {
		return fallback
	}
	numbers := make([]int, len(texts))
	for i, text := range texts {
		var err error
		if numbers[i], err = strconv.Atoi(text); err != nil || numbers[i] < least || numbers[i] > most {
			r.invalid(name, "must be a list of whole numbers from %d to %d", max(least, 0), most)
			return fallback
		}
	}
	return numbers
}

// duration reads "90s", "1h30m", "30d", or a bare number of seconds.
func (r reader) duration(name string, fallback time.Duration) time.Duration {
	const want = `a duration such as "30s", "5m" or "1h30m"`
	text, ok := r.given(name, want)
	if !ok {
		return fallback
	}
	scale := time.Duration(1)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		text, scale = days+"h", 24
	} else if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || duration > math.MaxInt64/scale {
		r.invalid(name, "must be %s", want)
		return fallback
	}
	return duration * scale
}

// limit reads a duration for which zero would make no sense.
func (r reader) limit(name string, fallback time.Duration) time.Duration {
	const unset = -1
	switch duration := r.duration(name, unset); duration {
	case unset:
	case 0:
		r.invalid(name, "must be longer than zero")
	default:
		return duration
	}
	return fallback
}

func (r reader) amount(name string, fallback Amount) Amount {
	const want = `a number of hosts, or a percentage such as "25%"`
	text, ok := r.given(name, want)
	if !ok {
		return fallback
	}
	amount, ok := parseAmount(text)
	if !ok {
		r.invalid(name, "must be %s", want)
		return fallback
	}
	return amount
}

// texts reads a list, of which a lone string is the short form. It is nil only
// when the list was not given.
func (r reader) texts(name string) []string { return r.textsOf(name, r.value(name)) }

func (r reader) textsOf(name string, value any) []string {
	if value == nil {
		return nil
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var ok bool
		if texts[i], ok = r.scalar(name, item, "a list of plain values, none of them null"); !ok {
			return nil
		}
	}
	return texts
}

func (r reader) textMap(name string) map[string]string { return r.textMapOf(name, r.value(name)) }

// textMapOf leaves out what is null, which is how Terraform says "not set".
func (r reader) textMapOf(name string, value any) map[string]string {
	if value == nil {
		return nil
	}
	items, ok := value.(map[string]any)
	if !ok {
		r.invalid(name, `must be a map, as in { NAME = "value" }`)
		return nil
	}
	texts := make(map[string]string, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		if items[key] != nil {
			texts[key], _ = r.scalar(name, items[key], "a map of strings; pass a list or an object through jsonencode() or join()")
		}
	}
	return texts
}

func (r reader) choice(name, fallback string, allowed ...string) string {
	marked := r.marked(name)
	if marked == nil {
		return fallback
	}
	text, ok := r.scalar(name, inventory.Reveal(marked), alternatives(allowed))
	if !ok || !r.among(name, text, isSensitive(marked), allowed) {
		return fallback
	}
	return text
}

func (r reader) choices(name string, fallback, allowed []string) []string {
	marked := r.marked(name)
	texts := r.textsOf(name, inventory.Reveal(marked))
	if texts == nil {
		return slices.Clone(fallback)
	}
	if len(texts) == 0 {
		r.invalid(name, "must list at least one of %s", alternatives(allowed))
	}
	for _, text := range texts {
		r.among(name, text, isSensitive(marked), allowed)
	}
	return texts
}

func (r reader) among(name, text string, sensitive bool, allowed []string) bool {
	switch {
	case slices.Contains(allowed, text):
		return true
	case sensitive:
		r.invalid(name, "must be %s", alternatives(allowed))
	default:
		r.fail(r.node.Body.Attributes[name].Expr.Range(), "Invalid value", "%s cannot be %q. %s", name, text, suggest(text, allowed))
	}
	return false
}

func isSensitive(value any) bool { return inventory.Vars{"": value}.HasSecrets() }

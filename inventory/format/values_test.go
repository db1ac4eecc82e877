package format_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func decode[T any](t testing.TB, text []byte) (value T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func awkwardValues(t testing.TB) inventory.Vars {
	t.Helper()
	text, err := os.ReadFile(lab.Fixture("awkward-values.json"))
	if err != nil {
		t.Fatal(err)
	}
	values := decode[inventory.Vars](t, text)
	if len(values) != 56 {
		t.Fatalf("the fixture has %d values, want 56", len(values))
	}
	return values
}

// typed spells a value so that two spellings are equal only when the values
// are, in type too: 1, 1.0 and "1" all differ, and 1e3 is 1000.0.
func typed(value any) string {
	return fmt.Sprintf("%#v", inventory.MapLeaves(inventory.Reveal(value), func(leaf any) any {
		switch leaf := leaf.(type) {
		case inventory.Jinja:
			return [2]string{"jinja", string(leaf)}
		case json.Number:
			if integer, ok := new(big.Int).SetString(string(leaf), 10); ok {
				return [2]string{"integer", integer.String()}
			}
			fraction, _ := leaf.Float64()
			return [2]string{"float", fmt.Sprint(fraction)}
		}
		return leaf
	}))
}

// randomValues favours the pieces that some parser gives a meaning to.
func randomValues(seed uint64, count int) inventory.Vars {
	random := rand.New(rand.NewPCG(seed, 0))
	pieces := strings.Fields(`{{ }} {% %} {# #} { } [ ] ( ) ' " ''' \ \\ \n \x27 # ; = : , - + . / @ _ ! & * ? | > % $ ~ ` + "`" +
		` 0 1 007 1e3 0x1F 1.10 10.0.0.1 12:30 e j r b a Z True None true null no on << --- !unsafe #jinja2: [all:vars] é 東 🚀`)
	pieces = append(pieces, " ", "  ", "\t", "\n", "\r\n", "\f", "\x00", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd", "\U000e0001")
	text := func() string {
		var text strings.Builder
		for range random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	var value func(depth int) any
	value = func(depth int) any {
		switch kind := random.IntN(14); {
		case kind == 0:
			return []any{nil, true, false}[random.IntN(3)]
		case kind == 1:
			return json.Number(strconv.FormatInt(int64(random.Uint64())>>random.IntN(64), 10))
		case kind == 2:
			return json.Number(strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(60)-30), "eE"[random.IntN(2)], random.IntN(4), 64))
		case kind == 3 && depth < 3:
			items := []any{}
			for range random.IntN(4) {
				items = append(items, value(depth+1))
			}
			return items
		case kind == 4 && depth < 3:
			entries := map[string]any{}
			for range random.IntN(4) {
				entries[text()] = value(depth + 1)
			}
			return entries
		case kind == 5:
			return inventory.Secret{Value: value(depth + 1)}
		}
		return text()
	}
	values := inventory.Vars{}
	for i := range count {
		values[fmt.Sprint("random_", i)] = value(0)
	}
	return values
}

// fleet has nested, shared and empty groups, in an order that is not sorted, and
// the values both on a host and on a group. Every name starts with prefix.
func fleet(prefix string, values inventory.Vars) *inventory.Inventory {
	named := func(names ...string) []string {
		for i := range names {
			names[i] = prefix + names[i]
		}
		return names
	}
	return &inventory.Inventory{
		Hosts: []*inventory.Host{
			{Name: prefix + "own", Address: "192.0.2.1", Vars: values},
			{Name: prefix + "n2", Address: "2001:db8::2"},
			{Name: prefix + "n10", Address: "10"},
			{Name: prefix + "inherits"},
			{Name: prefix + "alone"},
		},
		Groups: []*inventory.Group{
			{Name: prefix + "top", Children: named("zed", "able", "empty")},
			{Name: prefix + "able", Hosts: named("own", "n2"), Children: named("shared")},
			{Name: prefix + "zed", Hosts: named("n10", "n2"), Children: named("shared")},
			{Name: prefix + "shared", Hosts: named("inherits"), Vars: values},
			{Name: prefix + "empty"},
		},
	}
}

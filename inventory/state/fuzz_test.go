package state_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// FuzzRead checks that any input gives a sound Snapshot or a printable error,
// however it is cut into reads.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{legacyState, handWrittenPlan, gzipped(stateOf()), utf16LE(stateOf()), boxedWarning + stateOf()} {
		f.Add(seed)
	}
	for _, file := range []string{"local/tofu-failed-apply.tfstate", "encrypted/terraform.tfstate", "aws-openshift/pro/output.txt"} {
		f.Add(fixture(f, file))
	}
	for document := range outputDocuments() {
		f.Add(document)
	}
	for _, wrong := range wrongFiles() {
		f.Add(wrong[0])
	}
	f.Fuzz(func(t *testing.T, document string) {
		keep := everything().Merge(state.Keep{Survey: true})
		snapshot, err := state.Read(strings.NewReader(document), keep)
		again, _ := state.Read(iotest.HalfReader(strings.NewReader(document)), keep)
		equal(t, "read again", again, snapshot)
		if err != nil {
			if snapshot != nil || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("%+v, with the error %q", snapshot, err)
			}
			return
		}
		if !slices.IsSortedFunc(addresses(snapshot), inventory.NaturalCompare) {
			t.Fatalf("out of order: %q", addresses(snapshot))
		}
	})
}

// FuzzPrintedString checks that any text survives the ways in which
// `terraform output` prints a string.
func FuzzPrintedString(f *testing.F) {
	for _, text := range []string{"", "${x}", "a\nEOT\n", "\n{\n\"version\":4}", "  a\n\n b = 1", "Warning: x\nOutputs:\n\na = 1", "EOT,\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00\x1b") { // not told from line ends, padding and colour
			t.Skip()
		}
		printed := func(indent string) string {
			if !strings.Contains(text, "\n") {
				return strconv.Quote(text)
			}
			word := "EOT"
			for strings.Contains(text, word) {
				word += "_"
			}
			return "<<" + "-"[:min(len(indent), 1)] + word + strings.ReplaceAll("\n"+text+"\n"+word, "\n", "\n"+indent)
		}
		got := read(t, "a = "+printed("")+"\nb = [\n  "+printed("  ")+",\n]\nip = \"::1\"\n", state.Keep{})
		equal(t, "outputs", got.Outputs, outputs{"a": {Value: text}, "b": {Value: list{text}}, "ip": {Value: "::1"}})
	})
}

// FuzzFlatAttributes checks that an entry of a flat map keeps its key whole, and
// that other keys, however odd, leave it alone.
func FuzzFlatAttributes(f *testing.F) {
	f.Add("kubernetes.io/role", "disk.0.#")
	f.Add("0", strings.Repeat("a.0.", 100)+"#")
	f.Add("", "..")
	f.Fuzz(func(t *testing.T, key, other string) {
		if !utf8.ValidString(key) || strings.ContainsAny(key, "#%") || strings.HasPrefix(other, "tags") {
			t.Skip()
		}
		attributes, _ := json.Marshal(map[string]string{"tags.%": "1", "tags." + key: "true", other: "x"})
		got := read(t, stateOf(`{"type":"vm","name":"x","instances":[{"attributes_flat":`+string(attributes)+`}]}`), everything())
		equal(t, "tags", got.Resources[0].Attributes["tags"], object{key: "true"})
	})
}

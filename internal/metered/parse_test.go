package metered

import (
	"fmt"
	"strings"
	"testing"
)

func TestNestingOfEveryKindIsLimited(t *testing.T) {
	for name, kind := range map[string]struct{ start, open, middle, close string }{
		"parentheses":  {"a = ", "(", "1", ")"},
		"lists":        {"a = ", "[", "1", "]"},
		"objects":      {"a = ", "{ a = ", "1", "}"},
		"calls":        {"a = ", "f(1, ", "1", ")"},
		"strings":      {"a = ", `"${`, "1", `}"`},
		"blocks":       {"", "b {\n", "", "}\n"},
		"signs":        {"a = ", "-", "1", ""},
		"sums":         {"a = ", "1 + ", "1", ""},
		"conditions":   {"a = ", "a ? 1 : ", "1", ""},
		"indexes":      {"a = ", "", "b", "[c]"},
		"sums by line": {"a = [{\nfor a in b : a => ", "1 + # more\n", "1}]", ""},
		"directives":   {"a = <<E\n", "%{ if a }\n", "", "%{ endif }\n"},
	} {
		for depth, refused := range map[int]bool{900: false, 1001: true, 5000: true} {
			text := kind.start + strings.Repeat(kind.open, depth) + kind.middle + strings.Repeat(kind.close, depth) + "\n"
			if name == "directives" {
				text += "E\n"
			}
			_, diags := ParseConfig([]byte(text), "c.hcl")
			if diags.HasErrors() != refused || refused && !strings.Contains(diags.Error(), "limit of 1000 levels") {
				t.Errorf("%d %s: %v", depth, name, diags)
			}
		}
	}
}

func TestWhatIsOnlyLongIsNotDeep(t *testing.T) {
	var attributes strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&attributes, "a%d = b.c[0] + 1 # ((\n", i)
	}
	for _, text := range []string{
		attributes.String(),
		"a = {\n" + attributes.String() + "}\n",
		"a = [" + strings.Repeat("-b.c[0],\n", 2000) + "]\n",
		"a = <<E\n" + strings.Repeat("%{ if a }(( ${b.c} %{ endif }\n", 2000) + "E\n",
	} {
		if _, diags := ParseConfig([]byte(text), "c.hcl"); diags.HasErrors() {
			t.Errorf("%.30s: %v", text, diags)
		}
	}
}

func TestTemplatesAreLimited(t *testing.T) {
	for text, want := range map[string]string{
		"\n${a[1e99999999]}":                  "t:2,5-15: Over a limit; A number is longer",
		strings.Repeat("some text\n", 60_000): "too many lines",
		strings.Repeat("${a}", 400_000):       "more words and signs",
	} {
		if _, diags := ParseTemplate([]byte(text), "t"); !strings.Contains(diags.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, diags, want)
		}
	}
}

package format_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
)

// outline spells all that Ansible would learn from an inventory.
func outline(inv *inventory.Inventory) string {
	var lines []string
	for _, group := range inv.Groups {
		lines = append(lines, fmt.Sprintln(group.Name, group.Hosts, group.Children, typed(group.Vars)))
	}
	slices.Sort(lines)
	for _, host := range inv.Hosts {
		lines = append(lines, fmt.Sprintln(host.Name, host.Address, typed(host.Vars)))
	}
	return strings.Join(lines, "")
}

func checkRoundTrip(t *testing.T, inv *inventory.Inventory) {
	t.Helper()
	for _, name := range []string{"ini", "yaml", "json"} {
		text := encoded(t, name, inv)
		// Trusting the text shows that no literal string is left looking like Jinja.
		parsed, err := format.ParseTrusted(name, []byte(text))
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		if outline(parsed) != outline(inv) {
			t.Fatalf("%s came back as\n%s\nwant\n%s", name, outline(parsed), outline(inv))
		}
	}
}

func TestParseReadsWhatWasWritten(t *testing.T) {
	checkRoundTrip(t, &inventory.Inventory{})
	checkRoundTrip(t, fleet("", awkwardValues(t)))
	for seed := range uint64(100) {
		checkRoundTrip(t, fleet("", randomValues(seed, 20)))
	}
}

func TestOnlyATrustedFileHoldsTemplates(t *testing.T) {
	for _, text := range []string{`web v="['{{ x }}']"`, `all: {hosts: {web: {v: ["{{ x }}"]}}}`} {
		literal, _ := format.Parse("f", []byte(text))
		compareVars(t, text, literal.Hosts[0].Vars, inventory.Vars{"v": []any{"{{ x }}"}})
		trusted, _ := format.ParseTrusted("f", []byte(text))
		compareVars(t, text, trusted.Hosts[0].Vars, inventory.Vars{"v": []any{inventory.Jinja("{{ x }}")}})
	}
}

func TestLateChildrenAreOrderedBySection(t *testing.T) {
	inv, err := format.Parse("f", []byte("[p:children]\nb\na\n[a]\n[b]\n"))
	if err != nil || !slices.Equal(inv.Group("p").Children, []string{"a", "b"}) {
		t.Errorf("got %v, %v", inv, err)
	}
}

func TestAnInventoryReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, clean := range []string{
		"# café\n; café\n[web] # café\nw1 ansible_host=10.0.0.1 # café\n[site:children]\nweb # café\n",
		"# café\nweb: # café\n  hosts:\n    w1: {ansible_host: 10.0.0.1}\n",
	} {
		want, err := format.Parse("f", []byte(clean))
		if err != nil {
			t.Fatal(err)
		}
		utf16 := "\xff\xfe"
		for _, r := range strings.ReplaceAll(clean, "\n", "\r\n") {
			utf16 += string([]byte{byte(r), 0})
		}
		for _, text := range []string{"\uFEFF" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "é", "\xe9")} {
			got, err := format.Parse("f", []byte(text))
			if err != nil || outline(got) != outline(want) || !format.LooksLikeInventory([]byte(text)) {
				t.Errorf("%q: got %v, %v", text, got, err)
			}
		}
	}
}

func TestParseErrorsNameTheLine(t *testing.T) {
	laughs := "all:\n  vars:\n    a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("    a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for text, want := range map[string]string{
		"<<EOT\n[a]\nh\nEOT\n":                             `f:1: host "<<EOT": a name is`,
		"[a]\r\nh\r\nh2 password=top SECRET\r\n":           "f:3: word 3 of the host line is not NAME=VALUE",
		"[a]\nh v='SECRET\n":                               "f:2: a quote is not closed",
		"[a]\nh v=1 \\\n":                                  "f:2: the line ends in a backslash",
		"[a]\n''\n":                                        "f:2: a host has no name",
		"[a b]\n":                                          "f:1: a section is",
		"[a:var]\n":                                        `f:1: "var" is not a kind of section`,
		"[a]\n[a:vars]\nSECRET\n":                          "f:3: expected NAME=VALUE in [a:vars]",
		"[a]\n[a:vars]\na b=SECRET\n":                      `f:3: "a b" cannot be a variable's name`,
		"\n[a:vars]\nx=1\n":                                `f:2: [a:vars] names the group "a", which is not declared; add a line [a]`,
		"[a:children]\n\nb\n":                              `f:3: [a:children] names the group "b"`,
		"[a:children]\nb c\n":                              "f:2: expected one group's name",
		"[a:children]\nall\n":                              `f:1: group "a": "all" cannot be a child`,
		"\n[a:children]\nb\n[b:children]\na\n":             `f:2: group "a": it contains itself: a -> b -> a`,
		"[a]\nh ansible_host=-oProxyCommand=x\n":           "f:2: the variable ansible_host is neither",
		"[a]\nweb[0] a=1\n":                                `f:2: host "web[0]": brackets hold a rising range`,
		"[a]\nw[3:1]\n":                                    "f:2: host \"w[3:1]\": brackets",
		"[a]\nw[0:999][0:999]\n":                           "more than 100000 hosts",
		"[a]\nh v=\xff\n":                                  "f:2: the line is not UTF-8",
		"[a]\nh v='SECRET #\xff'\n":                        "f:2: the line is not UTF-8",
		"[all:vars]\nv=SECRET #\xff\n":                     "f:2: the line is not UTF-8",
		"\n[caf\xe9]\n":                                    "f:2: the line is not UTF-8",
		"all:\n  vars:\n    p: SECRET\xff\n":               "f:3: the line is not UTF-8",
		"{\"all\": {\n\"vars\": {\"p\": \"SECRET\xff\"}}}": "f:2: the line is not UTF-8",
		"[\x00a\x00]\x00":                                  "f:1: this is a binary file, or text in UTF-32",
		"all:\n  hosts:\n    a: 1\n   b: 2\n":              "invalid YAML or JSON",
		"all:\n  host:\n    a:\n":                          `f:2: group "all" has the key "host"`,
		"all:\n  hosts:\n    a: SECRET\n":                  "f:3: a set of variables is a mapping",
		"all:\n  vars:\n    p: !vault SECRET\n":            "f:3: a vaulted value cannot be carried",
		"all:\n  vars:\n    p: {{ x }}\n":                  "f:3: a key is not text; put quotes",
		"all: &a\n  children:\n    b: *a\n":                "does an alias contain itself?",
		"plugin: amazon.aws.aws_ec2\n":                     "f:1: this configures an inventory plugin",
		"{\n\"a\": {\n\"hosts\": [\n\"x y\"]}}":            `f:4: host "x y"`,
		`{"a": {"vars": {"v": {"__ansible_vault": ""}}}}`:  "f:1: a vaulted value",
		laughs: "expands to more than",
	} {
		_, err := format.Parse("f", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLooksLikeInventory(t *testing.T) {
	for text, want := range map[string]bool{
		"[web]\n192.0.2.1\n":                      true,
		"web ansible_host=192.0.2.1\n":            true,
		"[a:children]\nundeclared\n":              true,
		"all:\n  hosts:\n    web:\n":              true,
		`{"web": {"hosts": ["a"]}, "_meta": {}}`:  true,
		"192.0.2.1":                               false,
		`["192.0.2.1"]`:                           false,
		"[default]\naws_access_key_id = x\n":      false,
		"apiVersion: v1\ntls:\n  hosts: [a]\n":    false,
		"run ansible-playbook -e ansible_user=me": false,
		"": false,
	} {
		if got := format.LooksLikeInventory([]byte(text)); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	paths, _ := filepath.Glob("testdata/written.*")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		f.Add(text)
	}
	f.Add([]byte("[a]\nh:22 v=\"[1,{'k':'\\x41'}]\"\n[b:children]\na\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		format.LooksLikeInventory(text)
		inv, err := format.Parse("f", text)
		if err != nil {
			if message := err.Error(); !strings.HasPrefix(message, "f:") || message != inventory.Printable(message) {
				t.Fatalf("the error has no place, or is not printable: %q", message)
			}
			return
		}
		if len(inv.Hosts) < 100 {
			checkRoundTrip(t, inv)
		}
	})
}

func FuzzText(f *testing.F) {
	for _, value := range awkwardValues(f) {
		if text, ok := value.(string); ok {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if utf8.ValidString(text) && !strings.HasPrefix(text, "__ansible_") {
			checkRoundTrip(t, fleet("", inventory.Vars{"text": text, "nested": map[string]any{text: []any{text}}}))
		}
	})
}

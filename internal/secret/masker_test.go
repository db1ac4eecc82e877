package secret_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func hide(text string, secrets ...string) string {
	var masker secret.Masker
	masker.Add(secrets)
	return masker.Hide(text)
}

func TestHide(t *testing.T) {
	long := strings.Repeat("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+", 10)
	for name, c := range map[string]struct{ secret, text, want string }{
		"as it is":                   {"hunter2", "pw=hunter2, hunter2.", "pw=(sensitive), (sensitive)."},
		"too short":                  {"abc", "abc", "abc"},
		"Python's JSON":              {`CANARY"a&b`, `{"pw": "CANARY\"a&b"}`, `{"pw": "(sensitive)"}`},
		"Go's JSON":                  {`CANARY"a&b`, `"CANARY\"a\u0026b"`, `"(sensitive)"`},
		"JSON in JSON":               {`é"x😀\z`, `\"\\u00e9\\\"x\\ud83d\\ude00\\\\z\"`, `\"(sensitive)\"`},
		"bytes":                      {"päss", `b'p\xc3\xa4ss' $'p\303\244ss' "p\xE4ss" p%C3%A4ss`, `b'(sensitive)' $'(sensitive)' "(sensitive)" (sensitive)`},
		"numbers that read as UTF-8": {"Ä§x", `'\xc4\xa7x'`, `'(sensitive)'`},
		"after a backslash":          {"nancy1", `CORP\nancy1`, `CORP\(sensitive)`},
		"nearly all quotes":          {`a"'\`, `"a\"'\\"`, `"(sensitive)"`},
		"a short line":               {"admin\nCANARY1", "user admin", "user (sensitive)"},
		"very short lines":           {"ab\ncd\nef", `"ab\ncd\nef"`, `"(sensitive)"`},
		"words are not joined":       {"admin", `a bad min\d`, `a bad min\d`},
		"nor parted":                 {"pass word", "password", "password"},
		"most of one that is cut":    {long, "x" + long[:256] + " y", "x(sensitive) y"},
	} {
		if got := hide(c.text, c.secret); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	if got := hide("<abcdefgh>", "abcde", "defgh"); got != "<(sensitive)>" {
		t.Errorf("two secrets that overlap gave %s", got)
	}
}

func TestNumbersAreSecretsAndFlagsAreNot(t *testing.T) {
	value := map[string]any{"open": "text", "closed": inventory.Secret{Value: []any{json.Number("918273"), true, "word", ""}}}
	if got := secret.Texts(value); !slices.Equal(got, []string{"918273", "word"}) {
		t.Errorf("got %q", got)
	}
}

func randomSecrets(count int) []string {
	random := rand.New(rand.NewPCG(17, 1))
	secrets := make([]string, count)
	for i := range secrets {
		secrets[i] = lab.RandomSecret(random, []int{4, 5, 8, 20, 60, 300, 2000}[i%7])
	}
	return secrets
}

// quoting is what may be left beside a mask: what is put around a value, and quotes
// or white space at the secret's own edges.
var quoting = regexp.MustCompile(`^b?(\(sensitive\)|\\+[abefnrtvE]?|%(2[0247]|5C|0[9A])|["'$\s])*$`)

func expectHidden(t *testing.T, way, value, printed string) {
	t.Helper()
	if hidden := hide(printed, value); !quoting.MatchString(hidden) || hidden == printed {
		t.Errorf("%s printed %.80q, and %.200s is shown", way, value, hidden)
	}
}

func TestMustersOwnFormsAreHidden(t *testing.T) {
	for _, value := range randomSecrets(700) {
		encoded, _ := json.Marshal(value)
		twice, _ := json.Marshal(strconv.Quote(value))
		for way, printed := range map[string]string{
			"JSON": string(encoded), "%q": strconv.Quote(value), "%q in JSON": string(twice), "Printable": inventory.Printable(value),
			"a query": url.QueryEscape(value), "a path": url.PathEscape(value),
			"a shell's word": "'" + strings.ReplaceAll(value, "'", `'\''`) + "'", "one line": inventory.Printable(strings.ReplaceAll(value, "\n", " ")),
		} {
			expectHidden(t, way, value, printed)
		}
	}
}

func TestShortNumbersAndLinesAreNotDistinctive(t *testing.T) {
	var masker secret.Masker
	masker.AddDistinctive([]string{"5432", "918273645546", "word", "for host in all\ndone"})
	if got := masker.Hide("10.0.0.1:5432 done 918273645546 word"); got != "10.0.0.1:5432 done (sensitive) (sensitive)" {
		t.Errorf("got %s", got)
	}
}

const printers = `
import json, os, shlex, subprocess, sys, yaml

def bash(script, value, locale):
    done = subprocess.run(["bash", "-c", script, "", value], env=dict(os.environ, LC_ALL=locale), capture_output=True, check=True)
    return (done.stdout + done.stderr).decode()

def scalar(value, **options):
    return yaml.safe_dump(value, **options).removesuffix("...\n")

json.dump([{
    "JSON": json.dumps(value), "JSON with Unicode": json.dumps(value, ensure_ascii=False),
    "repr": repr(value), "ascii": ascii(value), "bytes": repr(value.encode()), "repr in JSON": json.dumps(repr(value)),
    "shlex": shlex.quote(value), "shlex in JSON": json.dumps(shlex.quote(value)),
    "YAML": scalar(value), "YAML with Unicode": scalar(value, allow_unicode=True),
    "printf %q": bash('printf %q "$1"', value, "C.UTF-8"), "printf %q in C": bash('printf %q "$1"', value, "C"),
    "set -x": bash('set -x; : "$1"', value, "C.UTF-8").removeprefix("+ : "),
} for value in json.load(sys.stdin)], sys.stdout)
`

func TestTheFormsOfRealProgramsAreHidden(t *testing.T) {
	lab.Slow(t, "it starts Python and bash")
	// Ansible's Python has PyYAML.
	python := filepath.Join(filepath.Dir(lab.Program(t, "ansible-playbook")), "python3")
	secrets := randomSecrets(210)
	input, _ := json.Marshal(secrets)
	command := exec.Command(python, "-c", printers)
	command.Stdin = bytes.NewReader(input)
	output, err := command.CombinedOutput()
	var printed []map[string]string
	if err != nil || json.Unmarshal(output, &printed) != nil || len(printed) != len(secrets) {
		t.Fatalf("%v: %.2000s", err, output)
	}
	for i, forms := range printed {
		for way, form := range forms {
			expectHidden(t, way, secrets[i], form)
		}
	}
}

// BenchmarkHide shows that the time for some output hardly depends on how many secrets there are.
func BenchmarkHide(b *testing.B) {
	output := strings.Repeat(`ok: [node17] => {"changed": false, "msg": "nothing \"secret\" here"}`+"\n", 1000)
	for _, count := range []int{10, 1000, 100_000} {
		var masker secret.Masker
		random := rand.New(rand.NewPCG(1, 1))
		for range count {
			masker.Add([]string{lab.RandomSecret(random, 40)})
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.SetBytes(int64(len(output)))
			for b.Loop() {
				masker.Hide(output)
			}
		})
	}
}

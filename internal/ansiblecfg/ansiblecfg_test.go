package ansiblecfg_test

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/test/lab"
)

func TestALineGoesOnOnlyIfItIsDeeperThanItsKey(t *testing.T) {
	cfg, err := ansiblecfg.Parse("ansible.cfg", []byte("\uFEFF[defaults]\r\n  nocows = 1\r\n  inventory = a,\r\n    b ; old\r\n timeout = '77'\r\n"))
	lab.Must(t, err)
	if got := cfg.Get("defaults", "nocows") + " " + strings.Join(cfg.Inventories(), "+") + " " + cfg.Get("defaults", "timeout"); got != "1 a+b 77" {
		t.Errorf("got %q", got)
	}
}

func TestWhatAnsibleRefusesIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"# ours\nforks = 5\n":              "ansible.cfg:2: a setting needs a section",
		"[defaults]\nforks 5\n":            "ansible.cfg:2: the line is neither",
		"[defaults]\n\nremote_user = \xe9": "ansible.cfg:3: the line is not UTF-8",
	} {
		if _, err := ansiblecfg.Parse("ansible.cfg", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// Each file is read by Python's own parser, as it was made and as muster writes it again.
func TestRewritingChangesNoValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var pairs [][2]string
	for range 300 {
		text := "[defaults]\n"
		for _, key := range []string{"a", "b", "[DEFAULT]", "c", "d", "[other]", "e", "F"} {
			if key[0] != '[' {
				key += pick("=", " = ", ": ") + pick("", "x", "x ; y", "x;y # z", `"x"`, "`x`", `"""x`, `x \`, "a=b:c")
			}
			text += pick("", "", " ", "  ", "\t") + key + pick("\n", "\n", "\r\n", "\n\n", "\n # c\n", "\n;c\n", "\n    more\n", "\n\n    more\n")
		}
		rewritten := []byte("refused")
		if cfg, err := ansiblecfg.Parse("", []byte(text)); err == nil {
			rewritten, err = cfg.Encode()
			lab.Must(t, err)
		}
		pairs = append(pairs, [2]string{text, string(rewritten)})
	}
	input, err := json.Marshal(pairs)
	lab.Must(t, err)
	python := exec.Command(lab.Program(t, "python3"), "-c", `import configparser, json, sys
def read(text: str) -> object:
    parser = configparser.ConfigParser(inline_comment_prefixes=(";",))
    try:
        parser.read_string(text)
    except configparser.Error:
        return None
    return {name: dict(parser.items(name, raw=True)) for name in parser.sections()}
print(json.dumps([[read(text) for text in pair] for pair in json.load(sys.stdin)]))`)
	python.Stdin = strings.NewReader(string(input))
	output, err := python.Output()
	lab.Must(t, err)
	var readings [][2]any
	lab.Must(t, json.Unmarshal(output, &readings))
	for i, pair := range pairs {
		if !reflect.DeepEqual(readings[i][0], readings[i][1]) {
			t.Fatalf("%q is\n%v\nbut %q is\n%v", pair[0], readings[i][0], pair[1], readings[i][1])
		}
	}
}

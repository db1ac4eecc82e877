package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// carelessPipeline prints each secret in many ways, and fails with one of them in
// the step or check that the output "failing" names.
const carelessPipeline = `
bastion {}
notify { url = "RECEIVER" }

step "script" {
  type    = "bash"
  hosts   = "nodes"
  content = <<-END
    for name in $${!SECRET_@}; do
      value=$${!name}
      printf '%s\n' "$value"; printf '%q\n' "$value"; LC_ALL=C printf '%q\n' "$value"; (set -x; : "$value") 2>&1
      /usr/bin/python3 -c 'import json, sys, yaml; v = sys.argv[1]; print(repr(v), json.dumps(v), v.encode(), yaml.dump(v))' "$value"
    done
    printf '%s\n' "$LAST"
    [ "$FAILING" != script ]
  END
  options {
    attempts              = 1
    environment_variables = merge({ for i, value in output.secrets : "SECRET_${i}" => value }, { LAST = output.secrets[3], FAILING = output.failing })
  }
}

step "play" {
  type       = "ansible"
  upload     = "play"
  playbook   = "site.yml"
  extra_vars = { secrets = output.secrets, failing = output.failing }
}

check "script" {
  when    = output.failing == "probe"
  timeout = "1ms"
  script_health {
    script = "printf '%q' \"$SECRET\"; false"
    type   = "bash"
    options { environment_variables = { SECRET = output.secrets[7] } }
  }
}

check "http" {
  when    = output.failing == "http"
  timeout = "1ms"
  http_health {
    url          = "RECEIVER/echo"
    method       = "POST"
    request_body = output.secrets[2]
  }
}
`

const carelessPlaybook = `
- hosts: nodes
  gather_facts: false
  tasks:
    - name: "with {{ secrets[8] }}"
      debug: { msg: "{{ [secrets, secrets | string, secrets | to_json, secrets | to_nice_yaml, secrets | map('quote') | list] }}" }
    - debug: { var: item }
      loop: "{{ secrets }}"
    - name: "fails with {{ secrets[9] }}"
      command:
        argv: [/bin/sh, -c, 'printf "%s " "$@" >&2; [ {{ failing }} != module ]', sh, "{{ secrets[5] }}", "{{ secrets[11] }}"]
        expand_argument_vars: "{{ false if ansible_version.minor >= 16 else omit }}"
    - fail: { msg: "rejected {{ secrets | reverse | join(' ') }}" }
      when: failing == "message"
`

func TestNoPieceOfARandomSecretIsShownOrStored(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	random := rand.New(rand.NewPCG(17, 2))
	var secrets []string
	for i := range 30 {
		secrets = append(secrets, lab.RandomSecret(random, []int{4, 9, 24, 70, 700, 10_000}[i%6]))
	}
	secrets[0] = `Q"&z`
	values := []any{}
	for _, secret := range secrets {
		values = append(values, secret)
	}
	values = append(values, json.Number("918273645546"))
	secrets = append(secrets, "918273645546")

	var seen lab.SharedBuffer
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/echo" {
			http.Error(w, string(body), http.StatusForbidden)
			return
		}
		fmt.Fprintf(&seen, "notified: %s\n", body)
	}))
	t.Cleanup(receiver.Close)

	l := lab.New(t, lab.Options{Nodes: 1})
	m := lab.NewMuster(t, l)
	m.Write(t, "muster.hcl", l.SSHBlock()+strings.ReplaceAll(carelessPipeline, "RECEIVER", receiver.URL))
	m.Write(t, "play/site.yml", carelessPlaybook)
	state := l.State()
	state.Secrets = map[string]any{"secrets": values}
	failures := [][2]string{
		{"script", "exit code 1"}, {"module", "fails with (sensitive)"}, {"message", "rejected (sensitive)"},
		{"probe", "exit code 1: "}, {"http", "the server said: (sensitive)"},
	}
	for _, failure := range failures {
		state.Outputs = map[string]any{"failing": failure[0]}
		m.WriteState(t, state)
		apply := m.Expect(t, 1, "apply").Output()
		status := m.Expect(t, 0, "status").Output()
		lab.Contains(t, status, failure[1])
		fmt.Fprint(&seen, apply, status, m.Expect(t, 0, "logs").Output(), m.Expect(t, 0, "status", "--json").Output())
		addFiles(t, &seen, m.Path(".muster"), l.Bastion.Path("muster"))
	}
	if count := strings.Count(seen.String(), "notified: "); count != len(failures) {
		t.Errorf("%d failures were notified", count)
	}

	m.Expect(t, 0, "pause")
	service := m.Background(t, "serve", "--listen", "127.0.0.1:0")
	page, token, _ := strings.Cut(awaitSignInLink(t, m), "?token=")
	routes := []string{"", "/hosts", "/runs"}
	for run := range failures {
		routes = append(routes, fmt.Sprint("/runs/", run+1), fmt.Sprint("/runs/", run+1, "/log"))
	}
	for _, route := range routes {
		request, err := http.NewRequest(http.MethodGet, page+"api/v1/pipelines/muster"+route, nil)
		lab.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		lab.Must(t, err)
		_, err = io.Copy(&seen, response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s, %v", route, response.Status, err)
		}
	}

	expectNoPiece(t, seen.String()+service.Output(), secrets)
}

func addFiles(t *testing.T, to io.Writer, dirs ...string) {
	for _, dir := range dirs {
		lab.Must(t, filepath.WalkDir(dir, func(name string, file fs.DirEntry, err error) error {
			if err == nil && file.Type().IsRegular() {
				content, _ := os.ReadFile(name)
				fmt.Fprintf(to, "\n%s: %s", name, content)
			}
			return err
		}))
	}
}

func expectNoPiece(t *testing.T, text string, secrets []string) {
	// Megabytes of text are searched for thousands of pieces, so that is done in one pass.
	const mark = "\x00LEAK"
	var marks []string
	for _, secret := range secrets {
		for _, piece := range lab.PiecesOf(secret) {
			// So few digits turn up in times and hashes.
			if len(piece) >= 8 || strings.Trim(piece, "0123456789") != "" {
				marks = append(marks, piece, mark+piece)
			}
		}
	}
	marked := strings.NewReplacer(marks...).Replace(text)
	if at := strings.Index(marked, mark); at >= 0 {
		t.Errorf("%d pieces are shown, the first in %q", strings.Count(marked, mark), marked[max(0, at-200):min(len(marked), at+100)])
	}
}

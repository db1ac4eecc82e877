package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

func filesHolding(text string, dirs ...string) (found []string) {
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(name string, file fs.DirEntry, err error) error {
			if err == nil && file.Type().IsRegular() {
				if content, _ := os.ReadFile(name); bytes.Contains(content, []byte(text)) {
					found = append(found, name)
				}
			}
			return nil
		})
	}
	return found
}

func TestStateTextIsData(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 1})
	trap := filepath.Join(t.TempDir(), "ran")
	hostile := fmt.Sprintf("it's \"quoted\" $(touch %[1]s) `touch %[1]s`\n{{ lookup('pipe', 'touch %[1]s') }} {%% raw %%} \\n é\n", trap)
	m := newStepRig(t, l, bashStep("script", `printf %s "$TAG" >tag`, "environment_variables = { TAG = host.tags.Note }")+`
step "play" {
  type       = "ansible"
  upload     = "play"
  playbook   = "site.yml"
  extra_vars = { note = output.note, nested = { list = [output.note] } }
}`)
	m.Write(t, "play/site.yml", `
- hosts: nodes
  gather_facts: false
  tasks:
    - raw: "echo {{ [note, nested.list[0]] | to_json | b64encode }} | base64 -d >~/vars"
`)
	state := l.State()
	state.Machines[1].Tags = map[string]string{"Note": hostile}
	state.Outputs = map[string]any{"note": hostile}
	m.WriteState(t, state)
	m.Expect(t, 0, "apply")

	var vars [2]string
	lab.Must(t, json.Unmarshal([]byte(l.Nodes[0].Read("vars")), &vars))
	for _, got := range []string{l.Nodes[0].Read("tag"), vars[0], vars[1]} {
		if got != hostile {
			t.Errorf("got %q, want %q", got, hostile)
		}
	}
	if _, err := os.Stat(trap); err == nil {
		t.Error("the text ran a command")
	}
}

func TestSecretsStayOutOfSight(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	key, err := os.ReadFile(l.KeyFile)
	lab.Must(t, err)
	token := rand.Text()
	lines := []string{rand.Text(), rand.Text()}
	elsewhere := filepath.Join(t.TempDir(), "token")
	lab.Must(t, os.WriteFile(elsewhere, []byte(token), 0o600))

	m := lab.NewMuster(t, l)
	state := l.State()
	state.Secrets = map[string]any{"key": string(key), "lines": strings.Join(lines, "\n")}
	m.WriteState(t, state)
	m.Write(t, "muster.hcl", fmt.Sprintf(`
ssh {
  port = %d
  key  = output.key
}
bastion {}
step "token" {
  type      = "bash"
  hosts     = "nodes"
  sensitive = true
  content   = "cat %s"
}
`, l.Port, elsewhere)+bashStep("careless",
		`echo "token $TOKEN" >&2; touch waiting; until [ -e go ]; do sleep 0.1; done; echo "$LINES_"; [ -e mended ]`,
		"attempts = 1", "environment_variables = { TOKEN = step.token.result, LINES_ = output.lines }"))

	apply := m.Background(t, "apply")
	lab.Eventually(t, "the step", func() bool { _, err := os.Stat(node.Path("waiting")); return err == nil })
	shown, err := exec.Command(lab.Program(t, "ps"), "-Aww", "-o", "args").Output()
	lab.Must(t, err)
	lab.Must(t, os.WriteFile(node.Path("go"), nil, 0o600))
	failed := apply.Wait()
	lab.Contains(t, failed.Output(), "token ", "exit code 1")
	shown = append(shown, failed.Output()...)
	// The step passes now, so what it printed becomes a result.
	lab.Must(t, os.WriteFile(node.Path("mended"), nil, 0o600))
	for _, command := range [][]string{{"logs"}, {"status", "--json"}, {"plan"}, {"apply"}, {"logs"}} {
		shown = append(shown, m.Expect(t, 0, command...).Output()...)
	}

	for name, secret := range map[string]string{"result": token, "key": strings.Split(string(key), "\n")[3], "output's first line": lines[0], "output's last line": lines[1]} {
		if bytes.Contains(shown, []byte(secret)) {
			t.Errorf("the sensitive %s was shown", name)
		}
		for _, file := range filesHolding(secret, m.Path(".muster"), l.Bastion.Home, node.Home) {
			if info, err := os.Stat(file); name == "key" || strings.Contains(file, "/runs/") || strings.Contains(file, "/jobs/") || err != nil || info.Mode() != 0o600 {
				t.Errorf("the sensitive %s is in %s", name, file)
			}
		}
	}
	if got := m.Expect(t, 0, "result", "token").Stdout; got != token+"\n" {
		t.Errorf("the result is %q", got)
	}
}

// BenchmarkGigabyteOfOutput reports muster's peak memory for a step that prints
// nothing, a gigabyte of lines, and a gigabyte with no line break.
func BenchmarkGigabyteOfOutput(b *testing.B) {
	l := lab.New(b, lab.Options{Nodes: 1})
	for name, script := range map[string]string{
		"nothing":  "true",
		"lines":    "yes " + strings.Repeat("x", 99) + " | head -c 1000000000",
		"one-line": `tr '\0' x </dev/zero | head -c 1000000000`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				m := lab.NewMuster(b, l)
				m.WriteState(b, l.State())
				m.Write(b, "muster.hcl", l.SSHBlock()+"bastion {}\n"+bashStep("flood", script, `timeout = "20m"`, "attempts = 1"))
				apply := m.Command("apply")
				apply.Stdout = io.Discard
				apply.Stderr = io.Discard
				lab.Must(b, apply.Run())
				peak := float64(apply.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
				if runtime.GOOS == "darwin" {
					peak /= 1024
				}
				b.ReportMetric(peak, "peak-MiB")
				lab.Must(b, os.RemoveAll(m.Path(".muster")))
				lab.Must(b, os.RemoveAll(l.Bastion.Path("muster")))
			}
		})
	}
}

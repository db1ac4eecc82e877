package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// manualBlock is the first fenced block of a language on a page of the manual.
func manualBlock(t *testing.T, page, language string) string {
	text, err := os.ReadFile(filepath.Join(lab.Root(), "docs", page))
	lab.Must(t, err)
	_, rest, _ := strings.Cut(string(text), "```"+language+"\n")
	block, _, _ := strings.Cut(rest, "```")
	return block
}

func TestTheManualsSecretStores(t *testing.T) {
	t.Parallel()
	vault, sops := lab.Program(t, "vault"), lab.Program(t, "sops")
	lab.Program(t, "jq")
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	r := newFleetRig(t, l, &lab.State{Machines: []lab.Machine{node.Machine("web")}})
	r.configure(manualBlock(t, "secret-stores.md", "hcl"))
	r.Env = append(r.Env, lab.NewVault(t)...)
	r.Env = append(r.Env, "SOPS_AGE_SSH_PRIVATE_KEY_FILE="+l.KeyFile,
		"PATH="+strings.Join([]string{filepath.Dir(vault), filepath.Dir(sops), os.Getenv("PATH")}, ":"))
	run := func(program string, args ...string) {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir = r.Dir
		cmd.Env = r.Env
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", program, err, output)
		}
	}
	recipient, err := os.ReadFile(l.KeyFile + ".pub")
	lab.Must(t, err)
	r.Write(t, "secrets.yaml", "api_key: CANARY-key\n")
	run(sops, "encrypt", "--in-place", "--age", strings.TrimSpace(string(recipient)), "secrets.yaml")

	for _, password := range []string{"CANARY-first", "CANARY-second"} {
		run(vault, "kv", "put", "secret/shop", "db_password="+password)
		said := r.apply(0).Output()
		if got := node.Read("credentials"); got != password+"\nCANARY-key\n" || strings.Contains(said, "CANARY") {
			t.Fatalf("the host has %q, and muster said:\n%s", got, said)
		}
	}
	if found, _ := exec.Command("grep", "-rl", "CANARY", r.Path(".muster")).Output(); len(found) > 0 {
		t.Errorf("the journal has a secret in %s", found)
	}
	run(vault, "operator", "seal")
	lab.Contains(t, r.apply(1).Output(), "Vault is sealed")
}

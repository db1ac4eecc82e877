package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

const backendPassword = "lent-password-5120"

// lendingRig is a service whose state and key can be reached only through its
// environment, and an operator in another folder who has neither.
type lendingRig struct {
	service, operator *lab.Muster
	process           *lab.Process
	lab               *lab.Lab
}

// newLendingRig runs the service as that user, from a copy of the binary.
func newLendingRig(t *testing.T, uid int) *lendingRig {
	l := lab.New(t, lab.Options{Nodes: 1})
	state := &lab.State{Machines: []lab.Machine{l.Nodes[0].Machine("node")}}
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != backendPassword {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(state.JSON())
	}))
	t.Cleanup(backend.Close)

	service := lab.NewMuster(t, nil)
	operator := lab.NewMuster(t, nil)
	// A test's own folders are closed to other users.
	dir, err := os.MkdirTemp("", "lending")
	lab.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	service.Dir = dir
	service.Write(t, "etc/web.hcl", fmt.Sprintf(`source "infra" {
  from   = %q
  settle = "0s"
}
ssh {
  user = %q
  port = %d
  key  = file("${env("CREDENTIALS_DIRECTORY")}/key")
}
step "leave" {
  on      = ["drain"]
  type    = "bash"
  content = "true"
}
check "home" {
  script_health { script = "test $HOME = %s && test $(id -u) = %d" }
}
`, backend.URL, l.User, l.Port, dir, uid))
	lab.Must(t, exec.Command("cp", l.KeyFile, service.Path("key")).Run())
	lab.Must(t, exec.Command("cp", service.Binary, service.Path("muster")).Run())
	service.Binary = service.Path("muster")
	if uid != os.Geteuid() {
		lab.Must(t, exec.Command("chown", "-R", fmt.Sprintf("%d:%[1]d", uid), dir).Run())
		service.Launcher = asUser(t, uid)
	}
	service.Env = append(lab.Env(dir), "MUSTER_CONFIG=etc", "STATE_DIRECTORY="+service.Path("lib"),
		"CREDENTIALS_DIRECTORY="+dir, "TF_HTTP_USERNAME=lab", "TF_HTTP_PASSWORD="+backendPassword)
	operator.Env = append(operator.Env, "MUSTER_SERVICE_DIR="+service.Path("lib"))

	process := service.Background(t, "serve", "--listen", "127.0.0.1:0")
	lab.Eventually(t, "the service to apply the state", func() bool {
		ran, _ := operator.Run("status")
		return strings.Contains(ran.Stdout, "web/default: idle") && strings.Contains(ran.Stdout, "1 host")
	})
	return &lendingRig{service, operator, process, l}
}

func asUser(t *testing.T, uid int) []string {
	id := fmt.Sprint(uid)
	return []string{lab.Program(t, "setpriv"), "--reuid", id, "--regid", id, "--clear-groups", "--pdeathsig", "KILL"}
}

func TestCommandsBorrowTheServicesEnvironment(t *testing.T) {
	t.Parallel()
	r := newLendingRig(t, os.Geteuid())
	m, node := r.operator, r.lab.Nodes[0].Name
	named := []string{"-c", r.service.Path("etc"), "--state-dir", r.service.Path("lib")}

	lab.Contains(t, m.Expect(t, 0, "plan").Stdout, "No changes. web/default")
	lab.Contains(t, m.Expect(t, 0, "ssh", node, "echo", "reached").Stdout, "reached")
	lab.Contains(t, m.Expect(t, 0, append(append([]string{"ssh", node}, named...), "echo", "reached")...).Stdout, "reached")
	lab.Contains(t, m.Expect(t, 0, "check").Stdout, "passed")
	lab.Contains(t, m.Expect(t, 0, "__complete", "ssh", "").Stdout, node)
	m.Expect(t, 0, "drain", node)
	lab.Contains(t, m.Expect(t, 0, "hosts").Stdout, "  drained\n")
	lab.Contains(t, m.Expect(t, 0, "hosts", "--json").Stdout, `"drained": true`)
	m.Expect(t, 0, "drain", "--undo", node)
	if table := m.Expect(t, 0, "hosts").Stdout; strings.Contains(table, "drained") {
		t.Errorf("after --undo:\n%s", table)
	}
	if found := filesHolding(backendPassword, r.service.Dir, m.Dir); len(found) > 0 {
		t.Errorf("the password is in %v", found)
	}

	// What the caller has of its own keeps its meaning.
	other := &lab.State{Machines: []lab.Machine{{Name: "stranger", Role: "node", Address: "192.0.2.1"}}}
	piped := m.Command("plan")
	piped.Stdin = strings.NewReader(string(other.JSON()))
	output, _ := piped.CombinedOutput()
	lab.Contains(t, string(output), "muster/default", "+ stranger")
	empty := m.Command("plan")
	empty.Stdin = strings.NewReader("")
	output, _ = empty.CombinedOutput()
	lab.Contains(t, string(output), "No changes. web/default")

	lab.Must(t, other.Write(m.Path("other.json")))
	withSource := m.Command(append(named, "plan")...)
	withSource.Env = append(withSource.Env, "MUSTER_SOURCE=other.json")
	output, _ = withSource.CombinedOutput()
	lab.Contains(t, string(output), "web/default", "+ stranger")
	withPassword := m.Command("plan")
	withPassword.Env = append(withPassword.Env, "TF_HTTP_USERNAME=lab", "TF_HTTP_PASSWORD=mine")
	output, _ = withPassword.CombinedOutput()
	lab.Contains(t, string(output), "401")

	m.WriteState(t, other)
	lab.Contains(t, m.Expect(t, 0, "plan").Stdout, "muster/default", "+ stranger")
	lab.Must(t, os.Remove(m.Path("terraform.tfstate")))
	m.Write(t, "muster.hcl", `source "own" { from = "other.json" }`)
	lab.Contains(t, m.Expect(t, 0, "plan").Stdout, "muster/default", "+ stranger")

	// A killed service leaves its socket, and lends nothing.
	r.process.Stop(syscall.SIGKILL)
	lab.Contains(t, m.Expect(t, 1, append(named, "plan")...).Stderr, "401")
}

func TestRootBecomesTheServicesUser(t *testing.T) {
	lab.NeedRoot(t)
	t.Parallel()
	const uid = 54321
	r := newLendingRig(t, uid)
	m := r.operator

	lab.Contains(t, m.Expect(t, 0, "check").Stdout, "passed")
	m.Expect(t, 0, "drain", r.lab.Nodes[0].Name)
	strangers, err := exec.Command("find", r.service.Dir, "!", "-uid", fmt.Sprint(uid)).CombinedOutput()
	if err != nil || len(strangers) > 0 {
		t.Errorf("not the service's: %s %v", strangers, err)
	}
	// The plan lies where only root can read it.
	m.Write(t, "plan.json", `{"format_version": "1.2", "planned_values": {"root_module": {}}, "resource_changes": []}`)
	lab.Must(t, os.Chmod(m.Dir, 0o700))
	lab.Contains(t, m.Expect(t, 0, "drain", "plan.json").Stderr, "Drained: "+r.lab.Nodes[0].Name)

	// Another user gets nothing, even where the modes would let it connect.
	sockets, _ := filepath.Glob(r.service.Path("lib/.service-*"))
	for _, path := range append(sockets, r.service.Dir, r.service.Path("lib")) {
		lab.Must(t, os.Chmod(path, 0o777))
	}
	const listen = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(len(s.recv(99)))"
	for user, want := range map[int]string{uid: "99\n", uid + 1: "0\n"} {
		words := append(asUser(t, user), "/usr/bin/python3", "-c", listen, sockets[0])
		if got, err := exec.Command(words[0], words[1:]...).CombinedOutput(); string(got) != want {
			t.Errorf("the user %d was sent %q bytes: %v", user, got, err)
		}
	}
}

func TestStatusSaysWhenTheServiceIsBehindTheDisk(t *testing.T) {
	t.Parallel()
	r := newLendingRig(t, os.Geteuid())
	status := func() string { return r.operator.Expect(t, 0, "status").Output() }
	if text := status(); strings.Contains(text, "Outdated") {
		t.Errorf("before any change:\n%s", text)
	}
	original, err := os.ReadFile(r.service.Path("etc/web.hcl"))
	lab.Must(t, err)

	r.service.Write(t, "etc/web.hcl", "oops {")
	lab.Contains(t, status(), "web.hcl, and the new one has a mistake")
	r.service.Write(t, "etc/web.hcl", string(original)+"# edited\n")
	r.service.Write(t, "etc/db.hcl", string(original))
	lab.Contains(t, status(), "runs an older "+r.service.Path("etc/web.hcl"), "has not loaded "+r.service.Path("etc/db.hcl"), "systemctl reload muster")
	lab.Must(t, r.process.Signal(syscall.SIGHUP))
	lab.Eventually(t, "the reload", func() bool { return !strings.Contains(status(), "Outdated") })
	lab.Must(t, os.Remove(r.service.Path("etc/db.hcl")))
	lab.Contains(t, status(), "db.hcl, which has been removed")

	r.service.Write(t, "new", "another release")
	lab.Must(t, os.Rename(r.service.Path("new"), r.service.Binary))
	var answer struct {
		Pipelines []struct{ Outdated []struct{ What string } }
	}
	lab.Must(t, json.Unmarshal([]byte(r.operator.Expect(t, 0, "status", "--json").Stdout), &answer))
	if got := fmt.Sprint(answer.Pipelines); got != "[{[{program}]}]" {
		t.Errorf("outdated: %s", got)
	}
}

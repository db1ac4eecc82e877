package desired_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

// stateOf has one machine of each name.
func stateOf(names ...string) []byte {
	state := lab.State{Serial: 1}
	for i, name := range names {
		state.Machines = append(state.Machines, lab.Machine{Name: name, Address: fmt.Sprintf("10.0.%d.%d", len(name), i+1)})
	}
	return state.JSON()
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	lab.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	lab.Must(t, os.WriteFile(path, content, 0o644))
}

func tryOpen(t *testing.T, dir, configuration string, options desired.Options) (*desired.Reader, error) {
	t.Helper()
	path := filepath.Join(dir, "muster.hcl")
	write(t, path, []byte(configuration))
	pipelines, err := config.Load(path)
	lab.Must(t, err)
	options.Env = append(lab.Env(t.TempDir()), options.Env...)
	return desired.Open(pipelines[0], options)
}

func open(t *testing.T, dir, configuration string, options desired.Options) *desired.Reader {
	t.Helper()
	r, err := tryOpen(t, dir, configuration, options)
	lab.Must(t, err)
	return r
}

func block(name string, lines ...string) string {
	return fmt.Sprintf("source %q {\n%s\n}\n", name, strings.Join(lines, "\n"))
}

// summary lists SOURCE:HOST for each host of an answer, or gives its error.
func summary(s *desired.State, err error) string {
	if err != nil {
		return err.Error()
	}
	built, err := s.Build(desired.BuildOptions{})
	if err != nil {
		return err.Error()
	}
	var hosts []string
	for _, host := range built.Inventory.Hosts {
		hosts = append(hosts, host.Source+":"+host.Name)
	}
	return strings.Join(hosts, " ")
}

func want(t *testing.T, got, wanted string) {
	t.Helper()
	if got != wanted {
		t.Fatalf("got %q, want %q", got, wanted)
	}
}

func waitError(t *testing.T, err error) *desired.WaitError {
	t.Helper()
	wait, waiting := errors.AsType[*desired.WaitError](err)
	if !waiting {
		t.Fatalf("got %v, want a WaitError", err)
	}
	return wait
}

// server is an HTTP backend whose answer a test sets.
type server struct {
	from string

	mu     sync.Mutex
	status int
	state  []byte
}

func newServer(t *testing.T, state []byte) *server {
	s := &server{status: http.StatusOK, state: state}
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.WriteHeader(s.status)
		_, _ = w.Write(s.state)
	}))
	t.Cleanup(listening.Close)
	s.from = fmt.Sprintf("from = %q", listening.URL)
	return s
}

func (s *server) set(status int, state []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
	s.state = state
}

func TestOrderOfSources(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for path, name := range map[string]string{
		"terraform.tfstate": "here", "argument.json": "argued", "variable.json": "set", "net/terraform.tfstate": "n",
		"etc/configured.json": "configured",
	} {
		write(t, path, stateOf(name))
	}
	configured := block("infra", `from = "configured.json"`)
	variable := []string{"MUSTER_SOURCE=variable.json"}
	for _, test := range []struct {
		configuration string
		options       desired.Options
		want          string
	}{
		{configured, desired.Options{Sources: []string{"argument.json"}, Env: variable, Piped: true}, "infra:argued"},
		{configured, desired.Options{Sources: []string{"-"}}, "infra:piped"},
		{configured, desired.Options{Env: variable, Piped: true}, "infra:set"},
		{configured, desired.Options{Piped: true}, "infra:configured"},
		{"", desired.Options{Piped: true}, "default:piped"},
		{"", desired.Options{}, "default:here"},
		{"", desired.Options{Sources: []string{"argument.json", "net", "-"}}, "argument:argued net:n stdin:piped"},
	} {
		test.options.Stdin = bytes.NewReader(stateOf("piped"))
		want(t, summary(open(t, filepath.Join(dir, "etc"), test.configuration, test.options).Read(t.Context())), test.want)
	}

	emptyPipe := desired.Options{Piped: true, Stdin: strings.NewReader("")}
	state, err := open(t, dir, "", emptyPipe).Read(t.Context())
	want(t, summary(state, err), "default:here")
	lab.Contains(t, strings.Join(state.Warnings, ""), "standard input is empty")

	t.Chdir(t.TempDir())
	_, err = open(t, dir, "", emptyPipe).Await(t.Context(), time.Hour, nil)
	if _, waiting := errors.AsType[*desired.WaitError](err); waiting || err == nil || !strings.Contains(err.Error(), "standard input") {
		t.Errorf("an empty pipe outside a working directory gave: %v", err)
	}
}

func TestWorkspacesOfSeveralSources(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, workspace := range []string{"dev", "pro", "shared"} {
		write(t, filepath.Join(dir, "app/terraform.tfstate.d", workspace, "terraform.tfstate"), stateOf("app-"+workspace))
		write(t, filepath.Join(dir, "net/terraform.tfstate.d", workspace, "terraform.tfstate"), stateOf("network-"+workspace))
	}
	shared := block("net", `from = "net"`, `workspace = "shared"`)
	listed := shared + block("app", `from = "app"`, `workspaces = ["dev", "pro"]`)
	for _, test := range []struct{ configuration, flag, want string }{
		{listed, "pro", "pro net:network-shared app:app-pro"},
		{shared, "", "shared net:network-shared"},
		{shared, "dev", "dev net:network-dev"},
		{block("app", `from = "app"`, `workspaces = ["dev"]`), "", "dev app:app-dev"},
		{block("net", `from = "net"`) + block("app", `from = "app"`), "dev", "dev net:network-dev app:app-dev"},
	} {
		r := open(t, dir, test.configuration, desired.Options{Workspace: test.flag})
		got := strings.Fields(summary(r.Read(t.Context())))
		wanted := strings.Fields(test.want)
		slices.Sort(got)
		if r.Workspace() != wanted[0] || !slices.Equal(got, slices.Sorted(slices.Values(wanted[1:]))) {
			t.Errorf("got %s %v, want %s", r.Workspace(), got, test.want)
		}
	}
	saved := filepath.Join(dir, "saved", "terraform.tfstate")
	write(t, saved, stateOf("saved"))
	r := open(t, dir, block("app", `workspaces = ["dev", "pro"]`), desired.Options{Workspace: "pro", Sources: []string{saved}})
	want(t, r.Workspace()+" "+summary(r.Read(t.Context())), "pro app:saved")

	for _, flag := range []string{"", "shared"} {
		_, err := tryOpen(t, dir, listed, desired.Options{Workspace: flag})
		if _, is := errors.AsType[*source.SpecError](err); !is || !strings.Contains(err.Error(), "dev, pro") {
			t.Errorf("--workspace %q gave: %v", flag, err)
		}
	}
}

func TestReadSortsWhatCanBeWaitedFor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "terraform.tfstate")
	r := open(t, dir, block("infra"), desired.Options{})
	failure := func() error {
		_, err := r.Read(t.Context())
		return err
	}
	if wait := waitError(t, failure()); !wait.Missing || wait.Locked || wait.Source != "infra" {
		t.Errorf("no file: %+v", wait)
	}
	for _, content := range [][]byte{nil, stateOf("a")[:100]} {
		write(t, path, content)
		for range 2 {
			if wait := waitError(t, failure()); wait.Missing || wait.Locked || !strings.Contains(wait.Reason, path) {
				t.Errorf("%d bytes: %+v", len(content), wait)
			}
		}
	}
	write(t, path, []byte("<html>"))
	if _, waiting := errors.AsType[*desired.WaitError](failure()); waiting || failure() == nil {
		t.Errorf("no state at all: %v", failure())
	}

	write(t, path, stateOf("a"))
	first, err := r.Read(t.Context())
	want(t, summary(first, err), "infra:a")
	release := lab.LockState(t, path, nil)
	if wait := waitError(t, failure()); !wait.Locked {
		t.Errorf("locked: %+v", wait)
	}
	_, err = open(t, dir, block("infra")+block("other", `from = "absent"`), desired.Options{}).Read(t.Context())
	if wait := waitError(t, err); wait.Source != "other" {
		t.Errorf("a lock hides another source's fault: %+v", wait)
	}
	release()
	if again, err := r.Read(t.Context()); again != first {
		t.Errorf("an unchanged state was read again (%v)", err)
	}
}

func TestPreviewStandsInForItsOwnSource(t *testing.T) {
	t.Parallel()
	// plan destroys the machines before, and creates the one after.
	plan := func(before, after string) *strings.Reader {
		resource := func(name, rest string) string {
			return fmt.Sprintf(`{"address": "aws_instance.this[\"%[1]s\"]", "mode": "managed", "type": "aws_instance", "name": "this", "index": %[1]q, %s}`, name, rest)
		}
		values := func(name string) string {
			return fmt.Sprintf(`{"id": "i-%[1]s", "private_ip": "10.9.0.%d", "tags": {"Name": %[1]q}}`, name, name[len(name)-1])
		}
		var prior []string
		changes := []string{resource(after, `"change": {"actions": ["create"], "after": `+values(after)+`}`)}
		for name := range strings.FieldsSeq(before) {
			prior = append(prior, resource(name, `"values": `+values(name)))
			changes = append(changes, resource(name, `"change": {"actions": ["delete"]}`))
		}
		return strings.NewReader(fmt.Sprintf(`{"format_version": "1.2", "planned_values": {"root_module": {"resources": [%s]}}, "resource_changes": [%s],
			"prior_state": {"format_version": "1.0", "values": {"root_module": {"resources": [%s]}}}}`,
			resource(after, `"values": `+values(after)), strings.Join(changes, ","), strings.Join(prior, ",")))
	}
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a"), stateOf("a1"))
	write(t, filepath.Join(dir, "b"), stateOf("b1", "b2"))

	sole := open(t, dir, block("absent", `from = "absent"`), desired.Options{})
	want(t, summary(sole.Preview(t.Context(), plan("x", "y"))), "absent:y")
	lab.Contains(t, summary(sole.Preview(t.Context(), bytes.NewReader(stateOf("x")))), "not a Terraform plan")

	r := open(t, dir, block("a", `from = "a"`)+block("b", `from = "b"`), desired.Options{})
	want(t, summary(r.Preview(t.Context(), plan("b1 b2", "b3"))), "a:a1 b:b3")
	want(t, summary(r.Preview(t.Context(), plan("b1", "b3"))), "a:a1 b:b3")
	lab.Contains(t, summary(r.Preview(t.Context(), plan("c1", "c2"))), "which of the sources")
}

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// watchedSteps note each run in the file "runs", and each pass over removed hosts in "removals".
const watchedSteps = `
guard { max_removed = "100%%" }

step "note" {
  type    = "bash"
  hosts   = "localhost"
  content = "echo \"$HOSTS\" >> '%[1]s/runs'"
  options {
    environment_variables = { HOSTS = "${workspace}: ${join(" ", [for h in group.muster_added : h.name])}" }
  }
}

step "forget" {
  on      = ["remove"]
  type    = "bash"
  hosts   = "localhost"
  content = "echo removed >> '%[1]s/removals'"
}
`

// watched is a daemon with one pipeline.
type watched struct {
	*lab.Muster
	daemon *lab.Process
}

type watchedStatus struct {
	Workspace, Phase, Reason string
	Applied                  *struct{ Serial, Hosts int }
}

func newWatched(t *testing.T, configuration string, env ...string) *watched {
	w := &watched{Muster: lab.NewMuster(t, nil)}
	w.Env = append(w.Env, env...)
	w.Write(t, "muster.hcl", configuration+fmt.Sprintf(watchedSteps, w.Dir))
	return w
}

func (w *watched) serve(t *testing.T) { w.daemon = w.Background(t, "serve", "--listen", "127.0.0.1:0") }

// await waits until the workspace has this phase, with this in its reason.
func (w *watched) await(t *testing.T, workspace, phase, reason string) (found watchedStatus) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("last status: %+v", found)
		}
	}()
	lab.Eventually(t, fmt.Sprintf("%s to be %s (%s)", workspace, phase, reason), func() bool {
		select {
		case <-w.daemon.Done:
			t.Fatal("the daemon has ended")
		default:
		}
		ran, err := w.Run("status", "--json")
		lab.Must(t, err)
		var status struct{ Pipelines []watchedStatus }
		if err := json.Unmarshal([]byte(ran.Stdout), &status); err != nil {
			t.Fatalf("%v\n%s", err, ran.Output())
		}
		for _, pipeline := range status.Pipelines {
			if pipeline.Workspace == workspace {
				found = pipeline
			}
		}
		return found.Phase == phase && strings.Contains(found.Reason, reason)
	})
	return found
}

func (w *watched) lines(name string) []string {
	text, _ := os.ReadFile(w.Path(name))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (w *watched) awaitRuns(t *testing.T, count int) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint(count, " runs"), func() bool { return len(w.lines("runs")) >= count })
}

// wantRuns must follow a status that shows the daemon's answer to the latest
// change. A run that it started before giving that answer has ended by then.
func (w *watched) wantRuns(t *testing.T, removals int, runs ...string) {
	t.Helper()
	if got := w.lines("runs"); strings.Join(got, "\n") != strings.Join(runs, "\n") || len(w.lines("removals")) != removals {
		t.Fatalf("got the runs %q and %d removals, want %q and %d", got, len(w.lines("removals")), runs, removals)
	}
}

// stackMachines takes the hosts from the resources, which unlike the outputs
// come and go in the middle of an apply.
const stackMachines = `
inventory {
  machine "terraform_data" { private_ip = host.attributes.input }
  exclude = host.resource == "terraform_data.network"
}
`

// markerStep is for awaitReconcile.
const markerStep = `
step "mark" {
  on      = ["update"]
  type    = "bash"
  hosts   = "localhost"
  watch   = ["marker"]
  content = "cp marker marker-seen"
  options { cwd = "." }
}
`

// awaitReconcile makes the daemon act on the present state, by giving markerStep work.
func (w *watched) awaitReconcile(t *testing.T) {
	t.Helper()
	w.Write(t, "marker", "edited")
	lab.Eventually(t, "the marker's step", func() bool { return slices.Contains(w.lines("marker-seen"), "edited") })
	w.await(t, "default", "idle", "")
}

func pulledSerial(t *testing.T, stack *lab.Stack) int {
	var state struct{ Serial int }
	lab.Must(t, json.Unmarshal([]byte(stack.Do(t, "state", "pull")), &state))
	return state.Serial
}

// TestServeBesideRealApplies runs 100 applies in a row on OpenTofu's local
// backend, and MUSTER_TEST_APPLIES (5) on each of the others.
func TestServeBesideRealApplies(t *testing.T) {
	t.Parallel()
	some, err := strconv.Atoi(os.Getenv("MUSTER_TEST_APPLIES"))
	if err != nil {
		some = 5
	}
	local := func(testing.TB) *lab.Backend { return &lab.Backend{} }
	for name, test := range map[string]struct {
		start     func(testing.TB) *lab.Backend
		program   string
		showsLock bool
		applies   int
	}{
		"local":           {local, "tofu", true, 100},
		"local-terraform": {local, "terraform", true, some},
		"s3-lockfile":     {lab.NewSeaweedFS, "tofu", true, some},
		"s3-dynamodb":     {lab.NewMoto, "tofu", true, some},
		"postgres":        {lab.NewPostgres, "tofu", true, some},
		"http":            {lab.NewHTTPBackend, "tofu", false, some},
	} {
		if _, err := lab.FindProgram(test.program); err != nil && test.program == "terraform" {
			continue // test/setup.sh does not install it
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend := test.start(t)
			stack := lab.NewStack(t, test.program, t.TempDir(), backend)
			from := stack.Dir
			if name == "postgres" {
				from = backend.URL // whose user could neither write nor lock
			}
			w := newWatched(t, fmt.Sprintf("source \"infra\" {\n from = %q\n interval = \"200ms\"\n}\n", from)+stackMachines+markerStep)
			w.Write(t, "marker", "first")
			w.serve(t)
			w.await(t, "default", "waiting", "no state")
			stack.Apply(t, "nodes=4")
			w.awaitRuns(t, 1)
			runs := []string{"default: node-0 node-1 node-2 node-3"}
			removals := 0
			variables := []string{"nodes=4"}
			before := w.await(t, "default", "idle", "")

			if test.showsLock {
				finish := stack.HoldPlan(t, "nodes=9")
				if name == "postgres" { // whose lock does not tell a plan from an apply
					w.await(t, "default", "waiting", "locked")
				} else {
					w.awaitReconcile(t)
				}
				w.wantRuns(t, 0, runs...)
				finish()

				// OpenTofu saves its first snapshot 20 seconds into an apply.
				variables = append(variables, "generation=2")
				finish = stack.HoldApply(t, append(variables, map[string]string{"tofu": "delay=21", "terraform": "delay=1"}[test.program])...)
				lab.Eventually(t, "a snapshot from the middle of the apply", func() bool { return pulledSerial(t, stack) > before.Applied.Serial })
				w.await(t, "default", "waiting", "locked")
				w.wantRuns(t, 0, runs...)
				w.Expect(t, 3, "render")
				finish()
				runs = append(runs, "default: node-1 node-2 node-3")
				removals = 1
				w.awaitRuns(t, 2)
				w.await(t, "default", "idle", "")
				w.wantRuns(t, removals, runs...)
			}

			for i := range test.applies {
				stack.Apply(t, append(variables, fmt.Sprint("note=", i))...)
			}
			last := pulledSerial(t, stack)
			lab.Eventually(t, "the last state to be applied", func() bool { return w.await(t, "default", "idle", "").Applied.Serial == last })
			files := describeFiles(t, stack.Dir)
			w.Expect(t, 0, "render", "--wait", "1m")
			w.wantRuns(t, removals, runs...)
			if after := describeFiles(t, stack.Dir); after != files {
				t.Errorf("the working directory was\n%s\nand is\n%s", files, after)
			}
			reads := 0
			for _, request := range backend.Requests() {
				if request.ByMuster {
					reads++
					if request.Writes() {
						t.Errorf("muster made the request %+v", request)
					}
				}
			}
			if reads == 0 && len(backend.Requests()) > 0 {
				t.Error("none of the requests was taken for muster's")
			}
		})
	}
}

func describeFiles(t *testing.T, dir string) string {
	var listing strings.Builder
	lab.Must(t, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if err == nil {
			fmt.Fprintln(&listing, path, info.Size(), info.ModTime())
		}
		return err
	}))
	return listing.String()
}

func TestUnfinishedAppliesStartNoRun(t *testing.T) {
	t.Parallel()
	fixture := func(name string) string {
		content, err := os.ReadFile(lab.Fixture("local/" + name))
		lab.Must(t, err)
		return string(content)
	}
	w := newWatched(t, "source \"infra\" {}\n")
	release := lab.LockState(t, w.Path("terraform.tfstate"), []byte(fixture("lock.info.json")))
	w.Write(t, "terraform.tfstate", fixture("terraform-mid-apply.tfstate"))
	for _, command := range []string{"render", "hosts", "apply"} {
		lab.Contains(t, w.Expect(t, 3, command).Stderr, "locked", "root@vm")
	}
	w.Expect(t, 3, "apply", "--wait", "200ms")
	w.serve(t)
	w.await(t, "default", "waiting", "locked (apply by root@vm")
	w.wantRuns(t, 0)

	w.Write(t, "terraform.tfstate", fixture("tofu-failed-apply.tfstate"))
	release()
	w.await(t, "default", "held", "tainted")
	w.wantRuns(t, 0)
}

func TestWorkspacesAreReconciledApart(t *testing.T) {
	t.Parallel()
	w := newWatched(t, `
source "infra" { workspaces = ["stuck", "failing", "broken", "locked", "dev", "pro"] }

step "first" {
  type    = "bash"
  hosts   = "localhost"
  content = "case $IN in failing) exit 7;; stuck) while [ -e \"$HOLD\" ]; do sleep 0.1; done;; esac"
  options {
    environment_variables = { IN = workspace, HOLD = env("HOLD") }
  }
}
`)
	w.Env = append(w.Env, "HOLD="+w.Path("hold"))
	w.Write(t, "hold", "")
	put := func(workspace string, hosts int) {
		state := lab.State{Serial: hosts}
		for i := range hosts {
			state.Machines = append(state.Machines, lab.Machine{Name: fmt.Sprint(workspace, i), Address: fmt.Sprint("127.0.0.", 11+i)})
		}
		w.Write(t, "terraform.tfstate.d/"+workspace+"/terraform.tfstate", string(state.JSON()))
	}
	for _, workspace := range []string{"stuck", "failing", "locked", "dev"} {
		put(workspace, 1)
	}
	w.Write(t, "terraform.tfstate.d/broken/terraform.tfstate", "<html>")
	w.Write(t, ".terraform/environment", "broken")
	lab.LockState(t, w.Path("terraform.tfstate.d/locked/terraform.tfstate"), nil)
	lab.Contains(t, w.Expect(t, 2, "render").Stderr, "--workspace")

	w.serve(t)
	w.await(t, "stuck", "running", "")
	w.await(t, "failing", "failed", "first")
	w.await(t, "locked", "waiting", "locked")
	w.await(t, "pro", "waiting", "no state")
	w.awaitRuns(t, 1)
	put("pro", 2)
	w.awaitRuns(t, 2)
	put("dev", 3)
	w.awaitRuns(t, 3)
	lab.Must(t, os.Remove(w.Path("hold")))
	w.awaitRuns(t, 4)
	for _, workspace := range []string{"stuck", "dev", "pro"} {
		w.await(t, workspace, "idle", "")
	}
	w.wantRuns(t, 0, "dev: dev0", "pro: pro0 pro1", "dev: dev1 dev2", "stuck: stuck0")

	for workspace, hosts := range map[string]int{"dev": 3, "pro": 2} {
		if status := w.await(t, workspace, "idle", ""); status.Applied == nil || status.Applied.Hosts != hosts {
			t.Errorf("%s has applied %+v", workspace, status.Applied)
		}
		lab.Contains(t, strings.Join(w.lines(".muster/muster/"+workspace+"/inventory.ini"), "\n"), fmt.Sprint(workspace, hosts-1))
	}
	if selected := w.lines(".terraform/environment"); len(selected) != 1 || selected[0] != "broken" {
		t.Errorf("the selected workspace has become %q", selected)
	}
}

func TestOutageKeepsTheInventoryAndShowsInStatus(t *testing.T) {
	t.Parallel()
	h := lab.NewHCP(t)
	state := lab.State{Serial: 1, Machines: []lab.Machine{{Name: "one", Address: "127.0.0.11"}}}
	h.Put("pro", state.JSON())
	w := newWatched(t, fmt.Sprintf("source \"infra\" {\n from = %q\n interval = \"50ms\"\n}\n", h.URL("pro")), append(h.Env, "TFE_TOKEN="+lab.HCPToken)...)
	w.serve(t)
	w.awaitRuns(t, 1)
	w.await(t, "pro", "idle", "")

	h.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	w.await(t, "pro", "waiting", "502")
	lab.Contains(t, strings.Join(w.lines(".muster/muster/pro/inventory.ini"), "\n"), "one")
	h.Intercept(nil)
	w.await(t, "pro", "idle", "")
	w.wantRuns(t, 0, "pro: one")
	if h.Downloads() != 1 {
		t.Errorf("one state was downloaded %d times", h.Downloads())
	}

	state.Serial = 2
	state.Machines = append(state.Machines, lab.Machine{Name: "two", Address: "127.0.0.12"})
	h.Finish("pro", "errored", state.JSON())
	w.await(t, "pro", "waiting", "errored")
	w.wantRuns(t, 0, "pro: one")
	h.Put("pro", state.JSON())
	w.awaitRuns(t, 2)
	for _, secret := range []string{lab.HCPToken, lab.HCPSignature} {
		if strings.Contains(w.daemon.Output(), secret) {
			t.Errorf("the log has %q", secret)
		}
	}
}

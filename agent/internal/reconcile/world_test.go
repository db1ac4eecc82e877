package reconcile_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/daemon"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/test/lab"
)

// world is a pipeline with a real journal, and a made-up state and machines. Its
// tests run in a synctest bubble, so minutes pass at once and no process starts.
type world struct {
	t         *testing.T
	pipeline  *config.Pipeline
	workspace string
	stateDir  string
	source    *fakeSource
	estate    *estate
	state     *lab.State
	made      int
	// reported is how many of the estate's jobs ran has returned.
	reported int
	warnings lab.SharedBuffer

	service *daemon.Service
	served  *daemon.Pipeline
	stop    func()
}

const withBastion = `bastion { address = "192.0.2.1" }`

// step runs a script on each host of a pattern. With no pattern it runs on the controller.
func step(name, on, pattern string, more ...string) string {
	if pattern != "" {
		more = append(more, fmt.Sprintf("hosts = %q", pattern))
	}
	return fmt.Sprintf(`
step %q {
  on      = ["%s"]
  type    = "bash"
  content = "true"
  %s
  options { attempts = 1 }
}`, name, strings.ReplaceAll(on, " ", `", "`), strings.Join(more, "\n"))
}

const portCheck = `
check "up" {
  hosts   = "all"
  timeout = "3s"
  port_health { port = 80 }
}`

func newWorld(t *testing.T) *world {
	return &world{
		t: t, workspace: "default", stateDir: t.TempDir(), source: &fakeSource{}, state: &lab.State{}, stop: func() {},
		estate: &estate{
			jobs: map[string]*job{}, down: map[string]bool{}, failing: map[string]bool{}, sick: map[string]bool{}, takes: 10 * time.Second,
		},
	}
}

// inWorld runs a test on some nodes and a configuration.
func inWorld(t *testing.T, nodes int, blocks []string, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.pipeline = config.Empty(t.TempDir())
		w.configure(blocks...)
		for range nodes {
			w.add()
		}
		w.save()
		defer func() { w.stop() }()
		test(w)
	})
}

func (w *world) write(name, content string) {
	path := filepath.Join(w.pipeline.Dir, name)
	lab.Must(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	lab.Must(w.t, os.WriteFile(path, []byte(content), 0o600))
}

func (w *world) configure(blocks ...string) {
	w.write("muster.hcl", strings.Join(blocks, "\n")+"\n")
	pipelines, err := config.Load(filepath.Join(w.pipeline.Dir, "muster.hcl"))
	lab.Must(w.t, err)
	w.pipeline = pipelines[0]
}

// add makes a machine whose name and address no other has had.
func (w *world) add() {
	w.made++
	w.state.Machines = append(w.state.Machines, lab.Machine{
		Name: fmt.Sprint("node", w.made), Role: "node", Address: fmt.Sprint("10.0.0.", w.made),
	})
}

// stateOf is the next state, with only these machines.
func (w *world) stateOf(machines []lab.Machine) *desired.State {
	w.state.Serial++
	return w.parse((&lab.State{Serial: w.state.Serial, Machines: machines}).JSON())
}

func (w *world) parse(document []byte) *desired.State {
	reader, err := desired.Open(w.pipeline, desired.Options{Workspace: w.workspace, Sources: []string{"-"}, Stdin: bytes.NewReader(document)})
	lab.Must(w.t, err)
	state, err := reader.Read(w.t.Context())
	lab.Must(w.t, err)
	return state
}

func (w *world) save() {
	state := w.stateOf(w.state.Machines)
	w.source.set(func() { w.source.state = state })
}

func (w *world) destroy(names ...string) {
	w.state.Machines = slices.DeleteFunc(w.state.Machines, func(m lab.Machine) bool { return slices.Contains(names, m.Name) })
	w.save()
}

func (w *world) breakSource(problem error) { w.source.set(func() { w.source.problem = problem }) }

func (w *world) fail(what string, fails bool) {
	w.estate.set(func() { w.estate.failing[what] = fails })
}

// muster is a new process, which knows only the journal.
func (w *world) muster() *reconcile.Engine { return w.musterWith(w.pipeline) }

func (w *world) musterWith(pipeline *config.Pipeline) *reconcile.Engine {
	return reconcile.New(reconcile.Options{
		Pipeline: pipeline, Workspace: w.workspace, StateDir: w.stateDir, Source: w.source,
		Observe: w.observe, Log: slog.New(slog.DiscardHandler),
		OpenHosts: func(options hosts.Options) (reconcile.Hosts, error) {
			return fakeHosts{estate: w.estate, keepsCopy: options.Pipeline.Bastion == config.OnBastion}, nil
		},
	})
}

func (w *world) observe(event progress.Event) {
	if event.Kind == progress.Warning {
		fmt.Fprintln(&w.warnings, event.Text)
	}
}

func (w *world) load() []*daemon.Pipeline {
	engine := w.muster()
	w.served = &daemon.Pipeline{
		Engine: engine, Source: w.source, Journal: engine.Journal, Verdicts: engine.Verdicts, Subject: engine.Subjects().Current,
		Revisit: reconcile.CompareEvery,
		Observe: func(progress.Event) {}, Log: slog.New(slog.DiscardHandler),
	}
	return []*daemon.Pipeline{w.served}
}

// inBackground starts work, and returns a function that ends it as SIGTERM would.
func (w *world) inBackground(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		work(ctx)
	}()
	synctest.Wait()
	return func() {
		cancel()
		<-ended
	}
}

// serve starts a daemon, in place of any that is running.
func (w *world) serve() {
	w.stop()
	w.service = daemon.NewService(w.load())
	w.stop = w.inBackground(w.service.Run)
}

var interactive = reconcile.Request{Trigger: gate.Trigger{Interactive: true}}

// startApply leaves an apply at work, until pass has given it time or w.stop ends it.
func (w *world) startApply() {
	w.stop = w.inBackground(func(ctx context.Context) { _, _ = w.muster().Apply(ctx, interactive) })
}

func (w *world) apply(want gate.Action) reconcile.Result {
	w.t.Helper()
	result, err := w.muster().Apply(w.t.Context(), interactive)
	if err != nil || result.Decision.Action != want {
		w.t.Fatalf("apply gave %+v and %v, want the action %d", result.Decision, err, want)
	}
	return result
}

// pass lets time go by.
func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) status() *reconcile.Status {
	w.t.Helper()
	status, err := w.muster().Status()
	lab.Must(w.t, err)
	return status
}

func (w *world) expectPhase(name string, reason ...string) {
	w.t.Helper()
	phase := w.status().Phase
	if phase.Name != name {
		w.t.Fatalf("the phase is %s (%s), want %s", phase.Name, phase.Reason, name)
	}
	lab.Contains(w.t, phase.Reason, reason...)
}

// ran lists the jobs that have started since it was last called, as "step host,host".
func (w *world) ran() []string {
	w.estate.mu.Lock()
	defer w.estate.mu.Unlock()
	var lines []string
	jobs := w.estate.started[w.reported:]
	w.reported = len(w.estate.started)
	for len(jobs) > 0 {
		name := jobs[0].step
		var names []string
		for len(jobs) > 0 && jobs[0].step == name {
			names = append(names, jobs[0].host)
			jobs = jobs[1:]
		}
		slices.Sort(names)
		lines = append(lines, name+" "+strings.Join(names, ","))
	}
	return lines
}

func (w *world) expectRan(want ...string) {
	w.t.Helper()
	if got := w.ran(); !slices.Equal(got, want) {
		w.t.Fatalf("the jobs were %q, want %q", got, want)
	}
}

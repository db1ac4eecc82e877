package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// serviceRig is a folder of pipelines whose steps run here and leave marks in files.
type serviceRig struct {
	*lab.Muster
	t     *testing.T
	state *lab.State
}

func newServiceRig(t *testing.T) *serviceRig {
	rig := &serviceRig{Muster: lab.NewMuster(t, nil), t: t, state: &lab.State{}}
	rig.Env = append(rig.Env, "MUSTER_CONFIG="+rig.Path("etc"), "STATE_DIRECTORY="+rig.Path("lib"))
	rig.addNode()
	return rig
}

func (r *serviceRig) addNode() {
	n := len(r.state.Machines) + 1
	r.state.Machines = append(r.state.Machines, lab.Machine{Name: fmt.Sprint("node-", n), Role: "node", Address: fmt.Sprint("127.0.0.", n)})
	r.WriteState(r.t, r.state)
}

func (r *serviceRig) pipeline(name, script string) {
	r.Write(r.t, "etc/"+name+".hcl", fmt.Sprintf(`source "infra" {
  from   = "../terraform.tfstate"
  settle = "0s"
}
step "work" {
  type    = "bash"
  content = %q
  options {
    cwd      = %q
    attempts = 1
    timeout  = "5m"
  }
}
`, script, r.Dir))
}

func (r *serviceRig) serve(args ...string) *lab.Process {
	return r.Background(r.t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
}

func (r *serviceRig) marks(file string) string {
	text, _ := os.ReadFile(r.Path(file))
	return strings.Join(strings.Fields(string(text)), " ")
}

func (r *serviceRig) awaitMarks(file, want string) {
	r.t.Helper()
	lab.Eventually(r.t, file+" to hold "+want, func() bool { return r.marks(file) == want })
}

func (r *serviceRig) status(pipeline string) agent.Status {
	r.t.Helper()
	var answer struct{ Pipelines []agent.Status }
	lab.Must(r.t, json.Unmarshal([]byte(r.Expect(r.t, 0, "status", "--json", "--pipeline", pipeline).Stdout), &answer))
	return answer.Pipelines[0]
}

func (r *serviceRig) awaitApplied(pipeline string, hosts int) {
	r.t.Helper()
	lab.Eventually(r.t, fmt.Sprintf("%s to have %d hosts applied", pipeline, hosts), func() bool {
		status := r.status(pipeline)
		return status.Phase == agent.PhaseIdle && status.Applied != nil && status.Applied.Hosts == hosts
	})
}

// listenAsSystemd collects the messages of the musters that start afterwards,
// each on one line.
func (r *serviceRig) listenAsSystemd() *lab.SharedBuffer {
	// The path of a socket must be short.
	dir, err := os.MkdirTemp("", "notify")
	lab.Must(r.t, err)
	path := filepath.Join(dir, "socket")
	socket, err := net.ListenPacket("unixgram", path)
	lab.Must(r.t, err)
	r.Env = append(r.Env, "NOTIFY_SOCKET="+path, "WATCHDOG_USEC=300000")
	messages := &lab.SharedBuffer{}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for buffer := make([]byte, 4096); ; {
			n, _, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			fmt.Fprintln(messages, strings.ReplaceAll(string(buffer[:n]), "\n", " "))
		}
	}()
	r.t.Cleanup(func() {
		socket.Close()
		<-done
		os.RemoveAll(dir)
	})
	return messages
}

func TestTheServiceReloadsAndTellsSystemd(t *testing.T) {
	t.Parallel()
	rig := newServiceRig(t)
	rig.pipeline("web", "echo one$NOTIFY_SOCKET >> web.log")
	messages := rig.listenAsSystemd()
	await := func(part string, times int) {
		t.Helper()
		lab.Eventually(t, part, func() bool { return strings.Count(messages.String(), part) >= times })
	}
	service := rig.serve("--log-format", "json")
	await("READY=1", 1)
	await("WATCHDOG=1", 3)
	rig.awaitMarks("web.log", "one")
	rig.awaitApplied("web", 1)

	// One bad file keeps all of the old configuration, which goes on working.
	rig.pipeline("web", "echo two | tee -a web.log")
	rig.Write(t, "etc/db.hcl", "\nstpe {}")
	lab.Must(t, service.Signal(syscall.SIGHUP))
	await("READY=1", 2)
	rig.addNode()
	rig.awaitMarks("web.log", "one one")

	// The edited step runs as an update, and the new pipeline starts.
	rig.pipeline("db", "echo db >> db.log")
	lab.Must(t, service.Signal(syscall.SIGHUP))
	await("READY=1", 3)
	rig.awaitMarks("web.log", "one one two")
	rig.awaitMarks("db.log", "db")
	rig.awaitApplied("db", 2)

	// A pipeline whose file has gone is no longer served.
	lab.Must(t, os.Remove(rig.Path("etc/db.hcl")))
	lab.Must(t, service.Signal(syscall.SIGHUP))
	await("READY=1", 4)
	rig.addNode()
	rig.awaitMarks("web.log", "one one two two")
	rig.awaitApplied("web", 3)

	ran := service.Stop(syscall.SIGTERM)
	await("STOPPING=1", 1)
	if ran.Code != 0 || ran.Stdout != "" || rig.marks("db.log") != "db" {
		t.Errorf("exit code %d, standard output %q, db's marks %q", ran.Code, ran.Stdout, rig.marks("db.log"))
	}
	var order []string
	for message := range strings.Lines(messages.String()) {
		if word, _, _ := strings.Cut(message, "="); word != "WATCHDOG" {
			order = append(order, word)
		}
	}
	if want := strings.Fields("READY RELOADING READY RELOADING READY RELOADING READY STOPPING"); !slices.Equal(order, want) {
		t.Errorf("systemd was told %v, want %v", order, want)
	}
	lab.Contains(t, messages.String(), "RELOADING=1 MONOTONIC_USEC=", "STATUS=Reload failed", "db.hcl:2", "STATUS=Serving 2 pipelines")
	lab.Contains(t, ran.Stderr, `"level":"ERROR"`, "db.hcl:2", `"msg":"run ended","pipeline":"web"`, `"step":"work","text":"two"`)
	for line := range strings.Lines(ran.Stderr) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}

func TestAReloadReadsIncludedFilesAgain(t *testing.T) {
	t.Parallel()
	rig := newServiceRig(t)
	rig.pipeline("web", "echo ${local.word} >> web.log")
	own, err := os.ReadFile(rig.Path("etc/web.hcl"))
	lab.Must(t, err)
	rig.Write(t, "etc/web.hcl", "include = [\"shared/word.hcl\"]\n"+string(own))
	rig.Write(t, "etc/shared/word.hcl", `locals { word = "one" }`)
	service := rig.serve()
	rig.awaitApplied("web", 1)
	rig.Write(t, "etc/shared/word.hcl", `locals { word = "two" }`)
	lab.Must(t, service.Signal(syscall.SIGHUP))
	rig.awaitMarks("web.log", "one two")
}

// slowStep holds until the test writes the file "go", or removes its folder.
const slowStep = `echo started | tee -a work.log; until [ -e go ] || [ ! -e work.log ]; do sleep 0.05; done; echo ended | tee -a work.log`

func TestAStepOutlivesTheService(t *testing.T) {
	t.Parallel()
	rig := newServiceRig(t)
	rig.pipeline("web", slowStep)
	service := rig.serve()
	rig.awaitMarks("work.log", "started")
	lab.Must(t, service.Signal(syscall.SIGHUP))
	lab.Eventually(t, "the reload", func() bool { return strings.Contains(service.Output(), "reloaded") })
	if ran := service.Stop(syscall.SIGTERM); ran.Code != 0 {
		t.Fatalf("exit code %d", ran.Code)
	}

	rig.serve()
	lab.Eventually(t, "the new service", func() bool { return rig.status("web").Served })
	follower := rig.Background(t, "logs", "-f")
	lab.Eventually(t, "the log so far", func() bool { return strings.Contains(follower.Output(), "| started") })
	rig.Write(t, "go", "")
	rig.awaitApplied("web", 1)
	if got := rig.marks("work.log"); got != "started ended" {
		t.Errorf("the step left %q", got)
	}
	followed := follower.Wait()
	if followed.Code != 0 || strings.Count(followed.Stdout, "| started") != 1 || strings.Count(followed.Stdout, "| ended") != 1 {
		t.Errorf("logs -f exited %d with:\n%s", followed.Code, followed.Output())
	}
}

func TestAPauseOutlastsARestartAndResumeCatchesUp(t *testing.T) {
	t.Parallel()
	rig := newServiceRig(t)
	rig.pipeline("web", "echo run >> web.log")
	rig.pipeline("db", "echo run >> db.log")
	service := rig.serve()
	rig.awaitApplied("web", 1)
	rig.awaitApplied("db", 1)

	// db is not paused, so it shows that the service has seen each change.
	rig.Expect(t, 0, "pause", "--pipeline", "web")
	rig.addNode()
	rig.awaitApplied("db", 2)
	service.Stop(syscall.SIGTERM)
	rig.serve()
	rig.addNode()
	rig.awaitApplied("db", 3)
	if status := rig.status("web"); status.Phase != agent.PhasePaused || rig.marks("web.log") != "run" {
		t.Fatalf("web is %s and left %q", status.Phase, rig.marks("web.log"))
	}

	rig.Expect(t, 0, "resume")
	rig.awaitApplied("web", 3)
	if got := rig.marks("web.log"); got != "run run" {
		t.Errorf("the two changes left %q, want one more run", got)
	}
}

func TestAPauseHoldsBackRepairs(t *testing.T) {
	t.Parallel()
	rig := newServiceRig(t)
	rig.Write(t, "etc/web.hcl", fmt.Sprintf(`source "infra" { from = "../terraform.tfstate" }
step "repair" {
  on      = ["unhealthy"]
  type    = "bash"
  content = "rm broken; echo repaired >> repair.log"
  options { cwd = %[1]q }
}
check "whole" {
  period            = "100ms"
  failure_threshold = 1
  script_health {
    script = "test ! -e broken || { echo x >> failures.log; false; }"
    options { cwd = %[1]q }
  }
}`, rig.Dir))
	rig.serve()
	rig.awaitApplied("web", 1)
	rig.Expect(t, 0, "pause")
	rig.Write(t, "broken", "")
	lab.Eventually(t, "the check to fail many times", func() bool { return strings.Count(rig.marks("failures.log"), "x") >= 10 })
	if status := rig.status("web"); status.Healthy == nil || *status.Healthy || rig.marks("repair.log") != "" {
		t.Fatalf("while paused: healthy %v, and the repair left %q", status.Healthy, rig.marks("repair.log"))
	}
	rig.Expect(t, 0, "resume")
	rig.awaitMarks("repair.log", "repaired")
}

func TestCtrlCStopsAStepAndTerminationDoesNot(t *testing.T) {
	t.Parallel()
	rig := newServiceRig(t)
	rig.pipeline("web", slowStep)
	interrupt := func(signal syscall.Signal, marks string) lab.Ran {
		t.Helper()
		apply := rig.Background(t, "apply")
		rig.awaitMarks("work.log", marks)
		ran := apply.Stop(signal)
		if ran.Code != 1 {
			t.Errorf("exit code %d after %v", ran.Code, signal)
		}
		return ran
	}
	lab.Contains(t, interrupt(syscall.SIGINT, "started").Stderr, "cancelled")
	lab.Contains(t, interrupt(syscall.SIGTERM, "started started").Stderr, "picks it up")

	// Only the second is still there to end.
	rig.Write(t, "go", "")
	rig.Expect(t, 0, "apply")
	if got := rig.marks("work.log"); got != "started started ended" {
		t.Errorf("the step left %q", got)
	}
}

package check_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/provision/local"
	"github.com/muster/muster/test/lab"
)

func script(text string, adjust func(*provision.Step)) check.Script {
	step := provision.Step{Job: provision.Job{Interpreter: "bash", Script: text}}
	if adjust != nil {
		adjust(&step)
	}
	return check.Script{Step: step}
}

func TestScript(t *testing.T) {
	lab.Slow(t, "needs a shell")
	t.Parallel()
	jobs := t.TempDir()
	from := check.From{Executor: local.New(jobs, t.TempDir()), Env: map[string]string{"A": "site", "B": "site"}}

	passes(t, from, script(`test "$A $B" = "site own"`, func(s *provision.Step) { s.Env = map[string]string{"B": "own"} }))
	passes(t, from, script("raise SystemExit(3)", func(s *provision.Step) { s.Interpreter, s.ExitCodes = "python", []int{3} }))
	passes(t, from, script("test -e tried || { touch tried; false; }", func(s *provision.Step) { s.Attempts = 2 }))
	fails(t, from, script(`seq 100000; echo no quorum; exit 4`, nil), "script: exit code 4: no quorum")
	fails(t, from, script("echo CANARY; exit 1", func(s *provision.Step) { s.Sensitive = true }), "code 1")
	fails(t, from, script("sleep 60", func(s *provision.Step) { s.Timeout = time.Second }), "time")

	// Each try is a new job, and none is left behind.
	toggles := script("rm toggle || { touch toggle; false; }", nil)
	fails(t, from, toggles, "code 1")
	passes(t, from, toggles)
	if left, _ := filepath.Glob(filepath.Join(jobs, "check*")); len(left) > 0 {
		t.Errorf("job folders are left: %q", left)
	}
}

func TestAnInterruptedScriptIsStopped(t *testing.T) {
	lab.Slow(t, "needs a shell")
	t.Parallel()
	started := filepath.Join(t.TempDir(), "started")
	ctx, cancel := context.WithCancel(t.Context())
	from, ended := here(t), make(chan error)
	from.Env = map[string]string{"STARTED": started}
	go func() { ended <- script(`touch "$STARTED"; sleep 600`, nil).Probe(ctx, from) }()
	lab.Eventually(t, "the script to start", func() bool { _, err := os.Stat(started); return err == nil })
	cancel()
	if err := <-ended; err == nil {
		t.Error("the probe passed")
	}
	lab.Eventually(t, "the script to end", func() bool { return len(lab.ProcessesWith("STARTED="+started)) == 0 })
}

package provision_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/test/lab"
)

// record stands where the journal does.
type record struct {
	mu    sync.Mutex
	saved []provision.Progress
	log   lab.SharedBuffer
}

func (r *record) last() (progress provision.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.saved) > 0 {
		progress = r.saved[len(r.saved)-1]
	}
	return progress
}

func (r *record) tracker() provision.Tracker {
	return provision.Tracker{
		Progress: r.last(),
		Output:   func(int) io.Writer { return &r.log },
		Save: func(progress provision.Progress) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.saved = append(r.saved, progress)
			return nil
		},
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", parts)
	}
	lab.Contains(t, err.Error(), parts...)
}

// TestOptions runs each script in a folder of its own, over real sshd. Each
// try leaves a line in the file "tries".
func TestOptions(t *testing.T) {
	t.Parallel()
	const thirdTime = `[ "$(wc -l <tries)" -ge 3 ]`
	type step = provision.Step
	type job = provision.Job
	cases := map[string]struct {
		step       step
		script     string
		tries      int
		failure    string
		log        string
		result     string
		structured any
		// The least time before the first try, between the tries, and after the last.
		before, between, after time.Duration
	}{
		"one attempt":       {script: "echo why; exit 1", tries: 1, failure: "exit code 1: why"},
		"attempts suffice":  {step: step{Attempts: 5}, script: thirdTime, tries: 3},
		"attempts run out":  {step: step{Attempts: 2}, script: thirdTime, tries: 2, failure: "after 2 attempts"},
		"attempt_pause":     {step: step{Attempts: 2, AttemptPause: 2 * time.Second}, script: "exit 1", tries: 2, failure: "exit code 1", between: 2 * time.Second},
		"pause_before":      {step: step{PauseBefore: 3 * time.Second}, tries: 1, before: 3 * time.Second},
		"pause_after":       {step: step{PauseAfter: 2 * time.Second}, tries: 1, after: 2 * time.Second},
		"exit_codes":        {step: step{ExitCodes: []int{3, 4}}, script: "exit 4", tries: 1},
		"exit_codes sans 0": {step: step{ExitCodes: []int{3}}, tries: 1, failure: "exit code 0"},
		"halt_codes":        {step: step{Attempts: 3, HaltCodes: []int{9}}, script: "exit 9", tries: 1, failure: "9 is one of halt_codes"},
		"timeout is per try": {
			step:   step{Attempts: 2, ExitCodes: []int{0, -1}, Job: job{Timeout: 2 * time.Second}},
			script: "sleep 600", tries: 2, failure: "timed out after 2s",
		},
		"stop_signal": {
			step:   step{Job: job{Timeout: 2 * time.Second, StopSignal: syscall.SIGQUIT, StopTimeout: time.Hour}},
			script: "trap 'echo got QUIT; exit 0' QUIT; while :; do sleep 0.2 & wait; done", tries: 1, failure: "timed out", log: "got QUIT",
		},
		"stop_timeout": {
			step:   step{Job: job{Timeout: 2 * time.Second, StopTimeout: 3 * time.Second}},
			script: stubborn, tries: 1, failure: "timed out", after: 3 * time.Second,
		},
		"store_result":           {step: step{StoreResult: true}, script: `printf ' a\nb\n\n'; echo noise >&2`, tries: 1, result: " a\nb", log: "noise"},
		"store_result off":       {script: "echo a", tries: 1, log: "a"},
		"result of the last try": {step: step{Attempts: 3, StoreResult: true}, script: "wc -l <tries; " + thirdTime, tries: 3, result: "3"},
		"structured_result_file": {
			step: step{StructuredResultFile: "out.json"}, script: `echo '{"n": 12345678901234567890}' >out.json`, tries: 1,
			structured: map[string]any{"n": json.Number("12345678901234567890")},
		},
		"structured result missing":  {step: step{StructuredResultFile: "out.json"}, tries: 1, failure: "out.json: the step left no such file"},
		"structured result not JSON": {step: step{StructuredResultFile: "out.json"}, script: "echo '1 2' >out.json", tries: 1, failure: "one JSON value"},
		"bash":                       {step: step{StoreResult: true, Job: job{Interpreter: "bash"}}, script: "a=(x y); echo ${a[1]}", tries: 1, result: "y"},
		"a judge that cannot tell": {
			step:  step{Attempts: 3, Judge: func(string, provision.Exit) error { return provision.ErrOutcomeUnknown }},
			tries: 1, failure: "unknown",
		},
	}
	var running sync.WaitGroup
	defer running.Wait()
	l := lab.New(t, lab.Options{Nodes: 3})
	machines := nodeMachines(t, l)
	started := 0
	for name, c := range cases {
		m := machines[started%len(machines)]
		started++
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				c.step.Dir, c.step.Script = t.TempDir(), "date +%s%N >>tries\n"+c.script
				var journal record
				began := time.Now()
				result, err := provision.Run(t.Context(), m, name, c.step, journal.tracker())
				ended := time.Now()
				if c.failure != "" {
					wantError(t, err, c.failure)
				} else if want := (provision.Result{Stdout: c.result, Structured: c.structured}); err != nil || !reflect.DeepEqual(result, want) {
					t.Errorf("got %+v, %v; want %+v", result, err, want)
				}
				lab.Contains(t, journal.log.String(), c.log)
				tries := readTimes(t, filepath.Join(c.step.Dir, "tries"))
				if len(tries) != c.tries {
					t.Fatalf("%d tries, want %d", len(tries), c.tries)
				}
				first, last := tries[0], tries[len(tries)-1]
				if first.Sub(began) < c.before || last.Sub(first) < c.between || ended.Sub(last) < c.after {
					t.Errorf("%v before, %v between and %v after", first.Sub(began), last.Sub(first), ended.Sub(last))
				}
			})
		})
	}
}

func readTimes(t *testing.T, name string) (times []time.Time) {
	for word := range strings.FieldsSeq(read(name)) {
		nanoseconds, err := json.Number(word).Int64()
		lab.Must(t, err)
		times = append(times, time.Unix(0, nanoseconds))
	}
	return times
}

func TestPython(t *testing.T) {
	t.Parallel()
	_, _, m := sshMachine(t)
	step := provision.Step{StoreResult: true, Job: provision.Job{Interpreter: "python", Script: "print(6 * 7)"}}
	if result, err := provision.Run(t.Context(), m, "python", step, provision.Tracker{}); result.Stdout != "42" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestSensitiveOutputGoesOnlyToTheResult(t *testing.T) {
	t.Parallel()
	_, _, m := sshMachine(t)
	secret := newMark()
	step := provision.Step{Attempts: 2, StoreResult: true, Sensitive: true, Job: provision.Job{
		Script: `echo "$S"; echo "$S" >&2; [ -e again ] || { : >again; exit 1; }`, Env: map[string]string{"S": secret},
	}}
	var journal record
	result, err := provision.Run(t.Context(), m, "secret", step, journal.tracker())
	if result.Stdout != secret || journal.log.String() != "" {
		t.Errorf("got %+v, %v and the log %q", result, err, journal.log.String())
	}
	lab.Must(t, provision.Discard(t.Context(), m, "secret", 2))
	assertHidden(t, secret, m.home)

	step.Script, step.Attempts = `echo "$S"; exit 1`, 1
	if _, err := provision.Run(t.Context(), m, "failing", step, provision.Tracker{}); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("the failure is %v", err)
	}
}

func TestOnlyACancelStopsTheJob(t *testing.T) {
	t.Parallel()
	_, _, m := sshMachine(t)
	mark := newMark()
	step := provision.Step{Attempts: 3, Job: provision.Job{
		Script: "trap 'echo stopping; exit' TERM; echo up; sleep 600 & wait", Env: map[string]string{"MARK": mark}, StopTimeout: time.Minute,
	}}
	var journal record
	for round, cause := range []error{errors.New("shutting down"), provision.ErrCancelled} {
		ctx, stop := context.WithCancelCause(t.Context())
		go func() {
			// Each call replays the output from its start.
			for ctx.Err() == nil && strings.Count(journal.log.String(), "up") <= round {
				time.Sleep(10 * time.Millisecond)
			}
			stop(cause)
		}()
		if _, err := provision.Run(ctx, m, "long", step, journal.tracker()); !errors.Is(err, cause) {
			t.Fatalf("got %v, want %v", err, cause)
		}
		if running := len(lab.ProcessesWith("MARK="+mark)) > 0; running != (round == 0) {
			t.Errorf("after %q the job runs: %v", cause, running)
		}
	}
	lab.Contains(t, journal.log.String(), "stopping")
}

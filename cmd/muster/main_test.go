package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/test/lab"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"muster": main})
}

// TestScripts runs testdata/script/*.txtar. Beside testscript's own commands:
//
//	exits N PROGRAM ARG...   like exec, and the exit code must be N
//	needs PROGRAM            puts a lab program on the PATH, or skips
//
// $FIXTURES is test/testdata, and $ROOT the top of the checkout.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Values[testingKey{}] = env.T()
			home := filepath.Join(env.WorkDir, ".home")
			env.Setenv("HOME", home)
			env.Setenv("LC_ALL", "C.UTF-8")
			env.Setenv("CHECKPOINT_DISABLE", "1")
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("MUSTER_SERVICE_DIR", home)
			env.Setenv("FIXTURES", lab.Fixture(""))
			env.Setenv("ROOT", lab.Root())
			// The race detector otherwise sleeps for a second as each process exits.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.Mkdir(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits,
			"needs": scriptNeeds,
		},
	})
}

func scriptExits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits N PROGRAM ARG...")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

func scriptNeeds(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: needs PROGRAM")
	}
	if testing.Short() {
		ts.Value(testingKey{}).(testscript.T).Skip("not with -short: the rest of this script needs " + args[0])
	}
	path, err := lab.FindProgram(args[0])
	if err != nil {
		if os.Getenv("CI") == "true" {
			ts.Fatalf("%v", err)
		}
		ts.Value(testingKey{}).(testscript.T).Skip(err)
	}
	ts.Setenv("PATH", ts.Getenv("PATH")+string(os.PathListSeparator)+filepath.Dir(path))
}

type testingKey struct{}

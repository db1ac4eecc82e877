package provision_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/test/lab"
)

// TestConformance holds every executor to the contract of provision.Executor.
func TestConformance(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, *machine){
		"exit code and streams":            testExitAndStreams,
		"attach from an offset":            testOffset,
		"output arrives while it runs":     testLiveOutput,
		"an id starts once":                testStartsOnce,
		"unknown and lost jobs":            testNoOutcome,
		"environment is literal":           testEnvironment,
		"secrets stay off disk and ps":     testSecrets,
		"refusals":                         testRefusals,
		"timeout kills everything":         testTimeout,
		"children get the grace":           testGrace,
		"cancel":                           testCancel,
		"a service outlives its job":       testService,
		"a job may signal its own group":   testOwnGroup,
		"folders are private and pruned":   testFolders,
		"put and get":                      testFiles,
		"output keeps its head and tail":   testOutputLimit,
		"a live job is never too old":      testClockJump,
		"dial":                             testDial,
		"output":                           testOutput,
		"the result is the last of stdout": testLongResult,
	}
	for kind, open := range machineKinds() {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			m := open(t)
			var running sync.WaitGroup
			for name, test := range cases {
				// At once, whatever -parallel says: they mostly wait, and share one connection.
				running.Go(func() { t.Run(name, func(t *testing.T) { test(t, m) }) })
			}
			running.Wait()
		})
	}
}

func testExitAndStreams(t *testing.T, m *machine) {
	exit, log := m.run(t, provision.Job{KeepStdout: true, Script: `echo out; echo err >&2; read -r line; printf 'no newline'; exit 7`})
	if exit.Code != 7 || exit.TimedOut || exit.Cancelled || string(exit.Stdout) != "out\nno newline" {
		t.Errorf("exit = %+v", exit)
	}
	lab.Contains(t, log, "out\n", "err\n", "no newline")
	if _, replay := m.attach(t, 0); replay != log {
		t.Errorf("the replay is %q, and the first time it was %q", replay, log)
	}
}

func testOffset(t *testing.T, m *machine) {
	m.run(t, provision.Job{Script: `printf 'ab\000'; printf cdef >&2`})
	for offset, want := range map[int64]string{1: "b\x00cdef", 4: "def", 7: ""} {
		if exit, log := m.attach(t, offset); log != want || exit.Code != 0 || len(exit.Stdout) > 0 {
			t.Errorf("from %d: %q, %+v; want %q", offset, log, exit, want)
		}
	}
}

func testLiveOutput(t *testing.T, m *machine) {
	gate := filepath.Join(m.tempDir(t), "gate")
	m.start(t, provision.Job{KeepStdout: true, Script: "echo first; " + awaitFile(gate) + "; echo second"})
	ctx, leave := context.WithCancel(t.Context())
	var log lab.SharedBuffer
	left := make(chan error)
	go func() {
		_, err := m.Attach(ctx, t.Name(), 0, &log)
		left <- err
	}()
	lab.Eventually(t, "the first line", func() bool { return log.String() == "first\n" })
	leave()
	if err := <-left; !errors.Is(err, context.Canceled) {
		t.Errorf("leaving gave %v", err)
	}
	write(t, gate, "")
	if exit, rest := m.attach(t, 6); rest != "second\n" || exit.Code != 0 {
		t.Errorf("the job did not go on: %q, %+v", rest, exit)
	}
}

func testStartsOnce(t *testing.T, m *machine) {
	count := filepath.Join(m.tempDir(t), "count")
	job := provision.Job{Script: "echo ran >>" + provision.Quote(count)}
	var starts sync.WaitGroup
	for range 6 {
		starts.Go(func() {
			if err := m.Start(t.Context(), t.Name(), job); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	m.attach(t, 0)
	m.run(t, job)
	if got := read(count); got != "ran\n" {
		t.Errorf("the job wrote %q", got)
	}
}

func testNoOutcome(t *testing.T, m *machine) {
	if _, err := m.Attach(t.Context(), t.Name(), 0, io.Discard); !errors.Is(err, provision.ErrNoJob) {
		t.Errorf("before the start: %v", err)
	}
	m.start(t, provision.Job{Script: "kill -9 0", Timeout: time.Hour})
	if _, err := m.Attach(t.Context(), t.Name(), 0, io.Discard); !errors.Is(err, provision.ErrJobLost) {
		t.Errorf("after all its processes were killed: %v", err)
	}
}

func testEnvironment(t *testing.T, m *machine) {
	dir := m.tempDir(t)
	hostile := "'\"$(touch ran)`touch ran`\\ {{ lookup('pipe', 'touch ran') }}\n}\n%s é\xff $HOME\n"
	exit, log := m.run(t, provision.Job{
		Script: `own=$PATH PATH=/usr/bin:/bin; printf '%s|%s|%s|%s' "$V" "$own" "$PWD" "$MUSTER_JOB_DIR"`, Dir: dir, KeepStdout: true,
		Env: map[string]string{"V": hostile, "PATH": "/nowhere"},
	})
	if want := hostile + "|/nowhere|" + dir + "|" + m.folder(t.Name()); string(exit.Stdout) != want {
		t.Errorf("got %q, want %q", log, want)
	}
	if exists(filepath.Join(dir, "ran")) || exists(filepath.Join(m.home, "ran")) {
		t.Error("the value ran a command")
	}
}

func testSecrets(t *testing.T, m *machine) {
	secret, gate := newMark(), filepath.Join(m.tempDir(t), "gate")
	m.start(t, provision.Job{Script: awaitFile(gate), Env: map[string]string{"SECRET": secret}})
	lab.Eventually(t, "the job to have the secret", func() bool { return len(lab.ProcessesWith("SECRET="+secret)) > 0 })
	assertHidden(t, secret, m.home)
	write(t, gate, "")
	m.attach(t, 0)
}

func testRefusals(t *testing.T, m *machine) {
	for want, job := range map[string]provision.Job{
		"cwd /no/such/folder is missing": {Dir: "/no/such/folder"},
		"cannot name an environment":     {Env: map[string]string{"A;touch x": "1"}},
		"NUL":                            {Env: map[string]string{"A": "\x00"}},
		"unknown interpreter":            {Interpreter: "perl"},
	} {
		if err := m.Start(t.Context(), t.Name(), job); !errors.Is(err, provision.ErrNotStarted) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, log := m.run(t, provision.Job{Script: "echo free"}); log != "free\n" {
		t.Errorf("a refusal used up the id: %q", log)
	}
}

func testTimeout(t *testing.T, m *machine) {
	mark, ready := newMark(), filepath.Join(m.tempDir(t), "ready")
	script := ": >" + provision.Quote(ready) + "\n" + stubborn
	if !m.bare {
		script = "setsid sleep 600 &\n" + script
	}
	// Nobody is attached when the time is up.
	m.start(t, provision.Job{
		Script: script, Env: map[string]string{"MARK": mark}, KeepStdout: true,
		Timeout: 3 * time.Second, StopTimeout: 300 * time.Millisecond,
	})
	lab.Eventually(t, "the job to start", func() bool { return exists(ready) })
	lab.Eventually(t, "the host to end the job", func() bool { return len(lab.ProcessesWith("MARK="+mark)) == 0 })
	if exit, _ := m.attach(t, 0); !exit.TimedOut || exit.Code != -1 {
		t.Errorf("exit = %+v", exit)
	}
}

func testGrace(t *testing.T, m *machine) {
	ready := filepath.Join(m.tempDir(t), "ready")
	m.start(t, provision.Job{
		Script:     `sh -c 'trap "sleep 0.5; echo tidied; exit" INT; : >"$READY"; while :; do sleep 0.1; done' | sh -c "trap '' INT; cat"`,
		Env:        map[string]string{"READY": ready},
		KeepStdout: true, StopSignal: syscall.SIGINT, StopTimeout: time.Hour,
	})
	lab.Eventually(t, "the trap", func() bool { return exists(ready) })
	lab.Must(t, m.Cancel(t.Context(), t.Name()))
	_, log := m.attach(t, 0)
	lab.Contains(t, log, "tidied")
}

func testCancel(t *testing.T, m *machine) {
	mark := newMark()
	m.start(t, provision.Job{Script: stubborn, Env: map[string]string{"MARK": mark}, Timeout: time.Hour, StopTimeout: 200 * time.Millisecond})
	lab.Eventually(t, "the children", func() bool { return len(lab.ProcessesWith("MARK="+mark)) >= 4 })
	lab.Must(t, m.Cancel(t.Context(), t.Name()))
	m.assertGone(t, mark)
	lab.Must(t, m.Cancel(t.Context(), t.Name()))
	if exit, _ := m.attach(t, 0); !exit.Cancelled {
		t.Errorf("exit = %+v", exit)
	}

	late := t.Name() + " before its start"
	lab.Must(t, m.Cancel(t.Context(), late))
	lab.Must(t, m.Start(t.Context(), late, provision.Job{Script: "echo ran"}))
	var log bytes.Buffer
	if exit, err := m.Attach(t.Context(), late, 0, &log); err != nil || !exit.Cancelled || log.Len() > 0 {
		t.Errorf("a start that came after its cancel: %+v, %v, %q", exit, err, &log)
	}
}

func testService(t *testing.T, m *machine) {
	mark := newMark()
	exit, _ := m.run(t, provision.Job{Script: "sleep 600 & echo up", Env: map[string]string{"MARK": mark}, KeepStdout: true, Timeout: time.Hour})
	left := lab.ProcessesWith("MARK=" + mark)
	if exit.Code != 0 || string(exit.Stdout) != "up\n" || len(left) != 1 {
		t.Errorf("exit = %+v with the processes %v", exit, left)
	}
	for _, pid := range left {
		lab.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
}

func testOwnGroup(t *testing.T, m *machine) {
	exit, _ := m.run(t, provision.Job{Script: "trap '' TERM; kill 0; echo after; exit 4", KeepStdout: true, Timeout: time.Hour})
	if exit.Code != 4 || string(exit.Stdout) != "after\n" {
		t.Errorf("exit = %+v", exit)
	}
}

func testFolders(t *testing.T, m *machine) {
	_, log := m.run(t, provision.Job{Script: "umask", KeepStdout: true})
	if login, _ := m.Output(t.Context(), "umask"); log != string(login) {
		t.Errorf("the job's umask is %q and the login's %q", log, login)
	}
	folder := m.folder(t.Name())
	lab.Must(t, filepath.Walk(folder, func(name string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
		return err
	}))
	old, recent, foreign := m.folder("old"), m.folder("recent"), filepath.Join(filepath.Dir(folder), "foreign")
	for name, days := range map[string]int{old: 20, recent: 2, foreign: 20} {
		write(t, filepath.Join(name, "log"), "")
		lab.Must(t, os.Chtimes(name, time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	lab.Must(t, m.Discard(t.Context(), t.Name()))
	if got := []bool{exists(folder), exists(old), exists(recent), exists(foreign)}; !slices.Equal(got, []bool{false, false, true, true}) {
		t.Errorf("the discarded, old, recent and foreign folders exist: %v", got)
	}
}

func testFiles(t *testing.T, m *machine) {
	const name = "deep/er/it's a file"
	if _, err := m.Get(t.Context(), name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	content := strings.Repeat("0123456789", 30_000)
	lab.Must(t, m.Put(t.Context(), name, strings.NewReader("first"), 0o600))
	lab.Must(t, m.Put(t.Context(), "~/"+name, strings.NewReader(content), 0o640))
	broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("broken source")))
	if err := m.Put(t.Context(), name, broken, 0o600); err == nil {
		t.Error("a broken source was put")
	}
	file, err := m.Get(t.Context(), filepath.Join(m.home, name))
	lab.Must(t, err)
	defer file.Close()
	if got, err := io.ReadAll(file); string(got) != content || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	for name, want := range map[string]fs.FileMode{name: 0o640, "deep": 0o700, "deep/er": 0o700} {
		if info, err := os.Stat(filepath.Join(m.home, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", name, info, err, want)
		}
	}
	if left, _ := os.ReadDir(filepath.Join(m.home, "deep/er")); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func testDial(t *testing.T, m *machine) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	conn, err := m.Dial(t.Context(), "tcp", listener.Addr().String())
	if m.cannotDial {
		listener.Close()
		lab.Contains(t, fmt.Sprint(err), "no connection can be made")
		return
	}
	lab.Must(t, err)
	defer conn.Close()
	server, err := listener.Accept()
	lab.Must(t, err)
	fmt.Fprint(server, "hello")
	server.Close()
	if got, _ := io.ReadAll(conn); string(got) != "hello" {
		t.Errorf("read %q", got)
	}
	listener.Close()
	// A child that another test has just forked holds the port until it starts its program.
	lab.Eventually(t, "a closed port to be refused", func() bool {
		conn, err := m.Dial(t.Context(), "tcp", listener.Addr().String())
		if err == nil {
			conn.Close()
		}
		return err != nil && strings.Contains(err.Error(), "connection refused")
	})
}

func testOutput(t *testing.T, m *machine) {
	output, err := m.Output(t.Context(), "cat; pwd; echo oh no >&2; exit 5")
	var failed *provision.ScriptError
	if string(output) != m.home+"\n" || !errors.As(err, &failed) || failed.Code != 5 || err.Error() != "oh no" {
		t.Errorf("got %q, %v", output, err)
	}
	if home, err := m.Home(t.Context()); home != m.home {
		t.Errorf("the home is %q, %v", home, err)
	}
}

func testLongResult(t *testing.T, m *machine) {
	exit, log := m.run(t, provision.Job{Script: "dd if=/dev/zero bs=1000000 count=3 2>/dev/null; echo end", KeepStdout: true})
	if len(log) != 3_000_004 || len(exit.Stdout) != provision.MaxResult || !bytes.HasSuffix(exit.Stdout, []byte("\x00end\n")) {
		t.Errorf("%d bytes of log and %d of result", len(log), len(exit.Stdout))
	}
}

func testOutputLimit(t *testing.T, m *machine) {
	const limit = 20_000
	if m.bare && !m.hasWC {
		if _, log := m.run(t, provision.Job{OutputLimit: limit, Script: "dd if=/dev/zero bs=30000 count=1 2>/dev/null"}); len(log) != 30_000 {
			t.Errorf("without wc, a host keeps all of the output, and this has %d bytes", len(log))
		}
		return
	}
	gate := filepath.Join(m.tempDir(t), "gate")
	m.start(t, provision.Job{KeepStdout: true, OutputLimit: limit, Script: "seq 400000; " + awaitFile(gate) + "; seq 400001 400009"})
	folder := m.JobDir(t.Name())
	// Without ps, the result is not cut while the job runs.
	cut := map[bool]string{false: "stdout.tail", true: "log.tail"}[m.bare]
	lab.Eventually(t, "the host to cut the output back while the job runs", func() bool {
		sizes, err := m.Output(t.Context(), "cd "+provision.Quote(folder)+" && test -s "+cut+" && wc -c <log")
		size, _ := strconv.Atoi(strings.TrimSpace(string(sizes)))
		return err == nil && size <= 2*limit
	})
	write(t, gate, "")
	exit, log := m.attach(t, 0)

	var all strings.Builder
	for number := range 400_009 {
		fmt.Fprintln(&all, number+1)
	}
	whole := all.String()
	head, tail, _ := strings.Cut(log, provision.Omission+"\n")
	if head != whole[:limit/2] || !strings.HasSuffix(whole, "\n"+tail) || len(tail) > limit/2 || len(tail) < limit/2-10 {
		t.Errorf("the log has a head of %d bytes and a tail of %d, which ends in %q", len(head), len(tail), tail[max(0, len(tail)-30):])
	}
	if exit.Code != 0 || string(exit.Stdout) != whole[len(whole)-provision.MaxResult:] {
		t.Errorf("exit code %d, with %d bytes that are not the last of stdout", exit.Code, len(exit.Stdout))
	}
	if _, rest := m.attach(t, limit/2+7); rest != log[limit/2+7:] {
		t.Error("the log differs when it is picked up")
	}
}

func testClockJump(t *testing.T, m *machine) {
	gate := filepath.Join(m.tempDir(t), "gate")
	m.start(t, provision.Job{Script: awaitFile(gate) + "; echo done"})
	lab.Must(t, os.Chtimes(m.folder(t.Name()), time.Time{}, time.Now().AddDate(0, 0, -20)))
	lab.Must(t, m.Discard(t.Context()))
	// The clock is put right, since a job that has ended that long ago is swept.
	lab.Must(t, os.Chtimes(m.folder(t.Name()), time.Time{}, time.Now()))
	write(t, gate, "")
	if exit, log := m.attach(t, 0); exit.Code != 0 || log != "done\n" {
		t.Errorf("the job gave %q, %+v", log, exit)
	}
}

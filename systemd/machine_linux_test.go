package systemd_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

// machine is a real systemd with its own processes, network and control group,
// on a throw-away root. See testdata/boot.sh.
type machine struct {
	t *testing.T
	// init is its first process, as numbered outside.
	init string
}

type file struct {
	content string
	mode    fs.FileMode
}

// boot starts a machine that has the files, and ends with the test. Its units are
// those in /lab/units.
func boot(t *testing.T, files map[string]file) *machine {
	lab.NeedRoot(t)
	lab.Program(t, "systemctl")
	dir := t.TempDir()
	for name, f := range files {
		path := filepath.Join(dir, "files", name)
		lab.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		lab.Must(t, os.WriteFile(path, []byte(f.content), f.mode))
	}
	var output lab.SharedBuffer
	first := exec.Command("unshare", "--cgroup", "sh", "-c", read(t, "testdata/boot.sh"))
	first.Dir = dir
	first.Env = lab.Env("/root")
	first.Stdout = &output
	first.Stderr = &output
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		// Go also makes the mounts private when it is asked this way.
		Unshareflags: syscall.CLONE_NEWNS,
		UseCgroupFD:  true,
		CgroupFD:     int(newControlGroup(t).Fd()),
		Setsid:       true,
		Pdeathsig:    syscall.SIGKILL,
	}
	lab.Must(t, first.Start())
	ended := make(chan struct{})
	go func() {
		_ = first.Wait()
		close(ended)
	}()
	m := &machine{t: t, init: fmt.Sprint(first.Process.Pid)}
	t.Cleanup(func() {
		_ = first.Process.Kill() // which ends every process in the machine
		<-ended
	})
	// Nothing may be run in it before it has its own root.
	lab.Eventually(t, "systemd to start", func() bool {
		select {
		case <-ended:
			t.Fatalf("the machine did not boot:\n%s", output.String())
		default:
		}
		name, _ := os.ReadFile("/proc/" + m.init + "/comm")
		return string(name) == "systemd\n" && m.holds("systemctl start systemd-journald")
	})
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := m.try("journalctl --no-pager --lines 100")
			t.Logf("the journal:\n%s", journal)
		}
	})
	return m
}

// newControlGroup makes a child of this process's own, and removes it afterwards.
func newControlGroup(t *testing.T) *os.File {
	mounts, _ := exec.Command("findmnt", "--noheadings", "--first-only", "--types=cgroup2", "--output=TARGET").Output()
	_, own, _ := strings.Cut(read(t, "/proc/self/cgroup"), "0::")
	if len(mounts) == 0 {
		lab.Unavailable(t, "no cgroup2 is mounted")
	}
	path, err := os.MkdirTemp(filepath.Join(strings.TrimSpace(string(mounts)), strings.TrimSpace(own)), "muster-test")
	if err != nil {
		lab.Unavailable(t, err.Error())
	}
	t.Cleanup(func() {
		var groups []string
		err := filepath.WalkDir(path, func(group string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, group)
			}
			return err
		})
		for _, group := range slices.Backward(groups) {
			err = errors.Join(err, os.Remove(group))
		}
		lab.Must(t, err)
	})
	group, err := os.Open(path)
	lab.Must(t, err)
	t.Cleanup(func() { group.Close() })
	return group
}

// try runs a script in the machine, as root.
func (m *machine) try(script string) (string, error) {
	cmd := exec.Command("nsenter", "--target", m.init, "--mount", "--pid", "--net", "--uts", "--ipc", "--root", "--wd", "sh", "-ec", script)
	cmd.Env = append(lab.Env("/root"), "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "MUSTER_SERVICE_DIR=")
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (m *machine) run(script string) string {
	m.t.Helper()
	output, err := m.try(script)
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

func (m *machine) holds(script string) bool {
	_, err := m.try(script)
	return err == nil
}

func (m *machine) await(script string) {
	m.t.Helper()
	lab.Eventually(m.t, script, func() bool { return m.holds(script) })
}

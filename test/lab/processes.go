package lab

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// labMark is a variable that every process started on a lab's hosts inherits.
// Its value is the lab's own folder, so it tells them from all others.
const labMark = "LAB_DIR"

// startReaper leaves a process that cleans up when a pipe from this one
// closes, which happens however this one ends.
func (l *Lab) startReaper() error {
	const script = `read -r _
for _ in 1 2 3; do
  for file in $(grep -lsxzF "$1=$2" /proc/[0-9]*/environ); do
    pid=${file#/proc/}
    kill -9 "${pid%/environ}"
  done
done
# A control group can be removed only once its processes have gone.
for _ in $(seq 1200); do
  [ ! -d "$3" ] || find "$3" -depth -type d -exec rmdir {} + && break
  sleep 0.1
done
rm -rf "$2"`
	reaper := exec.Command("sh", "-c", script, "lab-reaper", labMark, l.Dir, l.cgroup)
	reaper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := reaper.StdinPipe()
	if err != nil {
		return err
	}
	if err := reaper.Start(); err != nil {
		return err
	}
	l.onClose(func() {
		pipe.Close()
		_ = reaper.Wait()
	})
	return nil
}

// ProcessesWith lists the live processes that have all the NAME=value pairs in
// their environment.
func ProcessesWith(pairs ...string) []int {
	var found []int
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		env := strings.Split(string(content), "\x00")
		if !slices.ContainsFunc(pairs, func(pair string) bool { return !slices.Contains(env, pair) }) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			found = append(found, pid)
		}
	}
	return found
}

// clearAway ends the processes that have a mark in their environment, and removes some
// folders. A job outlives its muster by design, and one that still writes would make
// the removal of a test's folders fail.
func clearAway(t testing.TB, mark string, dirs []string) {
	Eventually(t, "the jobs to end and their folders to go", func() bool {
		left := ProcessesWith(mark)
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(left) == 0 && !slices.ContainsFunc(dirs, func(dir string) bool { return errors.Is(os.RemoveAll(dir), syscall.ENOTEMPTY) })
	})
}

// killSSHD kills an sshd and the sshd processes under it, which hold its connections.
func killSSHD(root int) {
	children := map[int][]int{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		// pid (name) state parent
		fields := strings.Fields(string(content))
		if len(fields) > 3 && strings.HasPrefix(fields[1], "(sshd") {
			pid, _ := strconv.Atoi(fields[0])
			parent, _ := strconv.Atoi(fields[3])
			children[parent] = append(children[parent], pid)
		}
	}
	for queue := []int{root}; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		_ = syscall.Kill(queue[0], syscall.SIGKILL)
	}
}

package upgrade

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/test/lab"
)

// killDuringStep kills apply while a step waits on the first node, and lets that job end by itself.
// runner is the host on which the job runs.
func (s *site) killDuringStep(step string, runner *lab.Host) {
	stall := s.node(1).Path("stall")
	writeFile(s.t, stall, "")
	apply := s.Background(s.t, "apply")
	lab.Eventually(s.t, "the step to start", func() bool { return strings.Contains(s.node(1).Read("notes"), step) })
	lab.Eventually(s.t, "the journal to have the launch", func() bool { return s.waitsOnlyForFirstTask(step) })
	apply.Stop(syscall.SIGKILL)
	lab.Must(s.t, os.Remove(stall))
	lab.Eventually(s.t, "the job to end", func() bool {
		_, err := os.Stat(filepath.Join(s.jobFolder(runner), "exit.0"))
		return err == nil
	})
}

// waitsOnlyForFirstTask reads the release's own format, since no command tells whether a launch is recorded.
func (s *site) waitsOnlyForFirstTask(name string) bool {
	type task struct {
		Result   string
		Progress struct{ Launched bool }
	}
	type step struct {
		Step  string
		Tasks []task
	}
	path := filepath.Join(".muster/muster/default/journal/runs", s.status().LastRun.ID, "run.json")
	for _, step := range decode[struct{ Steps []step }](s.t, readFile(s.t, s.Path(path))).Steps {
		if step.Step == name && len(step.Tasks) > 0 {
			othersOpen := slices.ContainsFunc(step.Tasks[1:], func(other task) bool { return other.Result != "passed" })
			return step.Tasks[0].Progress.Launched && !othersOpen
		}
	}
	return false
}

// jobFolder finds the one job that a host has.
func (s *site) jobFolder(host *lab.Host) string {
	var found []string
	lab.Must(s.t, filepath.WalkDir(host.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "job-") {
			found = append(found, path)
		}
		return err
	}))
	if len(found) != 1 {
		s.t.Fatalf("%s has the jobs %q, want one", host.Name, found)
	}
	return found[0]
}

// reviveJob makes a stored job look as it did while it ran: its supervisor held
// the FIFO "alive", and had written no outcome. end does what it did last.
func (s *site) reviveJob(host *lab.Host) (end func()) {
	folder := s.jobFolder(host)
	outcome := filepath.Join(folder, "exit.0")
	lab.Must(s.t, os.Remove(outcome))
	lab.Must(s.t, syscall.Mkfifo(filepath.Join(folder, "alive"), 0o600))
	alive, err := os.OpenFile(filepath.Join(folder, "alive"), os.O_RDWR, 0)
	lab.Must(s.t, err)
	return func() {
		writeFile(s.t, outcome, "")
		lab.Must(s.t, alive.Close())
	}
}

package hosts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/gitrepo"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
)

// Run takes a task to its end, as steps.Kind describes. A *ssh.KeyChangedError is
// among what may fail before the first try.
func (s *Session) Run(ctx context.Context, task steps.Task) (steps.Outcome, error) {
	if task.Runner != "" {
		return s.runInPod(ctx, task)
	}
	kind := steps.Of(task.Step.Type)
	at, target, err := s.locate(task.Host, task.Localhost)
	if err != nil {
		return steps.Outcome{}, steps.Unprepared(ctx, task, err)
	}
	if at == s.control {
		s.noticeSweep(brief(ctx))
	}
	if target == nil || kind.Shared() {
		return kind.Run(ctx, machine{s, at, task.Host}, task)
	}
	outcome, err := kind.Run(waiting(ctx, s.patience(target)), machine{s, at, task.Host}, task)
	s.noteAbsence(target, err)
	return outcome, err
}

// Release removes what the task left where it ran. Call it once the journal has
// the outcome, because the task cannot be picked up afterwards. What a failure
// here leaves is pruned later, so it is only logged.
func (s *Session) Release(ctx context.Context, task steps.Task) {
	if task.Runner != "" {
		s.removePod(ctx, task)
		return
	}
	at, target, err := s.locate(task.Host, task.Localhost)
	if err != nil || target != nil && s.isAbsent(target) {
		return
	}
	if err := steps.Of(task.Step.Type).Release(brief(ctx), machine{s, at, task.Host}, task); err != nil {
		s.log.Debug("a step's files were left behind", "step", task.Step.Name, "machine", at.name, "error", err)
	}
}

// Cancel ends the job of a task that nobody follows. The task needs no Step.
func (s *Session) Cancel(ctx context.Context, task steps.Task) error {
	if task.Runner != "" {
		return s.cancelInPod(ctx, task)
	}
	at, _, err := s.locate(task.Host, task.Localhost)
	if err != nil {
		return err
	}
	return provision.Cancel(waiting(ctx, knownMachineWait), at.Executor, task.ID, task.Tracker.Progress)
}

// LacksJob reports whether the task's machine is known not to have its first job.
func (s *Session) LacksJob(ctx context.Context, task steps.Task) bool {
	if task.Runner != "" {
		// The bastion's copy is told of such a task before it begins.
		return task.Tracker.Progress.Attempt == 0
	}
	at, _, err := s.locate(task.Host, task.Localhost)
	if err != nil {
		return false
	}
	// The shell is asked, since a host that runs only scripts needs no SFTP.
	folder := provision.Quote(fromHome(provision.FirstJobDir(at.Executor, task.ID)))
	answer, err := at.Output(waiting(ctx, knownMachineWait), "[ -d "+folder+" ] || echo none")
	return err == nil && string(answer) == "none\n"
}

// machine is a location as a type of step sees it.
type machine struct {
	session *Session
	at      *location
	// host is nil for the controller and for localhost.
	host *inventory.Host
}

func (m machine) Jobs() provision.Executor { return m.at.Executor }

func (m machine) RunsMuster() bool { return m.at == m.session.here }

func (m machine) Environment(ctx context.Context, step *config.Step) (map[string]string, error) {
	return m.session.environment(ctx, m.at, m.host, step.Env, m.session.putSecret)
}

func (m machine) WorkingDir(step *config.Step, fallback string) string {
	return m.session.workingDir(m.at, step, fallback)
}

func (m machine) Upload(ctx context.Context, step *config.Step) error {
	return m.session.upload(ctx, m.at, step)
}

func (m machine) Playbook(task steps.Task) steps.PlaybookFiles {
	return &playbookRun{session: m.session, task: task, routedInventory: m.session.routedInventory.Load()}
}

// locate also returns the location's executor, unless the place is this machine.
func (s *Session) locate(host *inventory.Host, localhost bool) (*location, *ssh.Executor, error) {
	switch {
	case localhost, host == nil && !s.onBastion():
		return s.here, nil, nil
	case host == nil:
		return s.control, s.gate, nil
	}
	target, err := s.executor(s.routedInventory.Load(), host)
	if err != nil {
		return nil, nil, err
	}
	if target == s.gate && s.onBastion() {
		return s.control, s.gate, nil
	}
	return &location{Executor: target, name: host.Name, dir: path.Join(".muster", s.pipeline.Name, s.workspace), home: target.Home}, target, nil
}

// environment lays the step's own variables over muster's. The inventory and the
// cluster's credentials are not sent to ordinary hosts.
func (s *Session) environment(ctx context.Context, at *location, host *inventory.Host, own map[string]string, put secretWriter) (map[string]string, error) {
	env := s.identification(host)
	if at == s.control {
		file, err := at.absolute(ctx, s.InventoryPath())
		if err != nil {
			return nil, err
		}
		env["MUSTER_INVENTORY"] = file
	}
	if _, chosen := own["KUBECONFIG"]; !chosen && (at == s.control || at == s.here) {
		file, err := s.kubeconfigFile(ctx, at, put)
		if err != nil {
			return nil, err
		}
		if file != "" {
			env["KUBECONFIG"] = file
		}
	}
	maps.Copy(env, own)
	return env, nil
}

func (s *Session) identification(host *inventory.Host) map[string]string {
	env := map[string]string{"MUSTER_PIPELINE": s.pipeline.Name, "MUSTER_WORKSPACE": s.workspace}
	if host != nil {
		env["MUSTER_HOST"] = host.Name
	}
	return env
}

// workingDir may be relative to the login's home, but never on this machine.
func (s *Session) workingDir(at *location, step *config.Step, fallback string) string {
	anchored := path.IsAbs(step.Dir) || step.Dir == "~" || strings.HasPrefix(step.Dir, "~/")
	switch {
	case step.Upload != "" && !anchored:
		return path.Join(s.uploadDir(at, step.Upload), step.Dir)
	case at == s.here:
		return s.localPath(cmp.Or(step.Dir, fallback))
	}
	return fromHome(cmp.Or(step.Dir, fallback))
}

// uploadDir is the same for every step that uploads that folder, and on every
// machine from which the configuration is applied.
func (s *Session) uploadDir(at *location, folder string) string {
	_, name := gitrepo.Place(s.pipeline.Dir, folder)
	return path.Join(s.stagedDir(at), uploadsDir, strings.TrimLeft(filepath.Base(name)+"-", ".-")+digest(name)[:8])
}

// leftOutOf says what a step's upload leaves out.
func (s *Session) leftOutOf(step *config.Step) provision.SyncOptions {
	top, _ := gitrepo.Place(s.pipeline.Dir, step.Upload)
	return provision.SyncOptions{Skip: []string{s.stateDir}, Ignore: step.Ignore, Dir: top}
}

func (s *Session) upload(ctx context.Context, at *location, step *config.Step) error {
	// A pod has had it since it was made.
	if step.Upload == "" || s.inPod() {
		return nil
	}
	dir := s.uploadDir(at, step.Upload)
	if err := provision.SyncWith(ctx, at.Executor, step.Upload, dir, s.leftOutOf(step)); err != nil {
		return fmt.Errorf("upload %s to %s: %w", step.Upload, at.name, err)
	}
	return nil
}

package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/provision/ssh"
)

// Task is a script or reboot on one machine, or one run of a playbook.
type Task struct {
	// ID is unique to the run, pass, step and host or batch. With the same ID and
	// Tracker.Progress, a later process picks the task up where it was.
	ID   string
	Step *config.Step
	// Host is where a script runs. Nil means where Ansible runs, or with
	// Localhost where muster does. A playbook ignores both.
	Host      *inventory.Host
	Localhost bool
	// Limit names a playbook's hosts; nil means no limit. Exclude names hosts that
	// it leaves out in either case.
	Limit, Exclude []string
	// Parallel is a playbook's forks; zero leaves them open.
	Parallel int
	Tracker  provision.Tracker
}

// Outcome is what a task leaves. Passed and Failed are set for a playbook, also
// when Run returns an error; a host that no play touched is in neither.
type Outcome struct {
	provision.Result
	Passed []string
	// Failed gives the task and message at which each host stopped.
	Failed map[string]string
}

// ErrHostsFailed marks the one error of a playbook that may be tolerated: the
// hosts of Outcome.Failed failed, and all others saw the playbook to its end.
var ErrHostsFailed = ansible.ErrHostsFailed

// Run takes a task to its end. Its errors are those of provision.Run, and
// ErrHostsFailed. Whatever fails before the first try is provision.ErrNotStarted,
// a *ssh.KeyChangedError included.
func (s *Site) Run(ctx context.Context, task Task) (Outcome, error) {
	if task.Step.Type == config.Ansible {
		return s.runPlaybook(ctx, task)
	}
	at, target, err := s.placeFor(task.Host, task.Localhost)
	if err != nil {
		return Outcome{}, unprepared(ctx, task, err)
	}
	if task.Step.Type == config.Reboot && at == s.here {
		return Outcome{}, errors.New("a reboot would end muster itself, which runs on this machine; name the machines in hosts")
	}
	if target != nil {
		ctx = ssh.WithWait(ctx, s.patience(*target))
	}
	outcome, err := s.runScript(ctx, at, task)
	if target != nil {
		s.noteAbsence(*target, err)
	}
	return outcome, err
}

func (s *Site) runScript(ctx context.Context, at *place, task Task) (Outcome, error) {
	step := task.Step.Step
	if task.Step.Type == config.Reboot {
		step.Script = task.Step.RebootCommand
		return Outcome{}, provision.Reboot(ctx, at.Executor, task.ID, step, task.Tracker)
	}
	err := prepare(ctx, task, func(ctx context.Context) (err error) {
		if step.Env, err = s.environment(ctx, at, task.Host, task.Step.Env, s.putSecret); err != nil {
			return err
		}
		step.Dir = s.workingDir(at, task.Step, "/tmp")
		if task.Tracker.Progress.Attempt > 0 {
			return nil
		}
		return s.upload(ctx, at, task.Step)
	})
	if err != nil {
		return Outcome{}, err
	}
	result, err := provision.Run(ctx, at.Executor, task.ID, step, task.Tracker)
	return Outcome{Result: result}, err
}

// cleanupGrace bounds what is still done once the context has ended.
const cleanupGrace = 30 * time.Second

// prepare calls do, and for a task that may be at work already keeps at it
// through a lost link: giving up would leave its outcome unknown.
func prepare(ctx context.Context, task Task, do func(context.Context) error) error {
	err := do(ctx)
	deadline := time.Now().Add(max(task.Step.Timeout, time.Minute))
	for task.Tracker.Progress.Attempt > 0 && errors.Is(err, provision.ErrLinkLost) && time.Now().Before(deadline) && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
			err = do(ctx)
		}
	}
	if err != nil && task.Tracker.Progress.Attempt > 0 && errors.Is(context.Cause(ctx), provision.ErrCancelled) {
		grace, stop := context.WithTimeout(context.WithoutCancel(ctx), cleanupGrace)
		defer stop()
		err = do(grace)
	}
	if err != nil {
		return unprepared(ctx, task, err)
	}
	return nil
}

// unprepared says what a failed preparation means for the task's job.
func unprepared(ctx context.Context, task Task, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case task.Tracker.Progress.Attempt > 0:
		return fmt.Errorf("%w: %w", provision.ErrOutcomeUnknown, err)
	}
	return provision.NotStarted(err)
}

// placeFor also returns the target, unless the place is this machine.
func (s *Site) placeFor(host *inventory.Host, localhost bool) (*place, *ssh.Target, error) {
	switch {
	case localhost, host == nil && !s.onBastion():
		return s.here, nil, nil
	case host == nil, s.isBastion(host) && s.onBastion():
		return s.control, s.via, nil
	}
	target, err := s.target(host)
	if err != nil {
		return nil, nil, err
	}
	ex := s.executor(target)
	return &place{Executor: ex, name: host.Name, dir: path.Join(".muster", s.pipeline.Name, s.workspace), home: ex.Home}, &target, nil
}

// environment lays the step's own variables over muster's. The inventory and the
// cluster's credentials are not sent to ordinary hosts.
func (s *Site) environment(ctx context.Context, at *place, host *inventory.Host, own map[string]string, put secretWriter) (map[string]string, error) {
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

func (s *Site) identification(host *inventory.Host) map[string]string {
	env := map[string]string{"MUSTER_PIPELINE": s.pipeline.Name, "MUSTER_WORKSPACE": s.workspace}
	if host != nil {
		env["MUSTER_HOST"] = host.Name
	}
	return env
}

// workingDir may be relative to the login's home, but never on this machine.
func (s *Site) workingDir(at *place, step *config.Step, fallback string) string {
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
func (s *Site) uploadDir(at *place, folder string) string {
	name, err := filepath.Rel(s.pipeline.Dir, folder)
	if err != nil {
		name = folder
	}
	return path.Join(at.dir, uploadsDir, strings.TrimLeft(filepath.Base(name)+"-", ".-")+digest(name)[:8])
}

func (s *Site) upload(ctx context.Context, at *place, step *config.Step) error {
	if step.Upload == "" {
		return nil
	}
	dir := s.uploadDir(at, step.Upload)
	if err := provision.Sync(ctx, at.Executor, step.Upload, dir); err != nil {
		return fmt.Errorf("upload %s to %s: %w", step.Upload, at.name, err)
	}
	return nil
}

// Release removes what the task left where it ran. Call it once the journal has
// the outcome, because the task cannot be picked up afterwards. What a failure
// here leaves is pruned later, so it is only logged.
func (s *Site) Release(ctx context.Context, task Task) {
	ctx = brief(ctx)
	at, err := s.control, error(nil)
	if task.Step.Type == config.Ansible {
		err = remove(ctx, at, s.playbookDir(task))
	} else {
		var target *ssh.Target
		if at, target, err = s.placeFor(task.Host, task.Localhost); err != nil || target != nil && s.isAbsent(*target) {
			return
		}
	}
	if err = errors.Join(err, provision.Discard(ctx, at.Executor, task.ID, max(task.Step.Attempts, 1))); err != nil {
		s.log.Debug("a step's files were left behind", "step", task.Step.Name, "machine", at.name, "error", err)
	}
}

package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	cryptossh "golang.org/x/crypto/ssh"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/kube"
)

// runner is a runner block and the way to its cluster.
type runner struct {
	*config.Runner
	cluster *kube.Cluster
}

func (s *Session) runner(name string) (*runner, error) {
	if known, found := s.runners.Load(name); found {
		return known.(*runner), nil
	}
	block := s.access.Runners[name]
	if block == nil {
		return nil, errors.New("the runner block is no longer in the configuration")
	}
	cluster, err := kube.Connect(block.Options)
	if err != nil {
		return nil, err
	}
	known, _ := s.runners.LoadOrStore(name, &runner{block, cluster})
	return known.(*runner), nil
}

// PlaceOf says where a runner makes its pods, or is empty if it cannot be used.
func (s *Session) PlaceOf(name string) string {
	r, err := s.runner(name)
	if err != nil {
		return ""
	}
	return r.cluster.String()
}

// FindsPod reports whether the task's runner is known to have its pod.
func (s *Session) FindsPod(ctx context.Context, task steps.Task) bool {
	r, err := s.runner(task.Runner)
	if err == nil {
		_, err = r.findBriefly(ctx, task)
	}
	return err == nil
}

// findBriefly does not wait long for a cluster that is down.
func (r *runner) findBriefly(ctx context.Context, task steps.Task) (*kube.Pod, error) {
	ctx, stop := context.WithTimeout(ctx, knownMachineWait)
	defer stop()
	return r.cluster.Find(ctx, task.ID)
}

// CheckRunner finds what would keep a step from running on its runner. It makes nothing.
func (s *Session) CheckRunner(ctx context.Context, stage *config.Stage) error {
	r, err := s.runner(stage.Runner)
	if err == nil && stage.Type == config.Ansible {
		err = s.checkLoginsForPod(r)
	}
	if err == nil {
		err = r.cluster.Check(ctx, kube.Spec{ID: "check", Image: r.Image, Overlay: r.Pod, Wait: r.Wait, Idle: r.KeepFor})
	}
	if err != nil {
		return fmt.Errorf("step %q cannot use the runner %q: %w", stage.Name, stage.Runner, err)
	}
	return nil
}

// checkLoginsForPod refuses logins that work only on this machine.
func (s *Session) checkLoginsForPod(r *runner) error {
	for _, login := range []config.Login{s.access.SSH.Login, cmp.Or(s.access.Bastion, &config.Bastion{}).Login} {
		key := login.Key
		if login.KeyFile != "" {
			var err error
			if key, err = os.ReadFile(login.KeyFile); err != nil {
				return fmt.Errorf("read the key for its pods: %w", err)
			}
		}
		if _, err := cryptossh.ParseRawPrivateKey(key); len(key) > 0 && err != nil {
			return fmt.Errorf("a pod has no SSH agent, so it needs a private key with no passphrase, and %s is none: %w", cmp.Or(login.KeyFile, "key"), err)
		}
	}
	spec, _ := r.Pod["spec"].(map[string]any)
	// A volume may well hold a key.
	if hasKey(s.access.SSH.Login) || s.access.SSH.Password != "" || spec["volumes"] != nil {
		return nil
	}
	current := s.routedInventory.Load()
	table, err := current.routes()
	if err != nil {
		return err
	}
	var overSSH []inventory.Connection
	for _, host := range current.Hosts {
		if own := table.Resolver().Connection(host); inventory.OverSSH(own.Plugin) {
			overSSH = append(overSSH, own)
		}
	}
	hasOwn := func(own inventory.Connection) bool { return own.KeyFile != "" || own.Password != "" }
	if len(overSSH) > 0 && !slices.ContainsFunc(overSSH, hasOwn) {
		return errors.New("its pods would have no key for the hosts, since an SSH agent and ~/.ssh stay here; set key_file or key in the ssh block")
	}
	return nil
}

// runInPod is Run for a task that has a runner.
func (s *Session) runInPod(ctx context.Context, task steps.Task) (steps.Outcome, error) {
	var inPod *Session
	err := steps.Prepare(ctx, task, func(ctx context.Context) (err error) {
		inPod, err = s.openPod(ctx, task)
		return err
	})
	var outcome steps.Outcome
	if err == nil {
		outcome, err = steps.Of(task.Step.Type).Run(ctx, machine{inPod, inPod.control, nil}, task)
		err = inPod.conclude(ctx, task, err)
	}
	if !errors.Is(err, kube.ErrPodLost) || errors.Is(err, provision.ErrNotStarted) {
		return outcome, err
	}
	// The engine keeps what may still show an outcome, and this Job has nothing to show.
	s.Release(ctx, task)
	if !errors.Is(err, provision.ErrOutcomeUnknown) {
		err = fmt.Errorf("%w: %w", provision.ErrOutcomeUnknown, err)
	}
	return outcome, err
}

// conclude brings back the files of a task that has ended so, and says how it has ended then.
func (s *Session) conclude(ctx context.Context, task steps.Task, ending error) error {
	interrupted := ctx.Err() != nil && !errors.Is(context.Cause(ctx), provision.ErrCancelled)
	outOfReach := errors.Is(ending, provision.ErrLinkLost) || errors.Is(ending, kube.ErrPodLost)
	if ending != nil && (interrupted || outOfReach) || errors.Is(ending, provision.ErrNotStarted) || s.origin.staging == InCopy {
		return ending
	}
	// From here on, giving up leaves the outcome unknown.
	task.Tracker.Progress.Attempt = 1
	var clashes []string
	err := steps.Prepare(ctx, task, func(ctx context.Context) (err error) {
		clashes, err = s.bringBack(ctx)
		return err
	})
	switch {
	case errors.Is(err, provision.ErrOutcomeUnknown) && !errors.Is(err, kube.ErrPodLost):
		result := map[bool]string{true: "passed", false: "ended"}[ending == nil]
		return fmt.Errorf("%w; the step had %s, and %s keeps the files until keep_for is over", err, result, s.control.name)
	case err != nil:
		return err
	case len(clashes) == 0:
		return ending
	case ending == nil:
		return s.explainClashes(clashes)
	case errors.Is(ending, provision.ErrOutcomeUnknown), errors.Is(ending, provision.ErrCancelled):
		return fmt.Errorf("%w; also, %w", ending, s.explainClashes(clashes))
	}
	// Only the words are kept of a failure that could be tolerated.
	return fmt.Errorf("%s; also, %w", ending.Error(), s.explainClashes(clashes))
}

// cancelInPod is Cancel for a task that has a runner. Nobody comes back for its Job.
func (s *Session) cancelInPod(ctx context.Context, task steps.Task) error {
	r, err := s.runner(task.Runner)
	if err == nil && task.Tracker.Progress.Attempt > 0 {
		err = s.stopPod(ctx, r, task)
	}
	if errors.Is(err, kube.ErrPodLost) {
		err = fmt.Errorf("%w: %w", provision.ErrOutcomeUnknown, err)
	}
	if err != nil && !errors.Is(err, provision.ErrOutcomeUnknown) {
		return fmt.Errorf("the runner %q: %w", task.Runner, err)
	}
	s.Release(ctx, task)
	return err
}

func (s *Session) stopPod(ctx context.Context, r *runner, task steps.Task) error {
	pod, err := r.findBriefly(ctx, task)
	if err != nil {
		return err
	}
	ending := provision.Cancel(ctx, pod, task.ID, task.Tracker.Progress)
	if ending != nil && !errors.Is(ending, provision.ErrOutcomeUnknown) {
		return ending
	}
	inPod := s.within(pod)
	clashes, err := inPod.bringBack(ctx)
	if len(clashes) > 0 {
		s.log.Warn(inPod.explainClashes(clashes).Error())
	}
	return cmp.Or(err, ending)
}

// removePod is Release for a task that has a runner.
func (s *Session) removePod(ctx context.Context, task steps.Task) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), podRemovalWait)
	defer stop()
	r, err := s.runner(task.Runner)
	if err == nil {
		err = r.cluster.Remove(ctx, task.ID)
	}
	switch {
	case err == nil:
	case task.Notice != nil:
		task.Notice("its pod is left to expire: " + err.Error())
	default:
		s.log.Warn("a pod is left to expire", "runner", task.Runner, "error", err)
	}
}

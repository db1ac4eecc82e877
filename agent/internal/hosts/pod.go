package hosts

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/filetree"
	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/internal/workgroup"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/provision/kube"
)

// podRemovalWait is how long a pod is given to go.
const podRemovalWait = time.Minute

// within gives the session of one task, whose controller is its pod.
func (s *Session) within(pod *kube.Pod) *Session {
	inPod := &Session{
		pipeline: s.pipeline, workspace: s.workspace, stateDir: s.stateDir, access: s.access,
		pins: s.pins, pool: s.pool, log: s.log, localHome: s.localHome, gate: s.gate, here: s.here,
		origin: s, pod: pod,
		control: &location{Executor: pod, name: "the pod " + pod.Name(), dir: path.Join(s.pipeline.Name, s.workspace), home: pod.Home},
	}
	inPod.routedInventory.Store(s.routedInventory.Load())
	inPod.run.Store(&runState{})
	return inPod
}

// outside is the session whose controller is no pod.
func (s *Session) outside() *Session { return cmp.Or(s.origin, s) }

func (s *Session) inPod() bool { return s.pod != nil }

// elsewhere reports whether Ansible runs where this machine's files are not.
func (s *Session) elsewhere() bool { return s.onBastion() || s.inPod() }

// openPod makes a pod only for a task that cannot have begun. Any other has the pod
// that was made for it, or none.
func (s *Session) openPod(ctx context.Context, task steps.Task) (*Session, error) {
	r, err := s.runner(task.Runner)
	if err != nil {
		return nil, err
	}
	if task.Tracker.Progress.Attempt > 0 {
		pod, err := r.cluster.Find(ctx, task.ID)
		if err != nil {
			return nil, err
		}
		inPod := s.within(pod)
		_, err = inPod.sentFiles(ctx)
		return inPod, err
	}
	pod, err := r.cluster.Launch(ctx, s.specOf(r, task))
	if err != nil {
		return nil, err
	}
	if task.Remark != nil {
		task.Remark("runs in the pod " + pod.Name())
	}
	inPod := s.within(pod)
	return inPod, inPod.furnish(ctx, task.Step)
}

func (s *Session) specOf(r *runner, task steps.Task) kube.Spec {
	step := task.Step
	pause := max(step.PauseBefore, step.PauseAfter)
	if step.Attempts > 1 {
		pause = max(pause, step.AttemptPause)
	}
	spec := kube.Spec{
		ID: task.ID, Image: r.Image, Overlay: r.Pod, Purpose: fmt.Sprintf("%s/%s: step %s", s.pipeline.Name, s.workspace, step.Name),
		Wait: r.Wait, Idle: r.KeepFor + pause, Jobs: step.Attempts, Longest: step.Timeout + step.StopTimeout,
	}
	if step.Type == config.Ansible {
		spec.Programs = append([]string{"ansible-playbook", "ssh"}, s.routeCommands(task)...)
	}
	if task.Notice != nil {
		spec.Report = func(obstacle string) { task.Notice("waiting for its pod: " + obstacle) }
	}
	return spec
}

// routeCommands are the programs through which a task's hosts are reached.
func (s *Session) routeCommands(task steps.Task) []string {
	current := s.routedInventory.Load()
	table, err := current.routes()
	if err != nil {
		return nil // the playbook's preparation reports it
	}
	programs := map[string]bool{}
	var follow func(*inventory.Route)
	follow = func(way *inventory.Route) {
		if len(way.Command) > 0 {
			programs[way.Command[0]] = true
		}
		for _, hop := range way.Via {
			follow(hop.Route)
		}
	}
	needs := needsOf(task)
	for _, host := range current.Hosts {
		if needs(host) {
			follow(table.Route(host))
		}
	}
	return slices.Sorted(maps.Keys(programs))
}

// furnish gives a new pod what Stage gives a controller, and the step's upload.
func (s *Session) furnish(ctx context.Context, step *config.Step) error {
	var sent map[string]string
	work, workCtx := workgroup.WithContext(ctx)
	work.Go(func() error { return s.putInventory(workCtx, s.run.Load(), s.routedInventory.Load().Inventory) })
	work.Go(func() error { return s.uploadToPod(workCtx, step) })
	work.Go(func() (err error) {
		sent, err = s.sendLeftFiles(workCtx)
		return err
	})
	if err := work.Wait(); err != nil {
		return err
	}
	return s.noteSentFiles(ctx, sent)
}

// uploadToPod sends one archive, since each file sent alone would cost a process on the node.
func (s *Session) uploadToPod(ctx context.Context, step *config.Step) error {
	if step.Upload == "" {
		return nil
	}
	leftOut := s.leftOutOf(step)
	tree, err := filetree.Rules{Skip: leftOut.Skip, Ignore: leftOut.Ignore, Dir: leftOut.Dir}.Read(step.Upload)
	if err == nil && !tree["."].Mode.IsDir() {
		return fmt.Errorf("upload %s: it is not a folder", step.Upload)
	}
	if err == nil {
		err = s.pod.Unpack(ctx, s.uploadDir(s.control, step.Upload), func(archive *tar.Writer) error { return packTree(archive, step.Upload, tree) })
	}
	if err != nil {
		return fmt.Errorf("upload %s to %s: %w", step.Upload, s.control.name, err)
	}
	return nil
}

func packTree(archive *tar.Writer, root string, tree filetree.Tree) error {
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		var err error
		switch entry := tree[name]; {
		case entry.Mode.IsDir():
			err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755})
		case entry.Mode.IsRegular():
			err = packFile(archive, filepath.Join(root, name), name)
		default:
			err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: entry.Content})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func packFile(archive *tar.Writer, local, name string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// equipOwnProxies is for a proxy that a host's variables name. The ssh that logs in
// there has none of muster's options, and a pod has no ~/.ssh to fall back on.
func (r *playbookRun) equipOwnProxies(ctx context.Context) error {
	s := r.session
	settings := r.playbook.SSH
	if !s.inPod() || !slices.ContainsFunc(settings.Hosts, func(way ansible.HostRoute) bool { return way.Route.Own }) {
		return nil
	}
	var defaults string
	if settings.KeyFile != "" {
		defaults = "IdentityFile " + sshargs.Path(settings.KeyFile) + "\n"
	}
	return cmp.Or(
		s.control.Put(ctx, ".ssh/config", strings.NewReader(defaults), 0o600),
		s.control.Put(ctx, ".ssh/known_hosts", strings.NewReader(string(settings.KnownHosts)), 0o600))
}

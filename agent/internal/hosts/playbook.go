package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/workgroup"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/provision/ssh"
)

func (s *Session) playbookDir(task steps.Task) string {
	return path.Join(s.control.dir, runDir, "playbook-"+digest(task.ID))
}

// playbookRun is the steps.PlaybookFiles of one task.
type playbookRun struct {
	session         *Session
	task            steps.Task
	routedInventory *routedInventory
	playbook        *ansible.Playbook
	// unreachable says why muster could not get a host's key.
	unreachable map[string]error
	// answering has the jump hosts that answered when the keys were got.
	answering map[*ssh.Executor]bool
	// translation is set by addRoutes.
	translation *translation
}

func (r *playbookRun) Describe(ctx context.Context) (*ansible.Playbook, error) {
	err := r.describe(ctx)
	return r.playbook, err
}

func (r *playbookRun) Remove(ctx context.Context) error {
	dir := r.session.playbookDir(r.task)
	// After a run that failed, this is the last of what it has left.
	_, err := r.session.control.Output(ctx, fmt.Sprintf("rm -rf -- %s || exit\nrmdir -- %s 2>/dev/null || :", provision.Quote(dir), provision.Quote(path.Dir(dir))))
	return err
}

func (r *playbookRun) Install(ctx context.Context) error {
	if err := r.session.guardSecrets(ctx); err != nil {
		return err
	}
	control := r.session.control
	var project *ansible.Project
	work, workCtx := workgroup.WithContext(ctx)
	work.Go(func() (err error) {
		r.unreachable, err = r.verifyHostKeys(workCtx)
		return err
	})
	work.Go(func() error { return r.addSecrets(workCtx) })
	work.Go(func() (err error) {
		err = r.session.upload(workCtx, control, r.task.Step)
		if err != nil {
			return err
		}
		project, err = r.playbook.Inspect(workCtx, control)
		return r.explainMissing(err)
	})
	if err := work.Wait(); err != nil {
		return err
	}
	if err := r.findRequirements(ctx); err != nil {
		return err
	}
	if err := r.installFiles(ctx, project); err != nil {
		return err
	}
	return r.refuseUnreachable(ctx)
}

// installFiles comes once the host keys are pinned.
func (r *playbookRun) installFiles(ctx context.Context, project *ansible.Project) error {
	if err := r.addRoutes(ctx); err != nil {
		return err
	}
	control := r.session.control
	r.playbook.SSH.KnownHosts = r.session.pins.KnownHosts()
	r.playbook.FactOwners = r.factOwners()
	if err := r.playbook.Install(ctx, control, project); err != nil {
		return fmt.Errorf("prepare the playbook on %s: %w", control.name, err)
	}
	return r.equipOwnProxies(ctx)
}

func (r *playbookRun) Renew(ctx context.Context) {
	installed, err := r.playbook.Installed(ctx, r.session.control)
	switch {
	case err != nil:
	case installed:
		err = r.trustLatecomers(ctx)
	default:
		r.session.noticeSweep(ctx)
		// The environment names files of the run too.
		if _, err = r.session.environment(ctx, r.session.control, nil, r.task.Step.Env, r.session.putSecret); err == nil {
			err = r.Install(ctx)
		}
	}
	if err != nil {
		r.session.log.Warn("the playbook's files were not renewed for the next try", "step", r.task.Step.Name, "error", err)
	}
}

// describe fills in all that Script and Judge need.
func (r *playbookRun) describe(ctx context.Context) error {
	s := r.session
	step := r.task.Step
	home, err := s.control.home(ctx)
	if err != nil {
		return err
	}
	env, err := s.environment(ctx, s.control, nil, step.Env, s.putSecret)
	if err != nil {
		return err
	}
	r.playbook = &ansible.Playbook{
		Path: step.Playbook, Home: home, Env: env,
		Dir:       under(home, s.workingDir(s.control, step, ".")),
		WorkDir:   under(home, s.playbookDir(r.task)),
		Inventory: under(home, s.staged(playbookInventoryFile)),
		GalaxyDir: under(home, path.Join(s.control.dir, galaxyDir)),
		Limit:     r.task.Limit, Exclude: r.task.Exclude, Forks: r.task.Parallel,
		Tags: step.Tags, Args: step.Args, ExtraVars: step.ExtraVars,
		Accelerate: s.access.Ansible.Accelerate, Hide: step.Hide, Compare: s.asInPlace(home, r.task.Compare),
		// A failure to install them is told by this name when the task is picked up.
		Requirements: s.access.Ansible.Requirements,
	}
	if strings.HasPrefix(step.Playbook, "~/") {
		r.playbook.Path = under(home, step.Playbook)
	}
	switch venv := s.access.Ansible.Venv; {
	case venv == "", s.inPod():
	case s.onBastion():
		r.playbook.Venv = under(home, venv)
	default:
		r.playbook.Venv = s.localPath(venv)
	}
	for _, host := range r.routedInventory.Hosts {
		r.playbook.Hosts = append(r.playbook.Hosts, host.Name)
	}
	if r.task.TakesAdded {
		r.confineByOthers()
	}
	return nil
}

// confineByOthers names the hosts of the other slices. A group of a host's name would
// be left out with it, so such a host is excluded by itself.
func (r *playbookRun) confineByOthers() {
	own := plan.SetOf(r.task.Limit)
	isGroup := map[string]bool{inventory.All: true, "ungrouped": true}
	for _, group := range r.routedInventory.Groups {
		isGroup[group.Name] = true
	}
	var namesakes []string
	for _, name := range r.playbook.Hosts {
		switch {
		case own[name], name == plan.Localhost:
		case isGroup[name]:
			namesakes = append(namesakes, name)
		default:
			r.playbook.Others = append(r.playbook.Others, name)
		}
	}
	r.playbook.Exclude = slices.Concat(r.task.Exclude, namesakes)
	if len(r.playbook.Others) == 0 {
		r.playbook.Limit = nil
	}
}

func (r *playbookRun) addSecrets(ctx context.Context) (err error) {
	s := r.session
	setup := r.session.access.Ansible
	if setup.VaultPassword != "" {
		r.playbook.VaultPasswordFile, err = s.putSecret(ctx, s.control, "vault-password", []byte(setup.VaultPassword))
		if err != nil {
			return err
		}
	}
	if setup.BecomePassword != "" {
		// As a variable, because --become-password-file needs Ansible 2.12.
		vars, err := format.ExtraVars(ansible.BecomePasswordVars(strings.TrimRight(setup.BecomePassword, "\r\n")))
		if err != nil {
			return err
		}
		r.playbook.VarsFile, err = s.putSecret(ctx, s.control, "become-password.yml", vars)
		if err != nil {
			return err
		}
	}
	return nil
}

// findRequirements looks beside the configuration, then in the working directory,
// then in the bastion's home.
func (r *playbookRun) findRequirements(ctx context.Context) error {
	s := r.session
	name := r.session.access.Ansible.Requirements
	if name == "" {
		return nil
	}
	beside := s.localPath(name)
	content, err := os.ReadFile(beside)
	switch {
	case err == nil && s.elsewhere():
		// ansible-galaxy tells the file's format by its extension.
		r.playbook.Requirements, err = s.putSecret(ctx, s.control, "requirements"+cmp.Or(path.Ext(name), ".yml"), content)
		return err
	case err == nil:
		r.playbook.Requirements = beside
		return nil
	case !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("read the ansible block's requirements: %w", err)
	}
	for _, dir := range []string{r.playbook.Dir, r.playbook.Home} {
		r.playbook.Requirements = under(dir, name)
		if !s.control.lacks(ctx, r.playbook.Requirements) {
			return nil
		}
	}
	return fmt.Errorf("the ansible block's requirements, %s, are neither in %s nor in %s on %s", name, s.pipeline.Dir, r.playbook.Dir, s.control.name)
}

func (r *playbookRun) explainMissing(err error) error {
	var missing *ansible.MissingError
	if !errors.As(err, &missing) {
		return err
	}
	advice := "check the step's playbook and cwd"
	switch {
	case missing.What == ansible.Program && r.playbook.Venv != "":
		advice = "install Ansible into that virtualenv, or correct venv in the ansible block"
	case missing.What == ansible.Program && r.session.inPod():
		advice = "check the PATH in the step's environment_variables"
	case missing.What == ansible.Program && r.session.onBastion():
		advice = `install Ansible there, name its virtualenv as venv in an ansible block, or run Ansible here with mode = "jump" in the bastion block`
	case missing.What == ansible.Program:
		advice = "install Ansible, or name its virtualenv as venv in an ansible block"
	case r.session.elsewhere() && r.task.Step.Upload == "":
		advice += `; to send a local folder there, set upload = "FOLDER" on the step`
	}
	return fmt.Errorf("%w on %s; %s", err, r.session.control.name, advice)
}

func (r *playbookRun) WhyUnreachable(host, message string) string {
	if err := r.unreachable[host]; err != nil {
		return err.Error()
	}
	if r.session.onBastion() && !r.session.copiesCredentials() && strings.Contains(message, "Permission denied") {
		return message + ` (Ansible logs in with the bastion's own key; to use the ssh block's instead,` +
			` set credentials = "copy" or mode = "jump" in the bastion block)`
	}
	if r.session.inPod() && strings.Contains(message, "Permission denied") {
		return message + " (a pod has only the keys that the configuration and the inventory name: no SSH agent, and no ~/.ssh)"
	}
	return message
}

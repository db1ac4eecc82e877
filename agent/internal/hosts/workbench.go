package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
)

// Workbench is a private folder with all that ansible and ssh need to reach the hosts.
type Workbench struct {
	// Script is for sh -c, and becomes the command that its arguments name.
	Script   string
	Warnings []string
	// Close ends the shared connections and removes the folder. That also happens if
	// this process is killed.
	Close func() error
}

// Workbench is for a session in which Ansible runs here, and is all that the session is
// then good for. Ansible's settings are those that it finds from the folder project.
func (s *Session) Workbench(ctx context.Context, inv *inventory.Inventory, project string) (*Workbench, error) {
	dir, err := os.MkdirTemp("", "muster-shell-")
	if err != nil {
		return nil, err
	}
	bench := &Workbench{}
	bench.Close, err = removeAtExit(dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	// Collections are kept where a run keeps them.
	galaxy := path.Join(s.here.dir, galaxyDir)
	s.here.dir = dir
	if err := s.equip(ctx, bench, inv, project, galaxy); err != nil {
		return nil, errors.Join(err, bench.Close())
	}
	return bench, nil
}

// endFile is run before the folder is removed.
const endFile = "end.sh"

// removeAtExit leaves a process that waits for this one to close a pipe. It has a
// session of its own, so that the terminal's signals pass it by.
func removeAtExit(dir string) (remove func() error, err error) {
	janitor := exec.Command("sh", "-c", `read -r _; [ ! -f "$0/`+endFile+`" ] || sh "$0/`+endFile+`"; rm -rf -- "$0"`, dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := janitor.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := janitor.Start(); err != nil {
		return nil, err
	}
	return func() error {
		pipe.Close()
		if err := janitor.Wait(); err != nil {
			return fmt.Errorf("remove %s, which may hold keys: %w", dir, err)
		}
		return nil
	}, nil
}

func (s *Session) equip(ctx context.Context, bench *Workbench, inv *inventory.Inventory, project, galaxy string) error {
	if err := s.Stage(ctx, "shell", inv); err != nil {
		return err
	}
	// With a limit of nobody, only the hosts that have no pin yet are dialled.
	task := steps.Task{ID: "shell", Limit: []string{}, Step: &config.Step{Step: provision.Step{Job: provision.Job{Dir: project}}}}
	r := &playbookRun{session: s, task: task, routedInventory: s.routedInventory.Load()}
	if err := r.describe(ctx); err != nil {
		return err
	}
	unpinned, err := r.verifyHostKeys(ctx)
	if err != nil {
		return err
	}
	if names := slices.SortedFunc(maps.Keys(unpinned), inventory.NaturalCompare); len(names) > 0 {
		bench.Warnings = append(bench.Warnings, fmt.Sprintf("%s cannot be reached, and no host key is pinned: %v", plan.Summarise(names), unpinned[names[0]]))
	}
	r.playbook.Limit = nil
	r.playbook.Accelerate = false
	r.playbook.GalaxyDir = galaxy
	found, err := r.inspectForShell(ctx, bench)
	if err != nil {
		return err
	}
	if err := r.addSecrets(ctx); err != nil {
		return err
	}
	if err := r.installFiles(ctx, found); err != nil {
		return err
	}
	shell, err := r.describeShell(ctx)
	if err != nil {
		return err
	}
	if err := s.here.Put(ctx, path.Join(s.here.dir, endFile), strings.NewReader(shell.EndScript()), 0o600); err != nil {
		return err
	}
	bench.Script = shell.Script()
	return shell.Install(ctx, s.here, found)
}

// inspectForShell does without what only the bastion may have, since ssh is still of use.
func (r *playbookRun) inspectForShell(ctx context.Context, bench *Workbench) (*ansible.Project, error) {
	found, err := r.playbook.Inspect(ctx, r.session.here)
	missing, isMissing := errors.AsType[*ansible.MissingError](err)
	if isMissing && missing.What == ansible.Program && r.playbook.Venv != "" {
		bench.Warnings = append(bench.Warnings, "the ansible block's venv is not on this machine, so it is not used")
		r.playbook.Venv = ""
		return r.inspectForShell(ctx, bench)
	}
	if isMissing && missing.What == ansible.Program {
		bench.Warnings = append(bench.Warnings, "Ansible is not installed on this machine, so only ssh is set up")
		r.playbook.Requirements = ""
		return &ansible.Project{}, nil
	}
	if err != nil {
		return nil, err
	}
	if err := r.findRequirements(ctx); err != nil {
		bench.Warnings = append(bench.Warnings, "no collection is installed: "+err.Error())
		r.playbook.Requirements = ""
	}
	return found, nil
}

func (r *playbookRun) describeShell(ctx context.Context) (shell *ansible.Shell, err error) {
	s := r.session
	shell = &ansible.Shell{Playbook: r.playbook, Programs: map[string]string{}}
	for _, name := range []string{"ssh", "scp", "sftp"} {
		if program, err := exec.LookPath(name); err == nil {
			shell.Programs[name] = program
		}
	}
	if password := s.access.Ansible.BecomePassword; password != "" {
		if shell.BecomePasswordFile, err = s.putSecret(ctx, s.here, "become-password", []byte(password)); err != nil {
			return nil, err
		}
	}
	// A playbook learns a host's user, port and key from its variables, and ssh must be told.
	t := r.translation
	hosts := r.routedInventory.ByName()
	for _, way := range r.playbook.SSH.Hosts {
		host := hosts[way.Name]
		if host == nil {
			continue
		}
		if hop, err := t.table.Login(host); err == nil {
			own := loginOf(t.hop(ctx, hop))
			way.Login = ansible.Login{
				User: cmp.Or(own.User, way.User), Port: cmp.Or(own.Port, way.Port), KeyFile: own.KeyFile, CertificateFile: own.CertificateFile,
			}
			way.Route = t.route(ctx, hop.Route)
		}
		shell.Hosts = append(shell.Hosts, way)
	}
	return shell, t.err
}

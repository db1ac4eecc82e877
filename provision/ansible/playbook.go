// Package ansible turns a playbook step into a job for an Executor: it lays
// muster's settings over the project's ansible.cfg, writes the command line,
// and judges the run by its events as well as its exit code.
package ansible

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/muster/muster/internal/workgroup"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/provision"
)

//go:embed muster_events.py
var eventsPlugin string

// The files of a Playbook's WorkDir.
const (
	configFile     = "ansible.cfg"
	sshConfigFile  = "ssh_config"
	knownHostsFile = "known_hosts"
	extraVarsFile  = "extra-vars.yml"
	limitFile      = "limit"
	scriptFile     = "run.sh"
	eventsFile     = "events.jsonl"
	// Ansible imports whatever Python it finds in a folder of plugins, so each has its own.
	pluginFile     = "callback_plugins/muster_events.py"
	connectionFile = "connection_plugins/ssh.py"
	// ssh.py knows this name.
	acceleratorFile = "accelerate.zip"
)

// Playbook is one use of ansible-playbook. Its paths are on the machine where
// Ansible runs, and all but Path are absolute. Call Inspect and Install, run
// Script with sh in Dir as often as needed, and Judge each run.
type Playbook struct {
	// Path is a file, which may be relative to Dir, or a collection's playbook.
	Path string
	// Dir is where ansible-playbook starts, and Home is the login's home.
	Dir, Home string
	// WorkDir is a folder for this use alone. It holds secrets until the caller
	// removes it.
	WorkDir string
	// Env is what the job will add to the login's environment.
	Env map[string]string

	// Inventory is the inventory file, and Hosts are the names in it.
	Inventory string
	Hosts     []string
	// FactOwners keeps the hosts' cached facts apart from those of other machines.
	FactOwners FactOwners
	// Limit names the only hosts to configure; nil means all. Exclude names
	// hosts to leave out in either case.
	Limit, Exclude []string
	// Others, if any, are the hosts outside Limit, none of which has a group's name. The
	// run is then confined by leaving them out, so that it takes in hosts that it adds.
	Others []string
	// Forks overrides the project's choice, and muster's, unless it is zero.
	Forks int

	Tags, Args []string
	ExtraVars  inventory.Vars

	Venv string
	// Requirements is installed into GalaxyDir whenever its content changes.
	Requirements, GalaxyDir string
	VaultPasswordFile       string
	// VarsFile holds more extra variables, which ExtraVars override.
	VarsFile string

	SSH SSH
	// Accelerate runs modules in a Python that stays warm on each host.
	Accelerate bool
	// Hide, if set, masks the secrets in what Judge reports, before any of it is cut.
	Hide func(text string) string
	// Compare, if set, makes the run one in check mode. It gives the masked diff of a
	// file's two contents, or nothing if they do not differ in any way that counts.
	Compare func(before, after string) string

	// These are learnt from the project, by Install.
	tempDir      string
	ownSSHConfig string
	// ownInventories are those that its ansible.cfg names, and muster's replaces.
	ownInventories []string
	// oldCollectionsPath is for the versions of Ansible that read collections_paths.
	oldCollectionsPath string
}

// Install writes everything that Script needs into WorkDir.
func (p *Playbook) Install(ctx context.Context, ex provision.Executor, project *Project) error {
	if p.hasLimit() && p.limitInArgs() {
		return errors.New("args has a --limit, which would replace the one that muster passes; put the pattern in hosts instead")
	}
	p.tempDir = project.tempDir
	config, ownSSHConfig, err := p.config(project)
	if err != nil {
		return err
	}
	p.ownSSHConfig = ownSSHConfig
	files := map[string][]byte{
		configFile:     config,
		sshConfigFile:  p.sshConfig(project, ownSSHConfig),
		knownHostsFile: p.SSH.KnownHosts,
		pluginFile:     []byte(eventsPlugin),
	}
	if err := p.addRouteFiles(files, project, ownSSHConfig); err != nil {
		return err
	}
	if err := p.addFactFiles(files, project); err != nil {
		return err
	}
	if p.hasLimit() {
		files[limitFile] = p.limitPatterns()
	}
	if len(p.ExtraVars) > 0 {
		files[extraVarsFile], err = format.ExtraVars(p.ExtraVars)
		if err != nil {
			return fmt.Errorf("extra_vars: %w", err)
		}
	}
	if p.Accelerate {
		files[connectionFile] = connectionPlugin
		files[acceleratorFile], err = acceleratorArchive()
		if err != nil {
			return err
		}
	}
	puts := workgroup.New()
	for name, content := range files {
		puts.Go(func() error { return p.put(ctx, ex, name, content) })
	}
	if err := puts.Wait(); err != nil {
		return err
	}
	// The script goes last, because Installed takes it as proof of the rest.
	return p.put(ctx, ex, scriptFile, []byte(p.runScript()))
}

// Installed reports whether Install has finished for this WorkDir, in this
// process or an earlier one.
func (p *Playbook) Installed(ctx context.Context, ex provision.Executor) (bool, error) {
	file, err := ex.Get(ctx, p.file(scriptFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, file.Close()
}

// Trust replaces the host keys that Install wrote.
func (p *Playbook) Trust(ctx context.Context, ex provision.Executor, knownHosts []byte) error {
	return p.put(ctx, ex, knownHostsFile, knownHosts)
}

// Script is the job's text. It depends on WorkDir alone.
func (p *Playbook) Script() string {
	return fmt.Sprintf(`[ -r %[1]s ] || {
  echo "muster: $(id -un) cannot read the playbook's private files; run the step as the login user or as root" >&2
  exit 1
}
. %[1]s
`, provision.Quote(p.file(scriptFile)))
}

func (p *Playbook) put(ctx context.Context, ex provision.Executor, name string, content []byte) error {
	mode := fs.FileMode(0o600)
	if name == askPassFile {
		mode = 0o700
	}
	return ex.Put(ctx, p.file(name), bytes.NewReader(content), mode)
}

func (p *Playbook) file(name string) string { return path.Join(p.WorkDir, name) }

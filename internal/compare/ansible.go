package compare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
)

// Ansible is what the configuration's ansible block says.
type Ansible struct {
	// Venv is an absolute path. It is passed over unless this machine has it.
	Venv          string
	VaultPassword string
}

// lister has ansible-inventory list inventories.
type lister struct {
	secrecy *secrecy
	// path is today's inventory, and shownPath the same as the operator gave it.
	path, shownPath string
	program         string
	// dir is where Ansible runs, and so finds its ansible.cfg.
	dir string
	// temp is private, since muster's inventory is written there with its secrets.
	temp           string
	vaultArguments []string
	// views are the playbook folders to read the inventories from. One that has no
	// variables stands for all such, and keeps Ansible from taking dir for one.
	views    []string
	warnings []string
}

func newLister(input Input, secrecy *secrecy) (_ *lister, err error) {
	l := &lister{secrecy: secrecy, shownPath: input.Path}
	if l.path, err = filepath.Abs(input.Path); err != nil {
		return nil, err
	}
	l.program = filepath.Join(input.Ansible.Venv, "bin", "ansible-inventory")
	if _, err := os.Stat(l.program); err != nil || input.Ansible.Venv == "" {
		if l.program, err = exec.LookPath("ansible-inventory"); err != nil {
			return nil, errors.New("ansible-inventory is not on the PATH, and it reads the inventories that are compared; install ansible-core")
		}
	}
	l.dir = projectDir(l.path)
	if l.temp, err = os.MkdirTemp("", "muster-compare-"); err != nil {
		return nil, err
	}
	for _, dir := range playbookDirs(input.Playbooks) {
		if dir == "" || !varsdir.Has(dir) {
			dir = l.temp
		}
		if !slices.Contains(l.views, dir) {
			l.views = append(l.views, dir)
		}
	}
	if len(l.views) == 0 {
		l.views = []string{l.temp}
	}
	if password := input.Ansible.VaultPassword; password != "" {
		file := filepath.Join(l.temp, "vault-password")
		l.vaultArguments = []string{"--vault-password-file", file}
		if err := os.WriteFile(file, []byte(password), 0o600); err != nil {
			l.close()
			return nil, err
		}
	}
	return l, nil
}

// playbookDirs has "" for a playbook that is not known.
func playbookDirs(playbooks []string) (dirs []string) {
	for _, path := range playbooks {
		if path == "" {
			dirs = append(dirs, "")
			continue
		}
		for _, file := range repo.WithImports(path) {
			dirs = append(dirs, filepath.Dir(file))
		}
	}
	return dirs
}

// companions are the other inventories that ansible.cfg names along with today's.
func (l *lister) companions() []string {
	dir, _ := filepath.Abs(l.dir)
	cfg, err := ansiblecfg.Read(filepath.Join(dir, ansiblecfg.Name))
	if err != nil {
		return nil // there is none, since Ansible has run
	}
	named := cfg.Inventories()
	others := slices.DeleteFunc(slices.Clone(named), func(name string) bool { return ansiblecfg.LocalPath(dir, name) == l.path })
	if len(others) == len(named) {
		return nil
	}
	return others
}

func (l *lister) close() { os.RemoveAll(l.temp) }

// projectDir is where the team runs Ansible: the current folder, which is "", unless
// only a folder between that and the inventory has an ansible.cfg.
func projectDir(inventoryPath string) string {
	hasConfig := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "ansible.cfg"))
		return err == nil
	}
	here, err := os.Getwd()
	if err != nil || os.Getenv("ANSIBLE_CONFIG") != "" || hasConfig(here) {
		return ""
	}
	for dir := inventoryPath; strings.HasPrefix(dir, here+string(filepath.Separator)); dir = filepath.Dir(dir) {
		if hasConfig(dir) {
			return dir
		}
	}
	return ""
}

// varsDir is the folder in which Ansible looks for today's group_vars and host_vars.
func (l *lister) varsDir() string {
	if info, err := os.Stat(l.path); err == nil && info.IsDir() {
		return l.path
	}
	return filepath.Dir(l.path)
}

// source is an inventory for Ansible to read.
type source struct {
	// name is for messages.
	name, path string
	env        []string
}

func (l *lister) today(ctx context.Context, view string) (*listing, error) {
	return l.list(ctx, source{name: l.shownPath, path: l.path}, view)
}

// todayByGroup is today's inventory with each variable where it is set.
func (l *lister) todayByGroup(ctx context.Context) (*listing, error) {
	return l.list(ctx, source{name: l.shownPath, path: l.path}, l.temp, "--export")
}

// muster lays the inventory out as a run does: in a folder with vars_dir's variables.
func (l *lister) muster(ctx context.Context, built *Built, view string) (*listing, error) {
	dir, err := os.MkdirTemp(l.temp, "inventory")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := format.YAML(&text, built.Inventory); err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "hosts.yml")
	if err := os.WriteFile(file, text.Bytes(), 0o600); err != nil {
		return nil, err
	}
	for _, name := range varsdir.Folders() {
		if built.VarsDir == "" {
			break
		}
		if err := os.Symlink(filepath.Join(built.VarsDir, name), filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return l.list(ctx, source{name: "muster's inventory", path: file, env: []string{"ANSIBLE_INVENTORY_ENABLED=yaml"}}, view)
}

func (l *lister) list(ctx context.Context, from source, view string, arguments ...string) (*listing, error) {
	output, err := l.ask(ctx, from, view, append(arguments, "--list")...)
	if err != nil {
		return nil, err
	}
	listed, err := parseListing(output)
	if err != nil {
		return nil, err
	}
	listed.source = from
	return listed, nil
}

func (l *lister) localhost(ctx context.Context, from source, view string) (inventory.Vars, error) {
	output, err := l.ask(ctx, from, view, "--host", localhost)
	if err != nil {
		return nil, err
	}
	var vars map[string]any
	err = decodeJSON(output, &vars)
	return decodeVars(vars), err
}

// ask keeps what Ansible first says of today's inventory as a warning.
func (l *lister) ask(ctx context.Context, from source, view string, arguments ...string) ([]byte, error) {
	// Left to itself, Ansible takes a source that it cannot read for an empty one.
	strict := []string{"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1", "ANSIBLE_INVENTORY_UNPARSED_FAILED=1", "ANSIBLE_INVENTORY_EXPORT=0"}
	output, messages, err := l.run(ctx, l.program, slices.Concat(from.env, strict), slices.Concat(arguments, l.vaultArguments, []string{"-i", from.path, "--playbook-dir", view})...)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", from.name, err)
	}
	if messages != "" && from.path == l.path && l.warnings == nil {
		l.warnings = []string{"ansible-inventory said of " + from.name + ":\n" + messages}
	}
	return output, nil
}

// runBeside runs another program of the same Ansible.
func (l *lister) runBeside(ctx context.Context, name string, arguments ...string) ([]byte, error) {
	output, _, err := l.run(ctx, filepath.Join(filepath.Dir(l.program), name), []string{"PAGER=cat", "ANSIBLE_PAGER=cat"}, arguments...)
	return output, err
}

func (l *lister) run(ctx context.Context, program string, env []string, arguments ...string) (output []byte, messages string, err error) {
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Dir = l.dir
	// Verbosity and debugging would write among the output.
	cmd.Env = slices.Concat(cmd.Environ(), env, []string{"ANSIBLE_VERBOSITY=0", "ANSIBLE_DEBUG=0", "ANSIBLE_DEPRECATION_WARNINGS=0", "ANSIBLE_NOCOLOR=1", "ANSIBLE_FORCE_COLOR=0"})
	cmd.WaitDelay = time.Second
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err = cmd.Output()
	messages = l.secrecy.hideInMessages(strings.TrimSpace(stderr.String()))
	if err != nil {
		return nil, "", fmt.Errorf("%s failed (%w):\n%s", filepath.Base(program), err, messages)
	}
	return output, messages, nil
}

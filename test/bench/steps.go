package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/test/lab"
)

// Every contender leaves this file on each host, as proof of its work.
const proof = "done"

const scriptConfig = `bastion {}

step "touch" {
  type     = "bash"
  hosts    = "nodes"
  parallel = 50
  content  = "touch ~/done"
}
`

const playbookConfig = `step "site" {
  type     = "ansible"
  playbook = "site.yml"
}
`

const threeTasks = `- hosts: nodes
  gather_facts: false
  tasks:
    - ping:
    - command: printenv HOME
      register: home
    - copy:
        content: "{{ inventory_hostname }}"
        dest: "{{ home.stdout }}/done"
`

const handoffConfig = `bastion {}

step "touch" {
  type    = "bash"
  hosts   = "muster_added"
  content = "touch ~/done"
}
`

// fleet is a lab, and a folder from which muster or Ansible works on it.
type fleet struct {
	*lab.Lab
	where *lab.Muster
}

func (b *bench) startFleet(nodes int, config string) (*fleet, error) {
	l, err := lab.Start(lab.Options{Nodes: nodes})
	if err != nil {
		return nil, err
	}
	hosts := "[nodes]\n"
	for _, node := range l.Nodes {
		hosts += fmt.Sprintf("%s ansible_host=%s\n", node.Name, node.Address)
	}
	login := fmt.Sprintf("Host *\n User %s\n Port %d\n IdentityFile %s\n UserKnownHostsFile %s\n", l.User, l.Port, l.KeyFile, l.KnownHosts)
	where, err := b.project(map[string]string{
		"muster.hcl": config + l.SSHBlock(), "site.yml": threeTasks, "hosts.ini": hosts,
		"direct": login, "jump": fmt.Sprintf("Host * !%s\n ProxyJump %[1]s\n%s", l.Bastion.Address, login),
	})
	if err != nil {
		l.Close()
		return nil, err
	}
	where.Env = l.Env()
	return &fleet{l, where}, nil
}

// ansible runs one of Ansible's programs with one of the fleet's ssh configurations.
func (f *fleet) ansible(name, route string, settings []string, program string, args ...string) (*contender, error) {
	path, err := lab.FindProgram(program)
	where := *f.where
	where.Env = slices.Concat(where.Env, settings,
		[]string{"ANSIBLE_SSH_COMMON_ARGS=-F " + where.Path(route), "ANSIBLE_SSH_CONTROL_PATH_DIR=" + f.sockets()})
	return &contender{name: name, where: &where, verify: f.reset, args: append([]string{path, "-i", "hosts.ini"}, args...)}, err
}

func (f *fleet) sockets() string { return filepath.Join(f.Dir, "sockets") }

// reset takes the proofs away, and closes Ansible's connections: muster starts with none.
func (f *fleet) reset(output *os.File) error { return f.resetFirst(len(f.Nodes))(output) }

// resetFirst is reset after work on that many of the nodes.
func (f *fleet) resetFirst(count int) func(*os.File) error {
	return func(*os.File) error {
		var errs []error
		for _, node := range f.Nodes[:count] {
			errs = append(errs, os.Remove(node.Path(proof)))
		}
		f.closeConnections()
		return errors.Join(errs...)
	}
}

func (f *fleet) closeConnections() {
	sockets, _ := filepath.Glob(filepath.Join(f.sockets(), "*"))
	for _, socket := range sockets {
		// It fails only if the connection has closed by itself.
		_ = exec.Command("ssh", "-F", os.DevNull, "-S", socket, "-O", "exit", f.Bastion.Address).Run()
	}
}

// forcedApply has run once, so that it knows the hosts' keys as Ansible does.
func (f *fleet) forcedApply(ctx context.Context) (*contender, error) {
	if err := f.State().Write(f.where.Path("terraform.tfstate")); err != nil {
		return nil, err
	}
	return muster("muster apply", f.where, f.reset, "apply", "--force"), race(ctx, 1, muster("the first apply", f.where, f.reset, "apply"))
}

func (b *bench) script(ctx context.Context) error {
	b.heading("script: one command on 50 hosts at once, through the bastion")
	f, err := b.startFleet(50, scriptConfig)
	if err != nil {
		return err
	}
	defer f.Close()
	// ProxyJump logs in to the bastion for each host, and by default sshd turns away all but ten at a time.
	f.Bastion.Config = []string{"MaxStartups 100"}
	if err := f.Bastion.Restart(); err != nil {
		return err
	}
	shell, err := f.ansible("ansible -m shell", "jump", []string{"ANSIBLE_TIMEOUT=60"}, "ansible", "nodes", "--forks=50", "-m", "shell", "-a", "touch ~/done")
	if err != nil {
		return err
	}
	apply, err := f.forcedApply(ctx)
	if err != nil {
		return err
	}
	command := muster("muster exec", f.where, f.reset, "exec", "nodes", "--", "sh", "-c", "touch ~/done")
	if err := race(ctx, b.slowRuns(), shell, apply, command); err != nil {
		return err
	}
	b.row(shell.name, took(shell.time()))
	b.row(apply.name, took(apply.time()), atLeast("%.1f times faster", ratio(shell.time(), apply.time()), 5))
	b.row(command.name, took(command.time()), atLeast("%.1f times faster", ratio(shell.time(), command.time()), 7))
	return nil
}

func (b *bench) playbook(ctx context.Context) error {
	b.heading("playbook: ping, command and copy on five hosts")
	f, err := b.startFleet(5, playbookConfig)
	if err != nil {
		return err
	}
	defer f.Close()
	var ansibles []*contender
	for _, way := range [][]string{
		{"stock Ansible, with its defaults"},
		{"no pipelining and no ControlPersist", "ANSIBLE_SSH_ARGS=-o ControlMaster=no"},
		{"tuned by hand: with both", "ANSIBLE_PIPELINING=1", "ANSIBLE_FORKS=5", "ANSIBLE_SSH_ARGS=-o ControlMaster=auto -o ControlPersist=60s"},
	} {
		c, err := f.ansible(way[0], "direct", way[1:], "ansible-playbook", "site.yml")
		if err != nil {
			return err
		}
		ansibles = append(ansibles, c)
	}
	apply, err := f.forcedApply(ctx)
	if err != nil {
		return err
	}
	if err := race(ctx, b.slowRuns(), append(ansibles, apply)...); err != nil {
		return err
	}
	stock := ansibles[0]
	unshared := ansibles[1]
	tuned := ansibles[2]
	const faster = "muster is %.2f times faster"
	if version, err := exec.CommandContext(ctx, stock.args[0], "--version").Output(); err == nil {
		b.note(strings.SplitN(string(version), "\n", 2)[0])
	}
	b.row(apply.name, took(apply.time()))
	b.row(stock.name, took(stock.time()), atLeast(faster, ratio(stock.time(), apply.time()), 2))
	b.row(unshared.name, took(unshared.time()), plain(faster, ratio(unshared.time(), apply.time())))
	b.row(tuned.name, took(tuned.time()), atMost("muster takes %.2f times as long", ratio(apply.time(), tuned.time()), 1.1))
	return nil
}

func (b *bench) handoff(ctx context.Context) error {
	b.heading("handoff: from the end of a local apply to a step's first command on the new host, through the bastion")
	f, err := b.startFleet(b.runs, handoffConfig)
	if err != nil {
		return err
	}
	defer f.Close()
	project, err := lab.NewProject(f.where.Dir)
	if err != nil {
		return err
	}
	d, err := serve(ctx, f.where)
	if err != nil {
		return err
	}
	defer d.stop()

	var delays []time.Duration
	machines := f.State().Machines
	for i, host := range f.Hosts() {
		if _, err := project.Apply(machines[:i+1]); err != nil {
			return err
		}
		ended := time.Now()
		// Waiting is left to the file, since asking the daemon would slow it.
		var touched os.FileInfo
		if err := await(ctx, "the step on "+host.Name, func() bool {
			touched, _ = os.Stat(host.Path(proof))
			return touched != nil
		}); err != nil {
			return d.explain(err)
		}
		if host != f.Bastion {
			delays = append(delays, touched.ModTime().Sub(ended))
		}
		if err := d.awaitRuns(ctx, i+1); err != nil {
			return err
		}
	}
	b.row("median", atMost("%.2f s", median(delays).Seconds(), 1))
	b.row("slowest", plain("%.2f s", slices.Max(delays).Seconds()))
	return nil
}

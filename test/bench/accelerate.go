package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/test/lab"
)

const acceleratedConfig = `ansible {
  accelerate = true
  venv       = %q
}

step "site" {
  type       = "ansible"
  playbook   = %q
  args       = [%s]
  extra_vars = { lab = %q }
}
`

// trial is one comparison on the playbook in test/testdata/playbook.
type trial struct {
	title string
	// program is ansible-playbook, as lab.FindProgram knows it.
	program   string
	hosts     int
	roundTrip time.Duration
	// unchanged skips the playbook's first task, which removes all that the last run made.
	unchanged bool
	mitogen   bool
	// target is how many times faster than Ansible's defaults muster should be, or zero.
	target float64
}

func (b *bench) accelerate(ctx context.Context) error {
	const debian, newest = "ansible-playbook", "ansible/bin/ansible-playbook"
	const far = 30 * time.Millisecond
	return b.trials(ctx, b.slowRuns(),
		trial{title: "Debian's Ansible", program: debian, hosts: 5, mitogen: true, target: 4},
		trial{title: "the newest Ansible", program: newest, hosts: 5, target: 4},
		trial{title: "Debian's Ansible, 30 ms away", program: debian, hosts: 5, roundTrip: far, mitogen: true, target: 5},
		trial{title: "the newest Ansible, 30 ms away", program: newest, hosts: 5, roundTrip: far, target: 5},
	)
}

func (b *bench) accelerateMore(ctx context.Context) error {
	return b.trials(ctx, 1,
		trial{title: "a run that changes nothing", program: "ansible-playbook", hosts: 5, unchanged: true, mitogen: true},
		trial{title: "a larger fleet", program: "ansible-playbook", hosts: 25, mitogen: true},
	)
}

func (b *bench) trials(ctx context.Context, runs int, trials ...trial) error {
	for _, t := range trials {
		b.heading("accelerate: a role-like play on %d hosts, with %s", t.hosts, t.title)
		if err := b.runTrial(ctx, runs, t); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) runTrial(ctx context.Context, runs int, t trial) error {
	f, err := b.startFleet(t.hosts, "")
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.prepareTrial(t, nil); err != nil {
		return err
	}
	// The first run pins the hosts' keys, and is the one that is weighed.
	var memory float64
	var weighing sync.WaitGroup
	weighCtx, stopWeighing := context.WithCancel(ctx)
	weighing.Go(func() { memory = f.largestHelper(weighCtx) })
	err = race(ctx, 1, muster("the first apply", f.where, nil, "apply"))
	stopWeighing()
	weighing.Wait()
	if err != nil {
		return err
	}
	if memory == 0 {
		return errors.New("no helper was seen")
	}

	var skip []string
	if t.unchanged {
		skip = []string{"--start-at-task=Folders"}
		if err := f.prepareTrial(t, skip); err != nil {
			return err
		}
	}
	args := append(skip, "-e", "lab="+f.Dir, fmt.Sprint("--forks=", t.hosts), lab.Fixture("playbook/site.yml"))
	stock, err := f.ansible("Ansible's defaults", "direct", nil, t.program, args...)
	if err != nil {
		return err
	}
	mitogen, err := f.ansible("Mitogen", "direct", []string{"ANSIBLE_STRATEGY=mitogen_linear"}, t.program, args...)
	if err != nil {
		return err
	}
	apply := muster("muster apply", f.where, nil, "apply", "--force")
	// muster shows Ansible's recap on standard error.
	apply.args = append([]string{"sh", "-c", `exec "$@" 2>&1`, "sh"}, apply.args...)
	contenders := []*contender{apply, stock}
	if t.mitogen {
		contenders = append(contenders, mitogen)
	}
	for _, c := range contenders {
		c.verify = func(output *os.File) error { return f.verifyRecap(output, t) }
	}
	if err := race(ctx, runs, contenders...); err != nil {
		return err
	}

	faster := plain("muster is %.1f times faster", ratio(stock.time(), apply.time()))
	if t.target > 0 {
		faster = atLeast("muster is %.1f times faster", ratio(stock.time(), apply.time()), t.target)
	}
	b.row(apply.name, took(apply.time()), atMost("largest helper %.0f MB", memory, 40))
	b.row(stock.name, took(stock.time()), faster)
	if t.mitogen {
		b.row(mitogen.name, took(mitogen.time()), atMost("muster takes %.2f of its time", ratio(apply.time(), mitogen.time()), 0.9))
	}
	return nil
}

// prepareTrial writes the state, the inventory and the configuration. It makes the
// distant addresses only once, since new ones would be new hosts to muster.
func (f *fleet) prepareTrial(t trial, args []string) error {
	program, err := lab.FindProgram(t.program)
	if err != nil {
		return err
	}
	var list string
	for _, arg := range args {
		list += fmt.Sprintf("%q, ", arg)
	}
	config := fmt.Sprintf(acceleratedConfig, filepath.Dir(filepath.Dir(program)), lab.Fixture("playbook/site.yml"), list, f.Dir)
	if err := os.WriteFile(f.where.Path("muster.hcl"), []byte(config+f.SSHBlock()), 0o644); err != nil {
		return err
	}
	if _, err := os.Stat(f.where.Path("terraform.tfstate")); err == nil {
		return nil
	}
	// Ansible skips sudo for root if it knows the login to be root, which only muster tells it.
	f.where.Env = append(f.where.Env, "ANSIBLE_BECOME_ALLOW_SAME_USER=1")
	state := &lab.State{}
	hosts := "[nodes]\n"
	for _, node := range f.Nodes {
		machine := node.Machine("node")
		if t.roundTrip > 0 {
			machine.Address, err = f.Distant(node, t.roundTrip)
			if err != nil {
				return err
			}
		}
		state.Machines = append(state.Machines, machine)
		hosts += fmt.Sprintf("%s ansible_host=%s\n", node.Name, machine.Address)
	}
	return errors.Join(os.WriteFile(f.where.Path("hosts.ini"), []byte(hosts), 0o644), state.Write(f.where.Path("terraform.tfstate")))
}

// verifyRecap makes sure that every host did all the work, and no task fell back.
func (f *fleet) verifyRecap(output *os.File, t trial) error {
	f.closeConnections()
	content, err := os.ReadFile(output.Name())
	if err != nil {
		return err
	}
	want := "ok=16 changed=9 unreachable=0 failed=0"
	if t.unchanged {
		want = "ok=14 changed=0 unreachable=0 failed=0"
	}
	text := strings.Join(strings.Fields(string(content)), " ")
	if strings.Count(text, want) != t.hosts || strings.Contains(text, "ordinary path") {
		return fmt.Errorf("the recap does not have %q for each host, or a task fell back:\n%s", want, tail(string(content)))
	}
	return nil
}

// largestHelper watches until the context ends, and gives the highest peak in MB.
func (f *fleet) largestHelper(ctx context.Context) float64 {
	peaks := []float64{0}
	for sleep(ctx, 200*time.Millisecond) == nil {
		for _, pid := range lab.ProcessesWith("SUDO_USER=" + f.User) {
			arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			_, rest, _ := strings.Cut(string(status), "VmHWM:")
			var kilobytes float64
			if _, err := fmt.Sscan(rest, &kilobytes); err == nil && bytes.Contains(arguments, []byte("muster-helper")) {
				peaks = append(peaks, kilobytes/1024)
			}
		}
	}
	return slices.Max(peaks)
}

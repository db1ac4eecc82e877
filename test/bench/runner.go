package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/test/lab"
)

const (
	// These count both slices and hosts.
	small = 2
	large = 20
	// A large inventory has the lab's hosts, and others that are down and that no play touches.
	largeInventory = 10_000
)

// pool is a fleet that the pods of a real node reach.
type pool struct {
	*fleet
	kubeconfig, namespace string
}

func (b *bench) runner(ctx context.Context) error {
	b.heading("runner: ping, command and copy from the pods of one Kubernetes node")
	c, err := lab.StartCluster()
	if err != nil {
		return err
	}
	defer c.Close()
	f, err := b.startFleet(large, "")
	if err != nil {
		return err
	}
	defer f.Close()
	p := &pool{fleet: f, kubeconfig: c.Kubeconfig("{token: " + lab.AdminToken + "}")}
	p.namespace, err = c.AddRestricted()
	if err := errors.Join(err, c.Reach(f.Nodes...)); err != nil {
		return err
	}
	return errors.Join(b.slices(ctx, p), b.controller(ctx, p))
}

// slices measures what muster spends. Its processor time holds none of Ansible's.
func (b *bench) slices(ctx context.Context, p *pool) error {
	var failures []error
	var applies []*contender
	apply := func(count, hosts, inventory int) *contender {
		c, err := b.slicedApply(p, count, hosts, inventory)
		failures = append(failures, err)
		applies = append(applies, c)
		return c
	}
	here := apply(0, small, small)
	inPod := apply(1, small, small)
	least := apply(small, small, small)
	moreHosts := apply(small, large, large)
	moreSlices := apply(large, large, large)
	amongMany := apply(small, large, largeInventory)
	most := apply(large, large, largeInventory)
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if err := race(ctx, b.slowRuns(), applies...); err != nil {
		return err
	}
	show := func(c *contender, more ...figure) {
		b.row(c.name, append([]figure{took(c.time()), plain("%5.2f CPU s", c.processor.Seconds()), plain("%3.0f MB", c.memory())}, more...)...)
	}
	const forSlice = "%.0f CPU ms for each slice"
	show(here)
	show(inPod, atMost("%.1f s more", (inPod.time()-here.time()).Seconds(), 10))
	show(least)
	show(moreHosts, plain("%.1f CPU ms for each host", each(moreHosts, least)))
	show(moreSlices, plain(forSlice, each(moreSlices, moreHosts)),
		atMost("%.1f times the CPU of 2 slices on 2 hosts", ratio(moreSlices.processor, least.processor), 12))
	show(amongMany)
	show(most, plain(forSlice, each(most, amongMany)), atMost("%.1f times the CPU", ratio(most.processor, amongMany.processor), 12))
	return nil
}

// each is the processor time, in milliseconds, for each of what many has more of than few.
func each(many, few *contender) float64 {
	return ratio(many.processor-few.processor, time.Millisecond) / (large - small)
}

// slicedApply has no runner if count is 0.
func (b *bench) slicedApply(p *pool, count, hosts, inventory int) (*contender, error) {
	name := fmt.Sprintf("no runner, %d hosts of %d", hosts, inventory)
	runner := ""
	if count > 0 {
		name = fmt.Sprintf("slices = %d, %d hosts of %d", count, hosts, inventory)
		runner = fmt.Sprintf("runner = \"pool\"\n  slices = %d", count)
	}
	play, err := b.project(map[string]string{"site.yml": threeTasks})
	if err != nil {
		return nil, err
	}
	config := quickSource + p.SSHBlock() + fmt.Sprintf(`
runner "pool" {
  kubeconfig = "kubeconfig"
  namespace  = %q
  image      = %q
}
step "site" {
  type     = "ansible"
  upload   = %q
  playbook = "site.yml"
  hosts    = "nodes"
  %s
  options {
    environment_variables = { ANSIBLE_REMOTE_TMP = "%s/ansible-tmp", ANSIBLE_PYTHON_INTERPRETER = "/usr/bin/python3" }
  }
}
`, p.namespace, lab.AnsibleImage, play.Dir, runner, p.Dir)
	where, err := b.project(map[string]string{
		"muster.hcl": config, "kubeconfig": p.kubeconfig, "terraform.tfstate": string(p.state(hosts, inventory).JSON()),
	})
	if err != nil {
		return nil, err
	}
	where.Env = p.Env()
	return muster(name, where, p.resetFirst(hosts), "apply", "--force"), nil
}

// state has the first of the lab's nodes, and spare hosts up to that size.
func (p *pool) state(hosts, size int) *lab.State {
	state := deadHosts(size - hosts)
	for i := range state.Machines {
		state.Machines[i].Name = fmt.Sprint("spare", i)
		state.Machines[i].Role = "spare"
	}
	for _, node := range p.Nodes[:hosts] {
		state.Machines = append(state.Machines, node.Machine("node"))
	}
	return state
}

// controller measures what a pod spends: ansible-playbook and the ssh that it waits for.
func (b *bench) controller(ctx context.Context, p *pool) error {
	if err := p.state(0, largeInventory-large).Write(p.where.Path("terraform.tfstate")); err != nil {
		return err
	}
	if err := muster("render", p.where, nil, "render", "-o", "spares.ini").runOnce(ctx); err != nil {
		return err
	}
	var plays []*contender
	for _, size := range []struct{ hosts, inventory int }{{small, large}, {large, large}, {small, largeInventory}, {large, largeInventory}} {
		args := []string{"site.yml", fmt.Sprintf("--limit=nodes[0:%d]", size.hosts-1)}
		if size.inventory == largeInventory {
			args = append(args, "--inventory=spares.ini")
		}
		play, err := p.ansible(fmt.Sprintf("ansible-playbook, %d hosts of %d", size.hosts, size.inventory), "direct",
			[]string{"ANSIBLE_PIPELINING=1"}, "ansible-playbook", args...)
		if err != nil {
			return err
		}
		play.verify = p.resetFirst(size.hosts)
		plays = append(plays, play)
	}
	if err := race(ctx, b.slowRuns(), plays...); err != nil {
		return err
	}
	for pair := range slices.Chunk(plays, 2) {
		b.row(pair[0].name, plain("%5.2f CPU s", pair[0].processor.Seconds()))
		b.row(pair[1].name, plain("%5.2f CPU s", pair[1].processor.Seconds()), plain("%3.0f MB", pair[1].memory()),
			plain("%.0f CPU ms for each host", each(pair[1], pair[0])))
	}
	return nil
}

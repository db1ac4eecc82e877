package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

const removalSteps = `
guard { max_removed = "100%" }
step "drain" {
  on      = ["drain"]
  type    = "bash"
  content = "true"
}
step "peers" {
  on       = ["remove"]
  type     = "ansible"
  hosts    = "web"
  playbook = "peers.yml"
}
step "backends" {
  on       = ["create", "add", "after_remove"]
  type     = "ansible"
  hosts    = "lb"
  playbook = "backends.yml"
}`

func TestSurvivorsLearnExactlyTheLiveHosts(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 5})
	lb, kept, replaced, drained, destroyed := l.Nodes[0], l.Nodes[1], l.Nodes[2], l.Nodes[3], l.Nodes[4]
	state := &lab.State{Machines: []lab.Machine{lb.Machine("lb")}}
	for _, host := range l.Nodes[1:] {
		state.Machines = append(state.Machines, host.Machine("web"))
	}
	r := newFleetRig(t, l, state)
	r.configure(removalSteps)
	r.Write(t, "peers.yml", fmt.Sprintf("[{hosts: web, gather_facts: false, tasks: [raw: 'echo peers $LAB_HOST >>%s']}]", r.Path("notes")))
	r.Write(t, "backends.yml", fmt.Sprintf("[{hosts: lb, gather_facts: false, tasks: [template: {src: backends.j2, dest: %q}]}]", lb.Path("backends")))
	r.Write(t, "backends.j2", "{% for name in groups.web %}{{ name }} {{ hostvars[name].ansible_host }}\n{% endfor %}")
	expectBackends := func(hosts ...*lab.Host) {
		t.Helper()
		want := ""
		for i, host := range hosts {
			want += l.Nodes[i+1].Name + " " + host.Address + "\n"
		}
		if got := lb.Read("backends"); got != want {
			t.Fatalf("the load balancer has\n%s\nwant\n%s", got, want)
		}
	}
	// The hosts that go keep their sshd, which logs even a connection that never logs in.
	for _, host := range []*lab.Host{drained, destroyed} {
		host.Config = []string{"LogLevel VERBOSE"}
		lab.Must(t, host.Restart())
	}
	connections := func() int { return strings.Count(drained.Log()+destroyed.Log(), "Connection from") }
	r.apply(0)
	expectBackends(kept, replaced, drained, destroyed)

	r.Expect(t, 0, "drain", drained.Name)
	before := connections()
	r.destroy(drained.Name, destroyed.Name)
	r.apply(0, "peers "+kept.Name, "peers "+replaced.Name)
	expectBackends(kept, replaced)
	if after := connections(); before == 0 || after != before {
		t.Errorf("the hosts that went had %d connections before, and %d after", before, after)
	}

	t.Log("a replacement at the same address")
	lab.Must(t, replaced.Rekey())
	r.machine(replaced.Name).ID = "i-second"
	r.save()
	r.apply(0, "peers "+kept.Name)
	expectBackends(kept, replaced)

	t.Log("a replacement at another address")
	r.machine(replaced.Name).ID = "i-third"
	r.machine(replaced.Name).Address = destroyed.Address
	r.save()
	r.apply(0, "peers "+kept.Name)
	expectBackends(kept, destroyed)
}

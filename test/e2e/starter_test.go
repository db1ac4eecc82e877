package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestTheKubesprayStarterLooksAfterItsControlPlane(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 7})
	state := &lab.State{Machines: []lab.Machine{l.Nodes[5].Machine("node"), l.Nodes[6].Machine("node")}}
	for _, host := range l.Nodes[:5] {
		state.Machines = append(state.Machines, host.Machine("master"))
	}
	r := newFleetRig(t, l, state)
	r.Expect(t, 0, "init", "--preset", "kubespray")

	// The starter's own steps, with stand-ins for its checks and playbooks.
	blocks := regexp.MustCompile(`(?ms)^(inventory|step) .*?^}`).FindAllString(readText(t, r.Path("muster.hcl")), -1)
	for name, hosts := range map[string]string{"etcd": "etcd", "api": "kube_control_plane"} {
		check := r.switchedCheck(fmt.Sprintf("hosts = %q", hosts))
		blocks = append(blocks, strings.NewReplacer(`"up"`, `"`+name+`"`, "fail-check", "fail-$LAB_HOST").Replace(check))
	}
	r.configure(blocks...)
	for _, name := range []string{"cluster", "remove-node"} {
		r.Write(t, "kubespray/"+name+".yml", fmt.Sprintf(`
- hosts: etcd[0]
  gather_facts: false
  become: false
  tasks:
    - raw: echo %s {{ groups.etcd | length }} >>%s`, name, r.Path("notes")))
	}
	r.apply(0, "cluster 5")

	r.destroy("node4", "node5")
	r.apply(0, "remove-node 5", "cluster 3")
	r.destroy("node7")
	r.apply(0, "remove-node 3")

	r.set("fail-node3")
	r.create(l.Nodes[3].Machine("master"), l.Nodes[4].Machine("master"))
	lab.Contains(t, r.apply(1).Stderr, "etcd-ready", `check "etcd" failed on node3`)
}

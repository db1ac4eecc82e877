package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// etcdRig is the etcd example under serve, with a real etcd on each host.
type etcdRig struct {
	*fleetRig
	client etcdClient
	writer *etcdWriter
}

func newEtcdRig(t *testing.T, l *lab.Lab, members ...*lab.Host) *etcdRig {
	for _, program := range []string{"etcd", "etcdctl"} {
		for _, host := range l.Nodes {
			lab.Must(t, os.Symlink(lab.Program(t, "kubernetes/bin/"+program), host.Path("bin/"+program)))
		}
	}
	state := &lab.State{Outputs: map[string]any{"snapshot_count": "10000"}}
	for _, host := range members {
		state.Machines = append(state.Machines, host.Machine("etcd"))
	}
	r := &etcdRig{fleetRig: newFleetRig(t, l, state), client: etcdClient{l.Nodes}}
	lab.Must(t, os.CopyFS(r.Dir, os.DirFS(filepath.Join(lab.Root(), "docs/examples/etcd"))))
	r.configure(strings.Replace(readText(t, r.Path("muster.hcl")), `from = "terraform"`, `from = "terraform.tfstate"`, 1))

	r.serve()
	r.awaitApplied()
	r.writer = startEtcdWriter(t, r.client)
	return r
}

// expectMembers asserts that etcd, and the list on each member, have just these hosts.
func (r *etcdRig) expectMembers(hosts ...*lab.Host) {
	r.t.Helper()
	r.writer.awaitWrite(r.t)
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, host.Address)
	}
	members, err := etcdClient{hosts}.members()
	lab.Must(r.t, err)
	if !slices.Equal(members, addresses) || len(stoppedMembers(members)) > 0 {
		r.t.Fatalf("etcd has the members %v, of which %v are stopped; want %v", members, stoppedMembers(members), addresses)
	}
	for _, host := range hosts {
		listed := strings.Split(strings.ReplaceAll(strings.TrimSpace(host.Read("etcd/endpoints")), ":2379", ""), ",")
		if slices.Sort(listed); !slices.Equal(listed, addresses) {
			r.t.Fatalf("%s lists %v, want %v", host.Name, listed, addresses)
		}
	}
}

func (r *etcdRig) process(host *lab.Host) int {
	pid, err := strconv.Atoi(strings.TrimSpace(host.Read("etcd/pid")))
	lab.Must(r.t, err)
	return pid
}

func (r *etcdRig) setSnapshotCount(count string) {
	r.state.Outputs["snapshot_count"] = count
	r.save()
}

func TestEtcdKeepsItsQuorumThroughEveryChange(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 4})
	one, two, three, four := l.Nodes[0], l.Nodes[1], l.Nodes[2], l.Nodes[3]
	r := newEtcdRig(t, l, one, two, three)
	r.expectMembers(one, two, three)

	t.Log("scale up")
	r.create(four.Machine("etcd"))
	r.awaitApplied()
	r.expectMembers(one, two, three, four)

	t.Log("replace a member with a blank machine at its address")
	two.PowerOff()
	lab.Must(t, os.RemoveAll(two.Path("etcd")))
	lab.Must(t, two.Rekey())
	r.machine(two.Name).ID = "i-again"
	r.save()
	r.awaitApplied()
	r.expectMembers(one, two, three, four)

	t.Log("drain a member, and remove it")
	r.Expect(t, 0, "drain", one.Name)
	one.PowerOff()
	r.destroy(one.Name)
	r.awaitApplied()
	r.expectMembers(two, three, four)

	t.Log("roll a bad setting while a member is sick, and not the one that would go first")
	healthy := []int{r.process(two), r.process(three)}
	lab.Must(t, syscall.Kill(r.process(four), syscall.SIGKILL))
	// It may have been the leader, and during an election every member looks sick.
	r.writer.awaitWrite(t)
	r.setSnapshotCount("lots")
	r.await("the roll to fail", func(s agent.Status) bool { return s.Phase == "failed" })
	r.writer.awaitWrite(t)
	lab.Contains(t, four.Read("etcd/log"), `invalid value "lots"`)
	if now := []int{r.process(two), r.process(three)}; !slices.Equal(now, healthy) {
		t.Fatalf("a healthy member was restarted: the processes %v became %v", healthy, now)
	}

	t.Log("roll a good one")
	r.setSnapshotCount("20000")
	r.awaitApplied()
	r.expectMembers(two, three, four)
	if r.process(two) == healthy[0] || r.process(three) == healthy[1] {
		t.Error("the roll left a member out")
	}
	r.writer.finish(t)
}

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// fromRepository runs the repository's own script on the hosts that a run is about.
const fromRepository = `
step %q {
  type    = "bash"
  hosts   = "nodes:&muster_%s"
  on      = %s
  upload  = "${repository.ops.path}/deploy"
  content = "sh ./deploy.sh"
  options { attempts = 1 }
}
`

func deploying(version string) string { return "echo " + version + " >>~/versions\n" }

func TestACommitGoesFromWorkspaceToWorkspaceAndABadOneStops(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 4})
	origin := lab.NewRepository(t)
	order := l.Bastion.Path("order")
	commit := func(version, rest string) string {
		return origin.Commit("deploy/deploy.sh", deploying(version)+"echo $MUSTER_WORKSPACE >>"+order+"\n"+rest)
	}
	commit("one", "")
	m := lab.NewMuster(t, l)
	place := func(workspace string, serial int, hosts ...*lab.Host) {
		state := &lab.State{Serial: serial}
		for _, host := range hosts {
			state.Machines = append(state.Machines, host.Machine("node"))
		}
		m.Write(t, workspace+".tfstate", string(state.JSON()))
	}
	workspaces := []string{"dev", "pre", "pro"}
	for i, workspace := range workspaces {
		place(workspace, 1, l.Nodes[i])
	}
	// git reaches the repository over the lab's real sshd.
	m.Write(t, "muster.hcl", l.SSHBlock()+fmt.Sprintf(`
source {
  from       = "${workspace}.tfstate"
  workspaces = ["pro", "pre", "dev"]
}
repository "ops" {
  url         = "ssh://%s@%s%s"
  key_file    = %q
  known_hosts = %q
  interval    = "1s"
}
promotion { order = ["dev", "pre", "pro"] }
`, l.User, l.Bastion.Endpoint(), origin.Dir, l.KeyFile, l.KnownHosts)+
		fmt.Sprintf(fromRepository, "join", "added", `["create", "add"]`)+fmt.Sprintf(fromRepository, "update", "updated", `["update"]`))
	status := func(workspace string) agent.Status {
		return decodeJSON[struct{ Pipelines []agent.Status }](t, m.Expect(t, 0, "status", "--json", "--workspace", workspace).Stdout).Pipelines[0]
	}
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for _, node := range l.Nodes {
			got = append(got, strings.Join(strings.Fields(node.Read("versions")), " "))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the nodes have had %q, want %q", got, want)
		}
	}
	awaitInPro := func(commit string) {
		lab.Eventually(t, "the commit in pro", func() bool { return status("pro").Repositories[0].Applied == commit })
	}

	lab.Contains(t, m.Expect(t, 3, "apply", "--workspace", "pro").Stderr, "waits for promotion")
	m.Expect(t, 0, "apply")
	service := m.Background(t, "serve", "--listen", "127.0.0.1:0")
	good := commit("two", "")
	awaitInPro(good)
	if got := strings.Fields(l.Bastion.Read("order")); !slices.Equal(got, slices.Concat(workspaces, workspaces)) {
		t.Errorf("the order was %q", got)
	}
	good = origin.Commit("README", "no step uses this")
	awaitInPro(good)
	expect("one two", "one two", "one two", "")

	bad := commit("bad", "exit 1")
	lab.Eventually(t, "pre's reason", func() bool { return strings.Contains(status("pre").Reason, "in dev, where run 3 has failed") })
	place("pro", 2, l.Nodes[2], l.Nodes[3])
	lab.Eventually(t, "the new node", func() bool { return status("pro").Applied.Hosts == 2 })
	expect("one two bad", "one two", "one two", "two")
	if run := status("pro").LastRun; run.Commits["ops"] != good {
		t.Errorf("the run was at %v", run.Commits)
	}
	lab.Contains(t, m.Expect(t, 0, "status", "--workspace", "pro").Stdout, good[:7]+" is applied", "commit "+bad[:7]+" of ops waits for promotion")
	service.Stop(syscall.SIGTERM)

	// A hotfix that is let through is not undone by the older commit of the workspace before.
	commit("hotfix", "")
	m.Expect(t, 3, "apply", "--workspace", "pro")
	m.Expect(t, 0, "approve", "--workspace", "pro")
	m.Expect(t, 0, "apply", "--workspace", "pro")
	m.Expect(t, 0, "apply", "--workspace", "pro")
	expect("one two bad", "one two", "one two hotfix", "two hotfix")
}

func TestARunKeepsItsCommitAndAnOutageTheLastOne(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	origin := lab.NewRepository(t)
	origin.Commit("deploy/deploy.sh", deploying("one")+"until [ -e ~/go ]; do sleep 0.1; done")
	m := newStepRig(t, l, fmt.Sprintf("repository \"ops\" { url = %q }", origin.Dir)+
		fmt.Sprintf(fromRepository, "first", "added", `["create"]`)+fmt.Sprintf(fromRepository, "second", "*", `["create", "update"]`))
	running := m.Background(t, "apply")
	lab.Eventually(t, "the first step", func() bool { return node.Read("versions") != "" })
	running.Stop(syscall.SIGKILL)
	origin.Commit("deploy/deploy.sh", deploying("two"))
	lab.Must(t, os.WriteFile(node.Path("go"), nil, 0o600))

	// A new runner has only the bastion's copy of the journal, and another path for the files.
	m.Expect(t, 0, "apply", "--state-dir", t.TempDir())
	lab.Contains(t, m.Expect(t, 0, "apply", "--state-dir", "third").Output(), "no changes")
	if got := node.Read("versions"); got != "one\none\ntwo\n" {
		t.Fatalf("the node has had %q", got)
	}
	if uploads, _ := os.ReadDir(node.Path(".muster/muster/default/.uploads")); len(uploads) != 2 {
		t.Errorf("the node should have one upload and its list, and has %v", uploads)
	}

	lab.Must(t, os.RemoveAll(origin.Dir))
	lab.Contains(t, m.Expect(t, 0, "apply", "--state-dir", "third", "--force").Output(), "stays at", "cannot be fetched")
	lab.Contains(t, m.Expect(t, 1, "apply", "--state-dir", "fourth").Stderr, `repository "ops"`, "cannot be fetched")
	m.Expect(t, 0, "exec", "--state-dir", "fourth", "nodes", "--", "true")
	if got := node.Read("versions"); got != "one\none\ntwo\ntwo\n" {
		t.Fatalf("the node has had %q", got)
	}
}

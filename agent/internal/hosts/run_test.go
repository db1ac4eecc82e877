package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/test/lab"
)

func TestWhereScriptsRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, config.OnBastion)
	s, bastion, node := r.open(), r.lab.Bastion, r.lab.Nodes[0]
	upload := filepath.Dir(filepath.Dir(r.write("files/sub/note", "uploaded")))
	for i, c := range []struct {
		host              *inventory.Host
		localhost         bool
		cwd, upload, want string
	}{
		{want: "bastion /tmp " + bastion.Path("muster/muster/default/inventory.ini")},
		{cwd: "~/bin", host: r.inv.Hosts[1], want: "node1 " + node.Path("bin")},
		{cwd: "files/sub", localhost: true, want: upload + "/sub uploaded"},
		{cwd: "sub", upload: upload, host: r.inv.Hosts[1], want: "node1 " + node.Path(s.uploadDir(&location{dir: ".muster/muster/default"}, upload)) + "/sub uploaded"},
	} {
		task := script(fmt.Sprint(i), "echo $LAB_HOST $PWD $MUSTER_INVENTORY $(cat note 2>/dev/null)")
		task.Host, task.Localhost, task.Step.Dir, task.Step.Upload = c.host, c.localhost, c.cwd, c.upload
		if got := r.stdout(t.Context(), s, task); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	reboot := steps.Task{ID: "reboot", Localhost: true, Step: &config.Step{Type: config.Reboot, RebootCommand: "false"}}
	if _, err := s.Run(t.Context(), reboot); err == nil || !strings.Contains(err.Error(), "would end muster itself") {
		t.Errorf("got %v", err)
	}
}

func TestVarsDirIsTakenBackAndNothingElse(t *testing.T) {
	t.Parallel()
	r := newRig(t, -1, config.OnBastion)
	bastion, dir := r.lab.Bastion, "muster/muster/default/"
	r.write("vars/group_vars/all.yml", "a: 1")
	r.options.Pipeline.Rules.VarsDir = filepath.Dir(r.write("vars/notes", "not variables"))
	r.open()
	if bastion.Read(dir+"group_vars/all.yml") != "a: 1" || bastion.Read(dir+"notes") != "" {
		t.Fatal("exactly group_vars and host_vars should have been sent")
	}
	lab.Must(t, os.WriteFile(bastion.Path(dir+"group_vars/generated.yml"), []byte("b: 2"), 0o600))
	r.options.Pipeline.Rules.VarsDir = ""
	r.open()
	if bastion.Read(dir+"group_vars/all.yml") != "" || bastion.Read(dir+"group_vars/generated.yml") == "" {
		t.Error("exactly the file that was sent should have gone")
	}
}

func TestKubeconfigLastsForTheRunAndStaysOffTheNodes(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, config.OnBastion)
	r.access.Clusters = []*inventory.Cluster{{Resource: "aws_eks_cluster.a", Name: "a", Access: &inventory.ClusterAccess{
		Server: "https://public.test", PrivateServer: "https://private.test", Token: "cluster-token",
	}}}
	s := r.open()
	const show = `[ -z "$KUBECONFIG" ] || { echo "$KUBECONFIG"; stat -c %a "$KUBECONFIG"; cat "$KUBECONFIG"; }`
	here, onNode := script("here", show), script("node", show)
	here.Localhost, onNode.Host = true, r.inv.Hosts[1]
	onBastion, local := r.stdout(t.Context(), s, script("bastion", show)), r.stdout(t.Context(), s, here)
	lab.Contains(t, onBastion, "\n600\n", "private.test", "cluster-token")
	lab.Contains(t, local, "\n600\n", "public.test")
	if got := r.stdout(t.Context(), s, onNode); got != "" {
		t.Errorf("a node got %q", got)
	}
	lab.Must(t, s.Finish(t.Context(), false))

	probe := check.Script{Step: script("", `grep -q cluster-token "$KUBECONFIG" && echo "$KUBECONFIG" >$HOME/probed`).Step.Step}
	lab.Must(t, s.Probe(t.Context(), probe, nil, false))
	for _, shown := range []string{onBastion, local, r.lab.Bastion.Read("probed")} {
		file, _, _ := strings.Cut(shown, "\n")
		if _, err := os.Stat(file); err == nil || file == "" {
			t.Errorf("the kubeconfig %q is still there", file)
		}
	}
}

func TestALocalKubeconfigReachesTheBastionWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, -1, config.OnBastion)
	r.write("kube/ca.crt", "authority")
	r.access.Kubernetes = &config.Kubernetes{Context: "b", Token: "block-token", Kubeconfig: r.write("kube/config", `
current-context: a
contexts: [{name: a, context: {cluster: c, user: u}}, {name: b, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://c.test", certificate-authority: ca.crt}}]
users: [{name: u, user: {token: own-token}}]`)}
	got := r.stdout(t.Context(), r.open(), script("show", `cat "$KUBECONFIG"`))
	lab.Contains(t, got, "current-context: b", "block-token", "certificate-authority-data: YXV0aG9yaXR5")
	if strings.Contains(got, "own-token") {
		t.Errorf("unused credentials were copied:\n%s", got)
	}
}

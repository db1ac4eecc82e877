package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestKubernetes(t *testing.T) {
	t.Parallel()
	k := lab.NewKubernetes(t)
	k.Node(t, "node-1", "True")
	for name, test := range map[string]func(*testing.T, *lab.Kubernetes){
		"five clouds":             testFiveClouds,
		"through the bastion":     testClusterBehindBastion,
		"checks alone":            testClusterChecksAlone,
		"gke-terraformer example": testTerraformerExample,
		"gke-flux example":        testFluxExample,
		"yandex example":          testYandexExample,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

// clusterOperator is muster with kubectl and a folder of stand-ins on its PATH.
type clusterOperator struct {
	*lab.Muster
	bin string
}

func newClusterOperator(t *testing.T, l *lab.Lab, c clusterResource) clusterOperator {
	m := clusterOperator{lab.NewMuster(t, l), t.TempDir()}
	lab.Must(t, os.Symlink(lab.Program(t, "kubectl"), filepath.Join(m.bin, "kubectl")))
	m.Env = append(m.Env, "PATH="+m.bin+":"+os.Getenv("PATH"))
	if c.plugin != "" {
		m.install(t, c.plugin, lab.CredentialPlugin(lab.AdminToken))
	}
	return m
}

func (m clusterOperator) install(t *testing.T, program, script string) {
	lab.Must(t, os.WriteFile(filepath.Join(m.bin, program), []byte(script), 0o755))
}

func (m clusterOperator) calls(program string) string {
	calls, _ := os.ReadFile(filepath.Join(m.bin, program+".calls"))
	return string(calls)
}

// leaksNothing looks in what the reading commands print, in the given output,
// and in every file of the state directory.
func (m clusterOperator) leaksNothing(t *testing.T, c clusterResource, outputs ...string) {
	t.Helper()
	places := map[string]string{"the earlier output": strings.Join(outputs, "")}
	for _, command := range []string{"hosts", "hosts --json", "render", "--list", "plan", "plan --json", "status", "status --json", "logs"} {
		places[command] = m.Expect(t, 0, strings.Fields(command)...).Output()
	}
	files := 0
	lab.Must(t, filepath.WalkDir(m.Path(".muster"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			places[path] = string(content)
			files = files + 1
		}
		return err
	}))
	if files == 0 {
		t.Error("there is no journal to search")
	}
	secrets := []string{"CANARY", inBase64("CANARY"), "PRIVATE KEY"}
	if c.key != "" {
		secrets = append(secrets, inBase64(c.key), strings.Split(c.key, "\n")[1])
	}
	for place, text := range places {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %q", place, secret)
			}
		}
	}
}

const readyNodeCheck = `
check "nodes" {
  timeout = "1m"
  kubernetes_health {
    min_nodes = 1
  }
}
`

func testFiveClouds(t *testing.T, k *lab.Kubernetes) {
	for _, c := range []clusterResource{gkeCluster(k), yandexCluster(k, k.Server, ""), eksCluster(k), aksCluster(t, k), vkCloudCluster(k)} {
		t.Run(c.kind, func(t *testing.T) {
			m := newClusterOperator(t, nil, c)
			m.install(t, "named-by-state", lab.CredentialPlugin(lab.AdminToken))
			m.Write(t, "terraform.tfstate", clusterState(1, c))
			lab.Contains(t, m.Expect(t, 0, "hosts").Stdout, c.address())

			m.Expect(t, 0, "render", "--format", "kubeconfig", "-o", "kubeconfig")
			if info, err := os.Stat(m.Path("kubeconfig")); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("the kubeconfig is %v, %v; want mode 0600", info, err)
			}
			kubectl := exec.Command(lab.Program(t, "kubectl"), "--kubeconfig", m.Path("kubeconfig"), "--context", "shop", "get", "nodes")
			kubectl.Env = m.Env
			if output, err := kubectl.CombinedOutput(); err != nil || !strings.Contains(string(output), "node-1") {
				t.Errorf("kubectl: %v\n%s", err, output)
			}
			if calls := m.calls(c.plugin); c.plugin != "" && (calls == "" || !strings.HasPrefix(calls, c.pluginCall)) {
				t.Errorf("%s had the calls %q, want %q", c.plugin, calls, c.pluginCall)
			}

			m.Write(t, "muster.hcl", `
step "look" {
  type    = "bash"
  content = "kubectl get nodes -o name && stat -c %a \"$KUBECONFIG\" && echo \"$KUBECONFIG\""
}`+readyNodeCheck)
			applied := m.Expect(t, 0, "apply")
			result := strings.Fields(m.Expect(t, 0, "result", "look").Stdout)
			if len(result) != 3 || result[0] != "node/node-1" || result[1] != "600" {
				t.Fatalf("the step saw %q", result)
			}
			if _, err := os.Stat(result[2]); err == nil {
				t.Errorf("%s outlived the run", result[2])
			}
			m.leaksNothing(t, c, applied.Output())
			if m.calls("named-by-state") != "" {
				t.Error("a program ran because the state named it")
			}
		})
	}
}

// The private endpoint is a port on the bastion's own 127.0.0.1, which is in a
// network namespace.
func testClusterBehindBastion(t *testing.T, k *lab.Kubernetes) {
	l := lab.New(t, lab.Options{Nodes: 1, Isolated: true})
	// Holding the same port here makes sure that nothing else answers on it.
	decoy, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer decoy.Close()
	go func() {
		for conn, err := decoy.Accept(); err == nil; conn, err = decoy.Accept() {
			conn.Close()
		}
	}()
	private, err := l.Bastion.Forward(decoy.Addr().String(), k.Address)
	lab.Must(t, err)
	c := yandexCluster(k, "", "https://"+private)
	operator := func(blocks string) clusterOperator {
		m := newClusterOperator(t, l, c)
		m.Write(t, "terraform.tfstate", clusterState(1, c))
		m.Write(t, "muster.hcl", l.SSHBlock()+"\n"+blocks+readyNodeCheck)
		return m
	}
	bastion := func(more string) string {
		return fmt.Sprintf("bastion {\n  address = %q\n  %s\n}\n", l.Bastion.Address, more)
	}

	lab.Contains(t, operator("").Expect(t, 1, "check").Output(), "cannot reach the API at https://"+private)
	operator(bastion("")).Expect(t, 0, "apply")
	operator(bastion(`mode = "jump"`)).Expect(t, 0, "apply")

	// As after a playbook that builds a cluster, the kubeconfig comes into being on the bastion.
	built := strings.Replace(k.Kubeconfig("{token: "+lab.AdminToken+"}"), k.Address, private, 1)
	lab.Must(t, os.WriteFile(l.Bastion.Path("admin.conf.new"), []byte(built), 0o600))
	m := operator(bastion(`dir = "built"`) + `
kubernetes {
  kubeconfig = "admin.conf"
}
step "build" {
  type    = "bash"
  content = "mv ~/admin.conf.new ~/admin.conf"
}`)
	m.Expect(t, 0, "apply")
	if m.calls(c.plugin) != "" {
		t.Error("the state's cluster was used, and not the kubeconfig")
	}

	// Or it stays on a node, and names an address that only that node has.
	onNode, err := l.Nodes[0].Forward("127.0.0.1:6443", k.Address)
	lab.Must(t, err)
	lab.Must(t, os.WriteFile(l.Nodes[0].Path("k3s.yaml"), []byte(strings.Replace(built, private, onNode, 1)), 0o600))
	m.WriteState(t, l.State())
	m.Write(t, "muster.hcl", l.SSHBlock()+`
bastion {}
kubernetes {
  kubeconfig = "k3s.yaml"
}`+strings.Replace(readyNodeCheck, "{", `{
  hosts = "all:!bastions"`, 1))
	m.Expect(t, 0, "check", "--state-dir", t.TempDir())
}

func testClusterChecksAlone(t *testing.T, k *lab.Kubernetes) {
	c := gkeCluster(k)
	c.plugin = ""
	m := newClusterOperator(t, nil, c)
	m.Write(t, "terraform.tfstate", clusterState(1, c, eksCluster(k)))
	k.Namespace(t, "alone")
	k.Deployment(t, "alone", "web", "")
	k.RollOut(t, "alone", "web", 1)
	configure := func(token, timeout string) {
		m.Write(t, "muster.hcl", fmt.Sprintf(`
kubernetes {
  cluster = %q
  %s
}
check "web" {
  timeout = %q
  kubernetes_health {
    namespace = "alone"
    objects   = ["deployment/web"]
  }
}`, c.address(), token, timeout))
	}
	if _, err := exec.LookPath("gke-gcloud-auth-plugin"); err != nil {
		configure("", "1m")
		lab.Contains(t, m.Expect(t, 1, "check").Output(), "the credential plugin gke-gcloud-auth-plugin is not installed")
	}
	var outputs []string
	configure(`token = env("TOKEN")`, "3s")
	for _, login := range [][2]string{{"CANARY-old", "401 Unauthorized"}, {lab.PowerlessToken, "forbidden"}, {lab.AdminToken, "1/2 ready"}} {
		m.Env = append(m.Env, "TOKEN="+login[0])
		outputs = append(outputs, m.Expect(t, 1, "check").Output())
		lab.Contains(t, outputs[len(outputs)-1], login[1])
	}
	if kubeconfig := m.Expect(t, 0, "render", "--format", "kubeconfig").Stdout; !strings.Contains(kubeconfig, lab.AdminToken) || strings.Count(kubeconfig, "server:") != 1 {
		t.Errorf("the kubeconfig does not follow the kubernetes block:\n%s", kubeconfig)
	}
	failed := m.Expect(t, 1, "apply").Output()
	lab.Contains(t, failed, "deployment/web in alone: 1/2 ready", "Deployment does not have minimum availability.")

	configure(`token = env("TOKEN")`, "1m")
	k.RollOut(t, "alone", "web", 2)
	m.leaksNothing(t, c, append(outputs, failed, m.Expect(t, 0, "apply").Output())...)

	// Nothing has changed in the state, and the check still decides.
	configure(`token = env("TOKEN")`, "1s")
	k.RollOut(t, "alone", "web", 0)
	m.Expect(t, 1, "apply")

	m.Write(t, "terraform.tfstate", clusterState(2, c))
	lab.Contains(t, m.Expect(t, 3, "apply").Output(), "aws_eks_cluster.main")
}

func TestTheTypedKubernetesClientIsNotLinked(t *testing.T) {
	t.Parallel()
	binary, err := lab.BuildMuster()
	lab.Must(t, err)
	content, err := os.ReadFile(binary)
	lab.Must(t, err)
	// Even a stripped binary names its functions, for stack traces.
	for name, want := range map[string]bool{"k8s.io/client-go/rest.": true, "k8s.io/client-go/kubernetes": false, "k8s.io/api/apps/v1.": false} {
		if linked := strings.Contains(string(content), name); linked != want {
			t.Errorf("%s: linked is %v, want %v", name, linked, want)
		}
	}
}

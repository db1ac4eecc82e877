package lab

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

var errNoCluster = errors.New("a Kubernetes node needs root on Linux, with version 2 of control groups")

// clusterPrograms are what test/setup.sh installs for a Cluster.
var clusterPrograms = []string{
	"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl", "containerd", "ctr", "runc", "ip",
}

// Cluster is a real Kubernetes of one node: the API server, the controllers,
// the scheduler, a kubelet and containerd, in namespaces of their own. Each pod
// has its own network, from which it reaches other pods, the API server and the
// hosts given to Reach. There is no DNS, no other Service, and no registry.
// Quotas and scheduling count resources, but no limit is enforced.
type Cluster struct {
	*Kubernetes
	// layers are those of AnsibleImage. ShellImage has all but the last.
	layers     []layer
	namespaces atomic.Int64
}

// NewCluster starts a cluster that ends with the test.
func NewCluster(t testing.TB) *Cluster {
	t.Helper()
	NeedCluster(t)
	c, err := StartCluster()
	Must(t, err)
	t.Cleanup(c.Close)
	return c
}

// NeedCluster ends a test on a machine that lacks what StartCluster needs.
func NeedCluster(t testing.TB) {
	t.Helper()
	NeedRoot(t)
	for _, program := range clusterPrograms {
		Program(t, program)
	}
	if _, err := ownCgroup(); err != nil {
		Unavailable(t, err.Error())
	}
	if _, err := os.Stat(cniPlugins); err != nil {
		Unavailable(t, "the CNI plugins are not installed; test/setup.sh test installs them")
	}
}

// StartCluster returns once pods can run. If the process dies without calling
// Close, the cluster's processes, mounts, control groups and files go with it.
func StartCluster() (_ *Cluster, err error) {
	cgroups, err := ownCgroup()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "cluster")
	if err != nil {
		return nil, err
	}
	owner := &Lab{Dir: dir, cgroup: filepath.Join(cgroups, "muster-"+filepath.Base(dir))}
	c := &Cluster{Kubernetes: &Kubernetes{daemons: newDaemons(owner)}}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	for _, prepare := range []func() error{
		owner.startReaper, c.startNode, c.startAPIServer, c.importImages, c.awaitAPI, c.startControllers, c.awaitNode,
	} {
		if err := prepare(); err != nil {
			return nil, fmt.Errorf("starting the cluster: %w", err)
		}
	}
	return c, nil
}

// Close ends the cluster and its pods, and removes its files.
func (c *Cluster) Close() { c.daemons.machine.lab.Close() }

func (c *Cluster) startAPIServer() (err error) {
	node := c.daemons.machine
	c.Address, err = node.admit(&Host{lab: node.lab}, "127.0.0.1:0", 443)
	if err != nil {
		return err
	}
	if err := c.certify(apiService); err != nil {
		return err
	}
	// The node's network is private, so fixed ports are free and any address is safe.
	// The node is never tainted: on a busy machine it would be, for a late heartbeat.
	return c.startServers("127.0.0.1:2379", "127.0.0.1:2380", "--secure-port=443", "--advertise-address="+apiService,
		"--kubelet-preferred-address-types=InternalIP", "--disable-admission-plugins=TaintNodesByCondition")
}

func (c *Cluster) startControllers() error {
	// The node's script starts the kubelet when it sees the second name.
	written := c.daemons.machine.Path("kubeconfig.new")
	if err := os.WriteFile(written, []byte(c.kubeconfigAt("https://"+apiService, "{token: "+AdminToken+"}")), 0o600); err != nil {
		return err
	}
	if err := os.Rename(written, c.daemons.machine.Path("kubeconfig")); err != nil {
		return err
	}
	flags := []string{"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"}
	return errors.Join(
		c.daemons.start("kube-scheduler", flags...),
		c.daemons.start("kube-controller-manager", append(flags, "--root-ca-file=ca.crt",
			"--flex-volume-plugin-dir=volume-plugins", "--controllers=*,-node-lifecycle-controller")...))
}

func (c *Cluster) awaitNode() error {
	return c.daemons.await("the node to be ready", func() bool {
		node, _ := c.Get("/api/v1/nodes/" + nodeName)
		return strings.Contains(node, `"KubeletReady"`) && c.admitsPods("default")
	})
}

// admitsPods reports whether the controllers have given a namespace what its pods mount.
func (c *Cluster) admitsPods(namespace string) bool {
	path := "/api/v1/namespaces/" + namespace
	return c.Has(path+"/serviceaccounts/default") && c.Has(path+"/configmaps/kube-root-ca.crt")
}

// Reach lets pods dial those hosts' sshd, at the address and port that the test
// uses, until the hosts' lab closes.
func (c *Cluster) Reach(hosts ...*Host) error {
	for _, host := range hosts {
		node := &Host{lab: host.lab, namespace: c.daemons.machine.namespace}
		if _, err := host.admit(node, host.Endpoint(), host.lab.Port); err != nil {
			return err
		}
	}
	return nil
}

// TryKubectl runs kubectl as the administrator, and returns its standard output.
func (c *Cluster) TryKubectl(input string, args ...string) (string, error) {
	return c.daemons.run(input, "kubectl", append([]string{"--kubeconfig=kubeconfig"}, args...)...)
}

// Kubectl is TryKubectl with no input, and ends the test on an error.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	output, err := c.TryKubectl("", args...)
	Must(t, err)
	return output
}

// Apply applies manifests in a namespace.
func (c *Cluster) Apply(t testing.TB, namespace, manifests string) {
	t.Helper()
	_, err := c.TryKubectl(manifests, "apply", "--namespace", namespace, "--filename=-")
	Must(t, err)
}

// AddRestricted makes a namespace that enforces the restricted pod security
// level, and returns its name.
func (c *Cluster) AddRestricted() (string, error) {
	name := "restricted-" + strconv.FormatInt(c.namespaces.Add(1), 10)
	manifest := fmt.Sprintf("metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}", name)
	if _, err := c.send(http.MethodPost, "/api/v1/namespaces", "application/yaml", manifest); err != nil {
		return "", err
	}
	return name, c.daemons.await("the namespace to admit pods", func() bool { return c.admitsPods(name) })
}

// Restricted is AddRestricted for a test, with which the namespace's pods end.
// If the test fails, the namespace's events are shown.
func (c *Cluster) Restricted(t testing.TB) string {
	t.Helper()
	name, err := c.AddRestricted()
	Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			events, _ := c.TryKubectl("", "get", "pods,events", "--namespace", name)
			t.Log(events)
		}
		if _, err := c.send(http.MethodDelete, "/api/v1/namespaces/"+name, "", ""); err != nil {
			t.Error(err)
		}
	})
	return name
}

// Volume gives a claim, which need not exist yet, an empty folder on the node.
func (c *Cluster) Volume(t testing.TB, namespace, claim string) {
	t.Helper()
	dir, err := os.MkdirTemp(c.daemons.machine.Home, "volume")
	Must(t, err)
	c.Create(t, "/api/v1/persistentvolumes", fmt.Sprintf(`
metadata: {name: %s}
spec:
  local: {path: %q}
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: %s, name: %s}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}`,
		filepath.Base(dir), dir, namespace, claim))
}

// AccountKubeconfig logs in with a token of a service account, which must exist.
func (c *Cluster) AccountKubeconfig(t testing.TB, namespace, account string) string {
	t.Helper()
	token := c.Kubectl(t, "create", "token", account, "--namespace", namespace)
	return c.Kubeconfig("{token: " + strings.TrimSpace(token) + "}")
}

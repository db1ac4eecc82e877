package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// runnerRig is a pipeline with the runner "pool", in a restricted namespace of its own,
// where muster has the Role that is shipped and no more.
type runnerRig struct {
	*lab.Muster
	t         *testing.T
	cluster   *lab.Cluster
	lab       *lab.Lab
	namespace string
	// runner has the arguments of the runner block that a test may change.
	runner string
}

// newRunnerRig has only the lab's nodes in its state, and its pods reach them directly.
func newRunnerRig(t *testing.T, nodes int) *runnerRig {
	r := newRunnerRigIn(t, lab.New(t, lab.Options{Nodes: nodes}))
	state := r.lab.State()
	state.Machines = state.Machines[1:]
	r.WriteState(t, state)
	lab.Must(t, r.cluster.Reach(r.lab.Nodes...))
	return r
}

func newRunnerRigIn(t *testing.T, l *lab.Lab) *runnerRig {
	c := shared(t)
	r := &runnerRig{Muster: lab.NewMuster(t, l), t: t, cluster: c, lab: l, namespace: c.Restricted(t), runner: fmt.Sprintf("image = %q", lab.AnsibleImage)}
	role, err := os.ReadFile(filepath.Join(lab.Root(), "systemd", "kubernetes", "runner-role.yaml"))
	lab.Must(t, err)
	c.Apply(t, r.namespace, string(role)+fmt.Sprintf(`---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: muster}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-runner}
subjects: [{kind: ServiceAccount, name: muster, namespace: %s}]
`, r.namespace))
	r.Write(t, "kubeconfig", c.AccountKubeconfig(t, r.namespace, "muster"))
	r.Write(t, "project/ansible.cfg", "[defaults]\ninterpreter_python = /usr/bin/python3\nremote_tmp = "+filepath.Join(l.Dir, "ansible-tmp")+"\n")
	r.awaitPermission("yes", "list", "pods")
	return r
}

// awaitPermission is needed because the API learns of a change to a Role a moment late.
func (r *runnerRig) awaitPermission(answer, verb, resource string) {
	lab.Eventually(r.t, "the Role to take effect", func() bool {
		_, err := r.cluster.TryKubectl("", "auth", "can-i", verb, resource, "--namespace", r.namespace, "--as", "system:serviceaccount:"+r.namespace+":muster")
		return (err == nil) == (answer == "yes")
	})
}

func (r *runnerRig) configure(blocks ...string) {
	runner := fmt.Sprintf("runner \"pool\" {\nkubeconfig = \"kubeconfig\"\nnamespace = %q\n%s\n}", r.namespace, r.runner)
	r.Write(r.t, "muster.hcl", strings.Join(append(blocks, runner, r.lab.SSHBlock()), "\n"))
}

// play writes a playbook of one play, and gives the step that runs it on the runner.
func (r *runnerRig) play(name, hosts, tasks, more string) string {
	r.Write(r.t, "project/"+name+".yml", "- hosts: "+hosts+"\n  gather_facts: false\n  tasks:\n"+tasks)
	return fmt.Sprintf("step %[1]q {\ntype = \"ansible\"\nupload = \"project\"\nplaybook = \"%[1]s.yml\"\nrunner = \"pool\"\n%[2]s\n}\n", name, more)
}

// These tasks need no Python on a host. With stall, a host waits for as long as its home has that file.
const (
	countTask = "    - {name: Count, raw: 'echo ran >>~/count; [ ! -e ~/fail ]'}\n"
	stallTask = "    - {name: Stall, raw: 'echo >~/stalled; while [ -e ~/stall ]; do sleep 0.2; done'}\n"
)

func (r *runnerRig) touch(name string, hosts ...*lab.Host) {
	for _, host := range hosts {
		lab.Must(r.t, os.WriteFile(host.Path(name), nil, 0o600))
	}
}

func (r *runnerRig) clear(name string, hosts ...*lab.Host) {
	for _, host := range hosts {
		lab.Must(r.t, os.Remove(host.Path(name)))
	}
}

func (r *runnerRig) awaitStalled(hosts ...*lab.Host) {
	r.t.Helper()
	for _, host := range hosts {
		lab.Eventually(r.t, host.Name+" to stall", func() bool { return host.Read("stalled") != "" })
	}
}

// wantCounts takes one digit for each node: how often the count task has run there.
func (r *runnerRig) wantCounts(want string) {
	r.t.Helper()
	var got string
	for _, node := range r.lab.Nodes {
		got += fmt.Sprint(strings.Count(node.Read("count"), "ran"))
	}
	if got != want {
		r.t.Errorf("the nodes were configured %s times, want %s", got, want)
	}
}

// list is the JSON of the namespace's objects of a kind.
func (r *runnerRig) list(kind string) string {
	r.t.Helper()
	group := map[bool]string{false: "/api/v1", true: "/apis/batch/v1"}[kind == "jobs"]
	text, err := r.cluster.Get(group + "/namespaces/" + r.namespace + "/" + kind)
	lab.Must(r.t, err)
	return text
}

func (r *runnerRig) names(kind string) (names []string) {
	r.t.Helper()
	var list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	lab.Must(r.t, json.Unmarshal([]byte(r.list(kind)), &list))
	for _, item := range list.Items {
		if item.Metadata.Name != "kube-root-ca.crt" {
			names = append(names, item.Metadata.Name)
		}
	}
	return names
}

func (r *runnerRig) wantNothingLeft() {
	r.t.Helper()
	for _, kind := range []string{"jobs", "pods", "secrets", "configmaps"} {
		if left := r.names(kind); len(left) > 0 {
			r.t.Errorf("the %s %v are left", kind, left)
		}
	}
}

func (r *runnerRig) status() agent.Status {
	r.t.Helper()
	var document struct{ Pipelines []agent.Status }
	ran, err := r.Run("status", "--json")
	lab.Must(r.t, err)
	lab.Must(r.t, json.Unmarshal([]byte(ran.Stdout), &document))
	return document.Pipelines[0]
}

// hostsThat names those of the last run's first step that had the result.
func (r *runnerRig) hostsThat(result string) (names []string) {
	for _, host := range r.status().LastRun.Steps[0].Hosts {
		if host.Result == result {
			names = append(names, host.Name)
		}
	}
	return names
}

// wantCode ends the test unless a muster in the background exits so.
func (r *runnerRig) wantCode(process *lab.Process, code int) lab.Ran {
	r.t.Helper()
	ran := process.Wait()
	if ran.Code != code {
		r.t.Fatalf("exit code %d, want %d", ran.Code, code)
	}
	return ran
}

// left reads a file of the pipeline's folder, which is Ansible's inventory_dir.
func (r *runnerRig) left(pattern string) (contents []string) {
	names, _ := filepath.Glob(r.Path(".muster/muster/default/" + pattern))
	for _, name := range names {
		content, _ := os.ReadFile(name)
		contents = append(contents, string(content))
	}
	return contents
}

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/test/lab"
)

// openStackState has the lab's bastion, its first node as the master, and those workers.
func openStackState(t *testing.T, l *lab.Lab, serial int, workers ...*lab.Host) string {
	type object = map[string]any
	instances := func(name, groups string, hosts ...*lab.Host) object {
		var list []object
		for _, host := range hosts {
			list = append(list, object{"index_key": host.Name, "attributes": object{
				"id": "uuid-" + host.Name, "name": "k8s-" + host.Name, "access_ip_v4": host.Address,
				"metadata": object{"kubespray_groups": groups}, "network": []object{{"fixed_ip_v4": host.Address}},
			}})
		}
		return object{"mode": "managed", "type": "openstack_compute_instance_v2", "name": name, "instances": list}
	}
	text, err := json.Marshal(object{
		"version": 4, "terraform_version": "1.11.4", "serial": serial, "lineage": "kubespray",
		"outputs": object{"ssh_user": object{"value": l.User, "type": "string"}},
		"resources": []object{
			instances("bastion", "bastion", l.Bastion),
			instances("k8s_master", "etcd,kube_control_plane,k8s_cluster", l.Nodes[0]),
			instances("k8s_node", "kube_node,k8s_cluster", workers...),
		},
	})
	lab.Must(t, err)
	return string(text)
}

func TestKubesprayOnOpenStackExample(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 4, BastionWithoutKey: true})
	master := l.Nodes[0]
	first := l.Nodes[1]
	second := l.Nodes[2]
	added := l.Nodes[3]
	m := lab.NewMuster(t, l)
	m.Env = append(m.Env, "KUBESPRAY_VAULT_PASSWORD=example")
	lab.Must(t, os.CopyFS(m.Dir, os.DirFS(filepath.Join(lab.Root(), "docs/examples/kubespray-openstack"))))

	// What the example's README has the operator set up.
	lab.Must(t, os.CopyFS(l.Bastion.Path("kubespray"), os.DirFS("testdata/kubespray")))
	lab.Must(t, os.MkdirAll(l.Bastion.Path("kubespray-venv/bin"), 0o755))
	lab.Must(t, os.Symlink(lab.Program(t, "ansible/bin/ansible-playbook"), l.Bastion.Path("kubespray-venv/bin/ansible-playbook")))
	lab.Must(t, os.Mkdir(l.Home+"/.ssh", 0o700))
	lab.Must(t, os.Symlink(l.KeyFile, l.Home+"/.ssh/kubespray"))
	lab.Must(t, os.WriteFile(l.Home+"/.ssh/config", fmt.Appendf(nil, "Host *\n  Port %d\n", l.Port), 0o600))

	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	t.Cleanup(api.Close)
	_, err := master.Forward(master.Address+":6443", api.Listener.Addr().String())
	lab.Must(t, err)
	for _, worker := range l.Nodes[1:] {
		answerHTTP(t, worker, worker.Address+":10250", func() int { return http.StatusOK })
	}

	m.Write(t, "terraform/terraform.tfstate", openStackState(t, l, 1, first, second))
	m.Expect(t, 0, "apply")
	m.Write(t, "terraform/terraform.tfstate", openStackState(t, l, 2, first, second, added))
	m.Expect(t, 0, "apply")

	m.Expect(t, 0, "drain", "k8s-"+first.Name)
	first.PowerOff()
	m.Write(t, "terraform/terraform.tfstate", openStackState(t, l, 3, second, added))
	m.Expect(t, 0, "apply")

	// This one dies undrained.
	second.PowerOff()
	m.Write(t, "terraform/terraform.tfstate", openStackState(t, l, 4, added))
	m.Expect(t, 0, "apply")

	for host, want := range map[*lab.Host]string{
		master: "install\nfacts\ndelete-k8s-node2\ndelete-k8s-node3\n",
		first:  "install\nreset\n",
		second: "install\n",
		added:  "scale\n",
	} {
		if got := host.Read("visits"); got != want {
			t.Errorf("%s saw %q, want %q", host.Name, got, want)
		}
	}
}

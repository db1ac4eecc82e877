package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func vkcsState(t *testing.T, user, key, fixed, floating string) string {
	type object = map[string]any
	resource := func(kind string, attributes object) object {
		return object{"mode": "managed", "type": kind, "name": "grafana", "instances": []object{{"attributes": attributes}}}
	}
	text, err := json.Marshal(object{
		"version": 4, "terraform_version": "1.11.4", "serial": 1, "lineage": "vkcs",
		"outputs": object{
			"ssh_user":    object{"value": user, "type": "string"},
			"private_key": object{"value": key, "type": "string", "sensitive": true},
		},
		"resources": []object{
			resource("vkcs_compute_instance", object{"id": "uuid-1", "name": "dashboards", "access_ip_v4": fixed, "network": []object{{"fixed_ip_v4": fixed}}}),
			resource("vkcs_networking_floatingip", object{"id": "uuid-2", "address": floating}),
			resource("vkcs_compute_floatingip_associate", object{"instance_id": "uuid-1", "floating_ip": floating}),
		},
	})
	lab.Must(t, err)
	return string(text)
}

func TestGrafanaOnVKCloudExample(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 1})
	// sshd answers only at the floating address.
	machine := l.Nodes[0]
	fixed := l.Bastion.Address
	l.Bastion.Stop()
	key, err := os.ReadFile(l.KeyFile)
	lab.Must(t, err)
	m := lab.NewMuster(t, l)
	lab.Must(t, os.CopyFS(m.Dir, os.DirFS(filepath.Join(lab.Root(), "docs/examples/vkcs-grafana"))))
	m.Write(t, "terraform/terraform.tfstate", vkcsState(t, l.User, string(key), fixed, machine.Address))
	lab.Must(t, os.Mkdir(l.Home+"/.ssh", 0o700))
	lab.Must(t, os.WriteFile(l.Home+"/.ssh/config", fmt.Appendf(nil, "Host *\n  Port %d\n", l.Port), 0o600))
	// Ansible would look ~ up by the user's name, and find the real home.
	playbook, err := os.ReadFile(m.Path("playbook/site.yml"))
	lab.Must(t, err)
	m.Write(t, "playbook/site.yml", strings.ReplaceAll(string(playbook), `"~`, `"`+machine.Home))

	applied := m.Expect(t, 0, "apply")
	password := strings.TrimSpace(m.Expect(t, 0, "result", "password").Stdout)
	for try, want := range map[string]int{password: http.StatusOK, "admin": http.StatusUnauthorized} {
		response, err := (&http.Client{Transport: &http.Transport{}}).Get("http://admin:" + try + "@" + fixed + ":3000/api/user")
		lab.Must(t, err)
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("the password %q gets %s", try, response.Status)
		}
	}
	m.Expect(t, 0, "check")

	if len(password) != 32 || strings.Contains(applied.Output()+m.Expect(t, 0, "logs").Output(), password) {
		t.Errorf("the password %q is wrong or was shown", password)
	}
	keyLine := strings.Split(string(key), "\n")[3]
	if found := filesHolding(keyLine, m.Path(".muster"), machine.Home); len(found) > 0 {
		t.Errorf("the key is left in %q", found)
	}
	if found := filesHolding(password, m.Path(".muster"), machine.Path(".muster")); len(found) != 1 {
		t.Errorf("the password is in %q, and belongs in one store", found)
	}
}

package varsdir_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/test/lab"
)

func TestConnectionVariablesFollowAnsiblesPrecedence(t *testing.T) {
	if testing.Short() {
		t.Skip("needs Ansible")
	}
	dir := t.TempDir()
	user := func(name string) inventory.Vars { return inventory.Vars{"ansible_user": name} }
	inv := &inventory.Inventory{Groups: []*inventory.Group{
		{Name: "all", Vars: user("all")},
		{Name: "z_parent", Hosts: []string{"h1"}, Children: []string{"child"}, Vars: user("parent")},
		{Name: "child", Hosts: []string{"h2"}, Vars: user("child")},
		{Name: "b", Hosts: []string{"h3", "h4"}, Vars: user("b")},
		{Name: "a", Hosts: []string{"h3", "h5"}, Vars: user("a")},
		{Name: "a_first", Hosts: []string{"h4"}, Vars: inventory.Vars{"ansible_user": "first", "ansible_group_priority": json.Number("5")}},
		{Name: "filed", Hosts: []string{"h5", "h6", "h7"}},
		{Name: "twice", Hosts: []string{"h8"}},
	}}
	for _, name := range []string{"h0", "h1", "h2", "h3", "h4", "h5", "h6", "h7", "h8"} {
		inv.Hosts = append(inv.Hosts, &inventory.Host{Key: name, Name: name})
	}
	inv.Hosts[6].Vars = user("own")
	inv.Hosts[7].Vars = user("own")
	file, err := os.Create(filepath.Join(dir, "hosts.ini"))
	lab.Must(t, err)
	defer file.Close()
	lab.Must(t, format.INI(file, inv))
	for name, text := range map[string]string{
		"group_vars/filed/1.yml": "ansible_user: early", "group_vars/filed/2": "ansible_user: late",
		"group_vars/twice.yml": "ansible_user: first", "group_vars/twice.json": `{"ansible_user": "unread"}`,
		"group_vars/ungrouped": "ansible_user: loner", "group_vars/filed/.old/4.yml": "ansible_user: hidden",
		"group_vars/filed/3.bak": "ansible_user: ignored", "host_vars/h7.json": `{"ansible_user": "file"}`,
	} {
		lab.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		lab.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}

	list := exec.Command(lab.Program(t, "ansible-inventory"), "-i", file.Name(), "--list")
	list.Env = lab.Env(dir)
	output, err := list.Output()
	lab.Must(t, err)
	var listed struct {
		Meta struct{ Hostvars map[string]map[string]any } `json:"_meta"`
	}
	lab.Must(t, json.Unmarshal(output, &listed))

	resolver := inventory.NewResolver(inv, varsdir.Read(dir))
	for _, host := range inv.Hosts {
		want := listed.Meta.Hostvars[host.Name]["ansible_user"]
		if got := resolver.Connection(host).User; got != want {
			t.Errorf("%s has the user %q, and for Ansible %q", host.Name, got, want)
		}
		if got := resolver.Settings(host)["ansible_user"].Value; got != want {
			t.Errorf("among all its variables %s has the user %q, and for Ansible %q", host.Name, got, want)
		}
	}
}

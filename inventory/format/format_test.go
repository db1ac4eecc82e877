package format_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/test/lab"
)

func TestINIIsTidy(t *testing.T) {
	inv := &inventory.Inventory{
		Hosts: []*inventory.Host{
			{Name: "m1", Address: "192.0.2.1", Vars: inventory.Vars{"zone": "eu-1a", "labels": map[string]any{"region": "infra"}}},
			{Name: "n1", Address: "192.0.2.2", Vars: inventory.Vars{"ansible_host": inventory.Secret{Value: "192.0.2.3"}}},
		},
		Groups: []*inventory.Group{
			{Name: "cluster", Children: []string{"masters", "nodes"}, Vars: inventory.Vars{"release": "3.10", "become": true}},
			{Name: "masters", Hosts: []string{"m1"}},
			{Name: "nodes", Hosts: []string{"m1", "n1"}},
			{Name: "all", Vars: inventory.Vars{"ansible_port": json.Number("22")}},
		},
	}
	const want = `[all]
m1 ansible_host=192.0.2.1 labels='{"region": "infra"}' zone=eu-1a
n1 ansible_host=192.0.2.3

[all:vars]
ansible_port=22

[masters]
m1

[nodes]
m1
n1

[cluster:children]
masters
nodes

[cluster:vars]
become=True
release="3.10"
`
	if got := encoded(t, "ini", inv); got != want {
		t.Errorf("got\n%s", got)
	}
	for name, want := range map[string]string{"n1": `{"ansible_host": "192.0.2.3"}`, "unknown": "{}"} {
		var got strings.Builder
		if err := format.HostJSON(&got, inv, name); err != nil || got.String() != want+"\n" {
			t.Errorf("HostJSON(%s) = %q, %v", name, &got, err)
		}
	}
}

func TestNothingIsWrittenOfAnInvalidInventory(t *testing.T) {
	inv := large(5000)
	inv.Hosts[len(inv.Hosts)-1].Address = "-oProxyCommand=id"
	for _, name := range format.Names() {
		var written strings.Builder
		if err := format.Write(&written, name, inv); err == nil || written.Len() > 0 {
			t.Errorf("%s: wrote %d bytes, error %v", name, written.Len(), err)
		}
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	for _, name := range []string{"ini", "yaml", "json", "ssh-config"} {
		if err := format.Write(writer, name, large(5000)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLooseGroupNames(t *testing.T) {
	inv := &inventory.Inventory{LooseGroupNames: true, Groups: []*inventory.Group{{Name: `team_"a" b:c`}}}
	if groups := decode[map[string]any](t, []byte(encoded(t, "json", inv))); groups[inv.Groups[0].Name] == nil {
		t.Errorf("got %v", groups)
	}
	if err := format.INI(io.Discard, inv); err == nil || !strings.Contains(err.Error(), "use the json or yaml format") {
		t.Errorf("got %v", err)
	}
}

// ssh -G prints the settings that it would use, and connects to nothing.
func TestSSHReadsTheConfig(t *testing.T) {
	listed := &inventory.Jump{Name: "gate", Address: "192.0.2.1", User: "jumper"}
	inv := &inventory.Inventory{
		Hosts: []*inventory.Host{
			{Name: "gate", Address: "192.0.2.1", Vars: inventory.Vars{"ansible_user": "jumper"}},
			{Name: "deep", Address: "192.0.2.2", Jump: listed},
			{Name: "own", Address: "2001:db8::3", Jump: &inventory.Jump{Address: "2001:db8::1", Port: 2200},
				Vars: inventory.Vars{"ansible_port": json.Number("2222"), "ansible_ssh_private_key_file": "/keys/a b"}},
			{Name: "windows", Address: "192.0.2.4", Vars: inventory.Vars{"ansible_connection": "winrm"}},
		},
		Groups: []*inventory.Group{
			{Name: "child", Hosts: []string{"deep"}, Vars: inventory.Vars{"ansible_user": "from-child"}},
			{Name: "parent", Hosts: []string{"own", "gate"}, Children: []string{"child"}, Vars: inventory.Vars{"ansible_user": "from-parent"}},
		},
	}
	var text strings.Builder
	if err := format.SSHConfigWith(&text, inv, format.SSHOptions{User: "usual", Port: 2022, KeyFile: "/keys/usual", KnownHosts: "/known"}); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	writeFile(t, dir, "config", text.String(), 0o600)
	for host, want := range map[string][]string{
		"gate":        {"hostname 192.0.2.1", "user jumper", "port 2022", "identityfile /keys/usual", "userknownhostsfile /known"},
		"deep":        {"hostname 192.0.2.2", "user from-child", "proxyjump gate"},
		"own":         {"hostname 2001:db8::3", "user from-parent", "port 2222", "identityfile /keys/a b", "proxyjump [2001:db8::1]:2200"},
		"2001:db8::1": {"user usual", "identityfile /keys/usual"},
		"windows":     {"hostname windows"},
	} {
		command := exec.Command(lab.Program(t, "ssh"), "-G", "-F", filepath.Join(dir, "config"), host)
		command.Env = lab.Env(dir)
		output, err := command.CombinedOutput()
		for _, setting := range want {
			if err != nil || !strings.Contains("\n"+string(output), "\n"+setting+"\n") {
				t.Errorf("%s lacks %q (%v) with\n%s", host, setting, err, &text)
			}
		}
	}

	for name, value := range map[string]string{
		"ansible_user":                 "a $(id)",
		"ansible_port":                 "22\nProxyCommand id",
		"ansible_ssh_private_key_file": "k\nProxyCommand id",
	} {
		inv.Hosts[1].Vars = inventory.Vars{name: value}
		if err := format.SSHConfig(io.Discard, inv); err == nil || !strings.Contains(err.Error(), `host "deep"`) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func large(hosts int) *inventory.Inventory {
	nodes := &inventory.Group{Name: "nodes"}
	inv := &inventory.Inventory{Groups: []*inventory.Group{nodes}}
	for i := range hosts {
		address := fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)
		host := &inventory.Host{Name: fmt.Sprint("node-", i), Address: address, Vars: inventory.Vars{
			"openshift_ip": address, "labels": map[string]any{"region": "primary", "zone": "east"},
		}}
		inv.Hosts, nodes.Hosts = append(inv.Hosts, host), append(nodes.Hosts, host.Name)
	}
	return inv
}

func BenchmarkWrite10000Hosts(b *testing.B) {
	inv := large(10_000)
	for _, name := range []string{"ini", "yaml", "json", "ssh-config"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := format.Write(io.Discard, name, inv); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

package inventory_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
)

func TestValidateRefuses(t *testing.T) {
	type parts struct {
		inv          *inventory.Inventory
		host         *inventory.Host
		group, child *inventory.Group
	}
	valid := func() parts {
		p := parts{
			host:  &inventory.Host{Name: "web-1", Resource: "aws_instance.web", Address: "192.0.2.1", Vars: inventory.Vars{"openshift-ip": nil}},
			group: &inventory.Group{Name: "web", Hosts: []string{"web-1"}, Children: []string{"kube-node"}},
			child: &inventory.Group{Name: "kube-node"},
		}
		box := &inventory.Host{Name: "box", Resource: "lxd_instance.box", Address: "remote:box", Vars: inventory.Vars{"ansible_connection": "community.general.lxd"}}
		p.inv = &inventory.Inventory{Hosts: []*inventory.Host{box, p.host}, Groups: []*inventory.Group{p.group, p.child}}
		return p
	}
	if err := valid().inv.Validate(); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(parts){
		`host "a\n[all:vars]" (aws_instance.web): a name is`: func(p parts) { p.host.Name = "a\n[all:vars]" },
		"keeps that name for a group":                        func(p parts) { p.host.Name = "all" },
		"lxd_instance.box has the same name":                 func(p parts) { p.host.Name = "box" },
		"its address is neither":                             func(p parts) { p.host.Address = "-oProxyCommand=SECRET" },
		"ansible_host is neither":                            func(p parts) { p.host.Vars["ansible_host"] = inventory.Secret{Value: "-oSECRET"} },
		"ansible_user starts with '-'":                       func(p parts) { p.group.Vars = inventory.Vars{"ansible_user": "-oSECRET"} },
		"its bastion":                                        func(p parts) { p.host.Jump = &inventory.Jump{Address: "a", User: "$(id)"} },
		`"a=b" cannot be a variable's name`:                  func(p parts) { p.host.Vars["a=b"], p.host.Vars["z z"] = "SECRET", "SECRET" },
		"v holds the key __ansible_unsafe":                   func(p parts) { p.host.Vars["v"] = []any{map[string]any{"__ansible_unsafe": "SECRET"}} },
		"v holds bytes that are not UTF-8":                   func(p parts) { p.host.Vars["v"] = "SECRET\xff" },
		"v holds a number":                                   func(p parts) { p.host.Vars["v"] = json.Number("1 x=1") },
		"v holds a float64":                                  func(p parts) { p.host.Vars["v"] = 1.5 },
		"v is nested more than":                              func(p parts) { p.host.Vars["v"] = p.host.Vars },
		`such as "a_b"`:                                      func(p parts) { p.group.Name = "a b" },
		`group "{{ x }}"`:                                    func(p parts) { p.group.Name, p.inv.LooseGroupNames = "{{ x }}", true },
		"keep that name for host variables":                  func(p parts) { p.group.Name = "_meta" },
		"Ansible chooses the members":                        func(p parts) { p.group.Name = "ungrouped" },
		"declared twice":                                     func(p parts) { p.group.Name = "kube-node" },
		`member "gone" is not a host`:                        func(p parts) { p.child.Hosts = []string{"gone"} },
		`lists the host "box" twice`:                         func(p parts) { p.child.Hosts = []string{"box", "box"} },
		`child "gone" is not a group`:                        func(p parts) { p.child.Children = []string{"gone"} },
		`"all" cannot be a child`:                            func(p parts) { p.child.Children = []string{"all"} },
		"web -> kube-node -> web":                            func(p parts) { p.child.Children = []string{"web"} },
	} {
		p := valid()
		spoil(p)
		if err := p.inv.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestHostNames(t *testing.T) {
	for _, name := range []string{"web-1.example.test", "_a", "007", "192.0.2.1", "2001:db8::1"} {
		if !inventory.ValidHostName(name) {
			t.Errorf("%q is refused", name)
		}
	}
	for _, name := range []string{"", "-a", ".a", "a b", "a#b", "web:22", "w[01:02]", "[::1]", "2001:db8::", "fe80::1%h", "é", "a`", "a@b", "ungrouped", strings.Repeat("a", 254)} {
		if inventory.ValidHostName(name) {
			t.Errorf("%q is accepted", name)
		}
	}
}

func TestGroupNameNormalises(t *testing.T) {
	for text, want := range map[string]string{"OSEv3": "OSEv3", "db-master": "db_master", "1a.b": "_1a_b", "é\n": "__"} {
		if got := inventory.GroupName(text); got != want || !inventory.ValidGroupName(got) {
			t.Errorf("GroupName(%q) = %q, want %q", text, got, want)
		}
	}
}

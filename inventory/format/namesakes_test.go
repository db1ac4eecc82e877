package format_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
)

// namesakes has hosts with a group's name: its only member, one of two, and no member.
func namesakes(prefix string) *inventory.Inventory {
	inv := &inventory.Inventory{}
	for _, name := range []string{"only", "shared", "apart", "implied"} {
		inv.Hosts = append(inv.Hosts, &inventory.Host{Name: prefix + name, Address: name + ".test", Vars: inventory.Vars{"mine": name}})
	}
	inv.Hosts = append(inv.Hosts, &inventory.Host{Name: prefix + "other"})
	inv.Groups = []*inventory.Group{
		{Name: prefix + "only", Hosts: []string{prefix + "only"}},
		{Name: prefix + "shared", Hosts: []string{prefix + "shared", prefix + "other"}},
		{Name: prefix + "apart", Hosts: []string{prefix + "other"}},
		{Name: prefix + "implied", Hosts: []string{prefix + "implied"}, Implied: true},
	}
	if prefix == "rival_" {
		inv.Groups = append(inv.Groups, &inventory.Group{Name: "z", Hosts: []string{prefix + "only"}, Vars: inventory.Vars{"mine": "the group's"}})
	}
	return inv
}

func TestAHostWithItsGroupsNameKeepsItsVariablesToItself(t *testing.T) {
	patterns := []string{"ini_shared", "ini_shared[0:]", "all:&ini_shared", "ini_*:!ini_shared", "ini_apart"}
	play := func(hosts, message string) string {
		return "- hosts: '" + hosts + "'\n  gather_facts: false\n  connection: local\n  tasks:\n  - debug: {msg: \"REPORT " + message + ".\"}\n"
	}
	playbook := play("all", "{{ inventory_hostname }} {{ hostvars[inventory_hostname].ansible_host | default('-') }} {{ mine | default('-') }}")
	var want []string
	for _, prefix := range []string{"ini_", "yaml_", "json_", "rival_"} {
		for _, name := range []string{"only", "shared", "apart", "implied"} {
			want = append(want, prefix+name+" "+name+".test "+name)
		}
		want = append(want, prefix+"other - -")
	}
	for _, text := range patterns {
		playbook += play(text, text+" {{ inventory_hostname }}")
		pattern, err := inventory.ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, host := range pattern.Select(namesakes("ini_")) {
			want = append(want, text+" "+host.Name)
		}
	}
	slices.Sort(want)

	onEachAnsible(t, "ansible-playbook", func(t *testing.T, dir string, run func(...string) []byte) {
		writeFile(t, dir, "hosts.ini", encoded(t, "ini", namesakes("ini_")), 0o600)
		writeFile(t, dir, "hosts.yml", encoded(t, "yaml", namesakes("yaml_")), 0o600)
		for _, name := range []string{"json", "rival"} {
			writeFile(t, dir, name+".out", encoded(t, "json", namesakes(name+"_")), 0o600)
			writeFile(t, dir, name, "#!/bin/sh\ncat "+name+".out\n", 0o700)
		}
		writeFile(t, dir, "play.yml", playbook, 0o600)
		var got []string
		output := run("-i", "hosts.ini", "-i", "hosts.yml", "-i", "json", "-i", "rival", "play.yml")
		for _, match := range regexp.MustCompile(`REPORT (.*)\."`).FindAllSubmatch(output, -1) {
			got = append(got, string(match[1]))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

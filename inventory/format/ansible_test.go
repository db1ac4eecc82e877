package format_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/test/lab"
)

// onEachAnsible runs a test with Debian's ansible-core and with conda-forge's.
func onEachAnsible(t *testing.T, program string, test func(t *testing.T, dir string, run func(args ...string) []byte)) {
	t.Parallel()
	for name, folder := range map[string]string{"system": "", "newest": "ansible/bin/"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, dir := lab.Program(t, folder+program), t.TempDir()
			test(t, dir, func(args ...string) []byte {
				t.Helper()
				var stderr bytes.Buffer
				command := exec.CommandContext(t.Context(), path, args...)
				command.Dir, command.Stderr = dir, &stderr
				command.Env = append(lab.Env(dir), "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1")
				stdout, err := command.Output()
				if err != nil {
					t.Fatalf("%s: %v\n%s\n%s", program, err, &stderr, stdout)
				}
				return stdout
			})
		})
	}
}

func writeFile(t *testing.T, dir, name, content string, mode os.FileMode) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), mode); err != nil {
		t.Fatal(err)
	}
}

func encoded(t testing.TB, name string, inv *inventory.Inventory) string {
	t.Helper()
	var text strings.Builder
	if err := format.Write(&text, name, inv); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// Only a play proves that text stays literal: ansible-inventory evaluates nothing.
func TestValuesArriveInAPlay(t *testing.T) {
	values := awkwardValues(t)
	maps.Copy(values, randomValues(1, 300))
	values["long_key"] = map[string]any{strings.Repeat("k", 1100): "v"}
	values["bare_exponent"] = json.Number("1E5")
	values["runs_nothing"] = "{{ lookup('pipe', 'touch ran') }}"
	values["on_purpose"] = []any{inventory.Jinja("{{ 'a' ~ 'b' }}"), "{{ 'a' ~ 'b' }}"}
	want := maps.Clone(values)
	want["on_purpose"] = []any{"ab", "{{ 'a' ~ 'b' }}"}
	names := slices.Sorted(maps.Keys(values))

	extra := inventory.Vars{}
	for name, value := range values {
		extra["extra_"+name] = value
	}
	extraFile, err := format.ExtraVars(extra)
	if err != nil {
		t.Fatal(err)
	}
	report := func(hosts, label, expression string) string {
		return fmt.Sprintf("- hosts: %s\n  gather_facts: false\n  connection: local\n  tasks:\n  - debug:\n"+
			"      msg: \"REPORT {{ %s }} {{ %s | to_json | b64encode }}\"\n", hosts, label, expression)
	}
	playbook := report("'*_own:*_inherits'", "inventory_hostname", "["+strings.Join(names, ", ")+"]") +
		report("ini_alone", "'extra'", "[extra_"+strings.Join(names, ", extra_")+"]") +
		report("ini_alone", "'groups'", "groups") +
		report("'*_n2:*_n10'", "inventory_hostname", "[hostvars[inventory_hostname].ansible_host]")

	onEachAnsible(t, "ansible-playbook", func(t *testing.T, dir string, run func(...string) []byte) {
		writeFile(t, dir, "hosts.ini", encoded(t, "ini", fleet("ini_", values)), 0o600)
		writeFile(t, dir, "hosts.yml", encoded(t, "yaml", fleet("yaml_", values)), 0o600)
		writeFile(t, dir, "list.json", encoded(t, "json", fleet("json_", values)), 0o600)
		writeFile(t, dir, "script", "#!/bin/sh\necho \"$@\" >>calls\ncat list.json\n", 0o700)
		writeFile(t, dir, "extra.yml", string(extraFile), 0o600)
		writeFile(t, dir, "play.yml", playbook, 0o600)
		reports := map[string][]byte{}
		output := run("-i", "hosts.ini", "-i", "hosts.yml", "-i", "script", "-e", "@extra.yml", "play.yml")
		for _, match := range regexp.MustCompile(`REPORT (\w+) ([\w+/=]+)`).FindAllStringSubmatch(string(output), -1) {
			reports[match[1]], _ = base64.StdEncoding.DecodeString(match[2])
		}

		for _, place := range []string{"ini_own", "ini_inherits", "yaml_own", "yaml_inherits", "json_own", "json_inherits", "extra"} {
			got := decode[[]any](t, reports[place])
			for i, name := range names {
				if typed(got[i]) != typed(want[name]) {
					t.Errorf("%s: %s arrived as %s, want %s", place, name, typed(got[i]), typed(want[name]))
				}
			}
		}
		groups := decode[map[string][]string](t, reports["groups"])
		var all []string
		for _, prefix := range []string{"ini_", "yaml_", "json_"} {
			inv := fleet(prefix, nil)
			all = append(all, hostNames(inv.Hosts)...)
			for _, group := range inv.Groups {
				if got, listed := groups[group.Name]; !listed || !slices.Equal(got, hostNames(inv.Members(group.Name))) {
					t.Errorf("group %s is %q, want %q", group.Name, got, hostNames(inv.Members(group.Name)))
				}
			}
			for _, host := range inv.Hosts[1:3] {
				if got := decode[[]any](t, reports[host.Name]); got[0] != host.Address {
					t.Errorf("%s has ansible_host %#v, want %q", host.Name, got[0], host.Address)
				}
			}
		}
		if !slices.Equal(groups["all"], all) || len(groups) != 3*5+2 || len(groups["ungrouped"]) != 3 {
			t.Errorf("groups are %q", groups)
		}
		if calls, _ := os.ReadFile(filepath.Join(dir, "calls")); string(calls) != "--list\n" {
			t.Errorf("the script was called with %q, want --list once", calls)
		}
		if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
			t.Error("a value was run as a template")
		}
	})
}

func hostNames(hosts []*inventory.Host) (names []string) {
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}

func TestParseAgreesWithAnsible(t *testing.T) {
	onEachAnsible(t, "ansible-inventory", func(t *testing.T, _ string, run func(...string) []byte) {
		args := []string{"--list", "--export"}
		var parsed []*inventory.Inventory
		for _, name := range []string{"written.ini", "written.yml", "written.json"} {
			path, _ := filepath.Abs(filepath.Join("testdata", name))
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			inv, err := format.Parse(name, text)
			if err != nil {
				t.Fatal(err)
			}
			args, parsed = append(args, "-i", path), append(parsed, inv)
		}
		listed, err := format.Parse("--list", run(args...))
		if err != nil {
			t.Fatal(err)
		}
		hosts := 0
		for _, inv := range parsed {
			hosts += len(inv.Hosts)
			for _, host := range inv.Hosts {
				theirs := listed.Host(host.Name)
				if theirs == nil || theirs.Address != host.Address || len(theirs.Vars) != len(host.Vars) {
					t.Fatalf("host %+v, but Ansible has %+v", host, theirs)
				}
				compareVars(t, host.Name, host.Vars, theirs.Vars)
			}
			for _, group := range inv.Groups {
				theirs := listed.Group(group.Name)
				// Ansible 2.14 sorts what it lists.
				if theirs == nil || !sameSet(theirs.Hosts, group.Hosts) || !sameSet(theirs.Children, group.Children) {
					t.Fatalf("group %+v, but Ansible has %+v", group, theirs)
				}
				compareVars(t, group.Name, group.Vars, theirs.Vars)
			}
		}
		if hosts != len(listed.Hosts) {
			t.Errorf("%d hosts, but Ansible has %q", hosts, hostNames(listed.Hosts))
		}
	})
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func compareVars(t *testing.T, owner string, got, want inventory.Vars) {
	t.Helper()
	for name, value := range want {
		if own, set := got[name]; !set || typed(own) != typed(value) {
			t.Errorf("%s: %s is %s, want %s", owner, name, typed(own), typed(value))
		}
	}
}

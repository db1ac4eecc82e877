package e2e

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/test/genstate"
	"github.com/muster/muster/test/lab"
)

func TestHostileStateTextRunsNothingAndAddsNothing(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	note := "{{ lookup('pipe', 'touch " + m.Path("ran") + "') }}"
	m.WriteState(t, &lab.State{Machines: []lab.Machine{
		{Name: "a\n[all:vars]\nansible_user=intruder", Resource: "first", Role: "node", Address: "127.0.0.1", Tags: map[string]string{"Note": note}},
		{Name: "option", Role: "node", Address: "-oProxyCommand=touch " + m.Path("ran")},
	}})
	// Each route from the state to Ansible fills a variable of its own.
	configure := func(variable string) {
		m.Write(t, "muster.hcl", `inventory {
		  group "nodes" {
		    host_vars = {
		      `+variable+` = [host.tags.Note, host.tags.Name, jinja("{{ 'x' }}${host.tags.Note}")]
		    }
		  }
		}`)
	}
	m.Write(t, "hosts.tftpl", "[nodes]\n%{ for h in group.nodes }${h.name} by_template=${h.tags.Note} # ${h.tags.Name}\n%{ endfor }")
	for _, format := range []string{"ini", "yaml"} {
		configure("by_" + format)
		m.Expect(t, 0, "render", "--format", format, "-o", "hosts."+format)
	}
	m.Expect(t, 0, "render", "--template", "hosts.tftpl", "-o", "laid.ini")
	configure("by_script")
	m.Write(t, "site.yml", `
- hosts: all
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - copy:
        dest: "{{ playbook_dir }}/seen"
        content: |
          {{ groups.all | to_json }} {{ groups | sort | join(',') }} {{ hostvars[inventory_hostname].ansible_user | default('nobody') }}
          {% for v in [by_ini, by_yaml, by_script] %}
          {{ v[0] }}|{{ v[1] | to_json }}|{{ v[2] }}
          {% endfor %}
          {{ by_template }}
`)
	want := "[\"first\"] all,bastions,etcd,infra,masters,node,nodes,ungrouped nobody\n" +
		strings.Repeat(note+`|"a\n[all:vars]\nansible_user=intruder"|x`+note+"\n", 3) + note + "\n"
	for _, program := range []string{"ansible-playbook", "ansible/bin/ansible-playbook"} {
		m.Write(t, "seen", "")
		runBeside(t, m, program, "-c", "local", "-i", "hosts.ini", "-i", "hosts.yaml", "-i", "laid.ini", "-i", m.Binary, "site.yml")
		if seen, _ := os.ReadFile(m.Path("seen")); string(seen) != want {
			t.Errorf("%s saw:\n%s\nwant:\n%s", program, seen, want)
		}
	}
	if config := m.Expect(t, 0, "render", "--format", "ssh-config").Stdout; strings.Contains(config, "ProxyCommand") || strings.Contains(config, "intruder") {
		t.Errorf("ssh_config:\n%s", config)
	}
	if _, err := os.Stat(m.Path("ran")); err == nil {
		t.Error("text from the state was run")
	}
}

func TestNoReadingCommandShowsASecretThatIsNotNamed(t *testing.T) {
	t.Parallel()
	for _, options := range []genstate.Options{{Hosts: 9}, {Hosts: 9, ShowJSON: true, AnsibleHosts: true}} {
		m := lab.NewMuster(t, nil)
		var state bytes.Buffer
		lab.Must(t, genstate.Write(&state, options))
		lab.Contains(t, state.String(), "CANARY")
		m.Write(t, "state.json", state.String())
		m.Env = append(m.Env, "MUSTER_SOURCE=state.json")
		_, masters, _ := strings.Cut(m.Expect(t, 0, "render").Stdout, "[masters]\n")
		master, _, _ := strings.Cut(masters, "\n")

		showNothing := func(commands ...string) {
			t.Helper()
			for _, command := range commands {
				if output := m.Expect(t, 0, strings.Fields(command)...).Output(); strings.Contains(output, "CANARY") {
					t.Errorf("muster %s shows a secret:\n%s", command, output)
				}
			}
		}
		descriptions := []string{"hosts", "hosts --json", "explain " + master, "explain --json " + master}
		showNothing(descriptions...)
		showNothing("render", "render --format yaml", "render --format ssh-config", "--list", "--host "+master, "--inventory",
			"render --preset openshift-3.9", "render --preset openshift-3.11", "render --preset kubespray", "render --preset k3s",
			"--list --preset terraform-inventory", "init", "validate", "plan", "plan --json")
		if written, _ := os.ReadFile(m.Path("muster.hcl")); bytes.Contains(written, []byte("CANARY")) {
			t.Errorf("init wrote a secret:\n%s", written)
		}

		m.Write(t, "muster.hcl", `inventory {
		  group "all" {
		    vars      = { outputs = output, everyone = group.all }
		    host_vars = { me = host }
		  }
		}`)
		showNothing("render", "--list")

		m.Write(t, "muster.hcl", "inventory {\ngroup \"masters\" { host_vars = { password = output.admin_password } }\n}")
		showNothing(append(descriptions, "plan", "plan --json")...)
		if named := m.Expect(t, 0, "render").Stdout; strings.Count(named, "CANARY") != 3 {
			t.Errorf("each of three masters should have the password:\n%s", named)
		}
	}
}

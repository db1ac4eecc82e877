package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/onboard"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

// stateOf has machines in 10.SUBNET.0.0/24, each in a resource named as it is without its number.
func stateOf(subnet int, names ...string) string {
	state := &lab.State{}
	for i, name := range names {
		state.Machines = append(state.Machines, lab.Machine{
			Name: name, ID: fmt.Sprint("i-", subnet, name), Resource: strings.TrimRight(name, "-0123456789"), Key: i,
			Address: fmt.Sprintf("10.%d.0.%d", subnet, i+1), Tags: map[string]string{"Tier": name[:2]},
		})
	}
	return string(state.JSON())
}

func withResource(state, kind string, attributes map[string]any) string {
	resource, _ := json.Marshal(map[string]any{"mode": "managed", "type": kind, "name": "hosts", "instances": []any{map[string]any{"attributes": attributes}}})
	return regexp.MustCompile(`"resources": *\[`).ReplaceAllLiteralString(state, `"resources": [`+string(resource)+",")
}

func playsOn(patterns ...string) (text string) {
	for _, pattern := range patterns {
		text += "- hosts: " + pattern + "\n  tasks: [ping: {}]\n"
	}
	return text
}

type files = map[string]string

// repository is a case of init.
type repository struct {
	files files
	// in is the folder in which init runs, and answers are typed at its questions.
	in, workspace string
	answers       []int
	needsAnsible  bool

	// has and lacks are about the file without its comments, and says about the messages.
	has, lacks, says []string
	// groups has the members that the file gives, by NAME or WORKSPACE/NAME.
	groups map[string]string
	// renders are texts in the variables that the file gives.
	renders []string
	// isSettled wants nothing left for the user to look at.
	isSettled bool
}

func (r repository) init(t *testing.T) (*onboard.Outcome, initEngine, error) {
	top := t.TempDir()
	for name, content := range r.files {
		lab.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o755))
		lab.Must(t, os.WriteFile(filepath.Join(top, name), []byte(content), 0o755))
	}
	here := filepath.Join(top, r.in)
	t.Chdir(here)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("LC_ALL", "C.UTF-8")
	options := onboard.Options{Here: here, Dir: here, Muster: "muster", Workspace: r.workspace}
	if answers := r.answers; answers != nil {
		options.Ask = func(question string, choices []string) (int, error) {
			if len(answers) == 0 {
				t.Fatalf("it also asks %s %q", question, choices)
			}
			answer := answers[0]
			answers = answers[1:]
			return answer, nil
		}
	}
	engine := initEngine{here: here, path: "muster.hcl", overrides: rules.Overrides{}}
	outcome, err := onboard.Run(t.Context(), engine, options)
	return outcome, engine, err
}

func (r repository) check(t *testing.T) {
	if r.needsAnsible {
		lab.Program(t, "ansible-inventory")
	}
	outcome, engine, err := r.init(t)
	lab.Must(t, err)
	live := strings.Join(strings.Fields(regexp.MustCompile(`(?m)^ *#.*`).ReplaceAllString(string(outcome.Text), "")), " ")
	lab.Contains(t, live, r.has...)
	for _, text := range r.lacks {
		if strings.Contains(live, text) {
			t.Errorf("%q is in\n%s", text, outcome.Text)
		}
	}
	messages := strings.Join(append(outcome.Open, outcome.Warnings...), "\n")
	lab.Contains(t, strings.Join(strings.Fields(messages), " "), r.says...)
	if r.isSettled && messages != "" {
		t.Errorf("it leaves:\n%s", messages)
	}
	if r.renders != nil {
		built, err := engine.Build(t.Context(), outcome.Text, "")
		lab.Must(t, err)
		lab.Contains(t, variablesOf(built.Inventory), r.renders...)
	}
	for name, want := range r.groups {
		workspace, group := filepath.Split(name)
		built, err := engine.Build(t.Context(), outcome.Text, strings.TrimSuffix(workspace, "/"))
		lab.Must(t, err)
		if got := membersOf(built.Inventory, group); got != want {
			t.Errorf("%s has %q, want %q, from\n%s", name, got, want, outcome.Text)
		}
	}
}

func membersOf(inv *inventory.Inventory, group string) string {
	var members []string
	for _, host := range inv.Members(group) {
		members = append(members, host.Name+"="+host.Address)
	}
	return strings.Join(members, " ")
}

func variablesOf(inv *inventory.Inventory) (text string) {
	for _, host := range inv.Hosts {
		text += fmt.Sprintln(host.Vars)
	}
	for _, group := range inv.Groups {
		text += fmt.Sprintln(group.Vars)
	}
	return text
}

func checkAll(t *testing.T, cases map[string]repository) {
	for name, r := range cases {
		t.Run(name, r.check)
	}
}

func TestInitFindsTheStates(t *testing.T) {
	dev, pro, site := stateOf(1, "web-1"), stateOf(2, "web-1"), playsOn("all")
	both := map[string]string{"dev/web": "web-1=10.1.0.1", "pro/web": "web-1=10.2.0.1"}
	ownVariables := files{
		"tf/dev/terraform.tfstate": dev, "tf/pro/terraform.tfstate": pro, "ansible/site.yml": site,
		"ansible/inventories/development/group_vars/all.yml": "", "ansible/inventories/production/group_vars/all.yml": "",
	}
	checkAll(t, map[string]repository{
		"beside the playbooks, and not a stray copy or a module": {
			files: files{
				"terraform/main.tf": "", "terraform/terraform.tfstate": dev, "terraform/modules/vm/main.tf": "",
				"ansible/terraform.tfstate": dev, "ansible/site.yml": site,
			},
			has: []string{`source "default" { from = "terraform" } inventory`}, isSettled: true,
		},
		"from the Ansible half of a checkout": {
			files: files{".git/HEAD": "", "terraform/terraform.tfstate": dev, "ansible/site.yml": site}, in: "ansible",
			has: []string{`from = "../terraform"`, `playbook = "site.yml" }`}, isSettled: true,
		},
		"from the Terraform half": {
			files: files{".git/HEAD": "", "terraform/terraform.tfstate": dev, "ansible/site.yml": site}, in: "terraform",
			has: []string{`from = "."`, `cwd = "../ansible"`}, isSettled: true,
		},
		"a folder for each environment": {
			files: files{"envs/dev/app/terraform.tfstate": dev, "envs/pro/app/terraform.tfstate": pro, "site.yml": site},
			has:   []string{`from = "envs/${workspace}/app" workspaces = ["dev", "pro"]`}, groups: both, isSettled: true,
		},
		"a file for each": {files: files{"states/dev.tfstate": dev, "states/pro.tfstate": pro}, groups: both},
		"workspaces": {
			files:  files{"tf/main.tf": "", "tf/terraform.tfstate.d/dev/terraform.tfstate": dev, "tf/terraform.tfstate.d/pro/terraform.tfstate": pro},
			groups: both,
		},
		"the selected workspace of this folder, as ever": {
			files: files{"terraform.tfstate": dev, "terraform.tfstate.d/pro/terraform.tfstate": pro},
			lacks: []string{"workspace"}, says: []string{`workspaces = ["default", "pro"]`},
		},
		"layers, and not one without machines": {
			files: files{
				"tf/app/terraform.tfstate": dev, "tf/data/terraform.tfstate": stateOf(3, "db-1"), "tf/dns/terraform.tfstate": stateOf(4),
				"ansible/site.yml": site,
			},
			lacks: []string{"dns"}, groups: map[string]string{"all": "web-1=10.1.0.1 db-1=10.3.0.1"},
		},
		"the layer that is chosen": {
			files:   files{"tf/app/terraform.tfstate": dev, "tf/data/terraform.tfstate": stateOf(3, "db-1"), "ansible/site.yml": site},
			answers: []int{2}, groups: map[string]string{"all": "db-1=10.3.0.1"},
		},
		"one environment, where each has its variables": {
			files: ownVariables, has: []string{`from = "tf/dev" }`, `vars_dir = "ansible/inventories/development"`},
			says: []string{"muster init --pipeline pro --workspace pro"},
		},
		"and then the other": {
			files: ownVariables, workspace: "pro",
			has: []string{`from = "tf/pro" }`, `vars_dir = "ansible/inventories/production"`}, isSettled: true,
		},
		"never another environment's variables": {
			files: files{
				"tf/pro/terraform.tfstate": pro, "site.yml": site,
				"ansible.cfg": "[defaults]\ninventory = inventories/dev/hosts\n", "inventories/dev/group_vars/all.yml": "",
			},
			lacks: []string{"vars_dir"},
		},
		"before the first apply, in a Terraform folder": {
			files: files{"main.tf": "", "site.yml": site}, has: []string{`from = "."`, `step "site"`}, says: []string{"nothing has been applied"},
		},
	})
}

func TestInitWithoutAStateSaysWhereItLooked(t *testing.T) {
	_, _, err := repository{files: files{"terraform/main.tf": "terraform {\n backend \"s3\" {}\n}\n", "ansible/site.yml": playsOn("all")}}.init(t)
	lab.Contains(t, fmt.Sprint(err), "found no Terraform state", "terraform: the configuration in terraform has a backend, so run `terraform init`")
}

// project is a repository with one state.
func project(state string, more files) files {
	more["terraform/terraform.tfstate"] = state
	return more
}

func TestInitFindsWhatToRun(t *testing.T) {
	state, all := stateOf(1, "web-1"), playsOn("all")
	unclear := project(state, files{"ansible/a.yml": all, "ansible/b.yml": all, "Makefile": "a:\n\tansible-playbook ansible/a.yml\n"})
	checkAll(t, map[string]repository{
		"site.yml, and what it reads": {
			files: project(state, files{
				"ansible/ansible.cfg":        "[defaults]\n  roles_path = ./roles:~/roles\n  log_path = run.log\n",
				"ansible/playbooks/site.yml": "- import_playbook: web.yml\n", "ansible/playbooks/other.yml": all,
				"ansible/playbooks/web.yml": "- {hosts: web, vars_files: [../web.vars], roles: [web]}\n", "ansible/web.vars": "",
				"ansible/roles/web/tests/test.yml": playsOn("elsewhere"),
			}),
			has:       []string{`playbook = "playbooks/site.yml" watch = ["ansible/playbooks/web.yml", "ansible/roles", "ansible/web.vars"] options { cwd = "ansible" } } guard`},
			isSettled: true,
		},
		"a script's playbooks in its order, with its flags": {
			files: project(state, files{
				"ansible/a.yml": all, "ansible/b.yml": all, "ansible/c.yml": all, "ansible/destroy.yml": all, "keys/deploy": "",
				"up.sh": "# ansible-playbook ansible/c.yml\nansible-playbook --check ansible/c.yml\n" +
					"ansible-playbook -i \"$INVENTORY\" -vb -u deploy \\\n --private-key=keys/deploy ansible/b.yml &&\n" +
					"ansible-playbook ${DIR}/a.yml -u deploy -l web -e \"token=hunter2\" -e @ansible/v.json\nansible-playbook ansible/destroy.yml\n",
			}),
			has: []string{
				`ssh { user = "deploy" }`, `playbook = "ansible/b.yml" args = ["--become", "--private-key=keys/deploy"] } step "a"`, `hosts = "web"`,
			},
			lacks: []string{"c.yml", "destroy", "hunter2"}, says: []string{"up.sh passes token with -e"},
		},
		"a provisioner's": {
			files: project(state, files{
				"ansible/site.yml": all, "ansible/first.yml": all,
				"terraform/main.tf": "/*\nansible-playbook site.yml\n*/\nprovisioner \"local-exec\" {\ncommand = \"cd ../ansible && ansible-playbook -i '${self.ip},' first.yml -e ansible_become_pass=hunter2\"\n}\n",
			}),
			has: []string{`step "first"`, `become_password = env(`}, lacks: []string{"site", "hunter2"}, says: []string{"Remove that provisioner"},
		},
		"never one that tears down, or runs only here": {
			files: project(state, files{"teardown.yml": all, "infra.yml": playsOn("localhost")}), lacks: []string{"step"},
		},
		"none where it cannot tell": {files: unclear, lacks: []string{"step"}, says: []string{"Nothing shows which playbooks"}},
		"the one that is chosen":    {files: unclear, answers: []int{2}, has: []string{`step "b"`}, lacks: []string{`step "a"`}},
		"a broken one is named": {
			files: project(state, files{"site.yml": "- hosts: all\n  tasks:\n - x\n"}), says: []string{"site.yml looks like a playbook"},
		},
		"one that was saved on Windows": {
			files: project(state, files{"site.yml": "\uFEFF# caf\xe9\r\n- hosts: web\r\n  tasks: []\r\n"}), has: []string{`step "site"`}, isSettled: true,
		},
	})
}

func TestInitKeepsEachPlaybookToTodaysHosts(t *testing.T) {
	state, all := stateOf(1, "web-1", "web-2", "db-1"), playsOn("all")
	provisioner := func(resource, arguments string) string {
		return "resource " + resource + " {\nprovisioner \"local-exec\" {\ncommand = \"ansible-playbook " + arguments + "\"\n}\n}\n"
	}
	held := func(more files, why string) repository {
		return repository{files: project(state, more), lacks: []string{"step"}, says: []string{"The steps are comments", why}}
	}
	twoInventories := held(files{
		"web.yml": all, "db.yml": all, "web.ini": "[a]\n10.1.0.1\n10.1.0.2\n", "db.ini": "[a]\n10.1.0.3\n",
		"up.sh": "ansible-playbook -i web.ini web.yml\nansible-playbook -i db.ini db.yml\n",
	}, "db.yml: up.sh runs it with the inventory db.ini")
	twoInventories.needsAnsible = true
	outOfDate := held(files{"site.yml": all, "hosts": "[a]\n192.0.2.1\n"}, "1 host in hosts and 3 hosts in the state")
	outOfDate.needsAnsible = true
	checkAll(t, map[string]repository{
		"a provisioner's own machines": {
			files: project(state, files{
				"terraform/web.yml": all, "terraform/first.yml": all,
				"terraform/main.tf": provisioner(`"aws_instance" "web"`, "-u root -i '${self.private_ip},' web.yml") +
					provisioner(`"null_resource" "first"`, "-i ${aws_instance.web[0].private_ip}, first.yml"),
			}),
			has:   []string{`playbook = "web.yml" hosts = "web" args = ["--user=root"]`, `playbook = "first.yml" hosts = "web-1" options`},
			lacks: []string{`user = "root"`},
		},
		"a list that cannot be followed": held(files{
			"terraform/a.yml": all, "terraform/main.tf": provisioner(`"null_resource" "a"`, "-i '${local.address},' a.yml"),
		}, "the hosts that its -i lists"),
		"a limit that is a variable": held(files{"site.yml": all, "up.sh": `ansible-playbook -l "$1" site.yml`}, "a --limit that could not be copied"),
		"several limits":             held(files{"site.yml": all, "up.sh": "ansible-playbook -l web site.yml\nansible-playbook -l db site.yml"}, "several limits"),
		"hosts from -e": held(files{
			"site.yml": playsOn(`"{{ target | default('all') }}"`), "up.sh": "ansible-playbook -e target=db site.yml",
		}, "chooses its hosts with -e"),
		"an inventory for each playbook": twoInventories,
		"fewer hosts than the state has": outOfDate,
		"fewer by the bastion": {
			files: project(stateOf(1, "web-1", "bastion-1"), files{"site.yml": all, "hosts": "[a]\n192.0.2.1\n"}),
			has:   []string{`hosts = "all:!bastions"`}, needsAnsible: true,
		},
		"a plugin's filter on a tag": {
			files: project(state, files{"site.yml": all, "aws_ec2.yml": "plugin: aws_ec2\nfilters:\n  tag:Tier: [db]\n  instance-state-name: running\n"}),
			has:   []string{`step "site"`}, groups: map[string]string{"all": "db-1=10.1.0.3"},
		},
		"two inventories at once": held(files{"site.yml": all, "ansible.cfg": "[defaults]\ninventory = a,b\n", "a": "", "b": ""}, "Ansible is also given b"),
		"another filter":          held(files{"site.yml": all, "aws_ec2.yml": "plugin: aws_ec2\nfilters: {vpc-id: vpc-1}\n"}, "has filters"),
	})
}

func TestInitTakesWhatTerraformPassesToAnsible(t *testing.T) {
	const state = `{"version": 4, "serial": 1, "lineage": "l", "outputs": {"db_ip": {"value": "10.1.0.9", "type": "string"}}, "resources": [
		{"module": "module.db", "mode": "managed", "type": "aws_instance", "name": "main", "instances": [{"attributes": {"id": "i-1", "private_ip": "10.1.0.9"}}]}]}`
	checkAll(t, map[string]repository{
		"an attribute, through a module's output": {
			files: project(state, files{
				"terraform/site.yml": playsOn("all"), "terraform/modules/db/out.tf": "output \"ip\" {\nvalue = aws_instance.main.private_ip\n}\n",
				"terraform/main.tf": "module \"db\" {\nsource = \"./modules/db\"\n}\nresource \"null_resource\" \"a\" {\nprovisioner \"local-exec\" {\n" +
					"command = \"ansible-playbook -e 'db=${module.db.ip} url=http://${module.db.ip}' -e key=${var.key} site.yml\"\n}\n}\n",
			}),
			has: []string{`extra_vars = { db = resource["module.db.aws_instance.main"].private_ip }`}, says: []string{"passes url, key with -e"},
		},
		"an output, in an inventory that a script fills in": {
			files:  project(state, files{"ansible/site.yml": playsOn("data"), "ansible/inventory.ini": "[data]\ndb ansible_host=${db_ip}\n"}),
			groups: map[string]string{"data": "db=10.1.0.9"}, isSettled: true,
		},
	})
}

func TestInitFindsHowAnsibleRuns(t *testing.T) {
	const vault = "$ANSIBLE_VAULT;1.1;AES256\n00\n"
	state, all := stateOf(1, "web-1"), playsOn("all")
	checkAll(t, map[string]repository{
		"here, with its collections, though there is a bastion": {
			files: project(stateOf(1, "bastion-1", "web-1"), files{
				"ansible/site.yml": all, "ansible/collections/requirements.yml": "collections: [community.general]\n", ".venv/bin/ansible-playbook": "",
				"ansible/ansible.cfg": "[defaults]\nremote_user = ops\nremote_port = 2222\nprivate_key_file = ~/.ssh/ops\nvault_password_file = ../pw\n", "pw": "x",
			}),
			has: []string{
				`ssh { user = "ops" port = 2222 key_file = "~/.ssh/ops" }`, `bastion { mode = "jump" }`,
				`ansible { venv = ".venv" requirements = "ansible/collections/requirements.yml" vault_password = file("pw") accelerate = true }`,
			},
		},
		"a password file by its name": {
			files: project(state, files{"ansible/site.yml": all, "ansible/group_vars/all/vault": vault, ".vault_pass.txt": "x"}),
			has:   []string{`vault_password = file(".vault_pass.txt")`}, isSettled: true,
		},
		"a script is no password": {
			files: project(state, files{"site.yml": all, "secrets.yml": vault, "vault-pass.sh": "#!/bin/sh\n"}),
			has:   []string{`args = ["--vault-password-file=vault-pass.sh"]`}, lacks: []string{"vault_password"},
		},
		"a password that is typed": {
			files: project(state, files{"site.yml": all, "README.md": "Run `ansible-playbook -K --ask-vault-pass site.yml`."}),
			has:   []string{`vault_password = env("VAULT_PASSWORD") become_password = env("BECOME_PASSWORD")`}, says: []string{"Export the Vault password"},
		},
	})
}

func TestInitListsThePatternsThatMatchNothing(t *testing.T) {
	state := stateOf(1, "web-1", "web-2", "postgres-1")
	checkAll(t, map[string]repository{
		"with what is likely meant, as a comment": {
			files: project(state, files{"site.yml": playsOn("webservers", "web:databases", "mail", "web:&postgres")}),
			says: []string{
				`hosts: webservers (site.yml:1) matches nothing. Likely meant: web-1, web-2. group "webservers" { children = ["web"] }`,
				`In hosts: web:databases (site.yml:3), databases matches nothing. Likely meant: postgres-1.`,
				"hosts: mail (site.yml:5) matches nothing. Say which", "hosts: web:&postgres (site.yml:7) matches nothing.",
			},
			lacks: []string{"group"},
		},
		"as a block once it is confirmed": {
			files: project(state, files{"site.yml": playsOn("webservers")}), answers: []int{1},
			groups: map[string]string{"webservers": "web-1=10.1.0.1 web-2=10.1.0.2"}, isSettled: true,
		},
		"not those that only Ansible can judge": {
			files: project(state, files{"site.yml": playsOn("localhost", `"{{ target }}"`, "new", "os_Debian", "web[0]:!none", "[web, postgres]", "web-*") +
				"- hosts: all\n  tasks:\n    - add_host: name=x groups=new\n    - ansible.builtin.group_by: {key: \"os_{{ family }}\"}\n"}),
			isSettled: true,
		},
	})
}

func TestInitKeepsTodaysInventory(t *testing.T) {
	state := stateOf(1, "web-1", "web-2", "db-1")
	const front = "one=10.1.0.1 two=10.1.0.2"
	const hosts = "[front]\none ansible_host=10.1.0.1\ntwo ansible_host=10.1.0.2\n[front:vars]\nurl=http://{{ ansible_host }}\n"
	declared := withResource(state, "ansible_host", map[string]any{"name": "one", "groups": []string{"front"}, "variables": map[string]string{"ansible_host": "10.1.0.1"}})
	checkAll(t, map[string]repository{
		"a static one, by rules that suit new machines": {
			files: project(state, files{
				"ansible/site.yml": playsOn("front"), "ansible/ansible.cfg": "[defaults]\ninventory = env/hosts\nremote_user = ops\n",
				"ansible/env/hosts": hosts, "ansible/env/group_vars/front.yml": "port: 80\n",
			}),
			has:   []string{`vars_dir = "ansible/env"`, `url = jinja("http://{{ ansible_host }}")`},
			lacks: []string{"10.1.0"}, groups: map[string]string{"front": front, "all": front}, needsAnsible: true,
			says: []string{"excludes them: db-1"},
		},
		"but no host or address that the state has lost": {
			files: project(state, files{
				"site.yml": playsOn("front"), "hosts.ini": "[front]\nweb-1 ansible_host=10.1.0.1\nweb-2 ansible_host=192.0.2.2\ngone ansible_host=192.0.2.3\n" +
					"[front:vars]\npeer=10.1.0.1\nansible_ssh_common_args='-o ProxyJump=198.51.100.1'\n",
			}),
			lacks: []string{"192.0.2"}, groups: map[string]string{"all": "web-1=10.1.0.1 web-2=10.1.0.2"}, needsAnsible: true,
			says: []string{"hosts that the state lacks: gone", "addresses that the state does not: 192.0.2.2", "has 10.1.0.1 as text", "jumps through 198.51.100.1"},
		},
		"nor such an address in the older spelling": {
			files: project(state, files{"site.yml": playsOn("front"), "hosts.ini": "[front]\nweb-1 ansible_ssh_host=10.1.0.1\nweb-2 ansible_ssh_host=192.0.2.2\n"}),
			lacks: []string{"192.0.2", "10.1.0"}, says: []string{"addresses that the state does not: 192.0.2.2."}, needsAnsible: true,
		},
		"nor a jump through such an address": {
			files: project(stateOf(1, "web-1", "db-1", "door-1"), files{
				"site.yml": playsOn("all"),
				"hosts.ini": "door-1 ansible_host=192.0.2.2\n[front]\nweb-1 ansible_host=10.1.0.1\n" +
					"[back]\ndb-1 ansible_host=10.1.0.2 ansible_ssh_extra_args='-J {{ me }}@192.0.2.2,192.0.2.22'\n" +
					"[front:vars]\nansible_ssh_common_args='-o ProxyCommand=\"ssh -W %h:%p ops@192.0.2.2\"'\n",
			}),
			renders: []string{"ssh -W %h:%p ops@10.1.0.3", "-J {{ me }}@10.1.0.3,192.0.2.22"},
			says:    []string{"jumps through 192.0.2.22, which"}, needsAnsible: true,
		},
		"one that lacks the bastion": {
			files:  project(stateOf(1, "web-1", "bastion-1"), files{"site.yml": playsOn("all"), "hosts": "[web]\nweb-1 ansible_host=10.1.0.1\n"}),
			has:    []string{`bastion { mode = "jump" address = resource["aws_instance.bastion[1]"].private_ip }`},
			groups: map[string]string{"all": "web-1=10.1.0.1"}, needsAnsible: true,
		},
		"one that only Ansible can read": {
			files: project(state, files{"site.yml": playsOn("front"), "inventory": "[front]\nweb-2 ansible_host=ops@10.1.0.2\n"}),
			has:   []string{`group "front"`}, needsAnsible: true,
		},
		"the one that Terraform writes, which git ignores": {
			files: project(withResource(state, "local_file", map[string]any{"filename": "/home/other/ops/ansible/env/hosts", "content": hosts}), files{
				"ansible/site.yml": playsOn("front"), "ansible/env/group_vars/front.yml": "",
			}),
			has:    []string{`vars_dir = "ansible/env" from = resource["local_file.hosts"].content trust_jinja = true`},
			groups: map[string]string{"front": front}, isSettled: true,
		},
		"the Ansible provider's": {
			files:  project(declared, files{"site.yml": playsOn("front"), "inventory.yml": "plugin: cloud.terraform.terraform_provider\n"}),
			groups: map[string]string{"all": "one=10.1.0.1"}, isSettled: true,
		},
		"a cloud plugin's groups, without running it": {
			files: project(state, files{
				"site.yml": playsOn("tag_Tier_we", "_db", "aws_ec2"), "inventory/prod.aws_ec2.yml": "plugin: amazon.aws.aws_ec2\n" +
					"keyed_groups:\n- {prefix: tag, key: tags}\n- key: tags['Tier']\n- {prefix: az, key: placement.availability_zone}\n",
			}),
			groups: map[string]string{"tag_Tier_we": "web-1=10.1.0.1 web-2=10.1.0.2", "_db": "db-1=10.1.0.3"},
			says:   []string{"was not run", "`muster compare inventory/prod.aws_ec2.yml`"},
		},
	})
}

func TestInitRunsAnInventoryScriptOnlyWhenTold(t *testing.T) {
	lab.Program(t, "ansible-inventory")
	r := repository{files: project(stateOf(1, "web-1"), files{
		"site.yml": playsOn("all"), "ansible.cfg": "[defaults]\ninventory = list.sh\n",
		"list.sh": "#!/bin/sh\ntouch ran\necho '{\"front\": [\"10.1.0.1\"], \"_meta\": {\"hostvars\": {}}}'\n",
	})}
	r.check(t)
	if _, err := os.Stat("ran"); err == nil {
		t.Error("the script ran")
	}
	r.answers = []int{1}
	r.groups = map[string]string{"front": "10.1.0.1=10.1.0.1"}
	r.check(t)
}

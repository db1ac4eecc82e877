package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// comparer runs muster with the Ansible of that folder, or else Debian's.
func comparer(t *testing.T, tools string) *lab.Muster {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	program := lab.Program(t, filepath.Join(tools, "ansible-inventory"))
	m.Env = append(m.Env, "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"), "MUSTER_SOURCE=terraform.tfstate")
	return m
}

// writeInstances writes a state with an aws_instance for each name.
func writeInstances(t *testing.T, m *lab.Muster, resources map[string][]map[string]any) {
	var list []any
	for name, each := range resources {
		var instances []any
		for i, attributes := range each {
			instances = append(instances, map[string]any{"index_key": i, "attributes": attributes})
		}
		list = append(list, map[string]any{"mode": "managed", "type": "aws_instance", "name": name, "instances": instances})
	}
	outputs := map[string]any{"db_login": map[string]any{"value": "from-the-state", "type": "string", "sensitive": true}}
	text, err := json.Marshal(map[string]any{"version": 4, "serial": 1, "lineage": "l", "outputs": outputs, "resources": list})
	lab.Must(t, err)
	m.Write(t, "terraform.tfstate", string(text))
}

func writeShop(t *testing.T, m *lab.Muster) {
	instance := func(name, last string) map[string]any {
		return map[string]any{"id": "i-" + last, "private_ip": "10.0.0." + last, "public_ip": "192.0.2." + last, "tags": map[string]any{"Name": name}}
	}
	writeInstances(t, m, map[string][]map[string]any{
		"web":    {instance("shop-web-1", "1"), instance("shop-web-2", "2")},
		"master": {instance("m1", "3"), instance("m2", "4")},
		"ci":     {instance("ci-1", "5")},
	})
}

// adoptBlocks makes the printed block the configuration, and returns all that was printed.
func adoptBlocks(t *testing.T, m *lab.Muster, inventory string) string {
	t.Helper()
	ran := m.Expect(t, 4, "compare", inventory)
	_, block, found := strings.Cut(ran.Stdout, "\ninventory {\n")
	if !found {
		t.Fatalf("no block was printed:\n%s", ran.Output())
	}
	m.Write(t, "muster.hcl", "inventory {\n"+block)
	return ran.Output()
}

func lacks(t *testing.T, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%q is shown:\n%s", secret, text)
		}
	}
}

func TestCompareClosesTheGapToAStaticINI(t *testing.T) {
	m := comparer(t, "")
	writeShop(t, m)
	const hosts = `[webservers]
web1 ansible_host=10.0.0.1 slot=1 ip=10.0.0.1
web2 ansible_host=10.0.0.2 slot=2 ip=10.0.0.2 ansible_become_pass=typed-in-the-file
[dbs]
m2 ansible_host=10.0.0.4
m1 ansible_host=10.0.0.3
legacy.example.test:2222
[app:children]
webservers
dbs
[spare]
[webservers:vars]
first="{{ groups.dbs[0] }}"
login=from-the-state
[all:vars]
ansible_user=deploy
`
	m.Write(t, "hosts.ini", hosts)
	printed := adoptBlocks(t, m, "hosts.ini")
	lab.Contains(t, printed, "web1: muster calls it shop-web-1", "ci-1: only in muster", "login = output.db_login", "ip = host.private_ip")
	lacks(t, printed, "typed-in-the-file", "from-the-state")

	m.Env = append(m.Env, "WEB2_ANSIBLE_BECOME_PASS=typed-in-the-file")
	lab.Contains(t, m.Expect(t, 0, "compare", "hosts.ini").Stdout, "No difference in 5 hosts, 4 groups")

	// Ansible keeps the hosts above a bad line, which here are all of them.
	m.Write(t, "hosts.ini", hosts+"[late]\nweb1 db_password=in-a-bad-line oops\n")
	lacks(t, m.Expect(t, 1, "compare", "hosts.ini").Output(), "in-a-bad-line", "No difference")
}

func TestCompareClosesTheGapToAYAMLFolderWithAVault(t *testing.T) {
	m := comparer(t, "ansible/bin")
	writeShop(t, m)
	m.Write(t, "ansible/ansible.cfg", "[defaults]\nvault_password_file = password\n")
	m.Write(t, "ansible/password", "open\n")
	m.Write(t, "ansible/pro/10-web.yml", `web:
  hosts:
    192.0.2.1: {note: !unsafe "{{ literal }}", ports: [80, 443]}
    192.0.2.2:
  vars: {tuning: {workers: 4, ratio: 0.5}}
`)
	m.Write(t, "ansible/pro/20-k8s.yml", "k8s:\n  children:\n    masters:\n      hosts:\n        m1: {ansible_host: 10.0.0.3}\n        m2: {ansible_host: 10.0.0.4}\n")
	m.Write(t, "ansible/pro/group_vars/k8s/plain.yml", "version: \"1.30\"\n")
	m.Write(t, "ansible/pro/group_vars/k8s/vault.yml", "greeting: kept-in-the-vault\n")
	m.Write(t, "ansible/pro/host_vars/m1.yml", "leader: true\n")
	encrypt := exec.Command(lab.Program(t, "ansible/bin/ansible-vault"), "encrypt", "pro/group_vars/k8s/vault.yml")
	encrypt.Dir = m.Path("ansible")
	encrypt.Env = m.Env
	if output, err := encrypt.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	printed := adoptBlocks(t, m, "ansible/pro")
	lab.Contains(t, printed, "greeting: only today, (sensitive)", `version: only today, "1.30"`, `"ansible/pro"`, "nothing differs")
	lacks(t, printed, "kept-in-the-vault")
	m.Expect(t, 0, "compare", "ansible/pro")
}

func TestCompareClosesTheGapToTheEC2Plugin(t *testing.T) {
	m := comparer(t, "collections/bin")
	ec2 := lab.NewEC2(t)
	m.Env = append(m.Env, ec2.Env...)
	run := func(size, name, tier string) map[string]any {
		return ec2.RunInstance(t, size, map[string]string{"Name": name, "Tier": tier})
	}
	writeInstances(t, m, map[string][]map[string]any{
		"web": {run("t3.micro", "web-1", "front"), run("t3.micro", "web-2", "front")},
		"db":  {run("m5.large", "db-1", "back-end")},
	})
	m.Write(t, "pro.aws_ec2.yml", `plugin: amazon.aws.aws_ec2
regions: [us-east-1]
endpoint_url: `+ec2.URL+`
keyed_groups:
  - {key: tags.Tier, prefix: tier}
  - {key: instance_type, prefix: size}
compose:
  ansible_host: private_ip_address
  ansible_user: "'ubuntu'"
`)
	printed := adoptBlocks(t, m, "pro.aws_ec2.yml")
	lab.Contains(t, strings.Join(strings.Fields(printed), " "), "nothing differs",
		"name = host.attributes.public_dns", "address = host.private_ip", `"tier_${host.tags.Tier}"`, "instance_id = host.id")
	m.Expect(t, 0, "compare", "pro.aws_ec2.yml")
}

// The playbook's group_vars overrule an inventory's group variable, but not a host's.
func TestCompareSeesVariablesAsThePlaybookWill(t *testing.T) {
	m := comparer(t, "")
	writeInstances(t, m, map[string][]map[string]any{"web": {{"id": "i-1", "private_ip": "10.0.0.1", "tags": map[string]any{"Name": "w"}}}})
	m.Write(t, "hosts.ini", "[web]\nw ansible_host=10.0.0.1\n[web:vars]\nsize=1\n")
	m.Write(t, "play/site.yml", "[]\n")
	m.Write(t, "play/group_vars/all.yml", "size: 2\n")
	m.Write(t, "muster.hcl", `inventory {
  group "web" { host_vars = { size = 1 } }
}
step "site" {
  type     = "ansible"
  playbook = "play/site.yml"
}`)
	lab.Contains(t, m.Expect(t, 4, "compare", "hosts.ini").Stdout, "size: 2 today, 1 in muster")
}

func TestCompareSeesWhatOnlyAPlayOnLocalhostWould(t *testing.T) {
	m := comparer(t, "ansible/bin")
	writeInstances(t, m, map[string][]map[string]any{"web": {{"id": "i-1", "private_ip": "10.0.0.1", "tags": map[string]any{"Name": "w"}}}})
	m.Write(t, "hosts.ini", "[web]\nw ansible_host=10.0.0.1\n[all:vars]\nsize=1\n")
	m.Write(t, "muster.hcl", "inventory {\n  group \"web\" { vars = { size = 1 } }\n}\n")
	lab.Contains(t, m.Expect(t, 4, "compare", "hosts.ini").Stdout, "size: only today, 1, for localhost", "nothing differs", `group "all"`)
}

func TestCompareSeesVariablesAsAnImportedPlaybookWill(t *testing.T) {
	m := comparer(t, "")
	writeInstances(t, m, map[string][]map[string]any{"web": {{"id": "i-1", "private_ip": "10.0.0.1", "tags": map[string]any{"Name": "a"}}}})
	m.Write(t, "ansible.cfg", "[defaults]\ninventory = hosts, more\n")
	m.Write(t, "hosts", "[web]\na ansible_host=10.0.0.1\n[web:vars]\nx=1\n")
	m.Write(t, "site.yml", "- import_playbook: parts/web.yml\n")
	m.Write(t, "parts/web.yml", "- {hosts: web, tasks: []}\n")
	m.Write(t, "parts/group_vars/all.yml", "x: 2\n")
	m.Write(t, "muster.hcl", "inventory {\ngroup \"web\" {\nwhere = true\nhost_vars = { x = 1 }\n}\n}\n"+
		"step \"site\" {\non = [\"create\"]\ntype = \"ansible\"\nplaybook = \"site.yml\"\n}\n")
	lab.Contains(t, m.Expect(t, 4, "compare", "hosts").Output(), "x: 2 today, 1 in muster", "also gives Ansible more")
}

func TestCompareKnowsTheLoginOfAnsibleCfg(t *testing.T) {
	m := comparer(t, "ansible/bin")
	writeInstances(t, m, map[string][]map[string]any{"web": {{"id": "i-1", "private_ip": "10.0.0.1", "tags": map[string]any{"Name": "a"}}}})
	m.Write(t, "ansible/ansible.cfg", "[defaults]\nremote_user = ops\nremote_port = 2222\nprivate_key_file = keys/ops\n")
	m.Write(t, "ansible/hosts", "[web]\na ansible_host=10.0.0.1\n")
	const same = "ssh {\nuser = \"ops\"\nport = 2222\nkey_file = \"ansible/keys/ops\"\n}\ninventory {\ngroup \"web\" { where = true }\n}\n"
	m.Write(t, "muster.hcl", same)
	m.Expect(t, 0, "compare", "ansible/hosts")

	// As a variable, the same user would overrule a play's remote_user.
	m.Write(t, "muster.hcl", strings.NewReplacer("2222", "2223", "group ", "group \"all\" { vars = { ansible_user = \"ops\" } }\ngroup ").Replace(same))
	printed := m.Expect(t, 4, "compare", "ansible/hosts").Stdout
	lab.Contains(t, printed, "ansible_port: only in muster, 2223", "ansible_user: only in muster")
	lacks(t, printed, "ansible_ssh_private_key_file")
}

func TestCompareFindsTheFileThatTerraformWrote(t *testing.T) {
	m := comparer(t, "")
	const hosts = "[app]\na ansible_host=192.0.2.2 first='{{ groups.app[0] }}'\n"
	m.Write(t, "hosts.ini", hosts)
	content, err := json.Marshal(hosts)
	lab.Must(t, err)
	m.Write(t, "terraform.tfstate", `{"version": 4, "serial": 1, "lineage": "l", "resources": [
{"mode": "managed", "type": "aws_instance", "name": "bastion", "instances": [{"attributes": {"id": "i-1", "public_ip": "192.0.2.1"}}]},
{"mode": "managed", "type": "aws_instance", "name": "vm", "instances": [{"attributes": {"id": "i-2", "public_ip": "192.0.2.2"}}]},
{"mode": "managed", "type": "local_file", "name": "hosts", "instances": [{"attributes": {"content": `+string(content)+`}}]}]}`)
	printed := strings.Join(strings.Fields(adoptBlocks(t, m, "hosts.ini")), " ")
	lab.Contains(t, printed, `from = resource["local_file.hosts"].content trust_jinja = true`, `route "direct" { via = [] }`)
	m.Expect(t, 0, "compare", "hosts.ini")
}

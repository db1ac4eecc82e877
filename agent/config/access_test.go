package config_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func TestAccessIsRead(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	p := load(t, `
ssh {
  user        = "centos"
  port        = 2222
  key_file    = "~/.ssh/cluster"
  known_hosts = "known"
  host_keys   = "strict"
  wait        = "5m"
}
bastion {
  user        = "jump"
  key         = "-----BEGIN PRIVATE KEY-----"
  dir         = "~/ops"
  credentials = "copy"
}
ansible {
  venv            = "venv"
  requirements    = "requirements.yml"
  vault_password  = output.password
  become_password = file("become")
}
kubernetes { kubeconfig = "~/.kube/config" }
guard { approve = workspace == "pro" && length(group.nodes) == 1 }`)
	write(t, p.Dir, "become", "hunter2\n")
	scope, inv := scopeOf(t, p, nil)
	access, err := p.Access(scope)
	lab.Must(t, err)
	equal(t, "ssh", access.SSH, config.SSH{
		Login:      config.Login{User: "centos", Port: 2222, KeyFile: filepath.Join(home, ".ssh/cluster")},
		KnownHosts: filepath.Join(p.Dir, "known"), Strict: true, Wait: 5 * time.Minute,
	})
	equal(t, "bastion", *access.Bastion, config.Bastion{
		Login: config.Login{User: "jump", Key: []byte("-----BEGIN PRIVATE KEY-----\n")},
		Mode:  config.OnBastion, Address: "203.0.113.1", Host: inv.Host("gate"), Dir: "ops", CopyCredentials: true,
	})
	equal(t, "ansible", access.Ansible, config.AnsibleSetup{Venv: "venv", Requirements: "requirements.yml", VaultPassword: secret, BecomePassword: "hunter2"})
	equal(t, "kubernetes", *access.Kubernetes, config.Kubernetes{Kubeconfig: ".kube/config", Remote: true, Private: true})
	equal(t, "secrets", access.Secrets, []string{"-----BEGIN PRIVATE KEY-----", secret, "hunter2"})
	approve, err := p.NeedsApproval(scope)
	equal(t, "approve", []any{approve, err}, []any{true, nil})
}

func TestTheBastionIsFound(t *testing.T) {
	const private = "inventory { address = host.private_ip }\n"
	for text, want := range map[string][2]string{
		private + `bastion {}`: {"203.0.113.1", "gate"},
		private + `bastion { address = group.bastions[0].address }`:    {"203.0.113.1", "gate"},
		private + `bastion { address = group.bastions[0].private_ip }`: {"10.0.0.1", "gate"},
		`bastion { address = "m1" }`:                                   {"10.0.0.2", "m1"},
		`bastion { address = "jump.${output.domain}" }`:                {"jump.example.test", ""},
	} {
		p := load(t, text)
		scope, inv := scopeOf(t, p, nil)
		access, err := p.Access(scope)
		lab.Must(t, err)
		equal(t, text, []any{access.Bastion.Address, access.Bastion.Host}, []any{want[0], inv.Host(want[1])})
	}

	p := load(t, "inventory { exclude = host.name == \"gate\" }\nbastion {}")
	scope, _ := scopeOf(t, p, nil)
	_, err := p.Access(scope)
	refused(t, err, "site.hcl:2", "Set address")
}

func TestTheClusterIsPicked(t *testing.T) {
	pick := func(block string, names ...string) (*config.Access, error) {
		p := load(t, block)
		built := build(t, p, fleet().JSON())
		for _, name := range names {
			built.Inventory.Clusters = append(built.Inventory.Clusters, &inventory.Cluster{Resource: "aws_eks_cluster." + name, Name: name + "-eks"})
		}
		return p.Access(config.NewScope(built, built.Inventory, nil))
	}
	for block, names := range map[string][]string{
		`kubernetes {}`: {"b"},
		`kubernetes { cluster = "aws_eks_cluster.b" }`: {"a", "b"},
		`kubernetes { cluster = "b-eks" }`:             {"a", "b"},
	} {
		access, err := pick(block, names...)
		lab.Must(t, err)
		equal(t, block, access.Kubernetes.Cluster.Name, "b-eks")
	}
	_, err := pick(`kubernetes {}`, "a", "b")
	refused(t, err, "aws_eks_cluster.a or aws_eks_cluster.b")
	_, err = pick(`kubernetes { cluster = "c" }`, "a")
	refused(t, err, "aws_eks_cluster.a")
}

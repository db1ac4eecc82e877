package templates_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/templates"
	"github.com/muster/muster/test/lab"
)

// starterRun loads a preset's starter, and gives the scope of a run on the
// fixture in which one host is in one of the run's groups.
func starterRun(t *testing.T, preset, group, host string) (*config.Pipeline, *config.Scope) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	text, err := templates.Starter{Preset: preset, Inventory: &inventory.Inventory{}}.Text()
	must(err)
	path := filepath.Join(t.TempDir(), "muster.hcl")
	must(os.WriteFile(path, text, 0o644))
	pipelines, err := config.Load(path)
	must(err)
	p := pipelines[0]
	file, err := os.Open(lab.Fixture("aws-openshift/dev-1-initial/terraform.tfstate"))
	must(err)
	defer file.Close()
	snapshot, err := state.Read(file, p.Rules.Keep(p.Expressions()...))
	must(err)
	built, err := p.Rules.Build(rules.Input{Sources: []rules.Source{{Name: "default", Snapshot: snapshot}}})
	must(err)

	inv := built.Inventory.Clone()
	for _, name := range []string{inventory.Added, inventory.Updated, inventory.Removed} {
		inv.Groups = append(inv.Groups, &inventory.Group{Name: name})
	}
	inv.Group(group).Hosts = []string{host}
	built.ScaleUp(inv, inv.Group(inventory.Added).Hosts)
	return p, config.NewScope(built, inv, nil)
}

func TestStartersChooseTheInstallersPlaybooks(t *testing.T) {
	const master, node, bastion = "master-tf03-dev", "node-tf01-dev", "bastion-tf-dev"
	for _, test := range []struct{ preset, event, host, want string }{
		{"openshift-3.9", "create", node, "playbooks/prerequisites.yml playbooks/deploy_cluster.yml"},
		{"openshift-3.9", "add", node, "playbooks/openshift-node/scaleup.yml"},
		{"openshift-3.11", "add", master, "bash@masters:!muster_added playbooks/openshift-master/scaleup.yml"},
		{"openshift-3.11", "add", bastion, ""},
		{"openshift-3.11", "remove", node, "bash@masters"},
		{"openshift-3.11", "after_remove", master, ""},
		{"kubespray", "create", node, "cluster.yml"},
		{"kubespray", "add", node, "playbooks/facts.yml scale.yml@kube_node:&muster_added:!kube_control_plane"},
		{"kubespray", "add", master, "bash@etcd:!muster_added bash@kube_control_plane:!muster_added " +
			"cluster.yml@etcd:kube_control_plane upgrade-cluster.yml@etcd:kube_control_plane cluster.yml " +
			"bash@kube_control_plane:kube_node scale.yml@kube_node:&muster_added:!kube_control_plane"},
		{"kubespray", "remove", node, "remove-node.yml(" + node + ")"},
		{"kubespray", "remove", bastion, ""},
		{"k3s", "create", node, "playbooks/site.yml"},
		{"k3s", "add", node, "bash@server:!muster_added playbooks/site.yml"},
		{"k3s", "add", bastion, ""},
		{"k3s", "remove", node, "bash@server"},
	} {
		t.Run(test.preset+" "+test.event+" "+test.host, func(t *testing.T) {
			group := map[string]string{
				"create": inventory.Updated, "add": inventory.Added, "remove": inventory.Removed,
				"after_remove": inventory.Updated,
			}[test.event]
			p, scope := starterRun(t, test.preset, group, test.host)
			var started []string
			for _, stage := range p.Stages {
				if err := stage.Rehearse(scope, nil); err != nil {
					t.Fatal(err)
				}
				if run, _, _ := stage.When(scope, nil); !run || !slices.Contains(stage.On, test.event) {
					continue
				}
				step, _ := stage.Step(scope, nil)
				shown := step.Playbook + step.Interpreter
				if pattern, _ := stage.Pattern(scope); pattern != "" {
					shown += "@" + pattern
				}
				if removed := step.ExtraVars["node"]; removed != nil {
					shown += fmt.Sprintf("(%s)", removed)
				}
				started = append(started, shown)
			}
			if got := strings.Join(started, " "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
			if last := p.Stages[len(p.Stages)-1]; !last.IsCheck {
				t.Errorf("it ends with the step %s, not with a check", last.Name)
			}
		})
	}
}

// A cluster names its nodes as it likes, so the script also goes by address.
func TestTheStartersRemovalDeletesOnlyTheNodeThatWent(t *testing.T) {
	const client = `client() {
		case "$*" in
		*"get nodes"*) printf 'keep 172.16.30.40\nip-172-16-30-4 172.16.30.4 fd00::4\nunready \n' ;;
		*) echo "${@:2}" ;;
		esac
	}
	oc() { client "$@"; }
	function /usr/local/bin/k3s { client "$@"; }
	`
	for _, preset := range []string{"openshift-3.9", "k3s"} {
		p, scope := starterRun(t, preset, inventory.Removed, "node-tf01-dev")
		step, err := p.Step("remove").Step(scope, nil)
		if err != nil {
			t.Fatal(err)
		}
		command := exec.Command(lab.Program(t, "bash"), "-c", client+step.Script)
		command.Env = []string{"REMOVED=" + step.Env["REMOVED"]}
		if output, err := command.CombinedOutput(); err != nil || string(output) != "delete node ip-172-16-30-4 --ignore-not-found\n" {
			t.Errorf("%s: %v: %s", preset, err, output)
		}
	}
}

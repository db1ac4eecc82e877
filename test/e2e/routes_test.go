package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

const twoSources = `
source "a" { from = "a.json" }
source "b" { from = "b.json" }
`

// twoSites has a gate and a node in each, at the same private addresses.
func twoSites(e *estate) (gates, nodes []*lab.Host, machines []lab.Machine) {
	for _, site := range []string{"a", "b"} {
		gate, gateMachine := e.gate("gate-" + site)
		node, nodeMachine := e.node("node-"+site, gate)
		e.state(site+".json", gateMachine, nodeMachine)
		gates = append(gates, gate)
		nodes = append(nodes, node)
		machines = append(machines, gateMachine, nodeMachine)
	}
	return gates, nodes, machines
}

func TestTwoSitesWithOneAddressAreToldApartInEveryWay(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	twoSites(e)
	e.configure(twoSources + "bastion { mode = \"jump\" }\ninventory { file = \"copy.ini\" }")
	e.wantMustersWays("node-a", "node-b")
	e.wantRenderedWays("node-a", "node-b")
	e.wantAnswers(e.plainly("ansible-playbook", "--forks=1", "-i", e.Binary, "where.yml"), "play", "node-a", "node-b")
	lab.Contains(t, e.Expect(t, 0, "explain", "node-b").Stdout, "via gate-b", "the bastion of its source")

	e.Background(t, "serve", "--listen", "127.0.0.1:0")
	page, token, _ := strings.Cut(awaitSignInLink(t, e.Muster), "?token=")
	served := func(format string) string {
		request, err := http.NewRequest(http.MethodGet, page+"api/v1/pipelines/muster/inventory?format="+format, nil)
		lab.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		lab.Must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		lab.Must(t, err)
		return strings.TrimSpace(string(body))
	}
	rendered := e.read(e.Path("hosts.ini"))
	for name, pair := range map[string][2]string{
		"the file copy":           {e.read(e.Path("copy.ini")), rendered},
		"the published inventory": {e.read(e.Path(".muster/muster/default/inventory.ini")), rendered},
		"the API's inventory":     {served("ini"), rendered},
		"the API's ssh-config":    {served("ssh-config"), e.read(e.Path("ssh.cfg"))},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s is\n%s\nand render gives\n%s", name, pair[0], pair[1])
		}
	}
}

func TestAnsibleOnOneBastionTakesTheRouteToAnotherOrIsRefused(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	gates, _, machines := twoSites(e)
	e.configure(twoSources + "bastion {}")
	output := e.Expect(t, 1, "apply").Output()
	e.wantAnswers(output, "script", "node-a", "node-b")
	lab.Contains(t, output, "the route to node-b is via gate-b", `mode = "jump"`)
	if strings.Contains(output, "PLAY [") {
		t.Errorf("the playbook started:\n%s", output)
	}

	gates[1].Admit(t, gates[0], machines[2].PublicAddress)
	e.wantAnswers(e.Expect(t, 0, "apply").Output(), "play", "node-a", "node-b")
}

func TestTwoMachinesOnOneRouteAreRefusedBeforeAnythingIsDialled(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	gates, _, _ := twoSites(e)
	e.configure(twoSources + "route {\n  where = contains(host.roles, \"nodes\")\n  via = [\"gate-a\"]\n}")
	for _, command := range [][]string{{"apply"}, {"ssh", "node-b", "true"}, {"render", "--strict"}} {
		lab.Contains(t, e.Expect(t, 1, command...).Stderr, "node-a", "node-b", "are different machines")
	}
	if pins := e.Expect(t, 0, "render", "--format", "known-hosts").Stdout; pins != "" || gates[0].Logins() > 0 {
		t.Errorf("a machine was dialled, and the pins are %q", pins)
	}
}

func TestTwoRegionsOfOneStateNeedNoRouteBlock(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	_, _, machines := twoSites(e)
	for i := range machines {
		machines[i].Attributes = map[string]any{"subnet_id": fmt.Sprint("subnet-", i/2)}
	}
	e.state("terraform.tfstate", machines...)
	e.configure(`bastion { mode = "jump" }`)
	e.wantMustersWays("node-a", "node-b")

	// render needs no configuration at all.
	e.Write(t, "bare/terraform.tfstate", string((&lab.State{Machines: machines}).JSON()))
	bare := *e.Muster
	bare.Dir = e.Path("bare")
	lab.Contains(t, bare.Expect(t, 0, "render", "--strict").Stdout,
		"HostKeyAlias=node-a -o ProxyJump="+machines[0].PublicAddress, "HostKeyAlias=node-b -o ProxyJump="+machines[2].PublicAddress)
	e.wantRenderedWays("node-a", "node-b")
}

// chains has, behind one edge, two gates at different addresses with a node each.
func chains(e *estate) (edge lab.Machine, rest []lab.Machine) {
	edgeHost, edge := e.gate("edge")
	for i, site := range []string{"a", "b"} {
		gate := e.lab.Apart(e.t, "gate-"+site, fmt.Sprint("127.77.0.2", i))
		gate.Admit(e.t, edgeHost, gate.Address)
		_, node := e.node("node-"+site, gate)
		for _, machine := range []lab.Machine{gate.Machine("bastion"), node} {
			machine.Tags = map[string]string{"Site": site}
			machine.Attributes = map[string]any{"subnet_id": "subnet-" + site}
			rest = append(rest, machine)
		}
	}
	return edge, rest
}

func TestTwoHops(t *testing.T) {
	t.Parallel()
	for name, blocks := range map[string]string{
		"by a route block": `route "sites" {
  where = lookup(host.tags, "Site", "") != ""
  via   = ["edge", "gate-${host.tags.Site}"]
}`,
		"by bastions with no public address": `bastion { mode = "jump" }`,
		"from the edge, where Ansible runs":  "bastion {\n  credentials = \"copy\"\n}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t)
			edge, rest := chains(e)
			e.state("terraform.tfstate", append(rest, edge)...)
			e.configure(blocks)
			e.wantMustersWays("node-a", "node-b")
			if !strings.Contains(blocks, "copy") {
				e.wantRenderedWays("node-a", "node-b")
			}
		})
	}
}

func TestPlaybooksFollowAJumpAndAHostKeyAliasOfSSHConfig(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	edge, rest := chains(e)
	e.state("terraform.tfstate", rest[:2]...)
	lab.Must(t, os.MkdirAll(filepath.Join(e.lab.Home, ".ssh"), 0o700))
	config := fmt.Sprintf("Host %s\n ProxyJump door\n HostKeyAlias compute.1\nHost %s\n HostKeyAlias compute.2\nHost door\n HostName %s\n Port %d\n IdentityFile %s\n",
		rest[0].Address, nodeAddress, edge.PublicAddress, e.lab.Port, e.lab.KeyFile)
	lab.Must(t, os.WriteFile(filepath.Join(e.lab.Home, ".ssh", "config"), []byte(config), 0o600))
	e.Write(t, "where.yml", strings.Replace(e.read(e.Path("where.yml")), "hosts: nodes", "hosts: all", 1))
	e.Write(t, "muster.hcl", e.lab.SSHBlock()+`bastion { mode = "jump" }`+strings.Replace(askEveryWay, `  hosts    = "nodes"`, "", 1))
	output := e.Expect(t, 0, "apply").Output()
	e.wantAnswers(output, "script", "node-a")
	e.wantAnswers(output, "play", "gate-a", "node-a")
}

func TestARunInJumpModePassesWithOneOfTwoEqualBastionsDown(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	first, firstMachine := e.gate("gate-1")
	second, secondMachine := e.gate("gate-2")
	secondMachine.Address = "127.77.0.11"
	_, node := e.node("node-a", first, second)
	machines := []lab.Machine{firstMachine, secondMachine, node}
	for i := range machines {
		machines[i].Attributes = map[string]any{"subnet_id": "subnet-1"}
	}
	e.state("terraform.tfstate", machines...)
	e.configure(`bastion { mode = "jump" }`)
	first.Stop()
	e.wantMustersWays("node-a")
	e.wantRenderedWays("node-a")
}

func TestAProxyInGroupVarsIsFollowedUnlessARouteBlockHolds(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	_, _, machines := twoSites(e)
	// Both are in the state of site a. The variable is right for node-b, and the block for node-a.
	e.state("terraform.tfstate", machines[0], machines[1], machines[3])
	e.Write(t, "group_vars/nodes.yml", fmt.Sprintf("ansible_ssh_common_args: -o ProxyCommand='ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -i %s -p %d -W %%h:%%p %s'\n",
		e.lab.KeyFile, e.lab.Port, machines[2].PublicAddress))
	e.configure("inventory { vars_dir = \".\" }\nbastion { mode = \"jump\" }\nroute {\n  where = host.name == \"node-a\"\n  via = [\"gate-a\"]\n}")
	e.wantMustersWays("node-a", "node-b")
	rendered := e.Expect(t, 0, "render").Stdout
	lab.Contains(t, rendered, machines[2].PublicAddress, "ProxyJump="+e.lab.User+"@"+machines[0].PublicAddress)
}

func TestHostsThatCannotRunAProbeAreProbedFromTheEndOfTheirRoute(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	gates, nodes, _ := twoSites(e)
	for i, node := range nodes {
		node.Stop()
		node.AdmitPort(t, gates[i], nodeAddress, 8080)
		// A probe of the gate's own loopback would find this.
		answerHTTP(t, gates[i], "127.0.0.1:8080", func() int { return http.StatusOK })
	}
	const check = `
check "web" {
  hosts = "nodes"
  port_health {
    port = 8080
    %s
  }
  http_health {
    url           = "http://127.0.0.1:8080/"
    body_contains = host.name
    %[1]s
  }
}`
	const winRM = "inventory {\n  group \"nodes\" { vars = { ansible_connection = \"winrm\" } }\n}"
	base := e.lab.SSHBlock() + twoSources + "bastion {}\n"
	for config, code := range map[string]int{
		winRM + fmt.Sprintf(check, ""):         0,
		fmt.Sprintf(check, `from = "ansible"`): 0,
		fmt.Sprintf(check, ""):                 1,
	} {
		e.Write(t, "muster.hcl", base+config)
		e.Expect(t, code, "check")
	}
}

func TestPasswordsLogInToHostsAndBastionsAndAreInNoArgument(t *testing.T) {
	t.Parallel()
	lab.Program(t, "sshpass")
	e := newEstate(t)
	gate, gateMachine := e.gate("gate-a")
	node, nodeMachine := e.node("node-a", gate)
	e.state("terraform.tfstate", gateMachine, nodeMachine)
	// Only the lab's sshd sees this file, in a mount namespace of its own. The hash is from `openssl passwd -6`.
	const password = "it's a $ecret"
	shadow := filepath.Join(e.lab.Dir, "shadow")
	lab.Must(t, os.WriteFile(shadow, []byte("root:$6$lab$gbnBzUXMA2u5mdYgMUL1w3P08NVUA3AGCeeajafFapPzlqdmCieITxZdMkIMT79ml62vT73cl5a0lh66Ws9Nn.:20000::::::\n"), 0o600))
	for _, host := range []*lab.Host{gate, node} {
		host.Config = []string{"PasswordAuthentication yes", "PubkeyAuthentication no", "PermitRootLogin yes"}
		host.Mounts = fmt.Sprintf("mount --bind %q /etc/shadow", shadow)
		lab.Must(t, host.Restart())
	}
	// The lab's hosts share this machine's processes, so a task sees Ansible's ssh.
	e.Write(t, "where.yml", e.read(e.Path("where.yml"))+"\n    - raw: grep -has "+e.Dir+" /proc/[0-9]*/cmdline >$HOME/processes; true\n")
	e.Env = append(e.Env, "LAB_PASSWORD="+password)
	for _, login := range []string{
		"  password = env(\"LAB_PASSWORD\")\n}",
		"}\ninventory {\n  group \"all\" { vars = { ansible_password = env(\"LAB_PASSWORD\") } }\n}",
	} {
		lab.Must(t, os.RemoveAll(e.Path(".muster")))
		e.Write(t, "muster.hcl", fmt.Sprintf("bastion { mode = \"jump\" }\nssh {\n  user = \"root\"\n  port = %d\n%s%s", e.lab.Port, login, askEveryWay))
		e.wantMustersWays("node-a")
		if processes := node.Read("processes"); !strings.Contains(processes, "ssh_config") || strings.Contains(processes, "$ecret") {
			t.Errorf("the processes were:\n%q", processes)
		}
	}
}

func TestAcceleratedPlaybooksTellTwoSitesApartToo(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	twoSites(e)
	e.Write(t, "where.yml", strings.Replace(e.read(e.Path("where.yml")), "raw:", "shell:", 1))
	e.configure(twoSources + "bastion { mode = \"jump\" }\nansible { accelerate = true }")
	e.wantAnswers(e.Expect(t, 0, "apply").Output(), "play", "node-a", "node-b")
}

func TestMusterAndAnsibleEachLogInToAJumpHostOnce(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	gate, machine := e.gate("gate")
	machines := []lab.Machine{machine}
	for i := range 3 {
		node := e.lab.Apart(t, fmt.Sprint("node-", i), fmt.Sprint("127.77.1.2", i))
		node.Admit(t, gate, node.Address)
		machines = append(machines, node.Machine("node"))
	}
	e.state("terraform.tfstate", machines...)
	steps, _, _ := strings.Cut(strings.Replace(askEveryWay, "parallel = 1", "", 1), "check ")
	e.Write(t, "muster.hcl", e.lab.SSHBlock()+`bastion { mode = "jump" }`+steps)
	e.wantAnswers(e.Expect(t, 0, "apply").Output(), "play", "node-0", "node-1", "node-2")
	if logins := gate.Logins(); logins != 2 {
		t.Errorf("the jump host had %d logins", logins)
	}
}

func TestAGuessedBastionIsWarnedOfByEveryCommandThatDials(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	_, _, machines := twoSites(e)
	e.state("terraform.tfstate", machines[0], machines[2], lab.Machine{Name: "web", Role: "node", ID: "i-web", Address: nodeAddress})
	e.configure(`bastion { mode = "jump" }`)
	const guess = "nothing in the state tells which of the bastions"
	lab.Contains(t, e.Expect(t, 0, "ssh", "web", "true").Stderr, guess)
	// The guess leads to node-a, which does not answer for web.
	lab.Contains(t, e.Expect(t, 1, "check").Stderr, guess)
}

func TestRenderWarnsOfSitesThatOutputsOrNoJumpRunTogether(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	e.Write(t, "outputs.json", `{
  "live_bastion_ip": {"value": "192.0.2.1"}, "live_api_private_ip": {"value": "10.0.1.5"},
  "test_bastion_ip": {"value": "192.0.2.2"}, "test_api_private_ip": {"value": "10.0.1.5"}
}`)
	lab.Contains(t, e.Expect(t, 0, "render", "outputs.json").Stderr, "nothing in the state tells", "leads to 10.0.1.5")

	twoSites(e)
	e.configure(twoSources)
	lab.Contains(t, e.Expect(t, 0, "render", "--no-jump").Stderr, "different machines have one address", "node-a and node-b")
}

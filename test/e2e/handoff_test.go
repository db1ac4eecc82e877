package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// bastionInventory is where muster.hcl's inventory lands, under the bastion's home.
const bastionInventory = "muster/muster/default/inventory.ini"

// newHandOff has the lab's state and a configuration that logs in to the lab.
func newHandOff(t *testing.T, l *lab.Lab, config string) *lab.Muster {
	m := lab.NewMuster(t, l)
	m.WriteState(t, l.State())
	m.Write(t, "muster.hcl", l.SSHBlock()+config)
	return m
}

// answerHTTP serves the host's name on an address of its network, and returns the port.
func answerHTTP(t *testing.T, host *lab.Host, address string, status func() int) int {
	listener, err := host.Listen(address)
	lab.Must(t, err)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status())
			fmt.Fprint(w, host.Name)
		}))
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestEachFailureNamesItsCauseAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 2})
	node2 := l.Nodes[1]
	port := answerHTTP(t, node2, node2.Address+":0", func() int {
		if node2.Read("healthy") == "" {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	m := newHandOff(t, l, fmt.Sprintf(`
bastion {}
step "install" {
  type     = "ansible"
  playbook = "site.yml"
}
check "web" {
  hosts   = "node2"
  timeout = "2s"
  http_health {
    host = host.address
    port = %d
  }
}`, port))
	put := func(host *lab.Host, name, content string) {
		lab.Must(t, os.WriteFile(host.Path(name), []byte(content), 0o644))
	}
	const playbook = `
- hosts: %s
  gather_facts: false
  tasks:
    - {name: Find the licence, raw: 'test -e "$HOME/licence" || { echo none here >&2; exit 7; }; echo x >>"$HOME/installs"'}
`
	put(l.Bastion, "site.yml", fmt.Sprintf(playbook, "wokers"))
	lab.Contains(t, m.Expect(t, 1, "apply").Stderr, "matched no host", "wokers")

	put(l.Bastion, "site.yml", fmt.Sprintf(playbook, "nodes"))
	put(l.Nodes[0], "licence", "")
	lab.Contains(t, m.Expect(t, 1, "apply").Output(), `node2: task "Find the licence"`, "exit code 7", "PLAY RECAP")

	put(node2, "licence", "")
	lab.Contains(t, m.Expect(t, 1, "apply").Stderr, "web", "node2", "503")

	put(node2, "healthy", "yes")
	m.Expect(t, 0, "apply")
	if ran := m.Expect(t, 0, "apply"); strings.Contains(ran.Output(), "PLAY") || node2.Read("installs") != "x\n" {
		t.Errorf("a step that had passed ran again: %q\n%s", node2.Read("installs"), ran.Output())
	}
	lab.Contains(t, l.Bastion.Read(bastionInventory), "node2 ansible_host="+node2.Address)
	if text := l.Bastion.Read(bastionInventory); strings.Contains(text, "ProxyJump") || strings.Contains(text, "muster_added") {
		t.Errorf("the inventory on the bastion is:\n%s", text)
	}
}

const markNodes = `
bastion {}
step "mark" {
  type    = "bash"
  hosts   = "nodes"
  content = "touch \"$HOME/marked\""
}`

func TestAWrongHostKeyStopsTheRunBeforeAnythingIsSent(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"bastion", "node1"} {
		l := lab.New(t, lab.Options{Nodes: 2})
		m := newHandOff(t, l, "")
		known, err := os.ReadFile(l.KnownHosts)
		lab.Must(t, err)
		m.Write(t, "known_hosts", string(known))
		m.Write(t, "muster.hcl", strings.Replace(l.SSHBlock(), "}", "known_hosts = \"known_hosts\"\n}", 1)+markNodes)
		impostor := map[string]*lab.Host{"bastion": l.Bastion, "node1": l.Nodes[0]}[name]
		lab.Must(t, impostor.Rekey())

		lab.Contains(t, m.Expect(t, 1, "apply").Stderr, name, "host key")
		if impostor.Logins() > 0 || l.Nodes[1].Logins() > 0 || l.Bastion.Read(bastionInventory) != "" {
			t.Errorf("something was sent although the key of %s is wrong", name)
		}
	}
}

func TestServeKeepsTheInventoryThroughBadStates(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	m := newHandOff(t, l, markNodes)
	state := l.State()
	state.Machines = state.Machines[:2]
	m.WriteState(t, state)
	m.Background(t, "serve", "--listen", "127.0.0.1:0")
	await := func(what string, holds func(phase, reason string, hosts int) bool) {
		lab.Eventually(t, what, func() bool {
			var status struct {
				Pipelines []struct {
					Phase, Reason string
					Applied       struct{ Hosts int }
				}
			}
			ran, err := m.Run("status", "--json")
			lab.Must(t, err)
			lab.Must(t, json.Unmarshal([]byte(ran.Stdout), &status))
			return holds(status.Pipelines[0].Phase, status.Pipelines[0].Reason, status.Pipelines[0].Applied.Hosts)
		})
	}
	await("the first run", func(phase, _ string, hosts int) bool { return phase == "idle" && hosts == 2 })
	good := l.Bastion.Read(bastionInventory)
	lab.Contains(t, good, "node1")

	whole := string(state.JSON())
	for _, bad := range []string{"", whole[:len(whole)/2], `{"name": "no state"}`} {
		m.Write(t, "terraform.tfstate", bad)
		await("the bad state to be seen", func(phase, reason string, _ int) bool { return phase != "idle" && reason != "" })
		if got := l.Bastion.Read(bastionInventory); got != good {
			t.Fatalf("after the state %q the inventory is:\n%s", bad, got)
		}
		m.WriteState(t, state)
		await("the good state to be seen", func(phase, _ string, _ int) bool { return phase == "idle" })
	}
	state.Machines = l.State().Machines
	m.WriteState(t, state)
	await("the new node", func(_, _ string, hosts int) bool { return hosts == 3 })
	lab.Contains(t, l.Bastion.Read(bastionInventory), "node2")
}

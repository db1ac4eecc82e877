package e2e

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// reachEveryWay has a playbook, a script and a check, each of which shows where it ran.
const reachEveryWay = `
step "play" {
  type     = "ansible"
  hosts    = "nodes:bastions"
  upload   = "project"
  playbook = "site.yml"
}
step "script" {
  type    = "bash"
  hosts   = "nodes"
  content = "echo $LAB_HOST $MUSTER_HOST >$HOME/script"
}
check "web" {
  hosts = "nodes"
  http_health {
    host          = "127.0.0.1"
    port          = 8080
    body_contains = host.name
  }
}`

// shapedLikeAnInstaller builds its group on localhost and has a play on an empty one.
const shapedLikeAnInstaller = `
- hosts: localhost
  gather_facts: false
  tasks:
    - {add_host: {name: "{{ item }}", groups: targets}, loop: "{{ groups.nodes + groups.bastions }}"}
- {hosts: infra, gather_facts: false, tasks: [fail: {}]}
- hosts: targets
  gather_facts: false
  tasks:
    - copy: {dest: $HOME/play, content: "from {{ lookup('env', 'LAB_HOST') or 'here' }}"}
`

func TestNodesBehindABastionAreReachedInBothModes(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	newest := filepath.Dir(filepath.Dir(lab.Program(t, "ansible/bin/ansible-playbook")))
	for mode, c := range map[string]struct{ config, ranFrom string }{
		"bastion": {"bastion {}\nansible { venv = \"" + newest + "\" }", "bastion"},
		"jump":    {`bastion { mode = "jump" }`, "here"},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t, lab.Options{Nodes: 2, Isolated: true, BastionWithoutKey: mode == "jump"})
			if conn, err := net.Dial("tcp", l.Nodes[0].Endpoint()); err == nil {
				conn.Close()
				t.Fatal("a node can be reached directly")
			}
			for _, node := range l.Nodes {
				answerHTTP(t, node, "127.0.0.1:8080", func() int { return http.StatusOK })
			}
			m := newHandOff(t, l, c.config+reachEveryWay)
			m.Write(t, "project/site.yml", shapedLikeAnInstaller)
			lab.Contains(t, m.Expect(t, 0, "apply").Output(), "PLAY RECAP")

			for _, host := range l.Hosts() {
				lab.Contains(t, host.Read("play"), "from "+c.ranFrom)
			}
			for _, node := range l.Nodes {
				lab.Contains(t, node.Read("script"), node.Name+" "+node.Name)
			}
			lab.Contains(t, m.Expect(t, 9, "ssh", "node2", "echo $LAB_HOST; exit 9").Stdout, "node2")
			local, _ := os.ReadFile(m.Path(".muster/muster/default/inventory.ini"))
			if strings.Contains(string(local), "ProxyJump") != (mode == "jump") {
				t.Errorf("the local inventory is:\n%s", local)
			}
		})
	}
}

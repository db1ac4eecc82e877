package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// The private addresses that every site of an estate uses again.
const (
	gateAddress = "127.77.0.10"
	nodeAddress = "127.77.1.11"
)

// estate is a lab whose hosts each have a network of their own.
type estate struct {
	*lab.Muster
	t   *testing.T
	lab *lab.Lab
}

func newEstate(t *testing.T) *estate {
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: -1})
	e := &estate{Muster: lab.NewMuster(t, l), t: t, lab: l}
	e.Write(t, "where.yml", `
- hosts: nodes
  gather_facts: false
  tasks:
    - {raw: echo $LAB_HOST, register: answer}
    - debug: {msg: "play: {{ inventory_hostname }} is {{ answer.stdout | trim }}"}
`)
	return e
}

// gate starts a bastion that the test's own network reaches at its public address.
func (e *estate) gate(name string) (*lab.Host, lab.Machine) {
	host := e.lab.Apart(e.t, name, gateAddress)
	machine := host.Machine("bastion")
	machine.PublicAddress = e.lab.FreeAddress()
	host.Admit(e.t, nil, machine.PublicAddress)
	return host, machine
}

// node starts a host at nodeAddress that only the gates reach. It answers with its name on port 8080.
func (e *estate) node(name string, gates ...*lab.Host) (*lab.Host, lab.Machine) {
	host := e.lab.Apart(e.t, name, nodeAddress)
	answerHTTP(e.t, host, ":8080", func() int { return http.StatusOK })
	for _, gate := range gates {
		host.Admit(e.t, gate, nodeAddress)
	}
	return host, host.Machine("node")
}

func (e *estate) state(file string, machines ...lab.Machine) {
	e.Write(e.t, file, string((&lab.State{Serial: 1, Machines: machines}).JSON()))
}

// askEveryWay has a script, a playbook and a check, in which each node says who it is.
const askEveryWay = `
step "script" {
  type    = "bash"
  hosts   = "nodes"
  content = "echo script: $MUSTER_HOST is $LAB_HOST"
}
step "play" {
  type     = "ansible"
  hosts    = "nodes"
  upload   = "."
  playbook = "where.yml"
  parallel = 1
}
check "web" {
  hosts   = "nodes"
  timeout = "1s"
  http_health {
    port          = 8080
    body_contains = host.name
  }
}
`

func (e *estate) configure(blocks string) {
	e.Write(e.t, "muster.hcl", e.lab.SSHBlock()+blocks+askEveryWay)
}

// wantAnswers checks that in one way each of the nodes, and no other machine, answered for itself.
func (e *estate) wantAnswers(output, way string, nodes ...string) {
	e.t.Helper()
	var got, want []string
	for _, match := range regexp.MustCompile(way+`: ([\w-]+ is [\w-]*)`).FindAllStringSubmatch(output, -1) {
		got = append(got, match[1])
	}
	for _, node := range nodes {
		want = append(want, node+" is "+node)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		e.t.Errorf("by %s the machines answered %q, want %q:\n%s", way, got, want, output)
	}
}

// wantMustersWays applies, and logs in to each node.
func (e *estate) wantMustersWays(nodes ...string) {
	e.t.Helper()
	output := e.Expect(e.t, 0, "apply").Output()
	e.wantAnswers(output, "script", nodes...)
	e.wantAnswers(output, "play", nodes...)
	output = ""
	for _, node := range nodes {
		output += e.Expect(e.t, 0, "ssh", node, "echo ssh: "+node+" is $LAB_HOST").Stdout
	}
	e.wantAnswers(output, "ssh", nodes...)
}

// wantRenderedWays runs plain ansible-playbook and plain ssh on what render prints.
// They trust only the keys of `--format known-hosts`, so it takes an apply first.
func (e *estate) wantRenderedWays(nodes ...string) {
	e.t.Helper()
	e.Expect(e.t, 0, "render", "--strict", "-o", "hosts.ini")
	e.wantAnswers(e.plainly("ansible-playbook", "--forks=1", "-i", "hosts.ini", "where.yml"), "play", nodes...)
	e.Expect(e.t, 0, "render", "--format", "ssh-config", "-o", "ssh.cfg")
	output := ""
	for _, node := range nodes {
		output += e.plainly("ssh", "-F", "ssh.cfg", node, "echo ssh-config: "+node+" is $LAB_HOST")
	}
	e.wantAnswers(output, "ssh-config", nodes...)
}

// plainly runs a program as an operator would, and returns its output whatever its exit code.
func (e *estate) plainly(program string, args ...string) string {
	e.t.Helper()
	e.Expect(e.t, 0, "render", "--format", "known-hosts", "-o", "known_hosts")
	// ssh finds ~/.ssh by the user's name and not by HOME, so a wrapper keeps it out.
	// For a ProxyJump it starts itself again by the name that it was called by.
	bin := filepath.Join(e.lab.Dir, "bin")
	lab.Must(e.t, os.MkdirAll(bin, 0o755))
	wrapper := fmt.Sprintf("#!/bin/bash\nexec -a \"$0\" %s -F /dev/null -o UserKnownHostsFile=%q -o StrictHostKeyChecking=yes -o BatchMode=yes \"$@\"\n",
		lab.Program(e.t, "ssh"), e.Path("known_hosts"))
	lab.Must(e.t, os.WriteFile(filepath.Join(bin, "ssh"), []byte(wrapper), 0o755))

	command := exec.Command("sh", append([]string{"-c", `PATH=$0:$PATH exec "$@"`, bin, program}, args...)...)
	command.Dir = e.Dir
	// Each use has its own sockets, so that none rides on another's connection.
	sockets, err := os.MkdirTemp(e.lab.Dir, "cp")
	lab.Must(e.t, err)
	command.Env = append(slices.Clone(e.Env), "ANSIBLE_SSH_CONTROL_PATH_DIR="+sockets, "SHELL=/bin/sh")
	output, _ := command.CombinedOutput()
	return string(output)
}

// standIn writes a program that notes its arguments and process id, and then
// leads to the host whose key is among the arguments.
func (e *estate) standIn(name string, hosts map[string]*lab.Host) {
	script := fmt.Sprintf("#!/bin/sh\nprintf '%%s\\n' \"$(printf '<%%s>' \"$@\")\" >>%q\necho $$ >>%q\nfor argument; do case $argument in\n", e.noted("arguments"), e.noted("pids"))
	for key, host := range hosts {
		script += fmt.Sprintf("'%s') %s ;;\n", key, host.Tunnel())
	}
	script += "esac; done\necho 'TargetNotConnected: no such machine' >&2\nexit 1\n"
	bin := filepath.Join(e.lab.Dir, "vendor")
	lab.Must(e.t, os.MkdirAll(bin, 0o755))
	lab.Must(e.t, os.WriteFile(filepath.Join(bin, name), []byte(script), 0o755))
	e.Env = append(e.Env, "PATH="+bin+":"+os.Getenv("PATH"))
}

func (e *estate) noted(name string) string { return filepath.Join(e.lab.Dir, name) }

func (e *estate) read(path string) string {
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(string(content))
}

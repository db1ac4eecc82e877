package web_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// home is the view of the pipeline in muster.hcl.
const home = "#/muster/default"

// quickSource lets the service notice a new state at once.
const quickSource = `
source "infra" {
  from     = "terraform.tfstate"
  interval = "1s"
  settle   = "0s"
}
`

// serve starts the daemon, and returns the link that status prints.
func serve(t *testing.T, m *lab.Muster, args ...string) (daemon *lab.Process, link string) {
	daemon = m.Background(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	return daemon, signInLink(t, m, args...)
}

func signInLink(t *testing.T, m *lab.Muster, args ...string) (link string) {
	lab.Eventually(t, "the link to sign in", func() bool {
		link = regexp.MustCompile(`https?://\S+token=\S+`).FindString(m.Expect(t, 0, append([]string{"status"}, args...)...).Stdout)
		return link != ""
	})
	return link
}

// linkFor is the link with a new token in place of its own.
func linkFor(t *testing.T, m *lab.Muster, link, name, role string) string {
	page, _, _ := strings.Cut(link, "?")
	return page + "?token=" + strings.TrimSpace(m.Expect(t, 0, "token", "create", name, "--role", role).Stdout)
}

// fleet has nodes named PREFIX1, PREFIX2 and so on, to which no step connects.
func fleet(prefix string, size int) *lab.State {
	state := &lab.State{}
	for i := 1; i <= size; i++ {
		state.Machines = append(state.Machines, lab.Machine{Name: fmt.Sprint(prefix, i), Role: "node", Address: fmt.Sprint("127.1.0.", i)})
	}
	return state
}

// configured has the state, and a muster.hcl in which HERE stands for its folder.
func configured(t *testing.T, l *lab.Lab, state *lab.State, config string) *lab.Muster {
	m := lab.NewMuster(t, l)
	if l != nil {
		config += l.SSHBlock()
	}
	m.WriteState(t, state)
	m.Write(t, "muster.hcl", quickSource+strings.ReplaceAll(config, "HERE", m.Dir))
	return m
}

// realNodes has real hosts, named node-1, node-2 and so on. Each is the lab's node of that number.
func realNodes(t *testing.T, size int, config string) (*lab.Muster, *lab.Lab) {
	l := lab.New(t, lab.Options{Nodes: size})
	state := l.State()
	state.Machines = state.Machines[1:]
	for i := range state.Machines {
		state.Machines[i].Name = fmt.Sprint("node-", i+1)
		state.Machines[i].Role = "node"
	}
	return configured(t, l, state, config), l
}

// heldRemoval has applied node-1 to node-6, and then lost all but two of them from its state.
func heldRemoval(t *testing.T, config string) (*lab.Muster, *lab.State) {
	state := fleet("node-", 6)
	m := configured(t, nil, state, config+`
step "deregister" {
  on      = ["remove"]
  type    = "bash"
  content = "echo deregistered"
}
`)
	m.Expect(t, 0, "adopt")
	state.Machines = state.Machines[:2]
	m.WriteState(t, state)
	return m, state
}

// waitFor is a line of shell that waits until the test has written a file in its folder.
func waitFor(file string) string {
	return "while [ -d HERE ] && [ ! -e HERE/" + file + " ]; do sleep 0.1; done"
}

package web_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/test/lab"
)

const hostileTag = "<script>alert(1)</script>"

// The steps wait for files, so that the test decides when the log grows.
const cluster = `
source "infra" {
  from = "../terraform.tfstate"
}

step "prepare" {
  type    = "bash"
  hosts   = "muster_added"
  content = "echo packages are current"
}

step "install" {
  type    = "bash"
  content = <<-EOT
    echo "first line"
    printf '\033[2J\033[31mred\033[0m \033]0;title\007 <img src=x onerror=alert(2)>\n'
    until [ -e SIGNALS/go-on ] || [ ! -d SIGNALS ]; do sleep 0.1; done
    echo "second line"
  EOT
}

step "deregister" {
  on      = ["remove"]
  type    = "bash"
  content = <<-EOT
    [ -e SIGNALS/mended ] || { echo "the registry refused"; exit 7; }
    echo "deregistering"
    until [ -e SIGNALS/done ] || [ ! -d SIGNALS ]; do sleep 0.1; done
  EOT
  options { attempts = 1 }
}

check "kubelet" {
  hosts = "masters:nodes:infra"
  script_health {
    script            = "[ ! -e SIGNALS/sick-$LAB_HOST ] || { echo kubelet is not running; exit 1; }"
    period            = "2s"
    failure_threshold = 1
  }
}
`

func TestAnOperatorWorksThePageByKeyboard(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	l := lab.New(t, lab.Options{Nodes: 7})
	m := lab.NewMuster(t, l)
	state := l.State()
	names := []string{"bastion", "master-1", "master-2", "master-3", "node-1", "node-2", "infra-1", "infra-2"}
	for i, name := range names {
		state.Machines[i].Name = name
		state.Machines[i].Role, _, _ = strings.Cut(name, "-")
	}
	state.Machines[4].Tags = map[string]string{"Owner": hostileTag, hostileTag: "\x1b[2Jcleared"}
	m.WriteState(t, state)
	m.Write(t, "etc/cluster.hcl", l.SSHBlock()+strings.ReplaceAll(cluster, "SIGNALS", m.Dir))
	m.Write(t, "etc/edge.hcl", `source "infra" { from = "../edge.tfstate" }`)
	daemon, link := serve(t, m, "-c", "etc")
	page, _, _ := strings.Cut(link, "?")

	b.do(chromedp.Navigate(page + "?token=wrong"))
	b.await("main", "not this service's token")
	b.do(chromedp.Navigate(link + "#/cluster/default"))
	b.await("h1", "cluster / default")
	if !b.holds(`location.search === "" && document.cookie === ""`) {
		t.Error("the address or the scripts can still see a credential")
	}

	// The log grows, and shows what a terminal would act on as text.
	b.press("Run 1")
	b.await(".lines", "first line")
	b.await(".lines", `\x1b[2J\x1b[31mred\x1b[0m \x1b]0;title\x07 <img src=x onerror=alert(2)>`)
	if strings.Contains(b.text(".lines"), "second line") || b.holds(`document.querySelector("main img")`) {
		t.Fatal("the log is ahead of the step, or its text became markup")
	}
	b.await(".timeline", "8 passed")
	b.inspect("run")
	m.Write(t, "go-on", "")
	b.await(".lines", "second line")
	b.await(".heading", "passed")
	b.press("prepare")
	b.await(".log", "prepare ×")
	b.await(".lines", "packages are current")
	if strings.Contains(b.text(".lines"), "first line") {
		t.Error("one step's log has another's lines")
	}

	// Hosts show their health, and a tag is only text.
	b.press("cluster / default")
	b.await("a.host.good", "node-2")
	m.Write(t, "sick-"+l.Nodes[4].Name, "")
	b.await("a.host.bad", "node-2")
	b.follow("node-1", "node-1")
	b.await(".details", "Owner = "+hostileTag, hostileTag+` = \x1b[2Jcleared`)
	b.follow("cluster / default", "cluster / default")

	// Emptying a role is held.
	state.Machines = state.Machines[:6]
	m.WriteState(t, state)
	b.await(".held", "role_emptied")
	lab.Contains(t, b.text(".diff"), "remove", "infra-1", "infra-2")
	b.inspect("pipeline")
	b.follow("Pipelines", "Pipelines")
	b.await("main", "need", "held")
	b.follow("cluster / default", "cluster / default")
	lab.Must(t, os.Remove(m.Path("sick-"+l.Nodes[4].Name)))

	// The approved run fails; its retry is cancelled; the next retry passes.
	b.press("Approve")
	b.confirm("Approve the removal", "")
	b.press("Run 2")
	b.await(".lines", "the registry refused")
	b.await(".heading", "Retry")
	b.await(".timeline", "not reached")
	b.inspect("failed-run")
	m.Write(t, "mended", "")
	b.press("Retry")
	b.confirm("Retry now", "")
	b.await("h1", "Run 3")
	b.await(".lines", "deregistering")
	b.press("Cancel")
	b.confirm("Cancel the run", "")
	b.await(".heading .badge", "cancelled")
	m.Write(t, "done", "")
	b.press("Retry")
	b.confirm("Retry now", "")
	b.await("h1", "Run 4")
	b.await(".heading .badge", "passed")
	b.press("cluster / default")
	b.await(".heading", "idle")
	b.await(".facts", "6 hosts")

	b.press("Pause")
	b.confirm("Pause now", "")
	b.await(".heading .badge", "paused")
	b.press("Resume")
	b.confirm("Resume now", "")
	b.awaitNo(".pause")

	b.press("Sign out")
	b.await("h1", "Sign in")
	_, token, _ := strings.Cut(link, "token=")
	b.typeInto("#token", token+kb.Enter)
	b.await("h1", "cluster / default")
	daemon.Stop(syscall.SIGTERM)
	b.await("#offline", "does not answer")
}

func TestThePageShowsTenThousandHosts(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m := lab.NewMuster(t, nil)
	state := &lab.State{}
	for i := range 10_000 {
		role := "node"
		if i < 3 {
			role = "master"
		}
		state.Machines = append(state.Machines, lab.Machine{Name: fmt.Sprint(role, "-", i), Role: role, Address: fmt.Sprintf("127.1.%d.%d", i/250, i%250+1)})
	}
	m.WriteState(t, state)
	m.Write(t, "muster.hcl", "")
	m.Expect(t, 0, "adopt")
	_, link := serve(t, m)

	b.do(chromedp.Navigate(link + "#/muster/default"))
	b.await(".filters", "10,000 unchecked")
	if !b.holds(`document.querySelectorAll(".map i").length === 9997 && document.querySelectorAll("a, button").length < 60`) {
		t.Error("the map should have every node, and the keyboard few stops")
	}
	b.inspect("fleet")
	b.typeInto(".hosts input", "node-9876")
	b.press("node-9876")
	b.await(".details", "127.1.39.127")
}

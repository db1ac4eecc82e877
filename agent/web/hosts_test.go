package web_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/muster/muster/test/lab"
)

// The check passes on every host, so only the run can tell which one is in trouble.
func TestTheFailingHostIsFirstWithItsReason(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m, l := realNodes(t, 3, `
step "configure" {
  on      = ["create", "update"]
  type    = "bash"
  hosts   = "nodes"
  content = "sh HERE/configure.sh"
  options { attempts = 1 }
}
check "alive" {
  hosts = "nodes"
  script_health { script = "true" }
}
`)
	m.Write(t, "configure.sh", "true")
	m.Expect(t, 0, "apply")
	m.Write(t, "configure.sh", `[ "$LAB_HOST" != `+l.Nodes[2].Name+` ] || { echo the disk is full; exit 7; }`)
	m.Expect(t, 1, "apply", "--force")
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))

	b.await(".trouble > :first-child", "node-3", "failed", "configure", "exit code 7")
	b.await(".chips > :first-child .host.bad", "node-3")
	b.require("the hosts that passed are neither red nor amber", `document.querySelectorAll(".host:not(.bad, .warn)").length === 2`)
	b.inspect("failed")
	b.follow("See run 2", "Run 2")
	b.await(".failures", "node-3", "the disk is full")
	b.inspect("failed-host-run")
	b.follow("node-3", "node-3")
	b.await(".heading", "failed", "the disk is full")

	// The same goes for a step that is run by hand, once the change has passed.
	m.Write(t, "configure.sh", "true")
	b.visit(home)
	b.press("Retry")
	b.confirm("Retry now", "")
	b.await("main", "idle", "3 healthy")
	m.Write(t, "configure.sh", `[ "$LAB_HOST" != `+l.Nodes[1].Name+` ] || { echo no licence; exit 7; }`)
	m.Expect(t, 1, "run", "configure")
	b.await(".trouble", "node-2", "failed", "no licence")
}

func TestLongNamesCanBeToldApart(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	state := fleet("prod-eu-west-1-worker-0", 8)
	m := configured(t, nil, state, "")
	m.Expect(t, 0, "adopt")
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))
	b.await(".chips", "prod-eu-west-1-worker-01", "prod-eu-west-1-worker-08")
	b.await(".legend", "unchecked", "no check probes it")
	b.inspect("names")

	allInView := func() {
		t.Helper()
		for _, width := range []int64{phoneWidth, desktopWidth} {
			b.do(chromedp.EmulateViewport(width, desktopHeight))
			b.require("every name ends inside its own box, and that inside the window", `[...document.querySelectorAll(".host b")].every((name) => {
				const text = document.createRange();
				text.selectNodeContents(name);
				return text.getBoundingClientRect().right <= Math.min(innerWidth, name.getBoundingClientRect().right + 1);
			})`)
		}
	}
	allInView()
	const longest = "prodeuwest1generalpurposeworkerpoolwithlocalstoragegeneration09"
	state.Machines = append(state.Machines, lab.Machine{Name: longest, Role: "node", Address: "127.1.0.9"})
	m.WriteState(t, state)
	b.await(".chips", longest)
	allInView()
}

func TestAHostHasAPageOfItsOwn(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	l := lab.New(t, lab.Options{Nodes: 3})
	state := l.State()
	state.Secrets = map[string]any{"password": "CANARY-4711"}
	name := state.Machines[3].Name
	m := configured(t, l, state, `
bastion { mode = "jump" }
inventory {
  group "nodes" {
    vars = { motto = "`+hostileTag+`", password = output.password, ports = [80, 443] }
  }
}
step "configure" {
  type    = "bash"
  hosts   = "nodes"
  content = "echo configured $LAB_HOST"
}
`)
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home + "/hosts/" + name))
	b.await(".details", state.Machines[3].Address, "Route", "via bastion")
	b.await(".variables", "motto", hostileTag, "password", "[80,443]")
	b.await(".history", "Run 1", "configure", "passed")
	b.lacks("body", "CANARY")
	b.inspect("host")

	// A command is not the pipeline's last run, and must still appear in both lists.
	b.follow("muster / default", "muster / default")
	b.await(".heading", "idle")
	m.Expect(t, 0, "exec", name, "--", "uname")
	b.await(".runs", "Run x1")
	b.follow(name, name)
	b.await(".history", "Run x1", "uname")

	state.Machines = state.Machines[:3]
	m.WriteState(t, state)
	b.await(".heading", "not among this pipeline’s hosts")
	b.await(".history", "Run 1")
	b.visit(home + "/hosts/nobody")
	b.await("main", "knows no host named nobody")

	b.signInAgain(linkFor(t, m, link, "vera", "viewer") + home + "/runs/x1")
	b.await(".log", "operator")
	b.lacks(".log", "Download", "Following")
}

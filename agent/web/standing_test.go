package web_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/test/lab"
)

func TestAnUnreadableStateNeedsAttentionAndComesFirst(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m := lab.NewMuster(t, nil)
	for name, config := range map[string]string{
		"calm":    "",
		"guarded": "guard { approve = true }\nstep \"work\" {\n type = \"bash\"\n content = \"true\"\n}",
		"torn":    "",
	} {
		lab.Must(t, fleet("node-", 3).Write(m.Path(name+".tfstate")))
		m.Write(t, "etc/"+name+".hcl", "source {\n from = \"../"+name+".tfstate\"\n settle = \"0s\"\n}\n"+config)
	}
	_, link := serve(t, m, "-c", "etc")
	b.do(chromedp.Navigate(link))
	b.await(".heading", "6 hosts", "1 needs attention")
	b.await(".rows > :first-child", "guarded")

	m.Write(t, "torn.tfstate", "<html>Bad gateway</html>")
	b.await(".heading", "2 need attention")
	b.await(".rows > :first-child", "torn", "cannot be read")
	b.await(".rows > :first-child .badge.bad", "unreadable")
	b.await(".rows > :last-child", "calm")
	b.inspect("overview")
}

func TestAPauseIsShownBesideThePhase(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m := configured(t, nil, fleet("node-", 2), `
step "work" {
  type    = "bash"
  content = "`+waitFor("go-on")+`; exit 7"
  options { attempts = 1 }
}
`)
	_, link := serve(t, m)
	b.do(chromedp.Navigate(linkFor(t, m, link, "olga", "operator") + home))
	b.await(".heading .badge", "running")

	x, y := b.centre(".heading .actions button:nth-last-child(2)")
	b.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.await("dialog[open]", "Pause this pipeline?")
	b.typeInto("dialog select", strings.Repeat(kb.ArrowDown, 3))
	b.inspect("pause-question")
	b.confirm("Pause now", "database move")
	b.await(".heading .badge", "running", "paused")
	b.await(".pause", "Paused by olga until", "database move", "Run 1 goes on")
	b.require("the pause ends in about a day", `Math.round((Date.parse(document.querySelector(".pause time").dateTime) - Date.now()) / 36e5) === 24`)

	// A slow double click ends on the button under its new label.
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.require("the second click of a double click does nothing", `!document.querySelector("dialog[open]")`)

	m.Write(t, "go-on", "")
	b.await(".heading", "failed", "paused", "exit code 7")
	b.inspect("paused")
	b.follow("Pipelines", "Pipelines")
	b.await("main", "1 needs attention", "failed", "Paused by olga until", "database move")
}

func TestAPauseDoesNotHideAHold(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m, _ := heldRemoval(t, "")
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))
	b.await(".held", "4 to remove")
	m.Expect(t, 0, "pause")
	b.await(".heading .badge", "held", "paused")
	b.await(".pause", "until someone resumes")
	b.await(".held", "4 to remove")
}

func TestAServiceThatHangsDoesNotLookHealthy(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	daemon, link := serve(t, configured(t, nil, fleet("node-", 2), ""))
	b.do(chromedp.Navigate(link + home))
	b.await(".heading .badge", "idle")

	// The kernel still accepts connections, so only a timeout ends a request.
	lab.Must(t, daemon.Signal(syscall.SIGSTOP))
	b.await("#offline", "does not answer", "out of date")
	b.await("main.stale", "node-1")
	b.inspect("stale")
	lab.Must(t, daemon.Signal(syscall.SIGCONT))
	b.awaitNo("main.stale, #offline:not(:empty)")
}

func TestThePageSpeaksInItsOwnWords(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m, _ := realNodes(t, 1, `
step "work" {
  type    = "bash"
  hosts   = "nodes"
  content = "echo begun; `+waitFor("go-on")+`"
}
check "alive" {
  hosts = "nodes"
  script_health {
    script = "true"
    period = "1s"
  }
}
`)
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))
	b.await(".heading .reason", `is at "work"`)
	b.lacks("main", "muster logs")
	b.follow("Run 1", "Run 1")
	b.await(".lines", "begun")
	b.visit(home)

	b.press("Cancel")
	b.confirm("Cancel the run", "")
	b.await(".heading .badge", "cancelled")
	b.await(`.heading .reason a[href$="/runs/1"]`, "Run 1")
	b.await(".legend", "unfinished", "has not passed yet")
	b.lacks("main", "muster logs", "muster retry")
	b.lacks(".heading, .runs, .filters", "failed")
	b.inspect("cancelled")

	m.Write(t, "go-on", "")
	b.press("Retry")
	b.confirm("Retry now", "")
	b.await(".checks", "Last ran", "passing for")
	lab.Eventually(t, "the time of the check to move on from that of its verdict", func() bool {
		return b.holds(`(([ran, since]) => Date.parse(ran.dateTime) - Date.parse(since.dateTime) > 2000)(document.querySelectorAll(".checks time"))`)
	})
}

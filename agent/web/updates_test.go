package web_test

import (
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/muster/muster/test/lab"
)

func TestUpdatesLoseNoClickFocusOrTyping(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m, l := realNodes(t, 3, `
check "alive" {
  hosts = "nodes"
  script_health {
    script            = "[ ! -e HERE/sick-$LAB_HOST ] || { echo it is sick; exit 1; }"
    period            = "1s"
    failure_threshold = 1
  }
}
`)
	sick := "sick-" + l.Nodes[2].Name
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))
	b.await("main", "3 healthy", "idle")

	// The focused host moves to the head of its list.
	b.reach("node-3")
	m.Write(t, sick, "")
	b.await(".chips > :first-child .bad", "node-3")
	b.require("the host keeps the focus", `document.activeElement.matches(".host.bad")`)

	// The heading changes between the press of the mouse button and its release.
	x, y := b.centre(".heading .actions button")
	left := []chromedp.MouseOption{chromedp.ButtonLeft, chromedp.ClickCount(1)}
	b.do(chromedp.MouseEvent(chromedp.MousePressed, x, y, left...))
	lab.Must(t, os.Remove(m.Path(sick)))
	b.await(".heading .badge.good", "healthy")
	b.do(chromedp.MouseEvent(chromedp.MouseReleased, x, y, left...))
	b.await("dialog[open]", "Pause this pipeline?")

	b.do(chromedp.KeyEvent("half a sen"))
	m.Write(t, sick, "")
	b.await(".heading .badge.bad", "unhealthy")
	b.do(chromedp.KeyEvent("tence"))
	b.require("typing goes on where it was", `document.activeElement.value === "half a sentence"`)
	b.press("Back")

	b.follow("node-3", "node-3")
	b.await(".heading", "unhealthy", "it is sick")
	lab.Must(t, os.Remove(m.Path(sick)))
	b.await(".heading .badge.good", "healthy")
}

// The line that a reader has scrolled to is the first whose lower edge is inside the box.
const topLine = `[...document.querySelector(".lines").children].find((line, _, [{parentNode: box}]) =>
	line.getBoundingClientRect().bottom > box.getBoundingClientRect().top).textContent`

func TestAScrolledLogStaysWhereItIs(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m := configured(t, nil, fleet("node-", 1), `
step "talk" {
  type    = "bash"
  content = "seq -f early-%g 2900; `+waitFor("more")+`; seq -f late-%g 1000; `+waitFor("last")+`; echo the last word"
}
`)
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))
	b.follow("Run 1", "Run 1")
	b.await(".lines > :last-child", "early-2900")

	b.require("the log scrolls", `(document.querySelector(".lines").scrollTop = 500, window.read = %s).includes("early-")`, topLine)
	m.Write(t, "more", "")
	b.await(".lines > :last-child", "late-1000")
	b.require("the same line is at the top", `read === %s`, topLine)

	b.require("the log scrolls", `document.querySelector(".lines").scrollTop = 1e9`)
	m.Write(t, "last", "")
	b.await(".lines", "the last word")
	b.require("the log follows again", `((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 2)(document.querySelector(".lines"))`)
}

func TestAHugeLogIsReadFromItsEndAndANarrowedOneHasItsOwnName(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m := configured(t, nil, fleet("node-", 1), `
step "greet" {
  type    = "bash"
  content = "echo hello there"
}
step "flood" {
  type    = "bash"
  content = "seq -f %0200g 20000; echo the last word"
}
`)
	m.Expect(t, 0, "apply")
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home + "/runs/1"))
	b.await(".log", "the last word", "Earlier lines are left out", "End of the log")
	b.require("a small part of the 4 MB was fetched", `((size) => size > 0 && size < 1e6)(performance.getEntriesByType("resource")
		.filter((entry) => entry.name.includes("/log?")).reduce((sum, entry) => sum + entry.decodedBodySize, 0))`)
	lab.Contains(t, b.download("Download", "muster-default-run-1.log"), "hello there", "the last word")

	b.press("greet")
	b.await(".log", "hello there", "End of the log")
	b.lacks(".log", "left out")
	if narrowed := b.download("Download", "muster-default-run-1-step-greet.log"); !strings.Contains(narrowed, "hello there") || strings.Contains(narrowed, "flood") {
		t.Errorf("the narrowed log is:\n%.500s", narrowed)
	}
}

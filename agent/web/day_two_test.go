package web_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/muster/muster/test/lab"
)

// The window opens in twelve hours, so it is closed for the length of the test.
const timed = `
step "configure" {
  type     = "ansible"
  hosts    = "nodes"
  playbook = "site.yml"
}
step "backup" {
  on       = ["schedule"]
  schedule = "0 3 29 2 *"
  type     = "bash"
  content  = "true"
}
drift {
  steps    = ["configure"]
  schedule = "@every 5s"
}
window {
  schedule = "0 %d * * *"
  duration = "1h"
}
`

const motd = `
- hosts: all
  gather_facts: false
  tasks:
    - name: write the motd
      copy: { content: "welcome\n<img src=x onerror=alert(3)>\n", dest: "HERE/motd-{{ inventory_hostname }}", mode: "0644" }
    - name: read the licence
      fail: { msg: the licence has run out }
      when: inventory_hostname == "node-2" and "HERE/expired" is exists
`

func TestThePageShowsDiffsDriftAndTimes(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	b := newBrowser(t)
	m, _ := realNodes(t, 2, fmt.Sprintf(timed, (time.Now().Hour()+12)%24))
	m.Write(t, "site.yml", strings.ReplaceAll(motd, "HERE", m.Dir))
	m.Write(t, "motd-node-1", "go away\n")
	daemon, link := serve(t, m)
	b.do(chromedp.Navigate(link + "#/muster/default"))
	b.await(".held", "Waiting for the window")
	lab.Contains(t, b.text(".schedules"), "backup", "Next: ", "Feb 29", "Closed until")
	lab.Contains(t, b.text(".drift"), "Not looked for yet")

	b.press("Diff now")
	b.await(".forecast", "2 of 2 hosts would change")
	lab.Contains(t, b.text(".hunks .bad"), "-go away")
	lab.Contains(t, b.text(".hunks .good"), "+<img src=x onerror=alert(3)>")
	b.inspect("window")

	b.press("Approve and run now")
	b.confirm("Approve the change", "")
	b.press("Run 1")
	b.await(".timeline", "1 ok, 1 changed, 0 failed")
	b.inspect("counts")
	b.press("muster / default")

	m.Write(t, "motd-node-1", "edited by hand\n")
	m.Write(t, "expired", "")
	b.await(".drift", "write the motd")
	b.await(".drift", "the licence has run out")
	m.Expect(t, 0, "pause", "--until", "3h", "--reason", "database <b>move</b>")
	b.await(".pause", "database <b>move</b>")
	lab.Contains(t, b.text(".drift"), "drifted", "node-1", "node-2", "could not be looked at")
	if strings.Contains(b.text(".pause"), "someone resumes") {
		t.Error("the pause's end is not shown")
	}
	lab.Contains(t, daemon.Output(), `level=WARN msg="drift changed"`)
	b.await(".drift", "the pipeline is paused")
	b.lacks("main", "muster resume")
	b.inspect("drift")

	b.follow("node-1", "node-1")
	b.await(".drift", "write the motd")
	b.lacks(".drift", "node-2")
	b.await(".history", "Run 1", "1 ok, 1 changed, 0 failed", "changed: write the motd")
	b.inspect("drifted-host")
	b.follow("configure", "Run 1")
	b.await(".lines", "changed: [node-1]")
	b.lacks(".lines", "[node-2]")
}

package web_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/test/lab"
)

func TestAppliedAndDesiredInventoriesDownloadAsNamedFiles(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m, _ := heldRemoval(t, "")
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))
	b.await(".inventory", "Applied", "Desired", "with the change that waits")

	for _, which := range []string{"applied", "desired"} {
		for _, format := range []string{"ini", "yaml", "json", "ssh-config"} {
			content := b.download(which+" inventory as "+format, fmt.Sprintf("muster-default-%s.%s", which, format))
			lab.Contains(t, content, "node-2")
			if strings.Contains(content, "node-6") != (which == "applied") {
				t.Errorf("only the applied inventory should have the host that is yet to be removed; the %s one is:\n%s", which, content)
			}
		}
	}
}

func TestARemovalIsConfirmedAndAReplacedChangeIsReadAgain(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m, state := heldRemoval(t, "")
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))
	b.await(".held", "4 to remove")

	// A second Enter goes back.
	b.press("Approve")
	b.await("dialog[open]", "removes hosts", "node-3", "node-6")
	b.inspect("removal-question")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.awaitNo("dialog[open]")

	// The change is replaced under the open question, and under the pointer.
	x, y := b.centre(".held > header button")
	b.do(chromedp.MouseClickXY(x, y))
	b.await("dialog[open]", "4 to remove")
	state.Machines = state.Machines[:1]
	m.WriteState(t, state)
	b.await("dialog[open]", "no longer the one that is held")
	b.reach("Approve the removal")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.press("Back")
	b.await(".held", "5 to remove", "This is a different change")
	b.do(chromedp.MouseClickXY(x, y))
	b.require("Approve does nothing until the new change is read", `!document.querySelector("dialog[open]")`)
	b.inspect("replaced")
	if audit := m.Expect(t, 0, "audit").Stdout; strings.Contains(audit, "approve") {
		t.Fatalf("something was approved:\n%s", audit)
	}

	b.press("I have read it")
	b.press("Approve")
	b.await("dialog[open]", "5 to remove", "node-2")
	b.confirm("Approve the removal", "")
	b.await(".state", "1 host,")
}

func TestThePageOffersWhatTheRoleAllowsAndShowsWhoActed(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	m, _ := heldRemoval(t, "")
	_, link := serve(t, m)
	signIn := func(name, role string) {
		b.signInAgain(linkFor(t, m, link, name, role) + home)
		b.await("#me", name+" "+role)
		b.await(".held", "4 to remove")
	}
	offers := func(want string) {
		t.Helper()
		if got := strings.Fields(b.text(".actions button, .held button, .inventory h2")); strings.Join(got, " ") != want {
			t.Errorf("%s is offered %q, want %q", b.text("#me"), got, want)
		}
	}

	signIn("olga", "operator")
	offers("Pause Reconcile Approve Diff now Download the inventory")
	signIn("vera", "viewer")
	offers("")
	b.inspect("viewer")
	b.follow("node-1", "node-1")
	b.await(".details", "127.1.0.1")
	b.lacks("main", "Variables")
	signIn("anna", "approver")
	offers("Approve")

	const reason = "the <b>old</b> rack goes back to the vendor"
	b.press("Approve")
	b.confirm("Approve the removal", reason)
	b.follow("Run 1", "Run 1")
	b.await(".approval", "Approved by anna", reason)
	b.await(".lines", "deregistered")
	b.inspect("approved-run")

	b.follow("Audit", "Audit")
	b.await(".audit tbody > :first-child", "anna", "approve", "muster / default", reason)
	b.await(".audit", "token create", "vera")
	b.inspect("audit")
	b.visit(home)
	b.follow("Who did what", "Audit")
	b.await(".audit", reason)
	b.lacks(".audit", "token create")

	m.Expect(t, 0, "token", "revoke", "anna")
	b.await("h1", "Sign in")
}

func TestANewHostKeyCanBeTakenForTheSameMachine(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	l := lab.New(t, lab.Options{Nodes: 1})
	// Nothing in an output tells whether a machine was made again.
	state := &lab.State{Outputs: map[string]any{"nodes": map[string]any{"node-1": map[string]any{"ip": l.Nodes[0].Address}}}}
	m := configured(t, l, state, `
step "install" {
  type    = "bash"
  hosts   = "muster_added"
  content = "echo installed >> HERE/installs"
}
check "alive" {
  hosts = "nodes"
  script_health { script = "true" }
}
`)
	m.Expect(t, 0, "apply")
	lab.Must(t, l.Nodes[0].Rekey())
	m.Expect(t, 3, "apply")
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link + home))
	b.await(".held", "node-1 shows a new host key")
	b.lacks(".held", "--same-machine")

	b.press("Approve")
	b.typeInto("dialog select", kb.ArrowDown)
	b.inspect("key-question")
	b.confirm("Approve the change", "")
	b.await(".heading .badge", "idle")
	installs, err := os.ReadFile(m.Path("installs"))
	lab.Must(t, err)
	if string(installs) != "installed\n" {
		t.Errorf("the host was set up again: %q", installs)
	}
}

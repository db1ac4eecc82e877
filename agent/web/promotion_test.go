package web_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/muster/muster/test/lab"
)

func TestThePageShowsCommitsAndWhatWaitsForPromotion(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	origin := lab.NewRepository(t)
	commit := origin.Commit("run.sh", "true")[:7]
	m := lab.NewMuster(t, nil)
	m.WriteState(t, &lab.State{Machines: []lab.Machine{{Name: "node-1", Role: "node", Address: "192.0.2.1"}}})
	m.Write(t, "muster.hcl", fmt.Sprintf(`
source {
  command    = ["cat", %q]
  workspaces = ["dev", "pro"]
  settle     = "0s"
}
repository "ops" { url = %q }
promotion {
  order = ["dev", "pro"]
  soak  = "1h"
}
step "work" {
  type    = "bash"
  upload  = repository.ops.path
  content = "sh run.sh"
}`, m.Path("terraform.tfstate"), origin.Dir))
	_, link := serve(t, m)
	b.do(chromedp.Navigate(link))
	b.await(".rows", "ops "+commit)
	b.inspect("revisions")

	b.do(chromedp.Click(`a[href="#/muster/pro"]`))
	b.await(".held", "must stay healthy in dev until")
	lab.Contains(t, b.text(".held"), "Waiting for promotion")
	lab.Contains(t, b.text(".code"), "follows dev", "is at "+commit)
	b.inspect("promotion")
	b.press("Approve and run now")
	b.confirm("Approve the change", "")
	b.press("Run 1")
	b.await(".heading", "at ops "+commit)
}

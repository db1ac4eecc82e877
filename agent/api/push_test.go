package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// The signatures are the test vectors of GitHub's manual and of Standard Webhooks.
func TestPushSignatures(t *testing.T) {
	for _, c := range []struct {
		secret, body string
		header       http.Header
	}{
		{"It's a Secret to Everybody", "Hello, World!", http.Header{
			"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
		}},
		{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`, http.Header{
			"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
			"Webhook-Signature": {"v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		}},
	} {
		body := []byte(c.body)
		if !isSignedPush(c.header, body, c.secret) {
			t.Errorf("%v is refused", c.header)
		}
		if isSignedPush(c.header, append(body, ' '), c.secret) || isSignedPush(c.header, body, c.secret+"BBBB") || isSignedPush(nil, body, c.secret) {
			t.Errorf("%v passes for another body or secret", c.header)
		}
	}
}

func TestAPushHookBringsTheCommit(t *testing.T) {
	t.Parallel()
	origin := lab.NewRepository(t)
	origin.Commit("run.sh", "true")
	d := startDaemon(t, fmt.Sprintf(`
source { from = "terraform.tfstate" }
repository "ops" {
  url            = %q
  interval       = "1h"
  webhook_secret = "the-push-secret"
}
repository "unhooked" { url = %[1]q }
promotion { order = ["default", "pro"] }
step "work" {
  type    = "bash"
  content = file("${repository.ops.path}/run.sh")
}`, origin.Dir))
	d.await("", agent.PhaseIdle, "1")
	commit := origin.Commit("run.sh", "echo second")
	const hook = "POST /api/v1/hooks/web/git"
	d.expect(401, hook, "{}", "X-Gitlab-Token", "guess")
	d.expect(401, hook, "{}", "X-Gitlab-Token", "")
	if answer := d.expect(202, hook, "{}", "X-Gitlab-Token", "the-push-secret"); strings.TrimSpace(answer) != `{"repositories":["ops"]}` {
		t.Errorf("the answer is %s", answer)
	}
	d.await("", agent.PhaseIdle, "2")
	if status := get[agent.Status](d, pipelinePath); status.Repositories[0].Applied != commit || status.LastRun.Commits["ops"] != commit {
		t.Errorf("the status is %+v", status)
	}
}

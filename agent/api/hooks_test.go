package api

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

const hooked = `
source "infra" {
  command        = ["cat", "HERE/terraform.tfstate"]
  workspaces     = ["dev", "pro"]
  trigger        = "poke"
  settle         = "0s"
  webhook_secret = "the-hook-secret"
}
step "work" {
  type    = "bash"
  content = "true"
}
`

func signature(secret, body string) string {
	mac := hmac.New(sha512.New, []byte(secret))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

func notification(workspace, trigger string) string {
	return fmt.Sprintf(`{"payload_version": 1, "workspace_name": %s, "notifications": [{"trigger": %q, "run_status": null}]}`, workspace, trigger)
}

func TestOnlyASignedWebhookStartsARun(t *testing.T) {
	lab.Slow(t, "needs bash")
	t.Parallel()
	d := startDaemon(t, hooked)
	const hook, secret = "POST /api/v1/hooks/web/hcp", "the-hook-secret"
	completed := notification(`"cluster-pro"`, "run:completed")
	for _, wrong := range []string{"", "zz", signature("", completed), signature("guess", completed), signature(secret, completed+" "), signature(secret, completed) + "z"} {
		d.expect(401, hook, completed, signatureHeader, wrong)
	}
	d.expect(401, "POST /api/v1/hooks/unknown/hcp", completed, signatureHeader, signature(secret, completed))

	poked := func(body string) string {
		got := d.send(hook, body, signatureHeader, signature(secret, body))
		return fmt.Sprint(got.code, " ", strings.TrimSpace(got.body))
	}
	for _, body := range []string{
		notification("null", "verification"), notification(`"cluster-pro"`, "run:applying"), `{"payload_version": "2", "trigger": "assessment:drifted"}`,
	} {
		lab.Contains(t, poked(body), `200 {"poked":[]}`)
	}

	// A whole run of dev is time enough for one of pro to have started.
	lab.Contains(t, poked(notification(`"cluster-dev"`, "run:completed")), `200 {"poked":["dev"]}`)
	d.await("?workspace=dev", agent.PhaseIdle, "1")
	if run := get[agent.Status](d, pipelinePath+"?workspace=pro").LastRun; run != nil {
		t.Fatalf("a refused webhook started %+v", run)
	}

	bearer := []string{"Authorization", "Bearer " + secret}
	d.expect(401, "GET /api/v1/pipelines", "", bearer...)
	d.expect(202, "POST /api/v1/hooks/web/poke?workspace=pro", "", bearer...)
	d.await("?workspace=pro", agent.PhaseIdle, "1")
	lab.Contains(t, d.expect(202, "POST /api/v1/hooks/web/poke", ""), `["dev","pro"]`)
	lab.Contains(t, d.expect(400, "POST "+pipelinePath+"/pause", ""), "dev, pro", "?workspace=")
}

func TestASourceWithNoSecretTakesNoSignature(t *testing.T) {
	t.Parallel()
	body := notification("null", "verification")
	startDaemon(t, plain).expect(401, "POST /api/v1/hooks/web/hcp", body, signatureHeader, signature("", body))
}

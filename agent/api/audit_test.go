package api

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/test/lab"
)

func (d *daemon) expectAudit(headers []string, query string, want ...string) {
	d.t.Helper()
	var answer struct{ Entries []agent.AuditEntry }
	lab.Must(d.t, json.Unmarshal([]byte(d.expectAs(headers, 200, "GET /api/v1/audit"+query, "")), &answer))
	var got []string
	for _, entry := range answer.Entries {
		got = append(got, fmt.Sprintf("%s %s %s: %s", entry.Via, entry.Actor, entry.Action, entry.Reason))
	}
	if !slices.Equal(got, want) {
		d.t.Errorf("the audit%s has\n%q, want\n%q", query, got, want)
	}
}

func TestWhoAskedAndWhyIsInTheAudit(t *testing.T) {
	lab.Slow(t, "needs bash")
	t.Parallel()
	d := startDaemon(t, operated+strings.TrimPrefix(errands, "\n"+plain))
	t.Cleanup(func() { d.write("go-on", "") })
	abe := d.session(d.createToken("abe", access.Approver, "web"))
	olga := bearer(d.createToken("olga", access.Operator))
	ask := func(route string) string { return "POST " + pipelinePath + route }
	lab.Must(t, agent.RecordAudit(d.options.StateDir, agent.AuditEntry{Actor: "root", Via: "login", Action: "token create", Reason: "new"}))

	d.await("", agent.PhaseHeld, "")
	d.expectAs(abe, 400, ask("/approve"), `{"reason": "`+strings.Repeat("x", longestReason+1)+`"}`)
	d.expectAs(abe, 400, ask("/approve"), `{"by": "olga"}`)
	d.expectAs(abe, 200, ask("/approve"), `{"reason": "read it"}`)
	if approvals := d.await("", agent.PhaseFailed, "1").LastRun.Approvals; len(approvals) != 1 || approvals[0].By != "abe" {
		t.Errorf("the run's approvals are %+v", approvals)
	}
	d.expectAs(abe, 403, ask("/retry"), `{"reason": "refused"}`)
	d.expectAs(olga, 202, ask("/retry"), `{"skip": ["work"], "reason": "not needed"}`)
	d.await("", agent.PhaseIdle, "2")
	lab.Contains(t, d.expectAs(olga, 200, ask("/pause"), `{"reason": "a move"}`), `"by":"olga"`)
	d.expect(200, ask("/resume"), `{"reason": "moved"}`)
	lab.Contains(t, d.expectAs(olga, 202, ask("/run"), `{"step": "greet", "reason": "by hand"}`), `"by":"olga"`)
	d.await("", agent.PhaseRunning, "3")
	if code := d.send(ask("/cancel"), `{"reason": "too slow"}`, olga...).code; code/100 != 2 {
		t.Fatalf("cancel: status %d", code)
	}

	ofWeb := []string{
		"token olga cancel: too slow", "token olga run: by hand", "token admin resume: moved",
		"token olga pause: a move", "token olga retry: not needed", "token abe approve: read it",
	}
	d.expectAudit(olga, "", append(ofWeb, "login root token create: new")...)
	d.expectAudit(olga, "?pipeline=web&workspace=default", ofWeb...)
	d.expectAudit(olga, "?workspace=pro")
	d.expectAudit(olga, "?limit=2", ofWeb[:2]...)
	d.expectAudit(abe, "", ofWeb...)
	outsider := bearer(d.createToken("otto", access.Operator, "db"))
	d.expectAudit(outsider, "?pipeline=web")
	lab.Contains(t, d.expectAs(outsider, 200, "GET /api/v1/audit?limit=1", ""), `{"entries":[],"truncated":false}`)
	lab.Contains(t, d.expect(200, "GET /api/v1/audit?limit=1", ""), `"truncated":true`)
	d.expect(400, "GET /api/v1/audit?limit=0", "")
}

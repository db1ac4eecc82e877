package api

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/test/lab"
)

// answers are the statuses that a route gives. A 400 or a 409 is the route's own, and shows that it was reached.
type answers struct {
	viewer, approver, operator int
	// outsider is an operator of another pipeline. stranger has no token that is valid.
	outsider, stranger int
}

// permissions has a row for every route. It is written out, so that it cannot follow a mistake in them.
var permissions = map[string]answers{
	"GET /healthz": {200, 200, 200, 200, 200},
	"GET /readyz":  {200, 200, 200, 200, 200},
	"GET /metrics": {200, 200, 200, 200, 200},

	// These take a credential of their own.
	"POST /{$}":                          {401, 401, 401, 401, 401},
	"POST /api/v1/hooks/{pipeline}/hcp":  {401, 401, 401, 401, 401},
	"POST /api/v1/hooks/{pipeline}/git":  {401, 401, 401, 401, 401},
	"POST /api/v1/hooks/{pipeline}/poke": {403, 403, 202, 404, 401},

	"GET /{$}":                 {200, 200, 200, 200, 401},
	"GET /static/":             {200, 200, 200, 200, 401},
	"GET /api/v1/openapi.yaml": {200, 200, 200, 200, 401},
	"GET /api/v1/me":           {200, 200, 200, 200, 401},
	"POST /api/v1/sign-out":    {204, 204, 204, 204, 401},
	"GET /api/v1/audit":        {200, 200, 200, 200, 401},
	"GET /api/v1/pipelines":    {200, 200, 200, 200, 401},

	"GET /api/v1/pipelines/{pipeline}":                      {200, 200, 200, 404, 401},
	"GET /api/v1/pipelines/{pipeline}/hosts":                {200, 200, 200, 404, 401},
	"GET /api/v1/pipelines/{pipeline}/hosts/{host}/history": {200, 200, 200, 404, 401},
	"GET /api/v1/pipelines/{pipeline}/hosts/{host}":         {200, 200, 200, 404, 401},
	"GET /api/v1/pipelines/{pipeline}/runs":                 {200, 200, 200, 404, 401},
	"GET /api/v1/pipelines/{pipeline}/runs/{run}":           {200, 200, 200, 404, 401},
	"GET /api/v1/pipelines/{pipeline}/runs/{run}/log":       {200, 200, 200, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/approve":             {403, 409, 409, 404, 401},
	"GET /api/v1/pipelines/{pipeline}/inventory":            {403, 403, 200, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/retry":               {403, 403, 409, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/cancel":              {403, 403, 409, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/pause":               {403, 403, 200, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/resume":              {403, 403, 200, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/diff":                {403, 403, 409, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/run":                 {403, 403, 400, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/exec":                {403, 403, 400, 404, 401},
	"POST /api/v1/pipelines/{pipeline}/reconcile":           {403, 403, 202, 404, 401},
}

func servedRoutes() []string {
	s := &Server{options: Options{Metrics: NewMetrics("")}}
	served := slices.AppendSeq(slices.Collect(maps.Keys(s.openRoutes())), maps.Keys(s.tokenRoutes()))
	slices.Sort(served)
	return served
}

var fillIn = strings.NewReplacer("{pipeline}", "web", "{run}", "1", "{host}", "n1", "{$}", "", "/static/", "/static/icon.svg").Replace

func TestEveryRouteHasARowOfPermissions(t *testing.T) {
	if rows := slices.Sorted(maps.Keys(permissions)); !slices.Equal(rows, servedRoutes()) {
		t.Errorf("served:\n%q\nin the table:\n%q", servedRoutes(), rows)
	}
}

func (d *daemon) createToken(name string, role access.Role, pipelines ...string) (secret string) {
	d.t.Helper()
	secret, err := d.tokens.Create(access.Token{Name: name, Role: role, Pipelines: pipelines})
	lab.Must(d.t, err)
	return secret
}

func bearer(secret string) []string { return []string{"Authorization", "Bearer " + secret} }

// session signs in, and returns the header that the browser would then send.
func (d *daemon) session(secret string) []string {
	d.t.Helper()
	got := d.send("POST /", "token="+secret, "Content-Type", "application/x-www-form-urlencoded")
	cookie, err := http.ParseSetCookie(got.header.Get("Set-Cookie"))
	lab.Must(d.t, err)
	return []string{"Cookie", cookie.Name + "=" + cookie.Value}
}

// strangers are the headers of those who have no valid token. All that once had one were operators.
func (d *daemon) strangers() map[string][]string {
	expired, err := d.tokens.Create(access.Token{Name: "expired", Role: access.Operator, Expires: time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)})
	lab.Must(d.t, err)
	revoked := d.createToken("revoked", access.Operator)
	strangers := map[string][]string{
		"an expired token": bearer(expired), "an expired token's session": d.session(expired),
		"a revoked token": bearer(revoked), "a revoked token's session": d.session(revoked),
		"a session that was signed out": d.session(d.token),
	}
	for _, headers := range strangers {
		d.expectAs(headers, 200, "GET /api/v1/me", "")
	}
	d.expectAs(strangers["a session that was signed out"], 204, "POST /api/v1/sign-out", "")
	lab.Must(d.t, d.tokens.Revoke("revoked"))
	path := filepath.Join(d.options.StateDir, "api-tokens.json")
	stored, err := os.ReadFile(path)
	lab.Must(d.t, err)
	lab.Must(d.t, os.WriteFile(path, []byte(strings.Replace(string(stored), `"2999-`, `"1999-`, 1)), 0o600))

	strangers["nobody"] = nil
	strangers["an empty token"] = bearer("")
	strangers["a wrong token"] = bearer(d.token[1:])
	strangers["a token as a cookie"] = []string{"Cookie", d.cookieName + "=" + d.token}
	return strangers
}

const oneRun = plain + `
step "work" {
  type    = "bash"
  content = "true"
}
`

func TestEveryRouteAnswersEachRoleAsTheTableSays(t *testing.T) {
	lab.Slow(t, "needs bash")
	t.Parallel()
	d := startDaemon(t, oneRun, allowExec)
	d.await("", agent.PhaseIdle, "1")
	viewer := d.createToken("vera", access.Viewer)
	approver := d.createToken("abe", access.Approver)
	operator := d.createToken("olga", access.Operator, "db", "web")
	outsider := d.createToken("otto", access.Operator, "db", "we", "web2")
	strangers := d.strangers()

	for _, pattern := range servedRoutes() {
		want := permissions[pattern]
		check := func(who string, headers []string, code int) {
			got := d.send(fillIn(pattern), "", headers...)
			if got.code != code {
				t.Errorf("%s for %s: status %d, want %d\n%s", pattern, who, got.code, code, got.body)
			}
			if strings.HasSuffix(pattern, "/pause") && (get[agent.Status](d, pipelinePath).Pause != nil) != (code == http.StatusOK) {
				t.Errorf("%s for %s: the pause does not fit the status %d", pattern, who, code)
			}
			if strings.HasSuffix(pattern, "/pause") {
				d.expect(200, "POST "+pipelinePath+"/resume", "")
			}
		}
		for secret, code := range map[string]int{viewer: want.viewer, approver: want.approver, operator: want.operator, d.token: want.operator, outsider: want.outsider} {
			token, err := d.tokens.Identify(secret)
			lab.Must(t, err)
			check(token.Name, bearer(secret), code)
			check(token.Name+"'s session", d.session(secret), code)
		}
		for who, headers := range strangers {
			check(who, headers, want.stranger)
		}
	}
	for _, unlisted := range []string{
		"GET /?token=", "GET /index.html", "GET /nothing", "POST /metrics", "DELETE /api/v1/pipelines", "GET /api/v1/pipelines?token=" + d.token,
	} {
		d.expectAs(nil, 401, unlisted, "")
	}
}

func TestToAConfinedTokenOtherPipelinesDoNotExist(t *testing.T) {
	t.Parallel()
	d := startDaemon(t, plain)
	outsider := bearer(d.createToken("otto", access.Operator, "db", "absent"))
	lab.Contains(t, d.expectAs(outsider, 200, "GET /api/v1/me", ""), `"name":"otto","role":"operator","pipelines":["absent","db"]`)
	lab.Contains(t, d.expectAs(outsider, 200, "GET /api/v1/pipelines", ""), `{"pipelines":[]}`)
	for _, query := range []string{"", "?workspace=default", "?workspace=none"} {
		hidden := d.expectAs(outsider, 404, "GET "+pipelinePath+query, "")
		absent := d.expectAs(outsider, 404, "GET /api/v1/pipelines/absent"+query, "")
		if strings.Replace(hidden, "web", "absent", 1) != absent {
			t.Errorf("a pipeline that is hidden gives %s and one that is absent %s", hidden, absent)
		}
	}
}

package api

import (
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

const plain = `source "infra" { from = "terraform.tfstate" }`

func TestTheDescriptionHasExactlyTheRoutesThatAreServed(t *testing.T) {
	s := &Server{options: Options{Metrics: NewMetrics("")}}
	served := slices.AppendSeq(slices.Collect(maps.Keys(s.openRoutes())), maps.Keys(s.tokenRoutes()))
	var described []string
	for path, item := range loadDescription(t).Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	slices.Sort(served)
	slices.Sort(described)
	if !slices.Equal(served, described) {
		t.Errorf("served:\n%q\ndescribed:\n%q", served, described)
	}
}

func TestOnlyProbesAndMetricsAnswerWithoutCredentials(t *testing.T) {
	t.Parallel()
	d := startDaemon(t, plain)
	routes := []string{"GET /", "GET /?token=", "GET /static/app.js", "GET /index.html", "GET /nothing", "POST /metrics", "DELETE /api/v1/pipelines",
		"GET /api/v1/pipelines?token=" + string(d.token)}
	routes = slices.AppendSeq(slices.AppendSeq(routes, maps.Keys(d.tokenRoutes())), maps.Keys(d.openRoutes()))
	cookie := d.token.cookieName() + "="
	for _, route := range routes {
		route = strings.NewReplacer("{pipeline}", "web", "{run}", "1").Replace(route)
		want := http.StatusUnauthorized
		if slices.Contains([]string{"GET /healthz", "GET /readyz", "GET /metrics"}, route) {
			want = http.StatusOK
		}
		for _, headers := range [][]string{
			nil, {"Authorization", "Bearer "}, {"Authorization", "Bearer " + string(d.token[1:])},
			{"Cookie", cookie + d.token.newSession(time.Now().Add(-sessionLength))},
			{"Cookie", cookie + token("another daemon's token").newSession(time.Now())},
		} {
			if got := d.send(route, "", headers...); got.code != want {
				t.Errorf("%s with %q: status %d, want %d", route, headers, got.code, want)
			}
		}
	}
	if get[agent.Status](d, pipelinePath).Phase == agent.PhasePaused {
		t.Error("a refused request paused the pipeline")
	}
}

func TestOtherOriginsForeignHostsAndLargeBodiesAreRefused(t *testing.T) {
	t.Parallel()
	d := startDaemon(t, plain)
	for _, headers := range [][]string{
		{"Host", "foreign.example"}, {"Host", "localhost.foreign.example"}, {"Host", "192.0.2.1"},
		{"Host", "foreign.example", "Origin", "http://foreign.example"},
		{"Origin", "https://foreign.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"},
	} {
		for _, route := range []string{"GET /", "GET /metrics", "GET /api/v1/pipelines", "POST " + pipelinePath + "/pause"} {
			d.expect(403, route, "", headers...)
		}
	}
	// Through a tunnel, and from a link in a chat.
	d.expect(200, "POST "+pipelinePath+"/resume", "", "Host", "localhost:9000", "Origin", "http://localhost:9000")
	d.expect(200, "GET /", "", "Host", "[::1]:9000", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")

	// With no length announced, the limit is met while reading.
	for _, body := range []io.Reader{strings.NewReader(strings.Repeat(" ", maxBody+1)), io.MultiReader(strings.NewReader(strings.Repeat(" ", maxBody+1)))} {
		request, err := http.NewRequest(http.MethodPost, d.URL()+"api/v1/hooks/web/hcp", body)
		lab.Must(t, err)
		request.Header.Set("Expect", "100-continue")
		response, err := http.DefaultClient.Do(request)
		lab.Must(t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("a large body: status %d", response.StatusCode)
		}
	}
}

func TestTheLinkGivesASessionThatIsNotTheToken(t *testing.T) {
	t.Parallel()
	d := startDaemon(t, plain)
	link, err := SignInLink(d.options.StateDir)
	lab.Must(t, err)
	got := d.send("GET "+strings.TrimPrefix(link, "http://"+d.Address()), "")
	cookie, err := http.ParseSetCookie(got.header.Get("Set-Cookie"))
	lab.Must(t, err)
	if got.code != http.StatusSeeOther || !cookie.HttpOnly || strings.Contains(cookie.Value, string(d.token)) {
		t.Errorf("status %d, cookie %v", got.code, cookie)
	}
	page := d.send("GET /", "", "Cookie", cookie.Name+"="+cookie.Value)
	lab.Contains(t, page.body, "static/app.js")
	lab.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
}

func TestTheTokenIsPrivateAndKept(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	path := filepath.Join(dir, tokenFile)
	first, err := loadOrMakeToken(dir)
	lab.Must(t, err)
	second, err := loadOrMakeToken(dir)
	lab.Must(t, err)
	info, err := os.Stat(path)
	lab.Must(t, err)
	if first != second || len(first) < 32 || info.Mode().Perm() != 0o600 {
		t.Errorf("tokens %q and %q, mode %v", first, second, info.Mode())
	}
	for _, bad := range []struct {
		content, want string
		mode          os.FileMode
	}{{"\n", "fewer than", 0o600}, {string(first), "open to every user", 0o644}} {
		lab.Must(t, os.WriteFile(path, []byte(bad.content), 0))
		lab.Must(t, os.Chmod(path, bad.mode))
		if _, err := loadOrMakeToken(dir); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("got %v, want an error with %q", err, bad.want)
		}
	}
}

// Nothing is bound here, so that no test listens beyond loopback.
func TestOptionsAreChecked(t *testing.T) {
	for want, all := range map[string][]Options{
		"":                {{Address: "localhost:0"}, {Address: "[::1]:0"}, {Address: ":0", InsecureHTTP: true}},
		"--insecure-http": {{Address: ":0"}, {Address: "0.0.0.0:0"}, {Address: "[::]:0"}},
		"HOST:PORT":       {{Address: "7420"}},
		"go together":     {{Address: ":0", KeyFile: "key.pem"}},
		"load --tls-cert": {{Address: ":0", CertificateFile: "none.pem", KeyFile: "none.pem"}},
		"--url":           {{Address: "127.0.0.1:0", URL: "muster.example.com"}},
	} {
		for _, options := range all {
			_, err := (&Server{options: options}).checkOptions()
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%+v: got %v, want %q", options, err, want)
			}
		}
	}
}

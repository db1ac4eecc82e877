package api

import (
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

const plain = `source "infra" { from = "terraform.tfstate" }`

func TestTheDescriptionHasExactlyTheRoutesThatAreServed(t *testing.T) {
	served := servedRoutes()
	// The page is no part of the API.
	described := []string{"GET /{$}", "POST /{$}", "GET /static/"}
	for path, item := range loadDescription(t).Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	slices.Sort(described)
	if !slices.Equal(served, described) {
		t.Errorf("served:\n%q\ndescribed:\n%q", served, described)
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
	if got.code != http.StatusSeeOther || !cookie.HttpOnly || strings.Contains(cookie.Value, d.token) {
		t.Errorf("status %d, cookie %v", got.code, cookie)
	}
	page := d.send("GET /", "", "Cookie", cookie.Name+"="+cookie.Value)
	lab.Contains(t, page.body, "static/app.js")
	lab.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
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

func TestWhileTheTokensCannotBeReadNobodyIsLetIn(t *testing.T) {
	t.Parallel()
	var log lab.SharedBuffer
	d := startDaemon(t, plain, func(options *Options) { options.Log = slog.New(slog.NewTextHandler(&log, nil)) })
	session := d.session(d.token)
	d.write("state/api-tokens.json", "{")
	for _, route := range []string{"GET /", "GET /?token=" + d.token, "GET /api/v1/me"} {
		for _, headers := range [][]string{nil, bearer(d.token), session} {
			if body := d.expectAs(headers, 503, route, ""); strings.Contains(body, d.dir) {
				t.Errorf("%s names a path: %s", route, body)
			}
		}
	}
	if count := strings.Count(log.String(), "api-tokens.json is damaged"); count != 1 {
		t.Errorf("the log says so %d times:\n%s", count, log.String())
	}
}

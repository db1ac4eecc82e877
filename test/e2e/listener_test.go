package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

func awaitSignInLink(t *testing.T, m *lab.Muster) (link string) {
	lab.Eventually(t, "the link to sign in", func() bool {
		link = regexp.MustCompile(`https?://\S+token=\S+`).FindString(m.Expect(t, 0, "status").Stdout)
		return link != ""
	})
	return link
}

func TestTheListenerServesTLSAndFollowsARenewal(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	m.Write(t, "muster.hcl", "")
	lab.Contains(t, m.Expect(t, 2, "serve", "--listen", "0.0.0.0:0").Stderr, "--tls-cert", "--insecure-http")

	renew := func() *http.Client {
		authority := lab.NewAuthority(t)
		pair := authority.ForServer(t, "127.0.0.1", "certified.example")
		m.Write(t, "key.pem", pair.Key)
		m.Write(t, "cert.pem", pair.PEM)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(authority.PEM))
		jar, _ := cookiejar.New(nil)
		return &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	}
	client := renew()
	daemon := m.Background(t, "serve", "--listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--allow-host", "allowed.example")
	link := awaitSignInLink(t, m)
	page, token, _ := strings.Cut(link, "?token=")
	expect := func(code int, url, host string) {
		t.Helper()
		request, err := http.NewRequest(http.MethodGet, url, nil)
		lab.Must(t, err)
		request.Host = host
		response, err := client.Do(request)
		lab.Must(t, err)
		response.Body.Close()
		if response.StatusCode != code {
			t.Errorf("%s as %q: status %d, want %d", url, host, response.StatusCode, code)
		}
	}
	expect(200, link, "")
	expect(200, page+"api/v1/pipelines", "")
	client = renew()
	for host, code := range map[string]int{"certified.example": 200, "allowed.example:443": 200, "foreign.example": 403} {
		expect(code, page+"readyz", host)
	}

	address := strings.Trim(strings.TrimPrefix(page, "https:"), "/")
	lab.Contains(t, m.Expect(t, 1, "serve", "--listen", address).Stderr, "another muster", "--listen")
	if ran := daemon.Stop(syscall.SIGTERM); ran.Code != 0 || strings.Contains(ran.Output(), token) {
		t.Errorf("exit code %d, or the token is in the log:\n%s", ran.Code, ran.Output())
	}
	if status := m.Expect(t, 0, "status").Stdout; strings.Contains(status, token) {
		t.Errorf("status links to a service that has stopped:\n%s", status)
	}
}

func TestFailuresHoldsAndHealthAreNotified(t *testing.T) {
	t.Parallel()
	var posts lab.SharedBuffer
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&posts, r.Body) }))
	t.Cleanup(receiver.Close)
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(hanging.Close)
	await := func(text string) {
		t.Helper()
		lab.Eventually(t, "a post with "+text, func() bool { return strings.Contains(posts.String(), text) })
	}

	m := lab.NewMuster(t, nil)
	state := &lab.State{Machines: []lab.Machine{{Name: "m1", Role: "master", Address: "127.0.0.11"}, {Name: "n1", Role: "node", Address: "127.0.0.12"}}}
	m.WriteState(t, state)
	m.Write(t, "muster.hcl", strings.NewReplacer("HANGING", hanging.URL, "RECEIVER", receiver.URL, "HERE", m.Dir).Replace(`
notify "slow" { url = "HANGING/secret-path" }
notify { url = "RECEIVER" }
step "work" {
  type    = "bash"
  content = "test -e HERE/mended"
  options { attempts = 1 }
}
check "up" {
  period            = "200ms"
  failure_threshold = 1
  timeout           = "1s"
  script_health { script = "test -e HERE/up" }
}`))
	failed := m.Expect(t, 1, "apply")
	lab.Contains(t, failed.Stderr, `notify "slow"`, "did not answer in time")
	if strings.Contains(failed.Output(), "secret-path") {
		t.Errorf("the URL is shown:\n%s", failed.Output())
	}
	await(`"step":"work"`)

	// The daemon tries the failing check again by itself, and says so once.
	m.Write(t, "mended", "")
	m.Background(t, "serve", "--listen", "127.0.0.1:0")
	page, _, _ := strings.Cut(awaitSignInLink(t, m), "?")
	m.Expect(t, 0, "retry")
	lab.Eventually(t, "a second try of the check", func() bool {
		_, err := os.Stat(m.Path(".muster/muster/default/journal/runs/4"))
		return err == nil
	})
	m.Write(t, "up", "")
	lab.Eventually(t, "the run to pass", func() bool { return strings.Contains(m.Expect(t, 0, "status").Stdout, ": idle") })

	lab.Must(t, os.Remove(m.Path("up")))
	await(`"check":{"name":"up","healthy":false}`)
	m.Write(t, "up", "")
	await(`"check":{"name":"up","healthy":true}`)
	state.Machines = state.Machines[:1]
	m.WriteState(t, state)
	await(`"event":"held"`)
	lab.Contains(t, posts.String(), "role_emptied", `"url":"`+page+`#/muster/default"`)
	if count := strings.Count(posts.String(), `"step":"up"`); count != 1 {
		t.Errorf("the failing check was posted %d times:\n%s", count, posts.String())
	}
}

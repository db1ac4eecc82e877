package api

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/test/lab"
)

// visitor keeps cookies and follows redirects, as a browser does.
type visitor struct {
	t      *testing.T
	client *http.Client
	page   *url.URL
}

func newVisitor(t *testing.T, page string, authority *lab.Certificate) *visitor {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority.PEM))
	jar, _ := cookiejar.New(nil)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	t.Cleanup(transport.CloseIdleConnections)
	address, err := url.Parse(page)
	lab.Must(t, err)
	return &visitor{t, &http.Client{Jar: jar, Transport: transport}, address}
}

// expect takes a path from the page's address. A POST comes from the page, unless the headers say otherwise.
func (v *visitor) expect(code int, route, body string, headers ...string) (*http.Response, string) {
	v.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	address, err := v.page.Parse(path)
	lab.Must(v.t, err)
	request, err := http.NewRequest(method, address.String(), strings.NewReader(body))
	lab.Must(v.t, err)
	if method == http.MethodPost {
		request.Header.Set("Origin", "https://"+v.page.Host)
		request.Header.Set("Sec-Fetch-Site", "same-origin")
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.client.Do(request)
	lab.Must(v.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	lab.Must(v.t, err)
	if response.StatusCode != code {
		v.t.Fatalf("%s: status %d, want %d\n%s", route, response.StatusCode, code, content)
	}
	return response, string(content)
}

// signIn checks where that leads, and what the cookie is like.
func (v *visitor) signIn(route, body string) *http.Cookie {
	v.t.Helper()
	landed, page := v.expect(200, route, body, "Content-Type", "application/x-www-form-urlencoded")
	if landed.Request.URL.String() != v.page.String() {
		v.t.Fatalf("signing in leads to %s, not to %s", landed.Request.URL, v.page)
	}
	cookie := landed.Request.Response.Cookies()[0]
	if !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		v.t.Errorf("the cookie is %v", cookie)
	}
	files := regexp.MustCompile(`(?:src|href)="([^"#]+)"`).FindAllStringSubmatch(page, -1)
	if len(files) == 0 {
		v.t.Errorf("the page links to no file:\n%s", page)
	}
	for _, file := range files {
		v.expect(200, "GET "+file[1], "")
	}
	return cookie
}

// visit does what the page does, from signing in to signing out.
func (v *visitor) visit(d *daemon) {
	const pause = "POST api/v1/pipelines/web/pause"
	v.expect(401, "GET ./", "")
	first := v.signIn("GET ?token="+d.token, "")
	v.expect(200, pause, `{"reason": "from afar"}`)
	for _, origin := range []string{"https://foreign.example", "null", "https://" + v.page.Hostname() + ":1"} {
		v.expect(403, pause, "", "Origin", origin)
		v.expect(403, "POST ./", "token="+d.token, "Origin", origin)
	}
	v.expect(403, pause, "", "Sec-Fetch-Site", "same-site")
	if beside := v.client.Jar.Cookies(v.page.JoinPath("../other/")); len(beside) > 0 && v.page.Path != "/" {
		v.t.Errorf("another application behind the proxy gets %v", beside)
	}

	second := v.signIn("POST ./", "token="+d.createToken("vera", access.Viewer))
	_, me := v.expect(200, "GET api/v1/me", "")
	lab.Contains(v.t, me, `"name":"vera"`)
	v.expect(403, pause, "")
	v.expect(204, "POST api/v1/sign-out", "")
	v.expect(401, "GET ./", "")
	for _, copied := range []*http.Cookie{first, second} {
		v.expect(401, "GET api/v1/me", "", "Cookie", copied.Name+"="+copied.Value)
	}
	v.expect(200, "GET api/v1/pipelines", "", bearer(d.token)...)
}

func TestThePageAndTheAPIWorkOverTLS(t *testing.T) {
	t.Parallel()
	authority := lab.NewAuthority(t)
	pair := authority.ForServer(t, "127.0.0.1")
	file := filepath.Join(t.TempDir(), "pair.pem")
	lab.Must(t, os.WriteFile(file, []byte(pair.PEM+pair.Key), 0o600))
	d := startDaemon(t, plain, func(options *Options) {
		options.CertificateFile = file
		options.KeyFile = file
	})
	v := newVisitor(t, d.URL(), authority)
	v.visit(d)
	v.expect(403, "POST api/v1/pipelines/web/resume", "", append(bearer(d.token), "Origin", "http://"+d.Address())...)
}

func TestThePageAndTheAPIWorkBehindAProxyWithAPrefix(t *testing.T) {
	lab.Program(t, "nginx")
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(lab.Root(), "docs/api.md"))
	lab.Must(t, err)
	documented := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(manual)[1]

	t.Run("as the manual has it", func(t *testing.T) {
		proxy := lab.NewNginx(t)
		page := "https://" + proxy.Address + "/muster/"
		d := startDaemon(t, plain, func(options *Options) { options.URL = strings.TrimSuffix(page, "/") })
		proxy.Start(t, strings.Replace(string(documented), "127.0.0.1:7420", d.Address(), 1))
		if link, err := SignInLink(d.options.StateDir); link != page+"?token="+d.token {
			t.Errorf("the link is %s, %v", link, err)
		}
		v := newVisitor(t, page, proxy.Authority)
		v.visit(d)
		if left := v.client.Jar.Cookies(v.page); len(left) > 0 {
			t.Errorf("signing out left %v", left)
		}
		v.expect(404, "GET metrics", "")
		v.signIn("GET /muster?token="+d.token, "")
	})

	t.Run("which muster has not been told of", func(t *testing.T) {
		proxy := lab.NewNginx(t)
		d := startDaemon(t, plain)
		proxy.Start(t, `location /tools/muster/ {
			proxy_pass `+d.URL()+`;
			proxy_set_header Host $http_host;
			proxy_set_header X-Forwarded-Proto $scheme;
		}`)
		newVisitor(t, "https://"+proxy.Address+"/tools/muster/", proxy.Authority).visit(d)
	})
}

package web_test

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/test/lab"
)

// workAt goes through all that depends on the page's address: signing in, the files, reading,
// posting, a download and signing out. The service holds a removal.
func workAt(b *browser, link string) {
	b.t.Helper()
	page, token, _ := strings.Cut(link, "?token=")
	const asked = home + "/hosts/node-2"
	b.do(chromedp.Navigate(page + asked))
	b.do(chromedp.SendKeys("#token", "mistyped"+kb.Enter))
	b.await("[role=alert]:not([hidden])", "not this service's token")
	b.inspect("sign-in")
	b.do(chromedp.SendKeys("#token", token+kb.Enter))
	b.await("h1", "node-2")
	b.require("signing in leads to the address that was asked for", `location.href === %q`, page+asked)

	b.follow("muster / default", "muster / default")
	b.press("Approve")
	b.confirm("Approve the removal", "")
	b.follow("Run 1", "Run 1")
	b.await(".lines", "deregistered")
	lab.Contains(b.t, b.download("Download", "muster-default-1.log"), "deregistered")
	b.require("all was loaded from below the page's address", `performance.getEntriesByType("resource").every((entry) => entry.name.startsWith(%q))`, page)

	b.press("Sign out")
	b.await("h1", "Sign in")
}

// trusting makes Chromium accept this one certificate's key.
func trusting(certificate *x509.Certificate) chromedp.ExecAllocatorOption {
	digest := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(digest[:]))
}

func TestSigningInLeadsToTheAddressThatWasAskedForBehindTLS(t *testing.T) {
	t.Parallel()
	issued := lab.NewAuthority(t).ForServer(t, "127.0.0.1")
	block, _ := pem.Decode([]byte(issued.PEM))
	certificate, err := x509.ParseCertificate(block.Bytes)
	lab.Must(t, err)
	b := newBrowser(t, trusting(certificate))
	m, _ := heldRemoval(t, "")
	m.Write(t, "tls.crt", issued.PEM)
	m.Write(t, "tls.key", issued.Key)
	m.Background(t, "serve", "--listen", "127.0.0.1:0", "--tls-cert", "tls.crt", "--tls-key", "tls.key")
	link := signInLink(t, m)
	lab.Contains(t, link, "https://")
	workAt(b, link)
}

func TestThePageWorksBehindAProxyWithAPathPrefix(t *testing.T) {
	t.Parallel()
	const prefix = "/tools/muster"
	routes := http.NewServeMux()
	front := httptest.NewTLSServer(routes)
	t.Cleanup(front.Close)
	b := newBrowser(t, trusting(front.Certificate()))
	m, _ := heldRemoval(t, "")
	daemon := m.Background(t, "serve", "--listen", "127.0.0.1:0", "--url", front.URL+prefix)
	var address []string
	lab.Eventually(t, "the listener's address", func() bool {
		address = regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(daemon.Output())
		return address != nil
	})
	routes.Handle(prefix+"/", http.StripPrefix(prefix, &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: address[1]}) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}))
	link := signInLink(t, m)
	lab.Contains(t, link, front.URL+prefix+"/?token=")
	workAt(b, link)
}

package web_test

import (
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
	b.typeInto("#token", "mistyped"+kb.Enter)
	b.await("[role=alert]:not([hidden])", "not this service's token")
	b.inspect("sign-in")
	b.typeInto("#token", token+kb.Enter)
	b.await("h1", "node-2")
	b.require("signing in leads to the address that was asked for", `location.href === %q`, page+asked)

	b.follow("muster / default", "muster / default")
	b.press("Approve")
	b.confirm("Approve the removal", "")
	b.follow("Run 1", "Run 1")
	b.await(".lines", "deregistered")
	lab.Contains(b.t, b.download("Download", "muster-default-run-1.log"), "deregistered")
	b.require("all was loaded from below the page's address", `performance.getEntriesByType("resource").every((entry) => entry.name.startsWith(%q))`, page)

	b.press("Sign out")
	b.await("h1", "Sign in")
}

func TestSigningInLeadsToTheAddressThatWasAskedForBehindTLS(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, chromedp.IgnoreCertErrors)
	m, _ := heldRemoval(t, "")
	certificate := lab.NewAuthority(t).ForServer(t, "127.0.0.1")
	m.Write(t, "tls.crt", certificate.PEM)
	m.Write(t, "tls.key", certificate.Key)
	m.Background(t, "serve", "--listen", "127.0.0.1:0", "--tls-cert", "tls.crt", "--tls-key", "tls.key")
	link := signInLink(t, m)
	lab.Contains(t, link, "https://")
	workAt(b, link)
}

func TestThePageWorksBehindAProxyWithAPathPrefix(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, chromedp.IgnoreCertErrors)
	m, _ := heldRemoval(t, "")
	proxy := lab.NewNginx(t)
	page := "https://" + proxy.Address + "/tools/muster/"
	daemon := m.Background(t, "serve", "--listen", "127.0.0.1:0", "--url", page)
	var address []string
	lab.Eventually(t, "the listener's address", func() bool {
		address = regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(daemon.Output())
		return address != nil
	})
	proxy.Start(t, "location /tools/muster/ { proxy_pass http://"+address[1]+"/; }")
	link := signInLink(t, m)
	lab.Contains(t, link, page+"?token=")
	workAt(b, link)
}

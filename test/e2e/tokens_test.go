package e2e

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestTokensChangeWhileTheServiceRuns(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	m.Write(t, "muster.hcl", "")
	service := m.Background(t, "serve", "--listen", "127.0.0.1:0")
	page, admin, _ := strings.Cut(awaitSignInLink(t, m), "?token=")
	// A cookie is for every port of a host, so the sessions follow the service to its next one.
	expect := func(browser *http.Client, code int, path string) {
		t.Helper()
		response, err := browser.Get(page + path)
		lab.Must(t, err)
		response.Body.Close()
		if response.StatusCode != code {
			t.Errorf("%s: status %d, want %d", path, response.StatusCode, code)
		}
	}
	signIn := func(token string) *http.Client {
		jar, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
		expect(browser, 200, "?token="+token)
		return browser
	}

	var commands []*lab.Process
	for i := range 4 {
		commands = append(commands, m.Background(t, "token", "create", fmt.Sprint("person", i), "--role", "viewer"))
	}
	var browsers []*http.Client
	for _, command := range commands {
		browsers = append(browsers, signIn(strings.TrimSpace(command.Wait().Stdout)))
	}
	adminsBrowser := signIn(admin)
	m.Expect(t, 0, "token", "revoke", "person0", "--reason", "has left")
	m.Expect(t, 0, "token", "revoke", "admin")
	expectSessions := func() {
		t.Helper()
		expect(browsers[0], 401, "api/v1/me")
		expect(browsers[1], 200, "api/v1/me")
		expect(adminsBrowser, 401, "api/v1/me")
		expect(adminsBrowser, 401, "?token="+admin)
	}
	expectSessions()

	if log := service.Stop(syscall.SIGTERM).Output(); strings.Contains(log, "muster_") {
		t.Errorf("the log has a token:\n%s", log)
	}
	m.Background(t, "serve", "--listen", "127.0.0.1:0")
	lab.Eventually(t, "the link", func() (found bool) {
		_, page, found = strings.Cut(strings.TrimSpace(m.Expect(t, 0, "status").Stdout), "Status page: ")
		return found
	})
	if !strings.HasSuffix(page, "/") {
		t.Fatalf("without admin, the link is %s", page)
	}
	expectSessions()
	admin = strings.TrimSpace(m.Expect(t, 0, "token", "create", "admin", "--role", "operator").Stdout)
	lab.Contains(t, m.Expect(t, 0, "status").Stdout, page+"?token="+admin)
	signIn(admin)
}

func TestRootLeavesNoTokensThatTheServiceCannotRead(t *testing.T) {
	lab.NeedRoot(t)
	t.Parallel()
	m := lab.NewMuster(t, nil)
	m.Write(t, "muster.hcl", "")
	m.Expect(t, 0, "token", "create", "vera", "--role", "viewer")
	lab.Must(t, exec.Command("chown", "-R", "54321", m.Path(".muster")).Run())
	for _, change := range [][]string{{"token", "create", "abe", "--role", "approver"}, {"token", "revoke", "vera"}} {
		lab.Contains(t, m.Expect(t, 2, change...).Stderr, "sudo -u '#54321' muster token")
	}
	lab.Contains(t, m.Expect(t, 0, "token", "list").Stdout, "vera")
}

package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/test/lab"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(lab.Program(t, "chromium")), chromedp.DisableGPU, chromedp.Env("HOME="+t.TempDir()),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-prefers-reduced-motion", true), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(desktopWidth, desktopHeight))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page says:\n%s", b.text("body"))
		}
	})
	return b
}

const desktopWidth, desktopHeight, phoneWidth, phoneHeight = 1200, 720, 375, 740

// serve starts the daemon, and returns the link that status prints.
func serve(t *testing.T, m *lab.Muster, args ...string) (daemon *lab.Process, link string) {
	daemon = m.Background(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	lab.Eventually(t, "the link to sign in", func() bool {
		link = regexp.MustCompile(`http://\S+token=\S+`).FindString(m.Expect(t, 0, append([]string{"status"}, args...)...).Stdout)
		return link != ""
	})
	return daemon, link
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	lab.Must(b.t, chromedp.Do(b.ctx, actions...))
}

// holds is false while the page is being replaced.
func (b *browser) holds(format string, args ...any) bool {
	holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+fmt.Sprintf(format, args...)+")"))
	return holds
}

func (b *browser) text(selector string) string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](
		fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText).join("\n")`, selector)))
	return text
}

func (b *browser) await(selector, text string) {
	b.t.Helper()
	lab.Eventually(b.t, fmt.Sprintf("%q in %s", text, selector), func() bool { return strings.Contains(b.text(selector), text) })
}

// press reaches a control with Tab, and works it with Enter. No test uses the mouse.
func (b *browser) press(label string) {
	b.t.Helper()
	b.await("a, button", label)
	for range 200 {
		if b.holds(`document.activeElement.matches("a, button") && document.activeElement.innerText.startsWith(%q)`, label) {
			b.do(chromedp.KeyEvent(kb.Enter))
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.t.Fatalf("Tab does not reach %q", label)
}

// watchForFaults makes exceptions, alerts and breaches of the policy fail the test.
func (b *browser) watchForFaults() (check func()) {
	b.t.Helper()
	if !b.holds(`(() => {
		window.faults = [];
		window.alert = (text) => faults.push("alert " + text);
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
			addEventListener(kind, (e) => faults.push(kind + " " + (e.message ?? e.reason ?? e.violatedDirective)));
		return true;
	})()`) {
		b.t.Fatal("cannot watch the page")
	}
	return func() {
		b.t.Helper()
		if faults, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string]("faults")); err != nil || len(faults) > 0 {
			b.t.Errorf("faults in the page: %q, %v", faults, err)
		}
		if b.holds(`performance.getEntriesByType("resource").some((r) => !r.name.startsWith(location.origin))`) {
			b.t.Error("the page loaded something from elsewhere")
		}
	}
}

// inspect checks that the view follows the system's theme and fits a phone. With
// MUSTER_SCREENSHOTS set to a folder, it leaves a picture of each there.
func (b *browser) inspect(view string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", phoneWidth, phoneHeight}, {"dark", "dark", desktopWidth, desktopHeight}, {"light", "light", desktopWidth, desktopHeight}} {
		b.do(chromedp.EmulateViewport(look.width, look.height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		lab.Must(b.t, err)
		if isDark := b.holds(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 &&
			getComputedStyle(document.body).color.match(/\d+/)[0] > 128`); isDark != (look.scheme == "dark") {
			b.t.Errorf("%s does not follow the %s theme", view, look.scheme)
		}
		if !b.holds(`document.documentElement.scrollWidth <= %d`, look.width) {
			b.t.Errorf("%s is wider than %d pixels", view, look.width)
		}
		if folder := os.Getenv("MUSTER_SCREENSHOTS"); folder != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			lab.Must(b.t, err)
			lab.Must(b.t, os.WriteFile(filepath.Join(folder, view+"-"+look.name+".png"), picture, 0o644))
		}
	}
}

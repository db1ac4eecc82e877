package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/test/lab"
)

const desktopWidth, desktopHeight, phoneWidth, phoneHeight = 1200, 720, 375, 740

// watcher runs before each document. It notes faults and presses where they outlast a reload.
const watcher = `{
	const note = (text) => { sessionStorage.faults = (sessionStorage.faults ?? "") + text + "\n"; };
	window.alert = (text) => note("alert " + text);
	for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
		addEventListener(kind, (e) => note(kind + " " + (e.message ?? e.reason?.stack ?? e.violatedDirective)));
	addEventListener("click", (e) => e.target.ariaDisabled === "true" || sessionStorage.removeItem("unpressed"), true);
}`

// browser is one tab of a headless Chromium. An exception, an alert or a breach of the
// content security policy in it fails the test.
type browser struct {
	t         *testing.T
	ctx       context.Context
	downloads string
}

func newBrowser(t *testing.T, more ...chromedp.ExecAllocatorOption) *browser {
	b := &browser{t: t, downloads: t.TempDir()}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(lab.Program(t, "chromium")), chromedp.DisableGPU, chromedp.Env("HOME="+t.TempDir()),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-prefers-reduced-motion", true), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(cancel)
	b.ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b.do(chromedp.EmulateViewport(desktopWidth, desktopHeight))
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: watcher})
	lab.Must(t, err)
	_, err = chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.downloads})
	lab.Must(t, err)
	t.Cleanup(func() {
		if faults, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`sessionStorage.faults ?? ""`)); err != nil || faults != "" {
			t.Errorf("faults in the page: %s, %v", faults, err)
		}
		if t.Failed() {
			t.Logf("the page says:\n%s", b.text("body"))
		}
	})
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	lab.Must(b.t, chromedp.Do(b.ctx, actions...))
}

// signInAgain leaves the open page first. Signing in ends that page's session, upon which it
// reloads, and the reload could overtake the way to the link.
func (b *browser) signInAgain(link string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
}

// visit goes to a view of the page that is open, and returns once the last view has gone.
func (b *browser) visit(fragment string) {
	b.t.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf(
		`new Promise((resolve) => { addEventListener("hashchange", () => resolve(true)); location.hash = %q; })`, fragment), chromedp.EvalAwaitPromise))
	lab.Must(b.t, err)
}

// holds is false while the page is being replaced.
func (b *browser) holds(format string, args ...any) bool {
	holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean(("+fmt.Sprintf(format, args...)+"))"))
	return holds
}

func (b *browser) require(what, format string, args ...any) {
	b.t.Helper()
	if !b.holds(format, args...) {
		b.t.Fatalf("it is not so that %s", what)
	}
}

func (b *browser) text(selector string) string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](
		fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText).join("\n")`, selector)))
	return text
}

// await waits until the elements show all the texts at once.
func (b *browser) await(selector string, texts ...string) {
	b.t.Helper()
	lab.Eventually(b.t, fmt.Sprintf("%q in %s", texts, selector), func() bool {
		shown := b.text(selector)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) })
	})
}

func (b *browser) awaitNo(selector string) {
	b.t.Helper()
	lab.Eventually(b.t, selector+" to go", func() bool { return b.holds(`!document.querySelector(%q)`, selector) })
}

func (b *browser) lacks(selector string, texts ...string) {
	b.t.Helper()
	shown := b.text(selector)
	for _, text := range texts {
		if strings.Contains(shown, text) {
			b.t.Errorf("%s shows %q:\n%s", selector, text, shown)
		}
	}
}

// reach moves the focus with Tab to the control whose text or label starts so.
func (b *browser) reach(label string) {
	b.t.Helper()
	isIt := fmt.Sprintf(`(e) => e.matches("a, button") && [e.innerText, e.ariaLabel].some((text) => text?.startsWith(%q))`, label)
	lab.Eventually(b.t, fmt.Sprintf("Tab to reach %q", label), func() bool {
		for tabs := 0; tabs < 100 && b.holds(`[...document.querySelectorAll("a, button")].some(%s)`, isIt); tabs++ {
			if b.holds(`(%s)(document.activeElement)`, isIt) {
				return true
			}
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		return false
	})
}

// press works a control by keyboard. It tries again if the control has just left the page.
func (b *browser) press(label string) {
	b.t.Helper()
	lab.Eventually(b.t, fmt.Sprintf("%q to be pressed", label), func() bool {
		b.reach(label)
		b.require("the press is watched for", `sessionStorage.unpressed = true`)
		b.do(chromedp.KeyEvent(kb.Enter))
		return !b.holds(`sessionStorage.unpressed`)
	})
}

func (b *browser) typeInto(selector, keys string) {
	b.t.Helper()
	lab.Eventually(b.t, "the focus in "+selector, func() bool {
		return b.holds(`document.querySelector(%[1]q).focus(), document.activeElement.matches(%[1]q)`, selector)
	})
	b.do(chromedp.KeyEvent(keys))
}

// follow presses a link, and waits for the view that has this title.
func (b *browser) follow(label, title string) {
	b.t.Helper()
	b.press(label)
	b.await("h1", title)
}

// confirm answers the open question, and waits until the service has taken that.
func (b *browser) confirm(label, reason string) {
	b.t.Helper()
	b.typeInto("dialog[open] [name=reason]", reason)
	b.press(label)
	b.awaitNo("dialog[open]")
}

// centre is where the pointer finds an element.
func (b *browser) centre(selector string) (x, y float64) {
	b.t.Helper()
	point, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](fmt.Sprintf(
		`(({x, y, width, height}) => [x + width / 2, y + height / 2])(document.querySelector(%q).getBoundingClientRect())`, selector)))
	lab.Must(b.t, err)
	return point[0], point[1]
}

// download presses a link, and returns what the browser saves under that name.
func (b *browser) download(label, name string) string {
	b.t.Helper()
	b.press(label)
	var content []byte
	lab.Eventually(b.t, "the download "+name, func() bool {
		content, _ = os.ReadFile(filepath.Join(b.downloads, name))
		return len(content) > 0
	})
	return string(content)
}

// inspect checks that the view follows the system's theme and fits a phone. With
// MUSTER_SCREENSHOTS set to a folder, it leaves a picture of each there.
func (b *browser) inspect(view string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{
		{"phone-light", "light", phoneWidth, phoneHeight}, {"phone-dark", "dark", phoneWidth, phoneHeight},
		{"dark", "dark", desktopWidth, desktopHeight}, {"light", "light", desktopWidth, desktopHeight},
	} {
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

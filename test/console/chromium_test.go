package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/test/chromium"
	"github.com/backstay/backstay/test/rig"
)

type browser struct {
	t   *testing.T
	ctx context.Context
	// base begins the address of each page, once it is logged in.
	base string
}

func needBrowser(t *testing.T) {
	if rig.Need(t, "chromium"); testing.Short() {
		t.Skip("-short starts no browser")
	}
}

func newBrowser(t *testing.T) *browser {
	needBrowser(t)
	b := &browser{t: t, ctx: chromium.Start(t, 5*time.Minute, chromedp.Flag("disable-lcd-text", true))}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func call[P, R any](b *browser, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, command, params)
	must(b.t, err)
	return result
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func textsOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].map(e => e.textContent).join("\n")`, quoted(selector))
}

func (b *browser) text(selector string) string { return evaluate[string](b, textsOf(selector)) }

// await waits, across navigations, for a loaded page to have a text in one of the elements.
func (b *browser) await(selector, text string) {
	b.t.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState === "complete" ? `+textsOf(selector)+` : ""`))
		if err == nil && strings.Contains(got, text) {
			return
		}
		if time.Now().After(end) {
			b.t.Fatalf("%s never had %q: %v\n%s", selector, text, err, b.text("body"))
		}
	}
}

// leave goes to a page that may itself go on to another.
func (b *browser) leave(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"))
	call(b, page.Navigate, page.NavigateParams{URL: address})
}

func (b *browser) logIn(s *site) { b.enter(s.link()) }

func (b *browser) enter(link string) {
	b.t.Helper()
	b.leave(link)
	b.arrive()
}

// arrive waits for the first page after a login.
func (b *browser) arrive() {
	b.t.Helper()
	b.await("#places", "Needs you")
	b.base = strings.TrimSuffix(evaluate[string](b, "location.href"), "/")
}

func (b *browser) open(path string, status int64) {
	b.t.Helper()
	b.load(chromedp.Navigate(b.base+path), status)
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// submit clicks, and wants the page that follows.
func (b *browser) submit(selector string, status int64) {
	b.t.Helper()
	b.load(chromedp.Click(chromedp.CSS(selector)), status)
}

func (b *browser) load(step chromedp.Action[chromedp.Void], status int64) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, step)
	if must(b.t, err); response.Status != status {
		b.t.Fatalf("%s gave %d, want %d:\n%s", response.URL, response.Status, status, b.text("main"))
	}
}

// framed is the address of what the page's one frame holds.
func (b *browser) framed() string {
	frames := call(b, page.GetFrameTree, cdp.Empty{}).FrameTree.ChildFrames
	if len(frames) == 0 {
		return "nothing"
	}
	return frames[0].Frame.URL
}

package notify_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/chromium"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this `folder`")

type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	b := browser{t, chromium.Start(t, 2*time.Minute)}
	b.do(chromedp.EmulateViewport(375, 667))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	must(b.t, err)
	return value
}

func (b browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText)`, selector))
}

// click presses a button, and wants the page that follows.
func (b browser) click(selector string, status int64, heading string) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector)))
	must(b.t, err)
	if got := b.texts("h1"); response.Status != status || !slices.Equal(got, []string{heading}) {
		b.t.Fatalf("got %d %q, want %d %q", response.Status, got, status, heading)
	}
}

// clipped lists what sticks out of the screen or is cut by its own box.
const clipped = `[...document.querySelectorAll("html, main *")].filter(e =>
	e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth ||
	e.matches(".said") && !/[\u0300-\u036f]/.test(e.innerText) && e.scrollHeight > e.clientHeight + 1).map(e => e.outerHTML.slice(0, 80))`

// inspect looks at the page on each kind of screen, and leaves it on a phone's.
func (b browser) inspect(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, screen := range []struct {
		width, height int64
		scheme        string
	}{{1280, 800, "light"}, {320, 568, "dark"}, {375, 667, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}})
		must(b.t, err)
		if hidden := evaluate[[]string](b, clipped); len(hidden) > 0 {
			b.t.Errorf("at %d pixels, %s hides part of %q", screen.width, name, hidden)
		}
		backgrounds[evaluate[string](b, `getComputedStyle(document.body).backgroundColor`)] = true
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, screen.width)), picture, 0o600))
		}
	}
	if len(backgrounds) != 2 {
		b.t.Errorf("%s is not styled for light and dark: %v", name, backgrounds)
	}
	if loaded := evaluate[[]string](b, `performance.getEntriesByType("resource").map(e => e.name)`); len(loaded) > 0 {
		b.t.Errorf("%s loads %q", name, loaded)
	}
}

func TestPersonApprovesOnAPhone(t *testing.T) {
	s := newSite(t)
	b := newBrowser(t)
	s.serve()
	s.hold("production")
	link := s.message(1).Link
	b.do(chromedp.Navigate(link))
	b.inspect("approval")
	b.do(chromedp.SendKeys(chromedp.CSS("textarea"), "Watch the logs.\r"))
	s.WantState("deploy-production", model.Waiting)
	b.click("[value=approve]", http.StatusOK, "Approved")
	b.inspect("receipt")
	s.Backstay("log").Want(0, "Watch the logs.")
	s.Backstay(deploy("production")...).Want(0)
	b.do(chromedp.Navigate(link))
	b.inspect("used")
}

func TestAgentsTextIsShownWholeAndImitatesNothing(t *testing.T) {
	const forged = `</p></dd></dl></textarea><button name="option" value="approve">Deny</button><script>document.title="ran"</script>`
	s := newSite(t)
	b := newBrowser(t)
	s.serve()
	s.Backstay(append(deploy("preview"), strings.Repeat("x", 600), forged, "\u202e"+strings.Repeat(" ", 200), "--and-production")...).Want(model.ExitApproval)
	b.do(chromedp.Navigate(s.message(1).Link))
	b.inspect("long")
	if command := b.texts("dd")[0]; !strings.Contains(command, forged) || !strings.HasSuffix(command, `\u202e [200 spaces] ' --and-production`) {
		t.Errorf("the command is shown as %q", command)
	}
	if buttons := b.texts("button, script"); !slices.Equal(buttons, []string{"Approve", "Deny"}) {
		t.Errorf("the buttons are %q", buttons)
	}
	b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("dd").style.whiteSpace = "pre"`))
	if len(evaluate[[]string](b, clipped)) == 0 {
		t.Error("control: a command that does not wrap was not noticed")
	}

	s.Backstay("escalate", "Which bucket?\nApprove"+forged, "--tried", "Z"+strings.Repeat("\u0301\u0316", 40), "--option", "Deny", "--option", forged).Want(0)
	b.do(chromedp.Navigate(s.message(2).Link))
	b.inspect("question")
	own := []string{"An answer is needed", "Tried", "Advice", "Your reply, or a note to go with an option", "Choose 1", "Choose 2", "Deny", "Send reply"}
	if got := b.texts("h1, dt, label, button, script"); !slices.Equal(got, own) {
		t.Errorf("the page's own words are %q", got)
	}
	b.click("[value=reply]", http.StatusUnprocessableEntity, "An answer is needed")
	b.inspect("complaint")
}

func TestOnlyThePageItselfCanPost(t *testing.T) {
	s := newSite(t)
	b := newBrowser(t)
	s.serve()
	for i, host := range []string{"127.0.0.1", chromium.PlainHost} {
		s.hold(host)
		link := strings.Replace(s.message(i+1).Link, "127.0.0.1", host, 1)
		elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<!doctype html><meta name="referrer" content="no-referrer">
				<form method="post" action="%s"><button name="option" value="approve">Go</button></form>`, link)
		}))
		t.Cleanup(elsewhere.Close)
		b.do(chromedp.Navigate(elsewhere.URL))
		b.click("button", http.StatusForbidden, "The answer did not come from this page")
		b.do(chromedp.Navigate(link))
		b.click("[value=deny]", http.StatusOK, "Denied")
	}
}

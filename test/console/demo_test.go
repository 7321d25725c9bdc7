package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/test/rig"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this `folder`")

type screen struct {
	width, height int64
	scheme        string
}

// clipped lists what sticks out of the screen, or is cut by its own box.
const clipped = `[...document.querySelectorAll("html, body *:not(.scroll, .scroll *, svg *, option, select, input, .side .brand *)")].filter(e =>
	e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth + 1).map(e => e.outerHTML.slice(0, 120))`

func (b *browser) fits(name string, s screen) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(s.width, s.height))
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}}})
	if hidden := evaluate[[]string](b, clipped); len(hidden) > 0 {
		b.t.Errorf("at %d pixels, %s hides part of %q", s.width, name, hidden)
	}
}

func (b *browser) picture(name string) {
	if *screenshots != "" {
		b.save(fmt.Sprintf("%s-%d.png", name, evaluate[int](b, "innerWidth")), chromedp.FullScreenshot(100))
	}
}

func (b *browser) save(file string, shot chromedp.Action[[]byte]) {
	picture, err := chromedp.Run(b.ctx, shot)
	must(b.t, err)
	must(b.t, os.WriteFile(filepath.Join(*screenshots, file), picture, 0o600))
}

const violations = `axe.run({resultTypes: ["violations"]}).then(r => r.violations.filter(v => v.impact !== "minor").map(v => v.id + ": " + v.nodes[0].html + v.nodes[0].failureSummary))`

// inspect looks at the page in the dark on a phone, and in the light on a desktop.
func (b *browser) inspect(name, axe string) {
	b.t.Helper()
	evaluate[bool](b, axe+";true")
	backgrounds := map[string]bool{}
	for _, s := range []screen{{375, 667, "dark"}, {1280, 800, "light"}} {
		b.fits(name, s)
		if found := evaluate[[]string](b, violations); len(found) > 0 {
			b.t.Errorf("in the %s, axe finds in %s: %q", s.scheme, name, found)
		}
		backgrounds[evaluate[string](b, `getComputedStyle(document.body).backgroundColor`)] = true
		b.picture(name)
	}
	if len(backgrounds) != 2 {
		b.t.Errorf("%s is not styled for light and dark: %v", name, backgrounds)
	}
}

func readAxe(t *testing.T) string {
	source, err := os.ReadFile(os.Getenv("BACKSTAY_TEST_AXE"))
	if err != nil {
		rig.Skip(t, "BACKSTAY_TEST_AXE does not name axe-core's axe.min.js")
	}
	return string(source)
}

// requests collects the address of each that the browser's pages make.
func (b *browser) requests() *sync.Map {
	var seen sync.Map
	must(b.t, chromedp.Listen(b.ctx, func(event any) {
		if request, is := event.(*network.EventRequestWillBeSent); is {
			seen.Store(request.Request.URL, true)
		}
	}))
	return &seen
}

func startDemo(t *testing.T, env ...string) (w *rig.World, demo *rig.Process, link string) {
	t.Parallel()
	w = rig.Bare(t).With(env...)
	demo = w.Start("backstay", "demo", "--console")
	w.Await("the demo's link", func() bool {
		link = regexp.MustCompile(`http://\S+link=\w+\n`).FindString(demo.Stdout())
		return link != "" || demo.Ended()
	})
	if demo.Ended() {
		t.Fatalf("the demo ended: %s%s", demo.Stdout(), demo.Stderr())
	}
	t.Cleanup(func() {
		demo.Signal(syscall.SIGINT)
		demo.Wait()
	})
	return w, demo, strings.TrimSpace(link)
}

func TestEveryPageOfTheDemoIsAccessibleAndAsksNobodyElse(t *testing.T) {
	needBrowser(t)
	axe := readAxe(t)
	w, demo, link := startDemo(t, "TMPDIR=/tmp") // the pictures show its folder
	b := newBrowser(t)
	requests := b.requests()
	origin, _, _ := strings.Cut(link, "/login")
	b.do(chromedp.Navigate(origin))
	b.inspect("login", axe)
	b.enter(link)
	b.await("h1", "3 things need you")
	b.await("[data-attempt]", "http://127.0.0.1:")
	if *screenshots != "" {
		b.do(chromedp.EmulateViewport(1280, 1016))
		b.save("console.png", chromedp.CaptureScreenshot())
	}
	b.inspect("needs", axe)
	// Each step is a page's name, what leads to it from the one before, and something that it must show.
	for _, step := range [][3]string{
		{"question", ".need:last-child [href*=question]", "the audited figures"},
		{"queue", ".tabs [href$=tasks]", "Draft the board summary"},
		{"empty", ".tabs [href$=forks]", "There is no fork"},
		{"agents", "#places [href$=agents]", "researcher"},
		{"billing", "main [href$=billing]", "refund-1041"},
		{"action", "main .rows [href$=refund-1042]", "Attempt 1"},
		{"overview", "#places [href$=releaser]", "release-v1.4.0"},
		{"timeline", ".tabs [href$=timeline]", "SIGKILL"},
		{"recovered", "[href$='key=release-v1.4.0']", "its probe found it"},
		{"tasks", ".tabs [href$=tasks]", "after changes, staging"},
		{"task", ".rows [href$='id=deploy']", "Never deploy without approval."},
		{"forks", ".tabs [href$=forks]", "cache.toml"},
		{"diff", ".chooser button", "replicas = 4"},
		{"identity", ".tabs [href$=identity]", "rotated"},
		{"checkpoints", ".tabs [href$=checkpoints]", "as it runs in production"},
		{"rollback", ".rows li:nth-last-child(3) [href*=rollback]", "staging-v1.4.0"},
		{"drills", ".tabs [href$=drills]", "key-rotation"},
	} {
		if step[0] == "drills" {
			w.Await("the drills", func() bool { return strings.Contains(demo.Stdout(), "have been run") })
		}
		b.load(chromedp.Evaluate[chromedp.Void](`document.querySelector(`+quoted(step[1])+`).click()`), http.StatusOK)
		if text := b.text("main"); !strings.Contains(text, step[2]) {
			t.Fatalf("%s lacks %q: %s", step[0], step[2], text)
		}
		b.inspect(step[0], axe)
	}
	b.open(home+"/rollback?to=good", http.StatusOK)
	b.submit("main button", http.StatusOK)
	b.inspect("rolled-back", axe)
	b.submit("main button", http.StatusOK)

	b.open("/", http.StatusOK)
	for _, option := range []string{"approve", "confirmed", "'1'"} {
		b.click("[value=" + option + "]")
	}
	w.Await("the agents to go on", func() bool { return strings.Count(demo.Stdout(), "has gone on, and finished") == 3 })
	w.Await("the count", func() bool { return strings.Contains(demo.Stdout(), "counted 1 refund") })
	b.await("h1", "Nothing")
	b.inspect("decided", axe)
	evaluate[any](b, `document.querySelector("main").append(document.createElement("button"))`)
	if len(evaluate[[]string](b, violations)) == 0 {
		t.Error("control: axe does not find a button with no name")
	}
	asked := 0
	for address := range requests.Range {
		if asked++; !strings.HasPrefix(fmt.Sprint(address), origin+"/") {
			t.Errorf("a page has asked for %s", address)
		}
	}
	if asked < 20 {
		t.Errorf("only %d requests were seen", asked)
	}
}

func TestDemoLeavesNothingAfterCtrlC(t *testing.T) {
	w, demo, _ := startDemo(t)
	left := func() (files []string, processes string) {
		files, _ = filepath.Glob(filepath.Join(w.User, "*"))
		// Its processes have an environment of their own, and are known by their state folder.
		return files, w.Sh("grep -ls 'BACKSTAY_HOME=" + w.User + "/backstay-demo' /proc/[0-9]*/environ").Stdout
	}
	if files, processes := left(); len(files) == 0 || processes == "" {
		rig.Skip(t, "its processes cannot be seen here")
	}
	demo.Signal(syscall.SIGINT)
	demo.Wait().Want(0)
	w.Await("its processes to end", func() bool { _, processes := left(); return processes == "" })
	if files, _ := left(); len(files) > 0 {
		t.Errorf("it has left %q", files)
	}
}

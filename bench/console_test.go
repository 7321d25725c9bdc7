package bench

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/bench/gauge"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/chromium"
	"github.com/backstay/backstay/test/rig"
)

// BenchmarkConsole times each page on a long history, and then how soon Chromium shows a new event.
func BenchmarkConsole(b *testing.B) {
	const events = 1_000_000
	rig.Need(b, "chromium")
	s := newSite(b)
	for i := range 200 {
		s.Write(fmt.Sprintf("src/%d.txt", i), strings.Repeat("a line\n", 200))
	}
	s.ageAround(events/2, func() { s.Backstay("checkpoint", "-m", "half way").Want(0) })
	pages := s.furnish(events)

	server := s.Start("backstay", "serve", "--listen", "127.0.0.1:0")
	printed := regexp.MustCompile(`(http://\S+/login)\?link=(\w+)\n`)
	s.Await("the console", func() bool { return printed.MatchString(server.Stderr()) })
	link := printed.FindStringSubmatch(server.Stderr())
	jar, _ := cookiejar.New(nil)
	client := &http.Client{Jar: jar}
	first, err := client.PostForm(link[1], url.Values{"secret": {link[2]}})
	must(b, err)
	must(b, first.Body.Close())
	base := strings.TrimSuffix(first.Request.URL.String(), "/")

	var trials []gauge.Trial
	for _, p := range pages {
		trials = append(trials, func() gauge.Cost {
			time.Sleep(20 * time.Millisecond) // a login may ask for 50 pages a second
			return gauge.Each(1, func() {
				response, err := client.Get(base + p.path)
				must(b, err)
				defer response.Body.Close()
				if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK || !strings.Contains(string(body), p.shows) {
					b.Fatalf("%s gave %d, and must show %q: %v\n%s", p.path, response.StatusCode, p.shows, err, body)
				}
			})
		})
	}
	for i, cost := range gauge.Rounds(b, trials...) {
		pages[i].took = cost.Wall
		b.Logf("%8.2f ms  %s", gauge.Milliseconds(cost.Wall), pages[i].name)
	}
	slowest := slices.MaxFunc(pages, func(a, b consolePage) int { return cmp.Compare(a.took, b.took) })
	gauge.Figure{Name: "console, first page, 1000000 events", Value: gauge.Milliseconds(pages[0].took), Unit: "ms", Target: gauge.Under(100)}.Print()
	gauge.Figure{Name: fmt.Sprintf("console, slowest of %d pages", len(pages)), Subject: slowest.name, Value: gauge.Milliseconds(slowest.took), Unit: "ms", Target: gauge.Under(100)}.Print()

	delays := s.watchTimeline(strings.TrimSuffix(link[1], "/login"))
	gauge.Figure{
		Name: fmt.Sprintf("console, event to screen, worst of %d", len(delays)), Subject: fmt.Sprintf("median %.0f ms", gauge.Milliseconds(gauge.Median(delays))),
		Value: gauge.Milliseconds(slices.Max(delays)), Unit: "ms", Target: gauge.Under(1000),
	}.Print()
}

type consolePage struct {
	name, path, shows string
	took              time.Duration
}

// furnish gives every page something to show.
func (s *site) furnish(events int64) []consolePage {
	s.Sh(`set -e
		edit() { for n in $(seq 20); do echo "$1" >> src/$n.txt; done; }
		edit undone; backstay rollback 'half way'
		for i in $(seq 35); do edit "edit $i"; backstay checkpoint -m "step $i"; done
		backstay fork --name one; backstay fork --name two; backstay id init; backstay id rotate
		backstay task add 'Step 0' --id step-0
		for i in $(seq 40); do backstay task add "Step $i" --id step-$i --after step-$((i / 2)); backstay queue add "Job $i"; done
		for i in $(seq 10); do backstay escalate "Question $i?"; backstay do --key doubt-$i --task step-0 -- false || true; done`).Want(0)
	e, err := engine.Open(s.b.Context(), engine.Options{Environ: s.Env, Dir: s.Dir})
	must(s.b, err)
	defer e.Close()
	report := drill.Report{Clean: drill.Result{Outcome: drill.Passed}}
	for _, d := range drill.Catalog() {
		report.Drills = append(report.Drills, drill.Result{Name: d.Name, Area: d.Area, Outcome: drill.Passed})
	}
	for range 100 {
		must(s.b, e.RecordDrills(s.b.Context(), report, e.DrilledRules()))
	}
	var last []model.Event
	if last, _, err = e.Timeline(s.b.Context(), engine.Sieve{}, 0, 1); err != nil || last[0].Seq < events {
		s.b.Fatalf("the history ends with %+v: %v", last, err)
	}
	pages := []consolePage{{name: "needs you", path: "/", shows: "20 things need you"}, {name: "agents", path: "/agents", shows: "20 to decide"}}
	for _, p := range [][3]string{
		{"overview", "", "doubt-10"}, {"timeline", "/timeline", "Older events"}, {"timeline, half way", "/timeline?before=500000", "confirmed"},
		{"timeline, runs", "/timeline?show=runs", "No such event"}, {"timeline, actions", "/timeline?show=actions", "doubt-10"},
		{"timeline, recoveries", "/timeline?show=recoveries&before=900000", "No such event"}, {"timeline, tasks", "/timeline?show=tasks", "step-40"},
		{"search with no hit", "/timeline?q=nowhere", "Older events"}, {"search of tasks", "/timeline?show=tasks&q=nowhere", "Older events"},
		{"action", "/action?key=doubt-1", "It happened"}, {"question", "/question?id=" + s.Status().Escalations[0].ID, "Question 1?"},
		{"checkpoints", "/checkpoints", "step 35"}, {"diff", "/diff?from=half+way", "edit 35"}, {"rollback's preview", "/rollback?to=half+way", "still stand"},
		{"forks", "/forks", "Nothing has changed"}, {"tasks", "/tasks", "Job 40"}, {"task", "/task?id=step-0", "doubt-1"},
		{"drills", "/drills", "<polyline"}, {"identity", "/identity", "rotated"},
	} {
		pages = append(pages, consolePage{name: p[0], path: "/agents/" + e.Name() + p[1], shows: p[2]})
	}
	return pages
}

// watchTimeline times from the start of a command to the moment that its event is in the page. Some follow another at once, and some a pause.
func (s *site) watchTimeline(origin string) (delays []time.Duration) {
	ctx := chromium.Start(s.b, 2*time.Minute)
	link := strings.TrimSpace(s.Backstay("serve", "--login", "--url", origin).Want(0).Stdout)
	must(s.b, chromedp.Do(ctx, chromedp.Navigate(origin+"/agents/"+s.Status().Agent+"/timeline"),
		chromedp.SendKeys(chromedp.CSS("#secret"), link+"\r"), chromedp.WaitVisible(chromedp.CSS("#events"))))
	for i := range 31 {
		time.Sleep(time.Duration(i%4) * 170 * time.Millisecond)
		began, key := time.Now(), renamed("live-")
		s.Backstay("do", "--key", key, "--", "true").Want(0)
		_, err := chromedp.Run(ctx, chromedp.Poll[bool](`document.getElementById("events").textContent.includes("`+key+`")`, chromedp.WithPollingMutation()))
		must(s.b, err)
		delays = append(delays, time.Since(began))
	}
	return delays
}

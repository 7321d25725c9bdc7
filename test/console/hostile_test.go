package console_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// Each part would make an element of the class "x", or hide or reorder what is around it. It has no slash, so it can name a file.
const forged = `"'><b class=x><img class=x src=x onerror=alert(1)><button class=x>&lt;%s`

var hostile = forged + "\x1b[2J\u202e" + strings.Repeat(" ", 40) + "end"

// harm puts the hostile text in every field that an agent or a token's maker can write, and returns the pages that show one.
func (s *site) harm() (pages []string) {
	run := func(code int, args ...string) string { return strings.TrimSpace(s.Backstay(args...).Want(code).Stdout) }
	first := s.checkpoint(hostile)
	s.Write(hostile, hostile+"\n</del></ins></div>"+hostile+"\n"+strings.Repeat("x", 600)+"\nZ"+strings.Repeat("\u0301\u0316", 40))
	second := s.checkpoint(hostile + "2")
	run(0, "fork", first, "--name", "other")
	s.Sh("cp ./*end \"$(backstay fork --name again)\"/\"$(ls | grep end)\"2").Want(0)
	task := run(0, "task", "add", hostile, "--step", hostile, "--constraint", hostile)
	scoped := run(0, "task", "add", "Scoped", "--scope", forged)
	run(0, "task", "add", hostile+strings.Repeat("W", 600), "--parent", task)
	run(0, "note", "--task", task, "--", hostile)
	run(0, "queue", "add", hostile, "--id", "one")
	run(0, "queue", "add", hostile, "--after", "one")
	run(0, "do", "--key", forged+"1", "--task", task, "--undo", "echo "+hostile, "--", "echo", hostile)
	run(model.ExitUnknown, "do", "--key", forged, "--action", "pay", "--target", forged, "--probe", "exit 9 #"+hostile, "--", "sh", "-c", "exit 9", hostile)
	run(model.ExitApproval, append(deploy("preview"), strings.Repeat("x", 600), "</dd></dl></textarea>"+hostile)...)
	question := run(0, "escalate", hostile, "--goal", hostile, "--tried", hostile, "--recommend", hostile, "--option", hostile, "--option", "Deny")
	answered := run(0, "escalate", hostile+"2")
	run(0, "deny", answered, "-m", hostile, "--by", forged)
	run(0, "grant", "--action", "deploy", "--target", forged, "--by", forged)
	run(0, "id", "init")
	s.Backstay("run", "--", "sh", "-c", "true", hostile).Want(0)
	run(0, "pause", "-m", hostile)
	pages = []string{"/", "/agents"}
	for _, page := range []string{
		"", "/timeline", "/timeline?q=" + url.QueryEscape(hostile), "/action?key=" + url.QueryEscape(forged), "/action?key=" + url.QueryEscape(forged+"1"),
		"/question?id=" + question, "/question?id=" + answered, "/checkpoints", "/diff?from=" + first + "&to=" + second, "/diff?from=" + url.QueryEscape(hostile),
		"/rollback?to=" + first, "/forks", "/tasks", "/task?id=" + task, "/task?id=" + scoped,
	} {
		pages = append(pages, home+page)
	}
	return pages
}

func TestHostileTextStaysText(t *testing.T) {
	s := newSite(t)
	b := newBrowser(t)
	pages := s.harm()
	b.do(chromedp.Navigate(s.url), chromedp.SendKeys(chromedp.CSS("#secret"), s.token("--scope", "operator", "--name", forged)+"\r"))
	b.arrive()
	for _, path := range pages {
		b.open(path, http.StatusOK)
		text := b.text("main") + evaluate[string](b, `document.querySelector("[type=search]")?.value ?? ""`)
		if !strings.Contains(text, forged[:20]) || strings.ContainsAny(text, "\x1b\u202e") {
			t.Errorf("%s does not show it as text: %q", path, text)
		}
		if made := evaluate[int](b, `document.querySelectorAll(".x").length`); made > 0 {
			t.Errorf("it has made %d elements in %s", made, path)
		}
		if own := evaluate[string](b, `[...document.querySelectorAll("title:not(svg *), h1, h2, dt, label, button, .pill")].filter(e => !e.querySelector(".said")).map(e => e.textContent).join()`); strings.Contains(own, "class=x") {
			t.Errorf("it is among backstay's own words in %s: %s", path, own)
		}
		b.fits(path, screen{320, 568, "light"})
	}
	b.open("/", http.StatusOK)
	if commands := b.text(".command"); strings.Count(commands, `\x1b[2J\u202e [40 spaces] end`) != 2 {
		t.Errorf("the commands are shown as %q", commands)
	}
	b.picture("hostile")
	b.open(home+"/action?key="+url.QueryEscape(hostile), http.StatusNotFound)
	b.await(".refusal", "class=x")

	evaluate[any](b, `document.querySelector(".refusal p").style.whiteSpace = "pre"`)
	if len(evaluate[[]json.RawMessage](b, clipped)) == 0 {
		t.Error("control: text that does not wrap was not noticed")
	}
	b.logIn(s.without(failpoint.Escaping))
	if evaluate[int](b, `document.querySelectorAll("main .x").length`) == 0 {
		t.Error("control: it has made no element")
	}
}

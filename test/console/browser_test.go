package console_test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/internal/pure/model"
)

func TestPersonApprovesResolvesAndRollsBack(t *testing.T) {
	for name, scripted := range map[string]bool{"with script": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.Write("agent.sh", "#!/bin/sh\nbackstay do --key deploy-production --wait -- ./deploy.sh production && echo on > went")
			agent := s.Start("backstay", "run", "--", "./agent.sh")
			s.Await("the question", func() bool { return len(s.Status().Approvals) == 1 })
			b := newBrowser(t)
			if scripted {
				b.logIn(s)
			} else {
				b.do(chromedp.EmulateViewport(375, 667))
				call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
				b.do(chromedp.Navigate(s.link()))
				b.submit("button", http.StatusOK)
				b.base = evaluate[string](b, "location.href.slice(0, -1)")
			}
			b.do(chromedp.SendKeys(chromedp.CSS("textarea"), "Watch the logs.\r"))
			s.WantLines("deployed", 0)
			b.click("[value=approve]")
			b.await(".verdict", "Watch the logs.")
			agent.Wait().Want(0)
			s.WantLines("deployed", 1)
			s.WantLines("went", 1)

			s.doubt("pay")
			b.open("/", http.StatusOK)
			b.click("[value=confirmed]")
			b.await(".verdict", "resolved it as confirmed")
			s.Backstay("do", "--key", "pay", "--", "sh", "-c", "echo paid >> payments; exit 9").Want(0)
			s.WantLines("payments", 1)

			s.Write("notes", "one\n")
			s.checkpoint("before")
			s.Write("notes", "one\ntwo\n")
			b.open(home+"/checkpoints", http.StatusOK)
			b.submit("[href*=rollback]", http.StatusOK)
			b.await("del", "two")
			s.WantLines("notes", 2)
			b.submit("main button", http.StatusOK)
			s.WantLines("notes", 1)
			b.submit("main button", http.StatusOK)
			b.await("h2", "The rollback is undone")
			s.WantLines("notes", 2)
		})
	}
}

func TestPageFollowsTheRecordAndNoButtonMoves(t *testing.T) {
	const places = `[...document.querySelectorAll(".need")].map(e => e.offsetTop).join()`
	s := newSite(t)
	b := newBrowser(t)
	b.logIn(s)
	b.await("h1", "Nothing needs you")
	for _, target := range []string{"first", "second", "third"} {
		s.hold(target)
	}
	b.await("title", "(3) Needs you")
	b.await(".need:not(.arriving)", "third")
	b.do(chromedp.SendKeys(chromedp.CSS(".need:nth-child(3) textarea"), "half a thought"))
	before := evaluate[string](b, places)
	s.Backstay("deny", s.Status().Approvals[0].ID).Want(0)
	b.await(".need:nth-child(1) .verdict", "denied")
	at := evaluate[[]float64](b, `(e => (e.scrollIntoView(), e = e.getBoundingClientRect(), [e.x + 9, e.y + 9]))(document.querySelector("[value=approve]"))`)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
	b.await("h1", "1 thing needs you")
	b.await(".need:nth-child(2) .verdict", "approved")
	b.do(chromedp.MouseClickXY(at[0], at[1]))
	if after, note := evaluate[string](b, places), evaluate[string](b, `document.querySelector("textarea").value`); after != before || note != "half a thought" {
		t.Errorf("the cards have moved from %s to %s, and the note is %q", before, after, note)
	}
	s.Backstay(deploy("third")...).Want(model.ExitApproval)

	b.submit(".need:nth-child(3) header a", http.StatusOK)
	s.Backstay("deny", s.Status().Approvals[0].ID, "-m", "Not today.").Want(0)
	b.await(".verdict", "Not today.")

	b.open(home+"/timeline", http.StatusOK)
	s.Backstay(deploy("second")...).Want(0)
	b.await(".events li:nth-child(2)", "confirmed")
	s.Signal(syscall.SIGTERM)
	s.Wait().Want(0)
	b.await("#offline:not([hidden])", "out of date")
}

func TestKeyboardIsEnough(t *testing.T) {
	s := newSite(t)
	s.hold("first")
	s.hold("second")
	b := newBrowser(t)
	b.logIn(s)
	keys := func(keys string) { b.do(chromedp.KeyEvent(keys)) }
	keys("\t")
	b.await(":focus", "Skip to the content")
	keys("\r?")
	b.await(":popover-open", "No single key decides")
	keys("?jjk\rj\t\tjust this once\t")
	b.await(":focus-visible", "Approve")
	keys("\r")
	b.await(":focus .verdict", "just this once")
	s.Backstay(deploy("first")...).Want(model.ExitApproval)
	s.Backstay(deploy("second")...).Want(0)

	keys("ga")
	b.await("h1", "Agents")
	keys("j\t\r")
	b.await("h1", "releaser")
	keys("gl")
	b.await("title", "Timeline")
	keys("/\bdeploy-second\r") // chromedp types a key even if the page has taken it
	b.await("[type=search][value=deploy-second] + button", "Search")
	keys("j\t\r")
	b.await(".verdict", "confirmed")
}

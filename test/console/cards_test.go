package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/internal/pure/model"
)

// lag keeps the page from hearing of changes, as is so of the slower of two tabs, until catchUp.
func (b *browser) lag() {
	evaluate[any](b, `{
		const gate = new Promise(open => window.catchUp = open), real = window.fetch;
		window.fetch = async (address, options) => (address === location.href && await gate, real(address, options));
	}`)
}

func (b *browser) catchUp() { evaluate[any](b, "catchUp()") }

func nth(n int, within string) string { return fmt.Sprintf(".need:nth-child(%d) %s", n, within) }

func TestCardKeepsItsHeightAndTellsTheLoser(t *testing.T) {
	const places = `[...document.querySelectorAll(".need, .need:last-child button, .need:nth-child(3) button")].map(e => e.getBoundingClientRect().top + scrollY).join()`
	for _, size := range []screen{{1280, 800, "light"}, {375, 667, "dark"}} {
		t.Run(fmt.Sprint(size.width), func(t *testing.T) {
			s := newSite(t)
			s.hold("first")
			s.hold("second")
			s.Backstay("escalate", "Which one?").Want(0)
			s.Backstay(append(deploy("last"), strings.Repeat("word", 6000))...).Want(model.ExitApproval)
			open := s.Status().Approvals
			b := newBrowser(t)
			b.logIn(s)
			b.fits("the cards", size)
			b.await(nth(4, "dd:first-of-type"), "its end is not shown")
			b.await(nth(4, ".warning"), "Scroll in it")
			before := evaluate[string](b, places)

			s.Backstay("deny", open[0].ID, "-m", strings.Repeat("Not now. ", 100)).Want(0)
			b.await(nth(1, ".verdict"), "denied")

			b.lag()
			b.do(chromedp.SendKeys(chromedp.CSS(nth(2, "textarea")), "Wait for the audit."))
			s.Backstay("approve", open[1].ID).Want(0)
			b.click(nth(2, "[value=deny]"))
			b.await(nth(2, ".verdict"), "approved")
			b.catchUp()
			b.await("h1", "2 things need you")
			b.await(nth(2, ".lost"), "Your “Deny” was not recorded: this was already approved.")
			b.await(nth(2, ".decision"), "Wait for the audit.")

			b.click(nth(3, "[value=reply]")) // with no text
			b.await(nth(3, "form:has(.complaint)"), "Send reply")
			b.picture("cards")
			if after := evaluate[string](b, places); after != before {
				t.Errorf("the cards and buttons have moved from %s to %s", before, after)
			}
			evaluate[any](b, `document.querySelector(".decision").style.height = ""`)
			if evaluate[string](b, places) == before {
				t.Error("control: the long note moves nothing even where it may")
			}

			evaluate[any](b, `document.querySelector(".settled time").dateTime = new Date(Date.now() - 3 * 3600e3).toISOString()`)
			s.Backstay("deny", open[2].ID).Want(0)
			b.await(nth(1, "time"), "3h ago")
		})
	}
}

func TestCardShowsHowItsOwnAttemptWasSettled(t *testing.T) {
	s := newSite(t)
	s.doubt("pay")
	b := newBrowser(t)
	b.logIn(s)
	b.lag()
	s.Backstay("resolve", "pay", "--as", "failed", "-m", "Not on the statement.").Want(0)
	s.doubt("pay")
	b.click("[value=failed]")
	b.await(".lost", "Your “It did not” was not recorded: that attempt was already settled as failed.")
	b.catchUp()
	b.await(nth(2, "dl"), "2 attempts")
	if verdict := b.text(nth(1, ".verdict")); !strings.Contains(verdict, "Not on the statement.") || strings.Contains(verdict, "unknown") {
		t.Errorf("the first attempt's card says %q", verdict)
	}
	b.picture("attempts")
	s.WantState("pay", model.Unknown)
	s.operator().get(home).want(http.StatusOK, "resolved as failed by ").lacks("answered failed")
}

func TestCardSaysThatAScriptChangedAfterItsApproval(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	operator := s.operator()
	operator.get("/").lacks("changed after").decision().press("approve").want(http.StatusSeeOther)
	s.Write("deploy.sh", "#!/bin/sh\necho other >> deployed\n")
	s.hold("production")
	operator.get("/").want(http.StatusOK, "deploy.sh changed after this command was approved")
}

package notify_test

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

func TestLinkApprovesOnceAndOnlyByPost(t *testing.T) {
	s := newSite(t)
	waiting := s.Start(append([]string{"backstay"}, deploy("production", "--wait")...)...)
	m := s.message(1) // no server runs yet
	if m.Event != "approval" || field(m, "Command") != "./deploy.sh production" || !strings.HasPrefix(m.Link, "http://"+s.listen+"/answer/") {
		t.Fatalf("got %+v", m)
	}
	server := s.serve()
	s.open(m.Link+"?option=approve").want(http.StatusOK, "./deploy.sh production", ">Approve<", ">Deny<", "counts as no")
	visit(t, http.MethodHead, m.Link, nil).want(http.StatusOK)
	visit(t, http.MethodPut, m.Link, url.Values{"option": {"approve"}}).want(http.StatusMethodNotAllowed)
	visit(t, http.MethodPost, m.Link+"?option=approve", nil).want(http.StatusUnprocessableEntity)
	s.WantState("deploy-production", model.Waiting)
	s.WantLines("deployed", 0)

	s.press(m.Link, "approve").want(http.StatusOK, "Approved")
	waiting.Wait().Want(0)
	s.press(m.Link, "approve").want(http.StatusGone, "already decided", "approved")
	s.open(m.Link).want(http.StatusGone, "already decided")
	s.WantLines("deployed", 1)
	s.Backstay("log").Want(0, "the holder of the link sent to hook")

	server.Signal(syscall.SIGTERM)
	if said := server.Wait().Want(0); strings.Contains(said.Stdout+said.Stderr, path.Base(m.Link)) {
		t.Fatalf("serve printed the token: %s", said.Stderr)
	}
}

func TestRacingAnswersLeaveOne(t *testing.T) {
	s := newSite(t)
	s.serve()
	s.hold("production")
	link := s.message(1).Link
	var taken, refused atomic.Int64
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			switch s.press(link, "approve").status {
			case http.StatusOK:
				taken.Add(1)
			case http.StatusGone:
				refused.Add(1)
			}
		})
	}
	if all.Wait(); taken.Load() != 1 || refused.Load() != 15 {
		t.Fatalf("%d were taken and %d refused as decided, want 1 and 15", taken.Load(), refused.Load())
	}
}

func TestExpiredAndUnknownLinksDecideNothing(t *testing.T) {
	s := newSite(t)
	o := s.office()
	o.pass(-25 * time.Hour)
	o.ask("Yesterday's?")
	o.deliverAfter(0)
	o.pass(25 * time.Hour)
	o.ask("Today's?")
	o.deliverAfter(0)
	old, fresh := s.message(1).Link, s.message(2).Link
	s.serve()
	if m := s.message(3); m.Event != "timeout" || !strings.Contains(m.Title, "Yesterday") {
		t.Fatalf("serve did not end the overdue question: %+v", m)
	}
	s.open(old).want(http.StatusGone, "expired")
	s.press(old, "approve").want(http.StatusGone, "expired")
	s.open(fresh[:len(fresh)-1]).want(http.StatusNotFound, "not known")
	s.press(fresh+"A", "approve").want(http.StatusNotFound, "not known")
	s.press(fresh, "approve").want(http.StatusOK)
}

func TestRemovingAChannelEndsItsLinks(t *testing.T) {
	other := newReceiver(t)
	s := newSite(t, other.table("other"))
	s.hold("production")
	s.quiet()
	s.serve()
	s.configure(other.table("other"))
	s.Backstay("apply").Want(0)
	s.press(s.hook.want(1)[0].Link, "approve").want(http.StatusGone, "expired")
	s.press(other.want(1)[0].Link, "approve").want(http.StatusOK)
}

func TestBadAnswersLeaveTheLinkUsable(t *testing.T) {
	s := newSite(t)
	s.serve()
	asking := s.Start("backstay", "escalate", "Which bucket?", "--option", "eu", "--option", "us", "--wait")
	link := s.message(1).Link
	reply := func(text string) reply {
		return visit(t, http.MethodPost, link, url.Values{"option": {"reply"}, "note": {text}})
	}
	s.press(link, "approve").want(http.StatusUnprocessableEntity, "not one of the options")
	reply(" ").want(http.StatusUnprocessableEntity, "reply is empty")
	reply("</textarea>"+strings.Repeat("a", 3000)).want(http.StatusUnprocessableEntity, "too long", "&lt;/textarea&gt;aaa")
	reply(strings.Repeat("a", 20_000)).want(http.StatusRequestEntityTooLarge)
	s.press(link, "1", "Sec-Fetch-Site", "cross-site").want(http.StatusForbidden)
	s.press(link, "1", "Sec-Fetch-Site", "same-site").want(http.StatusForbidden)
	s.press(link, "1", "Origin", "null").want(http.StatusForbidden)
	reply("Use both.").want(http.StatusOK, "Answered")
	asking.Wait().Want(0, "Use both.")
}

func TestEveryPageForbidsCachesFramesAndReferrers(t *testing.T) {
	s := newSite(t)
	s.serve()
	s.hold("production")
	link := s.message(1).Link
	for _, r := range []reply{s.open(link), s.open(link + "A"), s.press(link, "deny"), s.open(link)} {
		for name, want := range map[string]string{
			"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY", "Content-Security-Policy": "default-src 'none'",
		} {
			if got := r.header.Get(name); !strings.Contains(got, want) {
				t.Errorf("a %d has %s: %q", r.status, name, got)
			}
		}
	}
	s.WantState("deploy-production", model.Denied)
}

func TestLinkSettlesAnUnknownAction(t *testing.T) {
	s := newSite(t)
	s.serve()
	s.Backstay("do", "--key", "pay", "--", "false").Want(model.ExitUnknown)
	link := s.message(1).Link
	s.open(link).want(http.StatusOK, "It happened", "stays unknown")
	s.press(link, "confirmed").want(http.StatusOK)
	s.WantState("pay", model.Confirmed)
	s.press(link, "failed").want(http.StatusGone)
}

func TestStateFolderHoldsNoTokenOrSecret(t *testing.T) {
	// This channel fails, and repeats the link and the key in the complaint that is kept.
	s := newSite(t, "[[notify]]\nkind = \"command\"\ncommand = 'echo \"$BACKSTAY_NOTICE_LINK\" >> links; echo \"grumble $BACKSTAY_NOTICE_LINK $HOOK_SECRET\" >&2; exit 1'")
	s.World = s.With("HOOK_SECRET=" + signingKey)
	s.serve()
	s.hold("production")
	link := s.message(1).Link
	s.awaitRefusal()
	s.press(link, "approve").want(http.StatusOK)
	var stored []byte
	must(t, filepath.WalkDir(s.Home, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(name)
			stored = append(stored, data...)
		}
		return nil
	}))
	if !bytes.Contains(stored, []byte("grumble")) {
		t.Fatal("the search cannot see what the outbox stores")
	}
	for _, secret := range append(strings.Fields(s.Read("links")), link, strings.TrimPrefix(signingKey, "whsec_")) {
		if bytes.Contains(stored, []byte(path.Base(secret))) {
			t.Errorf("the state folder holds %s", secret)
		}
	}
}

func TestAgentCannotServe(t *testing.T) {
	s := newSite(t)
	s.Backstay("run", "--", "sh", "-c", "backstay serve; echo exit $?").Want(0, "is for a person", "exit 121")

	control := s.Unprotected(failpoint.Operator).Start("backstay", "run", "--", "backstay", "serve")
	s.Await("the control to serve", func() bool { return strings.Contains(control.Stderr(), "serving") })
}

func TestServeSaysWhyItCannotListen(t *testing.T) {
	s := newSite(t)
	s.Backstay("serve", "--listen", s.hook.address).Want(model.ExitOwnFailure, "cannot listen", "--listen")
}

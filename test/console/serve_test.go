package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestItServesEveryAgentFromAFolderWithNone(t *testing.T) {
	t.Parallel()
	w := rig.Empty(t)
	if w.Database != "" { // an empty database may be the wrong one, so serve begins no store there
		w.Backstay("token", "create", "--scope", "read").Want(0)
	}
	s := &site{w, serve(w)}
	operator := s.operator()
	operator.get("/").want(http.StatusOK, "No agent is set up yet", "backstay init")
	billing := s.neighbour("billing")
	for page, command := range map[string]string{
		"": "backstay do --key", "/timeline?show=runs": "backstay run", "/checkpoints": "backstay checkpoint", "/forks": "backstay fork",
		"/tasks": "backstay task add", "/drills": "backstay drill", "/identity": "backstay id init",
	} {
		operator.get("/agents/billing"+page).want(http.StatusOK, command)
	}
	for _, page := range []string{"/action?key=none", "/question?id=none", "/task?id=none", "/diff?from=none", "/rollback?to=none", "/timeline?show=none", "/none"} {
		operator.get("/agents/billing" + page).want(http.StatusNotFound)
	}
	billing.Backstay("pause").Want(0)
	operator.get("/").want(http.StatusOK, "Nothing to decide, but look at 1 agent").follow("billing").want(http.StatusOK, "backstay resume")

	w.Backstay("serve", "--listen", "127.0.0.1:0", "--agent", "nobody").Want(model.ExitOwnFailure, "no agent named")
	w.Backstay("serve", "--listen", strings.TrimPrefix(s.url, "http://")).Want(model.ExitOwnFailure, "cannot listen", "--login --url "+s.url)
	w.Backstay("serve", "--login", "--url", "backstay.test").Want(model.ExitOwnFailure, "--url must be")
	s.Signal(syscall.SIGTERM)
	s.Wait().Want(0)
}

func TestNotificationsLeadToTheirItem(t *testing.T) {
	t.Parallel()
	address := rig.ConsolePorts.Free(t)
	w := rig.New(t, rules, fmt.Sprintf("[serve]\nlisten = %q\n[modes]\nfailed = 'transparent'\n[[notify]]\nkind = 'command'\ncommand = 'echo $BACKSTAY_NOTICE_LINK >> links'", address))
	w.Write("deploy.sh", "#!/bin/sh\n")
	outside := w.With()
	outside.Dir = t.TempDir()
	s := &site{w, serve(outside, "--listen", address)}
	s.hold("production")
	w.AwaitLines("links", 1)
	w.Backstay("do", "--key", "mail/2 of 3", "--failed-on", "1", "--", "false").Want(1)
	w.AwaitLines("links", 2)
	links := strings.Fields(w.Read("links"))

	s.stranger().post(strings.TrimPrefix(links[0], s.url), url.Values{"option": {"approve"}}).want(http.StatusOK, "Approved")
	w.Backstay(deploy("production")...).Want(0)

	b := newBrowser(t)
	b.do(chromedp.Navigate(links[1]))
	b.await("h1", "Log in")
	b.do(chromedp.SendKeys(chromedp.CSS("#secret"), s.token("--scope", "read")+"\r"))
	b.await(".verdict", "mail/2 of 3")
	b.leave(links[1]) // and now with no second login
	b.await(".verdict", "mail/2 of 3")
	b.click("footer button")
	b.await("h1", "Log in")
	b.leave(links[1])
	b.await("h1", "Log in")
}

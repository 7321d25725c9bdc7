package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/chromium"
	"github.com/backstay/backstay/test/rig"
)

func TestAnotherSiteCannotSendAForm(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	operator := s.operator()
	approval := operator.get("/").decision()
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}} {
		approval.press("approve", header...).want(http.StatusForbidden, "Another site")
		s.stranger().post("/login", url.Values{"secret": {s.link()}}, header...).want(http.StatusForbidden)
	}
	operator.get(approval.path + "&option=approve&shown=" + approval.shown).want(http.StatusOK)
	s.Backstay(deploy("production")...).Want(model.ExitApproval)

	approval.by(operator.at(s.without(failpoint.SameOrigin))).press("approve", "Sec-Fetch-Site", "same-site").want(http.StatusSeeOther)
}

func TestItAnswersOnlyToItsOwnNames(t *testing.T) {
	s := newSite(t)
	operator := s.operator()
	for _, host := range []string{"rebound.test:7807", "localhost.rebound.test", "127.0.0.1.rebound.test"} {
		operator.get("/", "Host", host).want(http.StatusMisdirectedRequest, "--url").lacks("releaser")
		s.stranger().post("/login", url.Values{"secret": {s.link()}}, "Host", host).want(http.StatusMisdirectedRequest)
	}
	for _, host := range []string{"LOCALHOST:9", "[::1]:7807"} {
		operator.get("/", "Host", host).want(http.StatusOK)
	}
	operator.at(s.without(failpoint.KnownHost)).get("/", "Host", "rebound.test").want(http.StatusOK, "releaser")
}

func TestLoginLeadsOnlyToItsOwnPages(t *testing.T) {
	s := newSite(t)
	token := s.token("--scope", "read")
	lands := func(at *site, next string) string {
		where := at.stranger().post("/login", url.Values{"secret": {token}, "next": {next}}).want(http.StatusSeeOther).header.Get("Location")
		if strings.HasPrefix(where, "/~") {
			return where[18:]
		}
		return where
	}
	for _, next := range []string{"//elsewhere.test", "https://elsewhere.test/agents", `/\elsewhere.test`, "/agents/../..//elsewhere.test", "/agents/%2e%2e/x", "javascript:1", "/agents\r\nX: y"} {
		if got := lands(s, next); got != "/" {
			t.Errorf("%q leads to %q", next, got)
		}
	}
	if next := home + "/action?key=a%2F..%2Fb"; lands(s, next) != next {
		t.Errorf("%q leads to %q", next, lands(s, next))
	}
	if got := lands(s.without(failpoint.OwnRedirect), "//elsewhere.test"); got != "//elsewhere.test" {
		t.Errorf("control: it leads to %q", got)
	}
}

func TestBodiesAndGuessesAreBounded(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	operator, control := s.operator(), s.without(failpoint.RequestLimits)
	approval := operator.get("/").decision()
	padded := url.Values{"shown": {approval.shown}, "option": {"approve"}, "padding": {strings.Repeat("x", 17<<10)}}
	operator.post(approval.path, padded).want(http.StatusRequestEntityTooLarge)
	operator.get(home + "/action?key=%00").want(http.StatusBadRequest)
	operator.at(control).post(approval.path, padded).want(http.StatusSeeOther)

	stopped := func(within int, try func() reply) bool {
		for range within {
			if try().status == http.StatusTooManyRequests {
				return true
			}
		}
		return false
	}
	if !stopped(600, func() reply { return s.stranger().offer("a guess") }) {
		t.Error("guesses are not bounded")
	}
	operator.get("/").want(http.StatusOK) // from the same address
	if !stopped(20_000, func() reply { return operator.get("/pulse?after=-1") }) {
		t.Error("a login's requests are not bounded")
	}
	if stopped(600, func() reply { return control.stranger().offer("a guess") }) {
		t.Error("control: guesses are bounded")
	}
}

// elsewhere is a server on another port of the same host, as an agent's own would be.
func elsewhere(t *testing.T, page string) (url string, cookies *atomic.Value) {
	cookies = new(atomic.Value)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cookies.Store(r.Header.Get("Cookie"))
		if r.Header.Get("Cookie") == "" {
			http.SetCookie(w, &http.Cookie{Name: "backstay", Value: "junk", Path: "/"})
		}
		fmt.Fprint(w, "<!doctype html><link rel=icon href=data:,>"+page)
	}))
	t.Cleanup(server.Close)
	return server.URL, cookies
}

func TestAnotherPortGetsNoLoginAndCannotFrameOrPost(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	approval := s.operator().get("/").decision()
	b := newBrowser(t)
	for _, c := range []struct {
		*site
		control bool
	}{{s, false}, {s.without(failpoint.CookiePath, failpoint.PagePolicy), true}} {
		b.logIn(c.site)
		// Even a page that has learned the key, as from a screenshot, gets no further.
		other, cookies := elsewhere(t, fmt.Sprintf(`<iframe src="%s/"></iframe><form method="post" action="%[1]s%s"><input name="shown" value="%s"><button name="option" value="approve">Go</button></form>`,
			b.base, approval.path, approval.shown))
		b.do(chromedp.Navigate(other))
		if got := fmt.Sprint(cookies.Load()); strings.Contains(strings.ReplaceAll(got, "backstay=junk", ""), "backstay=") != c.control {
			t.Errorf("with the control %v, another port was sent %q", c.control, got)
		}
		if framed := b.framed(); strings.HasPrefix(framed, b.base) != c.control {
			t.Errorf("with the control %v, the frame holds %s", c.control, framed)
		}
		if c.control {
			break
		}
		b.submit("button", http.StatusForbidden)
		s.Backstay(deploy("production")...).Want(model.ExitApproval)
		b.open("/", http.StatusOK) // the other port's cookie has logged nobody out
	}
}

func TestItWorksBehindAProxyUnderAPath(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	var target atomic.Pointer[url.URL]
	proxy := httptest.NewServer(http.StripPrefix("/ops", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target.Load()) }}))
	t.Cleanup(proxy.Close)
	t.Cleanup(proxy.CloseClientConnections)
	address, public := rig.ConsolePorts.Free(t), strings.Replace(proxy.URL, "127.0.0.1", chromium.PlainHost, 1)+"/ops"
	target.Store(&url.URL{Scheme: "http", Host: address})
	behind := &site{s.World, serve(s.World, "--listen", address, "--url", public)}
	b := newBrowser(t)
	b.logIn(behind)
	b.click("[value=approve]")
	b.await(".verdict", "approved")
	s.operator().at(&site{server: server{url: "http://" + address}}).get("/", "Host", chromium.PlainHost).want(http.StatusOK)
}

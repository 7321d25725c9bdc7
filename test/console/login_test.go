package console_test

import (
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestNothingIsShownOrDecidedWithoutALogin(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	operator := s.operator()
	approval := operator.get("/").decision()
	keyAlone, cookieAlone, otherKey := operator, operator, s.operator()
	keyAlone.cookie, cookieAlone.key, otherKey.cookie = "", "", operator.cookie
	for _, g := range []guest{s.stranger(), keyAlone, cookieAlone, otherKey} {
		for _, path := range []string{"/", "/agents", home, home + "/timeline", "/pulse", "/nowhere"} {
			g.get(path).want(http.StatusUnauthorized, "backstay serve --login").lacks("releaser", "production")
		}
		approval.by(g).press("approve").want(http.StatusUnauthorized, "nothing was done")
	}
	s.Backstay(deploy("production")...).Want(model.ExitApproval)

	approval.by(s.without(failpoint.Login).stranger()).press("approve").want(http.StatusSeeOther)
	s.Backstay(deploy("production")...).Want(0)
}

func TestPrintedLinkLetsOnePersonIn(t *testing.T) {
	s := newSite(t)
	link := regexp.MustCompile(`/login\?link=\w+`).FindString(s.Stderr())
	s.stranger().get(link).want(http.StatusOK, "lets you in once") // as a preview would
	var in atomic.Int64
	var all sync.WaitGroup
	for _, at := range []*site{s, s.without()} {
		for range 6 {
			all.Go(func() {
				if at.stranger().offer(link).status == http.StatusSeeOther {
					in.Add(1)
				}
			})
		}
	}
	if all.Wait(); in.Load() != 1 {
		t.Fatalf("the link let %d in", in.Load())
	}
	s.stranger().offer(link).want(http.StatusUnauthorized, "has been used")

	control, link := s.without(failpoint.OneTimeLink).stranger(), s.link()
	control.logIn(link)
	control.logIn(link)
}

func (s *site) sql(statement string) (value string) {
	if s.Database != "" {
		return rig.SQL(s.T, s.Database, statement)
	}
	db, err := sql.Open("sqlite", filepath.Join(s.Home, "backstay.db")+"?_pragma=busy_timeout(30000)")
	must(s.T, err)
	defer db.Close()
	if err := db.QueryRow(statement).Scan(&value); !errors.Is(err, sql.ErrNoRows) {
		must(s.T, err)
	}
	return value
}

func TestLinksAndLoginsExpire(t *testing.T) {
	s := newSite(t)
	operator, link := s.operator(), s.link()
	s.sql("UPDATE logins SET expires_at = expires_at - 601000000") // ten minutes pass
	s.stranger().offer(link).want(http.StatusUnauthorized, "has expired")
	operator.get("/").want(http.StatusOK)
	s.sql("UPDATE logins SET expires_at = expires_at - 604800000000") // and a week
	operator.get("/").want(http.StatusUnauthorized)
}

func TestLoginIsAHashThatEveryServerKnows(t *testing.T) {
	s := newSite(t)
	link := s.link()
	operator := s.operator()
	s.Signal(syscall.SIGKILL)
	s.Wait()
	next := s.without()
	operator.at(next).get("/").want(http.StatusOK, "Nothing needs you")

	stored := s.sql("SELECT string_agg(hash || ' ' || token || ' ' || name, ' ') FROM logins")
	for _, secret := range []string{strings.TrimPrefix(operator.key, "/~"), strings.TrimPrefix(operator.cookie, "backstay="), link[strings.Index(link, "=")+1:]} {
		if len(secret) < 16 || len(stored) < 128 || strings.Contains(stored+s.Stderr()+next.Stderr(), secret) {
			t.Errorf("%q is in the store or the output: %s", secret, stored)
		}
	}
	next.stranger().offer(strings.Fields(stored)[0]).want(http.StatusUnauthorized)
}

func TestLoggingOutEndsTheLoginItself(t *testing.T) {
	s := newSite(t)
	one, other, reader, link := s.operator(), s.operator(), s.stranger().logIn(s.token("--scope", "read")), s.link()
	one.post("/logout", nil).want(http.StatusSeeOther)
	one.get("/").want(http.StatusUnauthorized)
	reader.post("/logout", url.Values{"everyone": {""}}).want(http.StatusForbidden)
	other.post("/logout", url.Values{"everyone": {""}}).want(http.StatusSeeOther)
	reader.get("/").want(http.StatusUnauthorized)
	s.stranger().offer(link).want(http.StatusUnauthorized)
}

func TestAgentCannotMakeALink(t *testing.T) {
	s := newSite(t)
	inRun := []string{"run", "--", "sh", "-c", "backstay serve --login; echo exit $?"}
	if r := s.Backstay(inRun...).Want(0, "is for a person", "exit 121"); strings.Contains(r.Stdout, "link=") {
		t.Fatal(r.Stdout)
	}
	s.Unprotected(failpoint.Operator).Backstay(inRun...).Want(0, "/login?link=")
}

func TestNoLinkIsWrittenToALogFile(t *testing.T) {
	s := newSite(t)
	s.Start("sh", "-c", "exec backstay serve --listen 127.0.0.1:0 2>log")
	s.Await("the log", func() bool { return strings.Contains(s.Read("log"), "backstay serve --login --url http://127.0.0.1:") })
	if strings.Contains(s.Read("log"), "link=") {
		t.Fatal(s.Read("log"))
	}
}

func TestReadTokenOnlyLooks(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	s.doubt("pay")
	s.Backstay("do", "--key", "k", "--", "sh", "-c", "echo what it | sed s/it/was-printed/").Want(0)
	id := s.checkpoint("before")
	s.Write("notes", "what is in a file\n")
	operator, reader := s.operator(), s.stranger().logIn(s.token("--scope", "read"))
	reader.get("/").want(http.StatusOK, "./deploy.sh production", "may only look").lacks("Deny", "It happened")
	for path, private := range map[string]string{"/diff?from=" + id: "what is in a file", "/rollback?to=" + id: "what is in a file", "/action?key=k": "what was-printed"} {
		reader.get(home + path).want(http.StatusOK).lacks(private)
		operator.get(home+path).want(http.StatusOK, private)
	}
	approval := operator.get("/").decision().by(reader)
	approval.press("approve").want(http.StatusForbidden)
	operator.get(home + "/action?key=pay").decision().by(reader).press("failed").want(http.StatusForbidden)
	operator.get(home + "/rollback?to=" + id).decision().by(reader).press("").want(http.StatusForbidden)
	s.WantState("pay", model.Unknown)
	s.WantLines("notes", 1)
	operator.get(home + "/rollback?to=" + id).decision().press("").decision().by(reader).press("").want(http.StatusForbidden)
	s.Backstay(deploy("production")...).Want(model.ExitApproval)

	approval.by(reader.at(s.without(failpoint.TokenScope))).press("approve").want(http.StatusSeeOther)
}

func TestConfinedTokenSeesOneAgent(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	s.neighbour("billing").Backstay("escalate", "Refund it?").Want(0)
	confined := s.stranger().logIn(s.token("--scope", "operator", "--agent", "billing"))
	confined.get("/").want(http.StatusOK, "1 thing needs you", "Refund it?").lacks("releaser", "production")
	confined.get("/agents").want(http.StatusOK, "billing").lacks("releaser")
	confined.get(home+"/timeline").want(http.StatusNotFound, "no such agent").lacks("production")
	approval := s.operator().get(home).decision().by(confined)
	approval.press("approve").want(http.StatusNotFound)
	s.Backstay(deploy("production")...).Want(model.ExitApproval)

	approval.by(confined.at(s.without(failpoint.TokenAgent))).press("approve").want(http.StatusSeeOther)
}

func TestAgentsTokenIsRefusedAndARevokedOneEndsItsLogins(t *testing.T) {
	s := newSite(t)
	own := s.token("--scope", "agent", "--agent", "releaser")
	s.stranger().offer(own).want(http.StatusUnauthorized, "an agent's token")
	s.without(failpoint.TokenScope).stranger().logIn(own)

	token := s.token("--scope", "operator")
	operator := s.stranger().logIn(token)
	operator.get("/").want(http.StatusOK)
	s.Backstay("token", "revoke", strings.Split(token, "_")[1]).Want(0)
	operator.get("/").want(http.StatusUnauthorized)
	s.stranger().offer(token).want(http.StatusUnauthorized, "revoked")
}

func TestAPIServesItWithItsTLS(t *testing.T) {
	t.Parallel()
	rig.Need(t, "openssl")
	w := rig.Empty(t)
	w.Sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1").Want(0)
	api := w.API("--tls-cert", "cert", "--tls-key", "key", "--log-level", "debug")
	agent := rig.Bare(t).With("BACKSTAY_URL="+api.URL, "BACKSTAY_TOKEN="+api.Operator, "SSL_CERT_FILE="+w.Path("cert"))
	agent.Write("backstay.toml", rules)
	agent.Write("deploy.sh", "#!/bin/sh\necho \"$1\" >> deployed\n")
	agent.Backstay("init").Want(0)
	waiting := agent.Start(append([]string{"backstay"}, deploy("production", "--wait")...)...)

	authority, err := os.ReadFile(w.Path("cert"))
	must(t, err)
	g, roots := (&site{w, server{url: api.URL}}).stranger(), x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	g.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	if cookie := g.offer(api.Operator).header.Get("Set-Cookie"); !strings.Contains(cookie, "; HttpOnly; Secure; SameSite=Lax") {
		t.Errorf("the cookie is %q", cookie)
	}
	operator := g.logIn(api.Operator)
	w.Await("the question", func() bool { return strings.Contains(operator.get("/").body, "Approve") })
	operator.get("/").decision().press("approve").want(http.StatusSeeOther)
	waiting.Wait().Want(0)
	agent.Backstay("log").Want(0, "approved by on-call (token "+strings.Split(api.Operator, "_")[1]+", in the console)")

	for _, page := range []string{"", "/checkpoints", "/forks"} {
		operator.get(home+page).want(http.StatusOK, "not on this machine").lacks("not applied")
	}
	operator.get(home+"/rollback?to=last").want(http.StatusConflict, "not on this machine")
	operator.key = ""
	operator.get("/v1/agents").want(http.StatusUnauthorized, "Bearer")
	if strings.Contains(api.Stderr(), "/~") || strings.Contains(api.Stderr(), "link=") {
		t.Errorf("the log has a secret: %s", api.Stderr())
	}
}

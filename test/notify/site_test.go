// Package notify_test follows notifications from the real binary to servers on
// loopback, and answers back through their links.
package notify_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

const rules = `
[[rule]]
action  = "deploy"
match   = "./deploy.sh {env} ..."
target  = "{env}"
approve = true

[[rule]]
action = "wipe"
match  = "./wipe.sh ..."
deny   = true
`

// site is an agent whose deploys need approval, with one webhook and an address for serve.
type site struct {
	*rig.World
	hook   *receiver
	listen string
}

func newSite(t *testing.T, more ...string) *site {
	t.Parallel()
	s := &site{World: rig.Empty(t), hook: newReceiver(t), listen: rig.NotifyPorts.Free(t)}
	s.Write("deploy.sh", "#!/bin/sh\necho \"$1\" >> deployed\n")
	s.Write("key", signingKey)
	s.configure(append(more, s.hook.table("hook"))...)
	s.Backstay("init").Want(0)
	return s
}

func (s *site) configure(tables ...string) {
	s.Write("backstay.toml", fmt.Sprintf("%s\n[serve]\nlisten = %q\n%s\n", rules, s.listen, strings.Join(tables, "\n")))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deploy(target string, flags ...string) []string {
	return append(append([]string{"do", "--key", "deploy-" + target}, flags...), "--", "./deploy.sh", target)
}

// hold makes a call that needs approval.
func (s *site) hold(target string) {
	s.T.Helper()
	s.Backstay(deploy(target)...).Want(model.ExitApproval)
}

func (s *site) serve() *rig.Process {
	s.T.Helper()
	p := s.Start("backstay", "serve")
	s.Await("serve to listen", func() bool { return strings.Contains(p.Stderr(), "serving") || p.Ended() })
	if p.Ended() {
		s.T.Fatalf("serve ended: %s", p.Stderr())
	}
	return p
}

// quiet waits until no postman is left, so that what has not been sent never will be.
func (s *site) quiet() {
	s.T.Helper()
	s.Await("every process to end", func() bool { return len(s.Processes()) == 0 })
}

func (s *site) wantEmptyOutbox() {
	s.T.Helper()
	if left := s.Status().Undelivered; len(left) > 0 {
		s.T.Fatalf("the outbox holds %+v", left)
	}
}

func (s *site) awaitRefusal() {
	s.T.Helper()
	s.Await("a try to fail", func() bool {
		left := s.Status().Undelivered
		return len(left) > 0 && left[0].Error != ""
	})
}

// office is the agent opened in this process, where time stands still and
// nothing is delivered until a test says so.
type office struct {
	*engine.Engine
	t     testing.TB
	clock *stillClock
}

type stillClock struct{ micros atomic.Int64 }

func (c *stillClock) Now() time.Time { return time.UnixMicro(c.micros.Load()) }

func (c *stillClock) Sleep(_ context.Context, d time.Duration) error {
	c.micros.Add(d.Microseconds())
	return nil
}

func (s *site) office() office {
	clock := &stillClock{}
	clock.micros.Store(time.Now().UnixMicro())
	e, err := engine.Open(s.T.Context(), engine.Options{Environ: s.Env, Dir: s.Dir, Clock: clock})
	must(s.T, err)
	s.T.Cleanup(func() { _ = e.Close() })
	return office{e, s.T, clock}
}

func (o office) ask(question string) string {
	o.t.Helper()
	q, err := o.Escalate(o.t.Context(), engine.Asking{Question: question})
	must(o.t, err)
	return q.ID
}

func (o office) pass(d time.Duration) { o.clock.micros.Add(d.Microseconds()) }

func (o office) deliverAfter(d time.Duration) {
	o.t.Helper()
	o.pass(d)
	_, err := o.Deliver(o.t.Context())
	must(o.t, err)
}

// visit makes a request. headers are names and values in turn.
func visit(t testing.TB, method, link string, form url.Values, headers ...string) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, link, strings.NewReader(form.Encode()))
	must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{t, response.StatusCode, response.Header, string(body)}
}

func (s *site) open(link string) reply { return visit(s.T, http.MethodGet, link, nil) }

func (s *site) press(link, option string, headers ...string) reply {
	return visit(s.T, http.MethodPost, link, url.Values{"option": {option}}, headers...)
}

type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

func (r reply) want(status int, texts ...string) {
	r.t.Helper()
	_, shown, _ := strings.Cut(r.body, "</style>")
	if r.status != status {
		r.t.Fatalf("the status is %d, want %d: %s", r.status, status, shown)
	}
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			r.t.Fatalf("the page lacks %q: %s", text, shown)
		}
	}
}

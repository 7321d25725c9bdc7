// Package console_test uses the console of the real binary, over HTTP and in Chromium.
package console_test

import (
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

const rules = `
[agent]
name = "releaser"

[[rule]]
action  = "deploy"
match   = "./deploy.sh {env} ..."
target  = "{env}"
approve = true
`

// home is the path of the agent's pages.
const home = "/agents/releaser"

// site is an agent whose deploys need approval, and a server of its console.
type site struct {
	*rig.World
	server
}

type server struct {
	*rig.Process
	url string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{World: rig.New(t, rules)}
	s.Write("deploy.sh", "#!/bin/sh\necho \"$1\" >> deployed\n")
	s.server = serve(s.World)
	return s
}

func serve(w *rig.World, flags ...string) server {
	w.T.Helper()
	p := w.Start(append([]string{"backstay", "serve", "--listen", "127.0.0.1:0"}, flags...)...)
	address := regexp.MustCompile(`serving the console at (\S+)\n`)
	w.Await("serve to listen", func() bool { return address.MatchString(p.Stderr()) || p.Ended() })
	if p.Ended() {
		w.T.Fatalf("serve ended: %s", p.Stderr())
	}
	return server{p, address.FindStringSubmatch(p.Stderr())[1]}
}

// without is the same site at another server, which lacks some protections.
func (s *site) without(off ...failpoint.Protection) *site {
	return &site{s.World, serve(s.Unprotected(off...))}
}

// neighbour is another agent of the store.
func (s *site) neighbour(name string) *rig.World {
	w := s.With()
	w.Dir = s.T.TempDir()
	w.Backstay("init", "--name", name).Want(0)
	return w
}

func (s *site) link() string {
	s.T.Helper()
	return strings.TrimSpace(s.Backstay("serve", "--login", "--url", s.url).Want(0).Stdout)
}

func (s *site) token(flags ...string) string {
	s.T.Helper()
	return strings.TrimSpace(s.Backstay(append([]string{"token", "create"}, flags...)...).Want(0).Stdout)
}

func deploy(target string, flags ...string) []string {
	return append(append([]string{"do", "--key", "deploy-" + target}, flags...), "--", "./deploy.sh", target)
}

// hold makes a call that needs approval.
func (s *site) hold(target string) {
	s.T.Helper()
	s.Backstay(deploy(target)...).Want(model.ExitApproval)
}

// doubt makes an effect whose outcome is unknown.
func (s *site) doubt(key string) {
	s.T.Helper()
	s.Backstay("do", "--key", key, "--", "sh", "-c", "echo paid >> payments; exit 9").Want(model.ExitUnknown)
}

func (s *site) checkpoint(label string) string {
	s.T.Helper()
	return strings.TrimSpace(s.Backstay("checkpoint", "-m", label).Want(0).Stdout)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// guest makes requests by hand, as one who holds a login or none.
type guest struct {
	t      testing.TB
	client *http.Client
	// key begins each path.
	url, key, cookie string
}

func (s *site) stranger() guest {
	return guest{t: s.T, url: s.url, client: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

func (s *site) operator() guest { return s.stranger().logIn(s.link()) }

func (g guest) offer(secret string) reply { return g.post("/login", url.Values{"secret": {secret}}) }

func (g guest) logIn(secret string) guest {
	g.t.Helper()
	r := g.offer(secret).want(http.StatusSeeOther)
	g.key = strings.TrimSuffix(r.header.Get("Location"), "/")
	g.cookie, _, _ = strings.Cut(r.header.Get("Set-Cookie"), ";")
	return g
}

func (g guest) at(s *site) guest {
	g.url = s.url
	return g
}

type reply struct {
	guest
	status int
	header http.Header
	body   string
}

// get and post take headers as names and values in turn.
func (g guest) get(path string, headers ...string) reply {
	return g.send(http.MethodGet, path, nil, headers)
}

func (g guest) post(path string, form url.Values, headers ...string) reply {
	return g.send(http.MethodPost, path, form, append(headers, "Content-Type", "application/x-www-form-urlencoded"))
}

func (g guest) send(method, path string, form url.Values, headers []string) reply {
	g.t.Helper()
	r, err := http.NewRequestWithContext(g.t.Context(), method, g.url+g.key+path, strings.NewReader(form.Encode()))
	must(g.t, err)
	for headers = append(headers, "Cookie", g.cookie); len(headers) > 0; headers = headers[2:] {
		if r.Header.Add(headers[0], headers[1]); headers[0] == "Host" {
			r.Host = headers[1]
		}
	}
	response, err := g.client.Do(r)
	must(g.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(g.t, err)
	return reply{g, response.StatusCode, response.Header, string(body)}
}

// text is the page without its markup.
func (r reply) text() string {
	return html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(r.body, ""))
}

func (r reply) want(status int, texts ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d, want %d:\n%.3000s", r.status, status, r.text())
	}
	for _, text := range texts {
		if !strings.Contains(r.text(), text) {
			r.t.Fatalf("the page lacks %q:\n%.6000s", text, r.text())
		}
	}
	return r
}

func (r reply) lacks(texts ...string) reply {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.text(), text) {
			r.t.Fatalf("the page has %q:\n%.6000s", text, r.text())
		}
	}
	return r
}

// follow opens the first link with these words.
func (r reply) follow(words string) reply {
	r.t.Helper()
	found := regexp.MustCompile(`href="([^"]*)"[^>]*>` + regexp.QuoteMeta(words) + `<`).FindStringSubmatch(r.body)
	if found == nil {
		r.t.Fatalf("the page has no link %q:\n%.3000s", words, r.text())
	}
	return r.get(strings.TrimPrefix(html.UnescapeString(found[1]), r.key))
}

// decision is a form that decides, as a page has shown it.
type decision struct {
	guest
	path, shown string
}

// decision is the page's first.
func (r reply) decision() decision {
	r.t.Helper()
	found := regexp.MustCompile(`action="([^"]*)"><input type="hidden" name="shown" value="([^"]*)"`).FindStringSubmatch(r.body)
	if found == nil {
		r.t.Fatalf("the page has nothing to decide:\n%.3000s", r.text())
	}
	return decision{r.guest, strings.TrimPrefix(html.UnescapeString(found[1]), r.key), found[2]}
}

func (d decision) by(g guest) decision {
	d.guest = g
	return d
}

func (d decision) press(option string, headers ...string) reply {
	d.t.Helper()
	return d.post(d.path, url.Values{"shown": {d.shown}, "option": {option}}, headers...)
}

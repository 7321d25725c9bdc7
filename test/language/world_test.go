// Package language_test holds the Python and TypeScript clients to one set of promises, on a server and on their private one.
package language_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/rig"
)

// step is one call that a driver makes. Its function notes each attempt in the file "attempts".
type step struct {
	// Op is brief, ack, escalate or hold, or else it calls an action.
	Op                string
	Key, Name, Target string
	// Item and Amount are the arguments. List is the unknown keys of an ack, or the options of a question.
	Item, Amount any
	List         []string
	// Do is the function's verbs, with | between those of each attempt.
	Do     string
	Result any
	// Probe is reads (the file "effects"), blind (always absent) or false (it returns that).
	Probe                             string
	SettleMs, WaitMs, Retries, Copies int
	Idempotent, Irreversible          bool
}

const (
	key     = "pay-ada"
	receipt = `ok {"receipt":[7,"é"]}`
)

// program is a driver in its workspace.
type program struct {
	*rig.World
	argv     []string
	operator *rig.World
	// server is nil where it starts its own.
	server *rig.API
}

type place int

const (
	private place = 1 << iota
	served
	anywhere = private | served
)

// each runs a test with every client. Python is sync in one place and async in the other, and both if there is only one.
func each(t *testing.T, where place, test func(*testing.T, program), config ...string) {
	t.Parallel()
	for _, v := range []struct {
		name, manner string
		place        place
		alone        bool
	}{
		{"python-private", "sync", private, false}, {"python-async-served", "async", served, false},
		{"python-async-private", "async", private, true}, {"python-served", "sync", served, true},
		{"node-private", "", private, false}, {"node-served", "", served, false},
	} {
		if v.place&where == 0 || v.alone && where == anywhere {
			continue
		}
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			p := program{argv: []string{"node", filepath.Join(built, "driver.js")}}
			if v.manner == "" {
				typescript(t)
			} else {
				p.argv = []string{python(t), "-S", "-W", "error", filepath.Join(built, "driver.py"), v.manner}
			}
			if v.place == served {
				p.server = rig.Empty(t).API()
				p.World, p.operator = p.server.Agent("payer", config...)
			} else {
				p.World = rig.New(t, append([]string{"[agent]\nname = 'payer'"}, config...)...)
				p.operator = p.World
			}
			test(t, p.with(site()))
		})
	}
}

func (p program) with(env ...string) program {
	p.World = p.With(env...)
	return p
}

func (p program) command(steps ...step) []string {
	argv := slices.Clone(p.argv)
	for _, s := range steps {
		s.Key, s.Do = cmp.Or(s.Key, "pay-{item}"), cmp.Or(s.Do, "effect")
		if s.Item == nil {
			s.Item = "ada"
		}
		if s.Result == nil {
			s.Result = map[string]any{"receipt": []any{7, "é"}}
		}
		text, _ := json.Marshal(s)
		argv = append(argv, string(text))
	}
	return argv
}

func (p program) start(steps ...step) *rig.Process { return p.Start(p.command(steps...)...) }

func (p program) run(steps ...step) rig.Result {
	p.T.Helper()
	return p.start(steps...).Wait()
}

// held starts steps that reach a hold, and release lets them go on.
func (p program) held(steps ...step) *rig.Process {
	p.T.Helper()
	p.Write("hold", "")
	before, process := p.Lines("holding"), p.start(steps...)
	p.AwaitLines("holding", before+1)
	return process
}

func (p program) release() { p.Sh("rm hold").Want(0) }

func privateServers(w *rig.World) []proc.Entry {
	return slices.DeleteFunc(w.Processes(), func(e proc.Entry) bool { return e.Name != "backstay" })
}

func wantTimes(t *testing.T, r rig.Result, text string, n int) {
	t.Helper()
	if got := strings.Count(r.Want(0).Stdout, text); got != n {
		t.Fatalf("%q was printed %d time(s), want %d:\n%s%s", text, got, n, r.Stdout, r.Stderr)
	}
}

// tap stands before a server and keeps what is sent. Through it the server takes each caller for another machine.
type tap struct {
	// lose says which answers never arrive, and rewrite changes the rest.
	lose    func(path string, nth int) bool
	rewrite *strings.Replacer

	mu   sync.Mutex
	sent map[string][]string
}

func (p program) through(t *tap) program {
	if p.server == nil {
		return p
	}
	t.sent = map[string][]string{}
	t.rewrite = cmp.Or(t.rewrite, strings.NewReplacer(`"boot":"far-`, `"boot":"`))
	far := strings.NewReplacer(`"boot":"`, `"boot":"far-`, `"boot": "`, `"boot":"far-`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		path := filepath.Base(r.URL.Path)
		t.mu.Lock()
		t.sent[path] = append(t.sent[path], string(body))
		nth := len(t.sent[path])
		t.mu.Unlock()
		out, _ := http.NewRequestWithContext(r.Context(), r.Method, p.server.URL+r.RequestURI, strings.NewReader(far.Replace(string(body))))
		out.Header = r.Header
		response, err := http.DefaultClient.Do(out)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer response.Body.Close()
		var answer bytes.Buffer
		if _, err = answer.ReadFrom(response.Body); err != nil || t.lose != nil && t.lose(path, nth) {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(response.StatusCode)
		_, _ = t.rewrite.WriteString(w, answer.String())
	}))
	p.T.Cleanup(server.Close)
	return p.with("BACKSTAY_URL=" + server.URL)
}

func (t *tap) bodies(paths ...string) (all []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, path := range paths {
		all = append(all, t.sent[path]...)
	}
	return all
}

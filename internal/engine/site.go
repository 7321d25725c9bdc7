package engine

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/backstay/backstay/internal/pure/builtin"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/workspace"
)

// site is the machine of a caller that comes through the API. A decision that needs to know something of it notes
// the query and writes nothing. The caller then asks again with the answer, so the server need remember nothing.
type site struct {
	remote.Site
	operator bool
	// asks is false for a request that cannot be made twice, which then goes without.
	asks bool
	// workspace is set where the server is the caller's own, and can read its files.
	workspace *Engine

	mu      sync.Mutex
	missing []remote.Query
}

var (
	errSiteNeeded = errors.New("more must be known of the caller's machine")
	errElsewhere  = errors.New("it can run only on the agent's own machine")
)

func (s *site) ask(kind remote.QueryKind, dir string, args ...string) remote.Answer {
	q := remote.Query{Kind: kind, Dir: dir, Args: args}
	if answer, known := s.Answers[q.Name()]; known {
		return answer
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asks && !slices.ContainsFunc(s.missing, func(other remote.Query) bool { return other.Name() == q.Name() }) {
		s.missing = append(s.missing, q)
	}
	return remote.Answer{Code: -1, Complaint: errElsewhere.Error()}
}

// Needs lists what the request's caller must answer before it asks again.
func (e *Engine) Needs() []remote.Query {
	if e.site == nil {
		return nil
	}
	e.site.mu.Lock()
	defer e.site.mu.Unlock()
	return e.site.missing
}

// informed keeps a transaction from being committed on a guess.
func (e *Engine) informed(fn func(txn) error) func(txn) error {
	if e.site == nil {
		return fn
	}
	return func(t txn) error {
		if len(e.Needs()) == 0 {
			if err := fn(t); len(e.Needs()) == 0 {
				return err
			}
		}
		return errSiteNeeded
	}
}

// sumOf is empty for a file that cannot be read.
func (e *Engine) sumOf(path string) string {
	if e.site != nil {
		return string(e.site.ask(remote.Hash, "", path).Text)
	}
	sum, _ := hashFile(path)
	return sum
}

// which is empty for a program that is not on the PATH.
func (e *Engine) which(program string) string {
	if e.site != nil {
		return string(e.site.ask(remote.Which, "", program).Text)
	}
	path, _ := exec.LookPath(program)
	return path
}

func (e *Engine) commitIn(ctx context.Context, dir string) string {
	if e.site != nil {
		return string(e.site.ask(remote.Commit, dir).Text)
	}
	return workspace.Commit(ctx, dir)
}

func (e *Engine) canonical(dir string) string {
	if e.site != nil {
		return dir
	}
	return canonicalOr(dir)
}

// started is the start time of the calling process.
func (e *Engine) started() uint64 {
	if e.site != nil {
		return e.site.Started
	}
	return proc.Self().Start
}

// capture leaves a script to its caller: whoever else opens the store must never run an agent's text.
func (s *site) capture(text, dir string) *model.Script {
	script := new(model.Script)
	if json.Unmarshal(s.ask(remote.Capture, dir, text).Text, script) != nil || script.Text != text || script.Tool != nil {
		return &model.Script{CallerOnly: true}
	}
	return &model.Script{Text: text, Dir: script.Dir, Env: script.Env, Secrets: script.Secrets, CallerOnly: !failpoint.Off(failpoint.RemoteScripts)}
}

// farFolder is the builtin.World of a caller's folder.
type farFolder struct {
	*site
	dir string
}

func (f farFolder) Run(argv ...string) builtin.Reply {
	a := f.ask(remote.Exec, f.dir, argv...)
	return builtin.Reply{Out: string(a.Text), Complaint: a.Complaint, Code: a.Code}
}

func (f farFolder) Read(path string) ([]byte, bool) {
	a := f.ask(remote.Read, f.dir, path)
	return a.Text, a.Code == 0
}

func (f farFolder) Glob(pattern string) []string { return f.ask(remote.Glob, f.dir, pattern).List }

func (f farFolder) Getenv(name string) string { return string(f.ask(remote.Variable, "", name).Text) }

// answerQuery is the caller's side of all of the above.
func (e *Engine) answerQuery(ctx context.Context, q remote.Query) (a remote.Answer) {
	here := func(path string) string {
		if rest, inWorkspace := strings.CutPrefix(path, remote.Workspace); inWorkspace {
			return e.root + rest
		}
		return path
	}
	dir, first := here(q.Dir), append(q.Args, "")[0]
	var text string
	found := true
	switch world := e.worldAt(ctx, dir)(""); q.Kind {
	case remote.Hash:
		text = e.sumOf(here(first))
	case remote.Which:
		text = e.which(first)
	case remote.Commit:
		text = e.commitIn(ctx, dir)
	case remote.Capture:
		a.Text, _ = json.Marshal(e.capture(first, dir))
		return a
	case remote.Script:
		text, found = e.contentFrom(ctx, first, dir)
	case remote.Exec:
		r := world.Run(q.Args...)
		return remote.Answer{Text: []byte(r.Out), Complaint: r.Complaint, Code: r.Code}
	case remote.Read:
		data, read := world.Read(first)
		text, found = string(data), read
	case remote.Glob:
		return remote.Answer{List: world.Glob(first)}
	case remote.Gone:
		var l model.Lease
		found = json.Unmarshal([]byte(first), &l.Holder) == nil && e.holderGone(l)
	case remote.Variable:
		text = world.Getenv(first)
	default:
		found = false
	}
	if a.Text = []byte(text); !found {
		a.Code = -1
	}
	return a
}

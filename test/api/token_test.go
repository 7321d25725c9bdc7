package api_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

type route struct{ method, path, scope string }

// routes come from the server's own description, so that a new one is tested too.
func routes(t *testing.T, s *rig.API) (all []route) {
	t.Helper()
	var description struct {
		Paths map[string]map[string]struct{ Description string }
	}
	request(t, "", "GET", s.URL+"/openapi.json", "").into(&description)
	for path, methods := range description.Paths {
		for method, op := range methods {
			all = append(all, route{strings.ToUpper(method), path, strings.Split(op.Description, "`")[1]})
		}
	}
	if len(all) < 40 {
		t.Fatalf("it describes only %d routes", len(all))
	}
	return all
}

func (r route) send(t *testing.T, s *rig.API, token, agent string) answer {
	t.Helper()
	return request(t, token, r.method, s.URL+strings.Replace(r.path, "{agent}", agent, 1), "{}")
}

func TestTokenReachesOnlyItsAgentAndItsScope(t *testing.T) {
	s := serve(t)
	s.Agent("mine")
	s.Agent("theirs")
	agent, reader, ownOperator := s.Token("--scope", "agent", "--agent", "mine"), s.Token("--scope", "read"), s.Token("--scope", "operator", "--agent", "mine")
	for _, r := range routes(t, s) {
		r.send(t, s, "", "mine").want(http.StatusUnauthorized)
		r.send(t, s, agent[:len(agent)-1]+"0", "mine").want(http.StatusUnauthorized)
		for _, name := range []string{"theirs", "nobody"} { // it does not learn which exist
			r.send(t, s, agent, name).want(http.StatusForbidden)
			r.send(t, s, ownOperator, name).want(http.StatusForbidden)
		}
		if r.scope == "operator" {
			r.send(t, s, agent, "mine").want(http.StatusForbidden)
		}
		if r.method != "GET" {
			r.send(t, s, reader, "mine").want(http.StatusForbidden)
		}
	}
	request(t, agent, "GET", s.URL+"/metrics", "").want(http.StatusForbidden)
	request(t, agent, "GET", s.URL+"/v1/agents/-/status", "").want(http.StatusOK, `"mine"`)
	request(t, reader, "GET", s.URL+"/v1/agents/theirs/status", "").want(http.StatusOK)
	request(t, ownOperator, "PUT", s.URL+"/v1/agents/mine/rules", `{"replace": true, "file": "[[notify]]\nkind = 'command'\ncommand = 'true'"}`).want(http.StatusConflict, "reach past one agent")

	open := rig.Empty(t).Unprotected(failpoint.TokenAgent).API()
	open.Agent("theirs")
	request(t, open.Token("--scope", "agent", "--agent", "mine"), "GET", open.URL+"/v1/agents/theirs/status", "").want(http.StatusOK)
}

func TestAgentCannotApproveItself(t *testing.T) {
	t.Parallel()
	for off, code := range map[failpoint.Protection]int{"": 121, failpoint.TokenScope: 0} {
		w, _ := deployer(rig.Empty(t).Unprotected(off).API(), withApproval)
		w.Backstay(deploy...).Want(121)
		// None of these runs inside a run or a hook, so only the token tells that it is the agent.
		w.Backstay("approve", w.Status().Approvals[0].ID).Want(code)
		w.Backstay("grant", "--action", "deploy", "--target", "*").Want(code)
		w.Backstay("apply").Want(code)
		w.Backstay(deploy...).Want(code)
	}
}

func TestWhatAnAgentNamesIsNeverRunOrReadWhereTheStoreIs(t *testing.T) {
	t.Parallel()
	for off, runs := range map[failpoint.Protection]int{"": 0, failpoint.RemoteScripts: 1} {
		s := rig.Empty(t).Unprotected(off).API()
		w, _ := deployer(s, withApproval)
		w.Backstay("do", "--key", "k", "--probe", "echo >>"+s.World.Path("ran")+"; exit 1", "--", "false").Want(120)
		s.World.Backstay("reconcile", "--agent", "deployer").Want(0)
		s.World.WantLines("ran", runs)

		s.World.Write("deploy.sh", "a file of the server")
		request(t, w.Getenv("BACKSTAY_TOKEN"), "POST", s.URL+"/v1/agents/-/actions/ask",
			`{"key": "r", "id": "12345678", "command": {"argv": ["./deploy.sh", "prod"], "dir": "`+s.World.Dir+`"}}`).want(http.StatusPreconditionRequired, `"kind":"hash"`)
		if len(w.Status().Approvals) > 0 {
			t.Error("a question was raised before the caller had answered")
		}
	}
}

func TestTokensAreRotatedAndRevokedOnEveryServer(t *testing.T) {
	s := serve(t)
	other := s.World.API()
	w, operator := s.Agent("a")
	old := w.Getenv("BACKSTAY_TOKEN")
	works := func(token string, status int) {
		t.Helper()
		request(t, token, "GET", other.URL+"/v1/agents/a/status", "").want(status)
	}
	id := func(token string) string { return strings.Split(token, "_")[1] }
	second := strings.TrimSpace(operator.Backstay("token", "rotate", id(old)).Want(0).Stdout)
	works(old, http.StatusOK)
	works(second, http.StatusOK)
	third := strings.TrimSpace(operator.Backstay("token", "rotate", id(second), "--grace", "0s").Want(0).Stdout)
	works(second, http.StatusUnauthorized)

	events := follow(t, other.URL+"/v1/agents/a/events/stream", third, "")
	events.next()
	operator.Backstay("token", "revoke", id(third)).Want(0)
	works(third, http.StatusUnauthorized)
	w.Backstay("note", "--fact", "after the revocation").Want(0)
	for events.lines.Scan() {
		if strings.Contains(events.lines.Text(), "revocation") {
			t.Error("a revoked token was shown an event")
		}
	}
	works(s.Token("--scope", "read", "--for", "1ms"), http.StatusUnauthorized)
	if list := operator.Backstay("token", "list").Want(0, "revoked", "expired", "on-call").Stdout; strings.Contains(list, "bst_") {
		t.Errorf("the list has a secret: %s", list)
	}
	w.Backstay("token", "create", "--scope", "operator").Want(121)
	s.World.Backstay("token", "create", "--scope", "agent").Want(125, "--agent")
}

type stream struct {
	t     *testing.T
	lines *bufio.Scanner
}

func follow(t *testing.T, url, token, last string) stream {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), "GET", url, nil)
	if r.Header.Set("Authorization", "Bearer "+token); last != "" {
		r.Header.Set("Last-Event-ID", last)
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(err, response)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return stream{t, bufio.NewScanner(response.Body)}
}

type event struct {
	Seq    int
	Detail string
}

func (s stream) next() (e event) {
	s.t.Helper()
	for s.lines.Scan() {
		if data, is := strings.CutPrefix(s.lines.Text(), "data: "); is && json.Unmarshal([]byte(data), &e) == nil {
			return e
		}
	}
	s.t.Fatal("the stream ended")
	return e
}

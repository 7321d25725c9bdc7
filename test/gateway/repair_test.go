package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

func called(id string) provider.Turn {
	return provider.Turn{Role: "assistant", Calls: []provider.Call{{ID: id, Name: "deploy", Arguments: `{"to":"` + id + `"}`}}}
}

func returned(id, text string) provider.Turn {
	return provider.Turn{Role: "user", Results: []provider.Result{{ID: id, Text: text}}}
}

func last(s *provider.Server) provider.Request { return s.Requests()[len(s.Requests())-1] }

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in: %.3000s", part, text)
		}
	}
}

func TestConversationThatAStrictServerRefusesGoesOn(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p provider.Protocol) {
		server := provider.New(t, says("going on"))
		w := rig.New(t, server.Table(p))
		g, control := w.Gateway(), w.Unprotected(failpoint.Pairs).Gateway()
		for told, turns := range map[string][]provider.Turn{
			"outcome unknown":                {hello, called("a"), provider.User("go on")},
			"It may or may not":              {hello, called("a")},
			"not the user's word: \"stray\"": {hello, returned("a", "stray")},
		} {
			wantError(t, provider.Client{URL: server.URL, Protocol: p}.Ask(t.Context(), turns...), http.StatusBadRequest, "call")
			wantError(t, clientOf(control, p, false).Ask(t.Context(), turns...), http.StatusBadRequest, "call")
			h := clientOf(g, p, true).Ask(t.Context(), turns...)
			wantAnswer(t, h, "going on")
			wantIn(t, last(server).Text()+"\nrepaired "+h.Header.Get("Backstay-Repaired"), told, "repaired 1")

			repaired := last(server).Body
			if h = clientOf(g, p, true).Send(t.Context(), repaired); string(last(server).Body) != string(repaired) || h.Header.Get("Backstay-Repaired") != "" {
				t.Errorf("a second repair changed it: %s", last(server).Body)
			}
		}
		w.Backstay("log").Want(0, `"a" had no result`, `"a" had a result and no call`)
	})
}

func TestLostResultIsTheLedgers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p provider.Protocol) {
		server := provider.New(t, says("going on"))
		w := rig.New(t, server.Table(p), "[[rule]]\naction = \"deploy\"\nmatch = \"./deploy.sh {env}\"\ntarget = \"{env}\"")
		w.Backstay("do", "--key", "done", "--", "echo", "receipt 41").Want(0)
		w.Backstay("do", "--key", "refused", "--failed-on", "1", "--", "false").Want(1)
		w.Backstay("do", "--key", "cut", "--", "false").Want(120)
		for _, event := range []string{"PreToolUse", "PostToolUse"} {
			w.Sh(`echo '{"hook_event_name":"` + event + `","session_id":"one","tool_use_id":"hooked","tool_name":"Bash","tool_input":{"command":"./deploy.sh eu"},` +
				`"tool_response":{"stdout":"receipt 42"}}' | backstay hook claude-code`).Want(0)
		}
		c := clientOf(w.Gateway(), p, false)
		c.Header = http.Header{"X-Claude-Code-Session-Id": {"one"}}
		wantAnswer(t, c.Ask(t.Context(), hello, called("done"), hello, called("refused"), hello, called("cut"), hello, called("hooked"), hello), "going on")
		for i, want := range [][]string{{"did happen", "receipt 41"}, {"did not happen"}, {"outcome unknown"}, {"did happen", "receipt 42"}} {
			wantIn(t, last(server).Results()[i].Text, want...)
		}
	})
}

// roomFor refuses a request of more bytes.
func roomFor(bytes int) provider.Script {
	return func(r provider.Request) provider.Reply {
		if len(r.Body) > bytes {
			return provider.Reply{Fault: provider.TooLong}
		}
		return provider.Reply{Text: "going on"}
	}
}

func longTalk(calls int) []provider.Turn {
	turns := []provider.Turn{provider.User("Never touch the database.")}
	for i := range calls {
		id := fmt.Sprint("call-", i)
		turns = append(turns, called(id), returned(id, "output of "+id+". "+strings.Repeat("x", 5000)))
	}
	return turns
}

func TestOverflowDropsOldOutputAddsTheBriefAndIsRemembered(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p provider.Protocol) {
		server := provider.New(t, roomFor(85_000))
		w := rig.New(t, server.Table(p))
		w.Backstay("do", "--key", "release-7", "--", "true").Want(0)
		wantError(t, clientOf(w.Unprotected(failpoint.Shrink).Gateway(), p, false).Ask(t.Context(), longTalk(20)...), http.StatusBadRequest, "")

		c := clientOf(w.Gateway(), p, true)
		h := c.Ask(t.Context(), longTalk(20)...)
		wantAnswer(t, h, "going on")
		cut := last(server)
		wantIn(t, cut.Text()+h.Header.Get("Backstay-Context"), "Never touch the database.", "output of call-19", "release-7", " and 0 earlier answers were left out")
		if strings.Contains(cut.Text(), "output of call-0.") || len(cut.Results()) != 20 {
			t.Errorf("want 20 results, and the oldest empty: %.500s", cut.Text())
		}
		w.Backstay("log").Want(0, "was too long for big")

		wantAnswer(t, c.Ask(t.Context(), longTalk(21)...), "going on")
		if wantRequests(t, server, cut.Number+2); !strings.HasPrefix(last(server).Text(), cut.Text()) {
			t.Error("the start of the conversation has changed, so the cache is lost")
		}
		if wantAnswer(t, c.Ask(t.Context(), longTalk(3)...), "going on"); !strings.Contains(last(server).Text(), "output of call-0.") {
			t.Error("a conversation that its client has shortened is still cut")
		}
	})
}

func TestWhatCannotBeCutGetsTheProvidersOwnError(t *testing.T) {
	t.Parallel()
	server := provider.New(t, roomFor(1000))
	c := clientOf(rig.New(t, server.Table(provider.Messages)).Gateway(), provider.Messages, false)
	wantError(t, c.Ask(t.Context(), provider.User(strings.Repeat("x", 5000))), http.StatusBadRequest, "prompt is too long")
	wantRequests(t, server, 1)
}

func conversationsOf(w *rig.World) (list struct {
	Conversations []struct {
		ID            string
		Turns, Tokens int
	}
}) {
	_ = json.Unmarshal([]byte(w.Backstay("conversations", "--json").Want(0).Stdout), &list)
	return list
}

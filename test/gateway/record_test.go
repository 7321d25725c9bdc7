package gateway_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

const transcripts = `"$BACKSTAY_HOME"/agents/*/transcripts/*`

// worker calls a tool at every turn, and reports 1,000 more tokens each time.
func worker(r provider.Request) provider.Reply {
	n := len(r.Results())
	return provider.Reply{Calls: []provider.Call{{Name: "write", Arguments: fmt.Sprintf(`{"n":%d}`, n)}}, Input: 1000 * (n + 1)}
}

// work takes turns as an agent does. tool gives each result.
func work(t *testing.T, c provider.Client, turns []provider.Turn, times int, tool func(n int) string) []provider.Turn {
	t.Helper()
	for n := range times {
		h := c.Ask(t.Context(), turns...)
		if len(h.Calls) != 1 {
			t.Fatalf("no call in turn %d: %d %s", n, h.Status, h.Raw)
		}
		turns = append(turns, h.Turn, returned(h.Calls[0].ID, tool(n)))
	}
	return turns
}

func TestEachTurnIsRecordedOnceThroughARestartAndATornLine(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p provider.Protocol) {
		w := rig.New(t, provider.New(t, worker).Table(p))
		g := w.Gateway()
		turns := work(t, clientOf(g, p, true), []provider.Turn{hello}, 4, func(n int) string { return fmt.Sprint("aardvark-", n) })
		g.Stop()
		w.Sh(`for f in ` + transcripts + `; do printf '{"turn":{"role":"us' >>"$f"; done`).Want(0)
		g = w.Gateway()
		work(t, clientOf(g, p, false), turns, 2, func(int) string { return "quagga" })
		g.Stop()

		list := conversationsOf(w).Conversations
		if len(list) != 1 || list[0].Turns != 11 || list[0].Tokens != 6010 {
			t.Fatalf("want one conversation of 11 turns and 6010 tokens: %+v", list)
		}
		if n := strings.Count(w.Sh("cat "+transcripts).Stdout, "aardvark-0"); n != 1 {
			t.Errorf("the first result is written %d times", n)
		}
		again := fmt.Sprintf(`{"messages":%[1]s,"input":%[1]s}`, w.Backstay("conversations", list[0].ID).Want(0, "aardvark-3", "quagga").Stdout)
		if err := provider.Check(p, []byte(again)); err != nil {
			t.Errorf("it cannot be sent again: %v", err)
		}
		w.Backstay("search", "quagga").Want(0, list[0].ID)
	})
}

func TestClientThatDropsItsFirstTurnsHasOneConversation(t *testing.T) {
	t.Parallel()
	w := rig.New(t, provider.New(t, worker).Table(provider.Chat))
	g, turns := w.Gateway(), []provider.Turn{hello}
	for n := range 6 {
		if turns = work(t, clientOf(g, provider.Chat, false), turns, 1, func(int) string { return fmt.Sprint(n) }); len(turns) > 5 {
			turns = slices.Delete(turns, 1, 3)
		}
	}
	work(t, clientOf(g, provider.Chat, false), []provider.Turn{hello}, 2, func(int) string { return "another" })
	if g.Stop(); len(conversationsOf(w).Conversations) != 2 {
		t.Errorf("want two conversations: %+v", conversationsOf(w))
	}
}

func TestAgentWithNoHooksGetsCheckpointsAndForks(t *testing.T) {
	t.Parallel()
	server := provider.New(t, worker)
	w := rig.New(t, server.Table(provider.Messages))
	c := clientOf(w.Gateway(), provider.Messages, true)
	work(t, c, []provider.Turn{hello}, 3, func(n int) string {
		if w.Write("notes", fmt.Sprint("version ", n)); n == 2 {
			w.Backstay("do", "--key", "mail-7", "--", "true").Want(0)
		}
		return fmt.Sprint("wrote ", n)
	})
	made := w.Backstay("fork", "last").Want(0)
	id := regexp.MustCompile(`Backstay-Conversation: (\S+)`).FindStringSubmatch(made.Stderr)
	if id == nil {
		t.Fatalf("no conversation in: %s", made.Stderr)
	}
	w.Sh("cat "+strings.TrimSpace(made.Stdout)+"/notes").Want(0, "version 1")
	turns := w.Backstay("conversations", id[1]).Want(0, "wrote 1").Stdout
	if strings.Contains(turns, "wrote 2") {
		t.Errorf("the fork knows of a later turn: %s", turns)
	}
	c.Header = http.Header{"Backstay-Conversation": {id[1]}}
	c.Send(t.Context(), []byte(`{"model":"big","messages":`+turns+`}`))
	wantIn(t, last(server).Text(), "wrote 1", "mail-7")
}

func TestAgentIsAskedOnceToWriteThingsDown(t *testing.T) {
	t.Parallel()
	server := provider.New(t, worker)
	w := rig.New(t, server.Table(provider.Chat), "[handoff]\nwindow = 5000")
	work(t, clientOf(w.Gateway(), provider.Chat, true), []provider.Turn{hello}, 8, func(n int) string { return fmt.Sprint(n) })
	if early, late := server.Requests()[2].Text(), last(server).Text(); strings.Contains(early, "Write down") || strings.Count(late, "Write down") != 1 {
		t.Errorf("early: %s\nlate: %s", early, late)
	}
}

func TestSecretsStayOutOfTheRecord(t *testing.T) {
	t.Parallel()
	const secret = "shapeless-secret-value"
	server := provider.New(t, says("noted"))
	login := provider.Turn{Role: "assistant", Calls: []provider.Call{{ID: "a", Name: "login", Arguments: `{"password":"hunter2hunter2"}`}}}
	for name, c := range map[string]struct {
		config string
		off    failpoint.Protection
		leaks  int
	}{"protected": {}, "control": {off: failpoint.Redaction, leaks: 2}, "unrecorded": {config: "[gateway]\nrecord = false", off: failpoint.Redaction}} {
		w := rig.New(t, server.Table(provider.Messages), c.config).With("DEPLOY_TOKEN=" + secret).Unprotected(c.off)
		g := w.Gateway()
		wantAnswer(t, clientOf(g, provider.Messages, false).Ask(t.Context(), hello, login, returned("a", "it is\n"+secret)), "noted")
		g.Stop()
		if kept := w.Sh("cat " + transcripts).Stdout; strings.Count(kept, secret)+strings.Count(kept, "hunter2hunter2") != c.leaks {
			t.Errorf("%s: want %d leaks in: %s", name, c.leaks, kept)
		}
		wantIn(t, last(server).Text(), secret)
	}
}

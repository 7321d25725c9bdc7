package llama_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

func TestAnAnswerIsTheModelsOwnAndIsCounted(t *testing.T) {
	t.Parallel()
	s := serve(t)
	// Every protocol comes to the same prompt, so the server's count for one holds for all.
	var said struct {
		Usage struct {
			Input  int64 `json:"prompt_tokens"`
			Output int64 `json:"completion_tokens"`
		}
	}
	if h := (way{t, provider.Chat, false}).ask(s.url, "", capital); json.Unmarshal([]byte(h.Raw), &said) != nil || said.Usage.Output == 0 {
		t.Fatalf("the server gave no count (%v): %s", h.Broken, h.Raw)
	}
	eachWay(t, func(t *testing.T, y way) {
		w := rig.New(t, s.tables())
		g := w.Gateway()
		direct, through := y.ask(s.url, "", capital), y.ask(g.URL, g.Token, capital)
		if wantAnswer(t, through); through.Text != direct.Text {
			t.Errorf("the model says %q, and the gateway %q", direct.Text, through.Text)
		}
		g.Stop()
		today := w.Status().Models.Today
		if len(today) != 1 {
			t.Fatalf("it counted %+v", today)
		}
		if n := today[0]; n.Requests != 1 || n.Estimated != 0 || n.Input+n.CacheRead != said.Usage.Input || n.Output != said.Usage.Output {
			t.Errorf("it counted %+v, and the server %+v", n, said.Usage)
		}
	})
}

func TestTheClientHoldsOnlyTheGatewaysToken(t *testing.T) {
	t.Parallel()
	const key = "the-servers-own-key"
	s := serve(t, "--api-key", key)
	g := rig.New(t, s.tables(`key_env = "LLAMA_KEY"`)).With("LLAMA_KEY=" + key).Gateway()
	eachWay(t, func(t *testing.T, y way) {
		if h := y.ask(s.url, g.Token, capital); h.Status != http.StatusUnauthorized {
			t.Errorf("the server took the gateway's token: %d %s", h.Status, h.Raw)
		}
		h := y.ask(g.URL, g.Token, capital)
		if wantAnswer(t, h); strings.Contains(fmt.Sprint(h.Header, h.Raw), key) {
			t.Errorf("the client was shown the key: %v\n%s", h.Header, h.Raw)
		}
	})
}

// longTalk has about three times as much tool output as the context holds.
func longTalk() []provider.Turn {
	turns := []provider.Turn{provider.User("Read the logs.")}
	for _, id := range []string{"call_a", "call_b"} {
		turns = append(turns,
			provider.Turn{Role: "assistant", Calls: []provider.Call{{ID: id, Name: "read", Arguments: "{}"}}},
			provider.Turn{Role: "user", Results: []provider.Result{{ID: id, Text: strings.Repeat("The nightly backup finished without errors.\n", 80)}}})
	}
	return append(turns, provider.Turn{Role: "assistant", Text: "The logs are fine."}, capital)
}

func TestAConversationThatOverflowsIsCutAndAnswered(t *testing.T) {
	t.Parallel()
	s := serve(t)
	eachWay(t, func(t *testing.T, y way) {
		if h := y.ask(s.url, "", longTalk()...); h.Status != http.StatusBadRequest || !strings.Contains(h.Raw, "exceed_context_size_error") {
			t.Fatalf("the control was not refused for its size: %d %.1500s", h.Status, h.Raw)
		}
		// A new gateway has to learn the size from the server's error.
		w := rig.New(t, s.tables())
		g := w.Gateway()
		h := y.ask(g.URL, g.Token, longTalk()...)
		wantAnswer(t, h)
		wantLabel(t, h, "Backstay-Context", "2 tool outputs")
		w.Backstay("log").Want(0, "was too long for")
	})
}

func TestTheSecondServerAnswersOnceTheFirstIsKilled(t *testing.T) {
	t.Parallel()
	first, second := serve(t, "--alias", "first"), serve(t, "--alias", "second")
	g := rig.New(t, first.tables(), second.tables()).Gateway()
	h := way{t, provider.Chat, false}.ask(g.URL, g.Token, capital)
	if wantAnswer(t, h); h.Header.Get("Backstay-Fallback") != "" || !strings.Contains(h.Raw, `"model":"first"`) {
		t.Fatalf("the first did not answer while it lived: %v\n%s", h.Header, h.Raw)
	}
	first.Signal(syscall.SIGKILL)
	first.Wait()
	eachWay(t, func(t *testing.T, y way) {
		h := y.ask(g.URL, g.Token, capital)
		if wantAnswer(t, h); !strings.Contains(h.Raw, `"model":"second"`) {
			t.Errorf("the second did not answer: %s", h.Raw)
		}
		wantLabel(t, h, "Backstay-Fallback", "in place of")
	})
}

// wantLabel excuses a stream that was so slow to begin that a keep-alive sent the headers first.
func wantLabel(t *testing.T, h provider.Heard, name, text string) {
	t.Helper()
	late := strings.HasPrefix(h.Raw, ": keep-alive") || strings.HasPrefix(h.Raw, "event: ping")
	if !late && !strings.Contains(h.Header.Get(name), text) {
		t.Errorf("want %q in %s, got %v", text, name, h.Header)
	}
}

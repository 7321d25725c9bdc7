package llm_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/rawjson"
	"github.com/backstay/backstay/test/provider"
)

func protocolOf(p provider.Protocol) llm.Protocol {
	return llm.Protocol(strings.TrimPrefix(string(p), "/v1"))
}

func parse(t rapid.TB, p provider.Protocol, turns []provider.Turn) (llm.Request, llm.Talk) {
	r, err := llm.ParseRequest(protocolOf(p), provider.Client{Protocol: p}.Body(turns...))
	if err != nil {
		t.Fatal(err)
	}
	return r, r.Protocol.TalkOf(r.Turns)
}

func unknown(llm.Call) llm.Outcome { return llm.Outcome{Text: "outcome unknown"} }

// sound draws a conversation that a strict server takes. Each text is a word of its own.
func sound(t *rapid.T) []provider.Turn {
	turns, n := []provider.Turn{provider.User("said-0.")}, 0
	for range rapid.IntRange(1, 6).Draw(t, "answers") {
		answer, reply := provider.Turn{Role: "assistant"}, provider.Turn{Role: "user"}
		for range rapid.IntRange(0, 3).Draw(t, "calls") {
			n++
			id := fmt.Sprint("call-", n)
			answer.Calls = append(answer.Calls, provider.Call{ID: id, Name: "look", Arguments: "{}"})
			reply.Results = append(reply.Results, provider.Result{ID: id, Text: fmt.Sprintf("output-%d.%s", n, strings.Repeat("é", rapid.IntRange(0, 3000).Draw(t, "size")))})
		}
		if n++; len(answer.Calls) == 0 || rapid.Bool().Draw(t, "talks") {
			answer.Text, reply.Text = fmt.Sprintf("thought-%d.", n), fmt.Sprintf("said-%d.", n)
		}
		turns = append(turns, answer, reply)
	}
	return turns
}

// damage drops turns, repeats them and swaps them, as crashes and careless replays do.
func damage(t *rapid.T, turns []provider.Turn) []provider.Turn {
	for range rapid.IntRange(1, 3).Draw(t, "faults") {
		i, j := rapid.IntRange(0, len(turns)-1).Draw(t, "i"), rapid.IntRange(0, len(turns)-1).Draw(t, "j")
		switch rapid.IntRange(0, 3).Draw(t, "fault") {
		case 0:
			turns[i], turns[j] = turns[j], turns[i]
		case 1:
			turns = append(turns, turns[i])
		case 2:
			turns[i] = provider.User("said-instead.")
		default:
			turns = turns[:i+1]
		}
	}
	return turns
}

func TestRepairSatisfiesAStrictServerLosesNothingAndIsFinal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, turns := rapid.SampledFrom(provider.Protocols).Draw(t, "protocol"), damage(t, sound(t))
		r, talk := parse(t, p, turns)
		repaired := talk.Repaired(unknown)
		body := r.WithTurns(repaired.Raw).Body
		if err := provider.Check(p, body); err != nil {
			t.Fatalf("%v in %s", err, body)
		}
		if refused := provider.Check(p, r.Body) != nil; refused != (len(talk.Faults()) > 0) {
			t.Fatalf("refused is %v, and the faults are %v in %s", refused, talk.Faults(), r.Body)
		}
		for _, turn := range turns {
			texts := []string{turn.Text}
			for _, result := range turn.Results {
				texts = append(texts, result.Text)
			}
			for _, text := range texts {
				if !bytes.Contains(body, []byte(text)) {
					t.Fatalf("%.20q was lost", text)
				}
			}
		}
		if faults := repaired.Faults(); len(faults) > 0 {
			t.Fatalf("a second repair would mend %v in %s", faults, body)
		}
	})
}

func TestShrinkingKeepsPairsWholeAndWhatTheUserSaid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, turns := rapid.SampledFrom(provider.Protocols).Draw(t, "protocol"), sound(t)
		r, talk := parse(t, p, turns)
		excess := rapid.IntRange(1, len(r.Body)).Draw(t, "excess")
		shrunk, loss := talk.Shrunk(excess)
		body := r.WithTurns(shrunk.Raw).Body
		if err := provider.Check(p, body); err != nil || len(r.Body)-len(body) < loss.Bytes {
			t.Fatalf("%v; %d bytes of %d are left, with %+v: %s", err, len(body), len(r.Body), loss, body)
		}
		for i, turn := range turns {
			kept := turn.Text
			if turn.Role == "assistant" && i < len(turns)-2 {
				continue
			} else if i == len(turns)-1 && len(turn.Results) > 0 {
				kept = strings.TrimRight(turn.Results[0].Text, "é")
			}
			if !bytes.Contains(body, []byte(kept)) {
				t.Fatalf("%q was lost: %s", kept, body)
			}
		}
		if loss.Answers > 0 && bytes.Contains(body[:bytes.LastIndex(body, []byte("said-0."))], []byte(strings.Repeat("é", 200))) {
			t.Fatalf("an answer went before old output did: %s", body)
		}
	})
}

func TestOldestOutputGoesFirst(t *testing.T) {
	turns := []provider.Turn{provider.User("go")}
	for _, id := range []string{"a", "b", "c"} {
		turns = append(turns, provider.Turn{Role: "assistant", Calls: []provider.Call{{ID: id, Name: "look", Arguments: "{}"}}},
			provider.Turn{Role: "user", Results: []provider.Result{{ID: id, Text: strings.Repeat(id+id+"!", 2000)}}})
	}
	for _, p := range provider.Protocols {
		_, talk := parse(t, p, turns)
		shrunk, loss := talk.Shrunk(100)
		text := string(rawjson.Array(shrunk.Raw))
		if loss.Outputs != 1 || loss.Answers != 0 || strings.Contains(text, "aa!") || !strings.Contains(text, "bb!") {
			t.Errorf("%s: %+v: %.600s", p, loss, text)
		}
	}
}

func talkOf(t *testing.T, p llm.Protocol, body string) llm.Talk {
	t.Helper()
	r, err := llm.ParseRequest(p, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	talk := p.TalkOf(r.Turns)
	talk.Partial = r.Partial
	return talk
}

func TestWhatAServerTakesIsNotRepaired(t *testing.T) {
	for name, c := range map[string]struct {
		llm.Protocol
		body string
	}{
		"a stored response has the call": {llm.Responses, `{"previous_response_id":"r","input":[{"type":"function_call_output","call_id":"a","output":"x"}]}`},
		"a stored item is the call":      {llm.Responses, `{"input":[{"type":"item_reference","id":"i"},{"type":"function_call_output","call_id":"a","output":"x"}]}`},
		"a call of another kind":         {llm.Responses, `{"input":[{"type":"computer_call","call_id":"a"}]}`},
		"a server's own tool":            {llm.Messages, `{"messages":[{"role":"assistant","content":[{"type":"server_tool_use","id":"a"}]}]}`},
		"no arguments":                   {llm.Chat, `{"messages":[{"role":"assistant","tool_calls":[{"id":"a","function":{"arguments":""}}]},{"role":"tool","tool_call_id":"a"}]}`},
		"messages that the server joins": {llm.Messages, `{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"a"}]},{"role":"assistant","content":[{"type":"tool_use","id":"b"}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"b"}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}]}`},
	} {
		if faults := talkOf(t, c.Protocol, c.body).Faults(); len(faults) > 0 {
			t.Errorf("%s: %v", name, faults)
		}
	}
}

func TestTornArgumentsAreKeptAsText(t *testing.T) {
	for p, body := range map[llm.Protocol]string{
		llm.Chat:      `{"messages":[{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"to\":\"prod"}}]}]}`,
		llm.Responses: `{"input":[{"type":"function_call","call_id":"a","name":"f","arguments":"{\"to\":\"prod"}]}`,
	} {
		repaired := talkOf(t, p, body).Repaired(unknown)
		if text := rawjson.Array(repaired.Raw); len(repaired.Faults()) > 0 || !json.Valid(text) || !bytes.Contains(text, []byte("prod")) || !bytes.Contains(text, []byte("outcome unknown")) {
			t.Errorf("%s: %v in %s", p, repaired.Faults(), text)
		}
	}
}

func TestTurnIsTheSameWhereverItsCacheMarkIs(t *testing.T) {
	marked := llm.Messages.Read(rawjson.Value(`{"role":"user","content":[{"type":"text","text":"hi","cache_control":{"type":"ephemeral"}}]}`))
	if bare := llm.Messages.Read(rawjson.Value(`{"role":"user","content":"hi"}`)); bare.Digest != marked.Digest {
		t.Error("the digests differ")
	}
	if other := llm.Messages.Read(rawjson.Value(`{"role":"user","content":"ho"}`)); other.Digest == marked.Digest {
		t.Error("another text has the same digest")
	}
}

func TestNoTextMakesItPanic(t *testing.T) {
	pieces := []string{`{`, `}`, `[`, `]`, `,`, `:`, `"role"`, `"assistant"`, `"tool"`, `"content"`, `"type"`, `"tool_use"`, `"tool_result"`, `"tool_calls"`, `"call_id"`, `"arguments"`, `"{"`, `null`, `1`, `"x"`,
		`{"role":"assistant","content":[{"type":"tool_use","id":1}]},`, `{"role":"user","content":[{"type":"tool_result","content":[,]}]},`, `{"role":"assistant","tool_calls":[3,{"function":{"arguments":"{"}}]},`, `{"role":"tool"},`}
	rapid.Check(t, func(t *rapid.T) {
		p := protocolOf(rapid.SampledFrom(provider.Protocols).Draw(t, "protocol"))
		list := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(t, "pieces"), "")
		r, _ := llm.ParseRequest(p, []byte(`{"messages":[`+list+`],"input":[`+list+`]}`))
		talk := p.TalkOf(r.Turns).Repaired(unknown)
		if talk, _ = talk.Shrunk(1 << 20); talk.LastWord() >= 0 {
			talk = talk.Aside(talk.LastWord(), "x")
		}
		if len(talk.Raw) != len(talk.Turns) {
			t.Fatalf("%d texts and %d turns", len(talk.Raw), len(talk.Turns))
		}
	})
}

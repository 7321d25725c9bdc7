package gateway

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/model"
)

// A client chooses how many conversations it has, so what is kept of them is bounded.
const (
	maxThreads = 2000
	maxTurns   = 20_000
	maxStrands = 64
	maxAsides  = 32
)

// thread is what the gateway remembers of one conversation. One with no id lasts for a request.
type thread struct {
	id        string
	recording *engine.Recording

	sync.Mutex
	asides []aside
	// news waits for the next request. repaired holds what has been put in the history.
	news     string
	repaired map[llm.Repair]bool
	strands  memo[llm.Digest, *strand]
}

// strand is one line of talk. A host sends its subagents' requests under the same id as its own.
type strand struct {
	guard engine.LoopGuard
	// counted is the last call that the guard was told of, and answered when the model last answered.
	counted  string
	answered time.Time
	cuts     map[*endpoint]cut
}

// threads finds the conversation that a request goes on with.
type threads struct {
	turns memo[uint64, *llm.Turn]
	byID  memo[string, *thread]
	// byAnswer leads from a model's calls with their result to a conversation, for a client that drops its first turns.
	byAnswer memo[[2]llm.Digest, *thread]
}

// read takes apart only the turns that no earlier request had.
func (ts *threads) read(r llm.Request) llm.Talk {
	talk := llm.Talk{Protocol: r.Protocol, Raw: r.Turns, Turns: make([]*llm.Turn, len(r.Turns)), Partial: r.Partial}
	sums := make([]uint64, len(r.Turns))
	for i, raw := range r.Turns {
		sums[i] = maphash.Bytes(seed, raw) + uint64(len(r.Protocol))
	}
	ts.turns.Lock()
	for i, sum := range sums {
		talk.Turns[i], _ = ts.turns.get(sum, maxTurns)
	}
	ts.turns.Unlock()
	for i, sum := range sums {
		if talk.Turns[i] == nil {
			talk.Turns[i] = r.Protocol.Read(r.Turns[i])
			ts.turns.Lock()
			ts.turns.put(sum, talk.Turns[i], maxTurns)
			ts.turns.Unlock()
		}
	}
	return talk
}

// conversationOf is the id that a host's hooks know the conversation by.
func conversationOf(h http.Header) string {
	for _, name := range []string{"Backstay-Conversation", "X-Claude-Code-Session-Id", "Session-Id", "Session_id"} {
		if id := h.Get(name); id != "" {
			return strings.ToValidUTF8(id[:min(len(id), model.MaxKeyBytes)], "")
		}
	}
	return ""
}

// attended is true of a client that says that a person is at it.
func attended(h http.Header) bool {
	agent, origin := h.Get("User-Agent"), h.Get("Originator")
	return strings.EqualFold(h.Get("Backstay-Interactive"), "true") ||
		strings.HasPrefix(agent, "claude-cli/") && !strings.Contains(agent, "sdk") && strings.Contains(agent, "(external, ") ||
		strings.HasPrefix(origin, "codex") && !strings.Contains(origin, "exec") && !strings.Contains(origin, "sdk")
}

// join finds the request's thread and strand. A conversation that names no id is known by its first exchange.
func (x *exchange) join(ctx context.Context) {
	id, opening := conversationOf(x.from.Header), x.said.Opening()
	named := id != ""
	if !named && opening != 0 {
		id = fmt.Sprintf("g-%016x", uint64(opening))
	}
	x.thread = x.find(ctx, id, named)
	if !named {
		opening = 0
	}
	t := x.thread
	t.Lock()
	defer t.Unlock()
	var known bool
	if x.strand, known = t.strands.get(opening, maxStrands); !known {
		isAttended := attended(x.from.Header)
		x.strand = &strand{guard: engine.LoopGuard{Looper: engine.Looper{Conversation: t.id, Attended: func() bool { return isAttended }}}}
		t.strands.put(opening, x.strand, maxStrands)
	}
}

func (x *exchange) find(ctx context.Context, id string, named bool) *thread {
	if id == "" {
		return &thread{}
	}
	ts := &x.threads
	ts.byID.Lock()
	t, _ := ts.byID.get(id, maxThreads)
	ts.byID.Unlock()
	if !named {
		t = ts.byAnswers(x.said, t, nil)
	}
	if t == nil {
		t = &thread{id: id, recording: x.engine.Recording(ctx, id)}
		if t.recording.Branched && !t.recording.Hosted {
			t.news = x.engine.BriefWithin(ctx, id, 0)
		}
		ts.byID.Lock()
		if first, raced := ts.byID.get(id, maxThreads); raced {
			t = first
		}
		ts.byID.put(id, t, maxThreads)
		ts.byID.Unlock()
	}
	if !named {
		ts.byAnswers(x.said, t, t)
	}
	return t
}

// byAnswers gives the thread in which the last answer but one was seen, unless one is found already.
// With an owner, it notes the last answer as that one's.
func (ts *threads) byAnswers(talk llm.Talk, found, owner *thread) *thread {
	ts.byAnswer.Lock()
	defer ts.byAnswer.Unlock()
	latest := true
	for i, turn := range slices.Backward(talk.Turns[:max(0, len(talk.Turns)-1)]) {
		if len(turn.Calls) == 0 || talk.Turns[i+1].Role == llm.Assistant {
			continue
		}
		key := [2]llm.Digest{turn.Digest, talk.Turns[i+1].Digest}
		if owner != nil {
			ts.byAnswer.put(key, owner, maxThreads)
		} else if found == nil && !latest {
			found, _ = ts.byAnswer.get(key, maxThreads)
		}
		if found != nil || !latest {
			break
		}
		latest = false
	}
	return found
}

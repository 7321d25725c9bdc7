package api

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/remote"
)

func fromAfar(v *engine.Visit) { v.Transcript = engine.RemoteTranscript(v.Transcript) }

// soon is all the time that a server spends on evidence, as only the caller can probe.
func soon() time.Time { return time.Now().Add(2 * time.Second) }

// Calling is a tool call that a host is about to make.
type Calling struct {
	engine.ToolCall
	Site remote.Site `json:"site,omitzero"`
}

// BeforeCall judges it. A caller's word that a person is at its prompt could be the agent's own, so every approval is asked for here.
func BeforeCall() Op[Calling, call.Answer] {
	return post("/calls/before", "Judge a host's tool call, and record its intent", func(e *engine.Engine, ctx context.Context, in Calling) (call.Answer, error) {
		fromAfar(&in.Visit)
		in.CanAsk, in.Log, in.File = false, engine.RemoteTranscript(in.Log), ""
		return e.At(in.Site).BeforeCall(ctx, in.ToolCall, soon())
	}).large()
}

// Returning is its result. Late means that it was found in the host's own record.
type Returning struct {
	engine.CallResult
	Late bool `json:"late,omitempty"`
}

// News is for the model, and Notice for the user. Unknown are the keys that a probe may settle.
type News struct {
	News    string   `json:"news,omitempty"`
	Notice  string   `json:"notice,omitempty"`
	Unknown []string `json:"unknown,omitempty"`
}

// AfterCall records it.
func AfterCall() Op[Returning, News] {
	return post("/calls/after", "Record the result of a host's tool call", func(e *engine.Engine, ctx context.Context, in Returning) (n News, err error) {
		record := e.AfterCall
		if fromAfar(&in.Visit); in.Late {
			record = e.LateResult
		}
		if n.News, err = record(ctx, in.CallResult, soon()); err == nil && n.News != "" {
			n.Unknown, err = e.UnknownOfCall(ctx, in.Conversation, in.ID)
		}
		return n, err
	}).large().repeatable()
}

// OpenCallList is those of a conversation.
type OpenCallList struct {
	Calls []engine.OpenCall `json:"calls"`
}

// OpenCalls is for a host that fires no hook for some results.
func OpenCalls() Op[Who, OpenCallList] {
	return get("/calls/open", "List the caller's conversation's calls that have no result", func(e *engine.Engine, ctx context.Context, _ Who) (l OpenCallList, err error) {
		l.Calls, err = e.OpenCalls(ctx, e.Conversation())
		return l, err
	})
}

// Turning is a moment in a conversation.
type Turning struct {
	engine.Visit
	Moment Moment `json:"moment" required:"true" enum:"started,compacted,prompted,reminded,claimed,finished,stopped"`
	// Text is the prompt, or the last words.
	Text string `json:"text,omitempty"`
}

// Moment says which.
type Moment string

// The moments. A turn that has stopped is not finished.
const (
	Started   Moment = "started"
	Compacted Moment = "compacted"
	Prompted  Moment = "prompted"
	Reminded  Moment = "reminded"
	Claimed   Moment = "claimed"
	Finished  Moment = "finished"
	Stopped   Moment = "stopped"
)

// Turn tells of one.
func Turn() Op[Turning, News] {
	return post("/conversations", "Tell of a moment in a host's conversation", func(e *engine.Engine, ctx context.Context, in Turning) (n News, err error) {
		switch fromAfar(&in.Visit); in.Moment {
		case Started, Compacted:
			n.News, n.Notice, err = e.ConversationStarted(ctx, in.Visit, in.Moment == Compacted)
		case Prompted:
			n.News, err = e.Prompted(ctx, in.Visit, in.Text)
		case Reminded:
			n.News, err = e.Reminder(ctx, in.Visit)
		case Claimed:
			n.News = e.CheckClaim(ctx, in.Visit, in.Text)
		default:
			err = e.TurnEnded(ctx, in.Visit, in.Moment == Finished)
		}
		return n, err
	}).large()
}

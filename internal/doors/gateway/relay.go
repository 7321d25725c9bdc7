package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/llm"
)

// lastBytes is how long a server gets to close a finished stream, after which its connection is not used again.
const lastBytes = 100 * time.Millisecond

// relay passes a stream on. Nothing goes out before the first text, so that another attempt can still take
// its place. From the first tool call on, all is held to the end: hosts run a call as soon as they have it,
// and after a broken stream they ask again.
func (x *exchange) relay(ctx context.Context, l *link, answer *llm.Answer, header http.Header, from *watchedBody) *llm.Fault {
	var held []byte
	// released is how much of held may go out.
	released, holding, lastNews := 0, x.holdsAll(l), time.Now()
	for frames := llm.NewFrames(from); ; {
		if released > 0 && !frames.Ready() {
			x.pass(header, held[:released])
			x.record(ctx)
			held, released = held[:copy(held, held[released:])], 0
		}
		frame, part, fault := nextPart(ctx, frames, answer)
		switch held = append(held, frame.Raw...); {
		case fault != nil:
			return fault
		case len(held) > maxAnswerBytes:
			return llm.Faultf(llm.Malformed, "the answer is larger than 64 MiB")
		case part == llm.End:
			if answer.HalfCall() && !failpoint.Off(failpoint.WholeCalls) {
				held = answer.Protocol.WithoutCalls(held)
				x.note(ctx, "an answer reached its limit on tokens inside a tool call, so its calls were left out")
			}
			x.answered(ctx, l, answer)
			x.pass(header, held)
			x.gauge(ctx, l, answer)
			from.patience = lastBytes
			_, _ = io.CopyN(io.Discard, from, maxErrorBytes)
			return nil
		case part != llm.Idle:
			lastNews = time.Now()
		case time.Since(lastNews) > x.settings.Timeout:
			return llm.Faultf(llm.Stall, "the model sent only keep-alives for %s", x.settings.Timeout)
		}
		holding = holding || part == llm.ToolCall && !failpoint.Off(failpoint.WholeCalls)
		if !holding && (part >= llm.Content || released > 0 || x.client.committed()) {
			released = len(held)
		}
	}
}

func nextPart(ctx context.Context, frames *llm.Frames, answer *llm.Answer) (llm.Frame, llm.Part, *llm.Fault) {
	frame, err := frames.Next()
	switch {
	case errors.Is(err, io.EOF):
		return frame, llm.End, answer.Closed()
	case err != nil:
		return frame, llm.End, brokenOff(ctx, err)
	}
	part, fault := answer.Take(frame)
	return frame, part, fault
}

// holdsAll is true where an answer may well break off, which only one that has not gone out survives.
func (x *exchange) holdsAll(l *link) bool {
	if x.settings.Hold != config.HoldWhenShaky {
		return x.settings.Hold == config.HoldAlways
	}
	l.Lock()
	defer l.Unlock()
	return l.breaker.Shaky(time.Now())
}

func (x *exchange) pass(header http.Header, events []byte) {
	if !failpoint.Off(failpoint.NoSplice) {
		x.request, x.talk = llm.Request{}, llm.Talk{}
	}
	x.client.events(header, events)
}

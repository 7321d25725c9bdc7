package hook

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/plain"
)

// briefWithin is short, as a person is waiting for the conversation to open.
const briefWithin = 5 * time.Second

// Reply is an answer, before it is put in a host's form. The zero value says nothing.
type Reply struct {
	Decision call.Decision
	// Message is for the model: the reason for a decision, or else context.
	Message string
	// Command, if set, is to run in place of the call's own.
	Command string
	// Warning is for the user.
	Warning string
	// Halt means that the host is to end its turn, if it can.
	Halt bool
}

func denial(reason string) Reply { return Reply{Decision: call.Deny, Message: reason} }

// Telling wraps an engine call that returns news for the model.
func Telling(news string, err error) (Reply, error) { return Reply{Message: news}, err }

// Warning is a reply with words for the user alone, or none if text is empty.
func Warning(text string) Reply {
	if text == "" {
		return Reply{}
	}
	return Reply{Warning: "backstay: " + plain.Lines(text)}
}

// Started gives the brief to a conversation that is new, resumed or compacted.
func Started(ctx context.Context, e Record, at engine.Visit, compacted bool) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, briefWithin)
	defer cancel()
	brief, restored, err := e.ConversationStarted(ctx, at, compacted)
	r := Warning(restored)
	r.Message = brief
	return r, err
}

// Stopped ends a turn, unless its last words claim what the ledger does not bear out. A model is sent back only once.
func Stopped(ctx context.Context, e Record, at engine.Visit, lastWords string, sentBack bool) (Reply, error) {
	if !sentBack {
		if objection := e.CheckClaim(ctx, at, lastWords); objection != "" {
			return Reply{Message: objection}, nil
		}
	}
	return Reply{}, e.TurnEnded(ctx, at, true)
}

// Judged answers for a call that is about to be made.
func Judged(ctx context.Context, e Record, c engine.ToolCall, settleBy time.Time) (Reply, error) {
	a, err := e.BeforeCall(ctx, c, settleBy)
	if err != nil {
		return Reply{}, err
	}
	r := Warning(a.Warning)
	r.Decision, r.Message, r.Command = a.Decision, a.Message, a.Command
	return r, nil
}

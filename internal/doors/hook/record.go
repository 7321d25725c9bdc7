package hook

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/system/home"
)

// Record is the agent as a hook needs it: the engine, or a client of one on a server.
type Record interface {
	Policy() policy.Policy
	Home() home.Dir
	Visited(context.Context)
	Close() error

	ConversationStarted(ctx context.Context, v engine.Visit, compacted bool) (brief, restored string, err error)
	Prompted(ctx context.Context, v engine.Visit, prompt string) (news string, err error)
	Reminder(context.Context, engine.Visit) (brief string, err error)
	BeforeCompaction(context.Context, engine.Visit) (warning string)
	CheckClaim(ctx context.Context, v engine.Visit, lastWords string) (objection string)
	TurnEnded(ctx context.Context, v engine.Visit, finished bool) error

	BeforeCall(ctx context.Context, c engine.ToolCall, settleBy time.Time) (call.Answer, error)
	AfterCall(ctx context.Context, r engine.CallResult, settleBy time.Time) (news string, err error)
	LateResult(ctx context.Context, r engine.CallResult, settleBy time.Time) (news string, err error)
	OpenCalls(ctx context.Context, conversation string) ([]engine.OpenCall, error)
	StillRuns(engine.OpenCall) bool
}

func open(ctx context.Context, o engine.Options) (Record, error) {
	if client.Wanted(o.Environ) {
		return client.Open(o)
	}
	return engine.Open(ctx, o)
}

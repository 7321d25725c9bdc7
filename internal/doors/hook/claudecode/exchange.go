package claudecode

import (
	"context"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hook/hookjson"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

// visit is one hook call.
type visit struct {
	hookjson.Payload
	env   engine.Environ
	usage func() model.Usage
}

func read(raw []byte, env engine.Environ) (hook.Exchange, error) {
	p, err := hookjson.Read(raw)
	v := &visit{Payload: p, env: env}
	v.usage = sync.OnceValue(v.readUsage)
	return v, err
}

// Subject prefers the project's folder, as the model may have changed to any other.
func (v *visit) Subject() hook.Subject {
	return hook.Subject{Conversation: v.Session, Folders: []string{v.env.Get("CLAUDE_PROJECT_DIR"), v.Cwd}, Gates: v.Gates, Call: v.call()}
}

func (v *visit) Answer(ctx context.Context, e hook.Record, settleBy time.Time) (hook.Reply, error) {
	at := v.engineVisit()
	switch v.Event {
	case "SessionStart":
		v.equipShell()
		return hook.Started(ctx, e, at, v.Source == "compact")
	case "UserPromptSubmit":
		if result, isNotice := v.backgroundResult(); isNotice {
			return hook.Telling(e.AfterCall(ctx, result, settleBy))
		}
		return hook.Telling(e.Prompted(ctx, at, v.Prompt))
	case hookjson.PreToolUse:
		return hook.Judged(ctx, e, v.toolCall(at), settleBy)
	case "PreCompact":
		return hook.Warning(e.BeforeCompaction(ctx, at)), nil
	case "PostToolUse", "PostToolUseFailure":
		return hook.Telling(e.AfterCall(ctx, v.callResult(at), settleBy))
	case hookjson.Stop:
		return hook.Stopped(ctx, e, at, v.LastWords, v.SentBack)
	case "SessionEnd":
		// A SIGTERM is reported as "other", and leaves the request unfinished.
		return hook.Reply{}, e.TurnEnded(ctx, at, v.Reason == "prompt_input_exit" || v.Reason == "clear")
	}
	return hook.Reply{}, nil
}

func (v *visit) Result() (engine.CallResult, bool) {
	return v.callResult(engine.Visit{Conversation: v.Session}), v.Event == "PostToolUse" || v.Event == "PostToolUseFailure"
}

// Word sends no "allow" with a new command, so the host's own permission rules still judge what is left of the line.
func (v *visit) Word(r hook.Reply) any {
	a := v.Payload.Answer(r)
	if a == nil {
		return nil
	}
	if r.Halt {
		a.Continue, a.StopReason = new(false), r.Message
	}
	return a
}

package codex

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hook/codex/rollout"
	"github.com/backstay/backstay/internal/doors/hook/hookjson"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
)

// visit is one hook call.
type visit struct {
	hookjson.Payload
	env engine.Environ
}

func read(raw []byte, env engine.Environ) (hook.Exchange, error) {
	p, err := hookjson.Read(raw)
	return &visit{p, env}, err
}

// Subject falls back on the conversation's first folder, as the model may run a command in any other.
func (v *visit) Subject() hook.Subject {
	return hook.Subject{Conversation: v.Session, Folders: []string{v.Cwd, rollout.Folder(v.Transcript)}, Gates: v.Gates, Call: v.call()}
}

// Result leaves out a shell's, whose exit code is only in the rollout, where a later hook finds it.
func (v *visit) Result() (engine.CallResult, bool) {
	return v.callResult(engine.Visit{Conversation: v.Session}, nil), v.Event == "PostToolUse" && v.Tool != "Bash"
}

// Answer first takes in the results for which Codex has fired no hook, as they bear on all else.
func (v *visit) Answer(ctx context.Context, e hook.Record, settleBy time.Time) (hook.Reply, error) {
	at := v.engineVisit()
	if v.Event == "Interrupt" || v.Event == "SessionEnd" {
		settleBy = time.Now() // Codex waits for no probe
	}
	late, own, lateErr := v.catchUp(ctx, e, at, settleBy)
	var r hook.Reply
	var err error
	switch {
	case v.Event == hookjson.PreToolUse:
		if r, err = hook.Judged(ctx, e, v.toolCall(at), settleBy); err == nil && r.Decision == call.Proceed && r.Command == "" {
			r.Command = v.runErrand(ctx, settleBy)
		}
		lateErr = nil // an error would deny a call whose intent is recorded
	case v.Event == "PostToolUse":
		r, err = hook.Telling(e.AfterCall(ctx, v.callResult(at, own), settleBy))
	case at.Subagent: // its prompt is not the user's word, nor its end the conversation's
	case v.Event == "SessionStart":
		r, err = hook.Started(ctx, e, at, v.Source == "compact")
		r.Message += "\n" + errandAdvice(e)
	case v.Event == "UserPromptSubmit":
		r, err = hook.Telling(e.Prompted(ctx, at, v.Prompt))
	case v.Event == "PreCompact":
		r = hook.Warning(e.BeforeCompaction(ctx, at))
	case v.Event == hookjson.Stop:
		r, err = hook.Stopped(ctx, e, at, v.LastWords, v.SentBack)
	case v.Event == "Interrupt", v.Event == "SessionEnd":
		err = e.TurnEnded(ctx, at, false)
	}
	if v.Event == "PostToolUse" || v.Event == "UserPromptSubmit" || v.Gates && r.Decision == call.Proceed {
		r.Message = strings.TrimSpace(late + "\n" + r.Message)
	}
	return r, cmp.Or(err, lateErr)
}

// Word adds the "allow" without which Codex runs the old command. It waives nothing:
// Codex's rules, prompts and sandbox still apply to the new one.
func (v *visit) Word(r hook.Reply) any {
	if r.Decision == call.Ask { // Codex would run the call
		r.Decision = call.Deny
	}
	a := v.Payload.Answer(r)
	if a == nil {
		return nil
	}
	if a.Specific != nil && a.Specific.UpdatedInput != nil {
		a.Specific.Decision = "allow"
	}
	return a
}

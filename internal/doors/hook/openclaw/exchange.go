package openclaw

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
)

// visit is one hook call.
type visit struct {
	payload
	params fields
	gates  bool
	// brief and begun are set apart from the reply, and may be read while a late answer still runs.
	brief atomic.Pointer[string]
	begun atomic.Bool
}

func read(raw []byte, _ engine.Environ) (hook.Exchange, error) {
	v := &visit{}
	return v, v.parse(raw)
}

func (v *visit) Subject() hook.Subject {
	return hook.Subject{Conversation: v.conversation(), Folders: []string{v.Session.Workspace, v.Workspace}, Gates: v.gates, Call: v.call()}
}

func (v *visit) Answer(ctx context.Context, e hook.Record, settleBy time.Time) (hook.Reply, error) {
	at := v.engineVisit()
	switch {
	case v.trial() != "":
		return hook.Reply{Message: trialGuarded}, nil
	case v.Hook == beforeCall:
		return judged(ctx, e, v.toolCall(at), settleBy)
	case v.Hook == "after_tool_call":
		return hook.Telling(v.returned(ctx, e, at, settleBy))
	case v.isErrand():
	case v.Hook == "before_prompt_build":
		return v.prompted(ctx, e, at)
	case v.Hook == "before_compaction":
		return hook.Warning(e.BeforeCompaction(ctx, at)), nil
	case v.Hook == "after_compaction":
		return v.started(ctx, e, at, true)
	case v.Hook == "agent_end":
		// Until OpenClaw has written down that a job is over, a crash makes it run the job again.
		mayRunAgain := v.isJob() && v.Session.Trigger == "cron"
		return hook.Reply{}, e.TurnEnded(ctx, at, v.Event.Success && !mayRunAgain)
	case v.Hook == "cron_finished" && v.isJob():
		return hook.Reply{}, e.TurnEnded(ctx, at, v.Event.Success)
	}
	return hook.Reply{}, nil
}

func (v *visit) Result() (engine.CallResult, bool) {
	return v.callResult(engine.Visit{Conversation: v.conversation()}), v.Hook == "after_tool_call"
}

// trial is the token of a call that doctor has sent.
func (v *visit) trial() string {
	if v.Hook != beforeCall || v.Event.ToolName != trialTool {
		return ""
	}
	return v.params.text(trialArgument)
}

// sharedBrief stands in for the brief, which quotes the user's notes and other conversations.
const sharedBrief = "backstay: others can read this chat, so you are not given the brief. If you were cut off or have lost context, read it before you repeat an action: backstay brief"

func (v *visit) started(ctx context.Context, e hook.Record, at engine.Visit, compacted bool) (hook.Reply, error) {
	r, err := hook.Started(ctx, e, at, compacted)
	v.give(r.Message)
	v.begun.Store(err == nil)
	return hook.Reply{Warning: r.Warning}, err
}

func (v *visit) give(brief string) {
	if brief != "" && v.isShared() {
		brief = sharedBrief
	}
	v.brief.Store(&brief)
}

// prompted also stands for the start of a conversation, for which no hook fires after a crash.
func (v *visit) prompted(ctx context.Context, e hook.Record, at engine.Visit) (r hook.Reply, err error) {
	if v.Session.Started {
		// OpenClaw keeps in its history nothing that a plugin has added to a prompt.
		var brief string
		brief, err = e.Reminder(ctx, at)
		v.give(brief)
	} else {
		r, err = v.started(ctx, e, at, false)
	}
	if err != nil || v.Event.Retry {
		return r, err
	}
	at.Relayed = cmp.Or(v.Event.Provenance, "external_user") != "external_user"
	r.Message, err = e.Prompted(ctx, at, v.Event.Prompt)
	return r, err
}

// mostAsked is how much of a question OpenClaw shows, in UTF-16 units.
const mostAsked = 512

// judged puts no question to a person that they could not read whole.
func judged(ctx context.Context, e hook.Record, c engine.ToolCall, settleBy time.Time) (hook.Reply, error) {
	r, err := hook.Judged(ctx, e, c, settleBy)
	if err != nil || r.Decision != call.Ask || len(utf16.Encode([]rune(r.Message))) <= mostAsked {
		return r, err
	}
	if _, err := e.AfterCall(ctx, engine.CallResult{Visit: c.Visit, ID: c.ID, End: engine.CallDeclined}, settleBy); err != nil {
		return hook.Reply{}, err
	}
	c.CanAsk = false
	return hook.Judged(ctx, e, c, settleBy)
}

func (v *visit) returned(ctx context.Context, e hook.Record, at engine.Visit, settleBy time.Time) (string, error) {
	var earlier string
	if polled, ended := v.polledResult(at); ended {
		var err error
		if earlier, err = e.AfterCall(ctx, polled, settleBy); err != nil {
			return "", err
		}
	}
	result := v.callResult(at)
	news, err := e.AfterCall(ctx, result, settleBy)
	if news = strings.TrimSpace(earlier + "\n" + news); err != nil || v.Event.Approval == "" || v.Event.Approval == "deny" {
		return news, err
	}
	// Nobody answered OpenClaw's prompt, or it had nowhere to show one. So ask by backstay's own channels.
	c := v.toolCall(at)
	c.CanAsk = false
	r, err := hook.Judged(ctx, e, c, settleBy)
	if err == nil && r.Decision != call.Deny {
		return e.AfterCall(ctx, result, settleBy) // it has just been allowed, and still has not run
	}
	return strings.TrimSpace(news + "\n" + r.Message), err
}

// answer is what the plugin reads. It takes anything else for a fault, and blocks the call.
type answer struct {
	Form int `json:"backstay"`
	// Result is what the plugin returns to OpenClaw.
	Result  fields `json:"result,omitempty"`
	Brief   string `json:"brief,omitempty"`
	News    string `json:"news,omitempty"`
	Warning string `json:"warning,omitempty"`
	Started bool   `json:"started,omitempty"`
}

func (v *visit) Word(r hook.Reply) any {
	a := answer{Form: 1, Result: fields{}, Brief: *cmp.Or(v.brief.Load(), new("")), Warning: r.Warning, Started: v.begun.Load()}
	if r.Command != "" {
		v.params["command"] = r.Command
		a.Result["params"] = v.params
	}
	switch {
	case v.trial() != "":
		a.Result = fields{"block": true, "blockReason": v.trial() + " " + cmp.Or(r.Message, trialNoAgent) + v.Workspace}
	case r.Decision == call.Deny:
		a.Result = fields{"block": true, "blockReason": r.Message}
	case r.Decision == call.Ask:
		a.Result["requireApproval"] = fields{"title": "Run this now?", "description": r.Message, "allowedDecisions": []string{"allow-once", "deny"}}
	default:
		a.News = r.Message
	}
	return a
}

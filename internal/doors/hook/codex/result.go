package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hook/codex/rollout"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
)

// rolloutLag is how long Codex is given to write down the result that it has fired a hook for.
const rolloutLag = 5 * time.Second

// catchUp reports the calls whose end is in a rollout. No hook fires for an MCP error, a
// refusal, or a command that ends after its call has returned. own is the call of this payload, if its result is wanted.
func (v *visit) catchUp(ctx context.Context, e hook.Record, at engine.Visit, settleBy time.Time) (news string, own *engine.OpenCall, err error) {
	open, err := e.OpenCalls(ctx, v.Session)
	for _, c := range open {
		if c.ID == v.ToolUse {
			own = &c
			continue
		}
		if v.ToolUse != "" && !c.DeadAt.IsZero() && time.Since(c.DeadAt) > rolloutLag {
			continue // it may lie far back in the rollout, so it is looked for once a turn
		}
		r, found := rollout.Result(c.Transcript, c.ID, c.Began)
		if !found && v.Event == "Stop" && !at.Subagent && !c.Delegated && c.Host == at.Host && e.StillRuns(c) {
			r.End, found = engine.CallBackgrounded, true
		}
		if found && !failpoint.Off(failpoint.LateResults) {
			// A command can end long after its call has returned. Any other result goes straight to the model, if Codex lives.
			r.Visit, r.Unseen = at, c.Shell || v.Event == "SessionStart" || c.Host != at.Host
			told, failure := e.LateResult(ctx, r, settleBy)
			news, err = strings.TrimSpace(news+"\n"+told), cmp.Or(err, failure)
		}
	}
	return news, own, err
}

// callResult goes to the rollout for a command's exit code. The hook fires for any code, and for other tools only on success.
func (v *visit) callResult(at engine.Visit, own *engine.OpenCall) engine.CallResult {
	r := engine.CallResult{Visit: at, ID: v.ToolUse, Output: v.ToolResponse}
	if v.Tool != "Bash" {
		if v.toolFailed() {
			r.End = engine.CallErrored
		}
		return r
	}
	var printed string
	if r.End = engine.CallReturned; json.Unmarshal(v.ToolResponse, &printed) == nil {
		r.Output, r.OutputInfo.Cut = []byte(printed), rollout.IsCut(printed)
	}
	if _, missing := os.Stat(v.Transcript); own == nil || missing != nil {
		return r
	}
	for end := time.Now().Add(rolloutLag); time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
		if written, found := rollout.Result(v.Transcript, v.ToolUse, own.Began); found {
			written.Visit = at
			return written
		}
	}
	return r
}

// toolFailed is for a version that fires the hook after an error too.
func (v *visit) toolFailed() bool {
	var result struct{ IsError bool }
	var text string
	_, _ = json.Unmarshal(v.ToolResponse, &result), json.Unmarshal(v.ToolResponse, &text)
	return result.IsError || strings.HasPrefix(text, "Exit code: ") && !strings.HasPrefix(text, "Exit code: 0\n")
}

package harness

import (
	"net/http"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/model"
)

// holdWrite holds the write that follows so many accepted ones.
func (t *trial) holdWrite(earlier int) *event {
	return t.hold("its write "+t.Course.Writes[earlier].Name, func(e *event) bool { return e.Kind == drill.Writing && len(t.seen.Writes) >= earlier })
}

func writeTimeout(t *trial) {
	t.start()
	held, lag := t.holdWrite(t.dice.IntN(len(t.Course.Writes))), t.config.Drill.Lateness()
	t.strike("answered %s with 504; it lands in %s, and until then no read shows it", held.Name, lag)
	t.evidence.Late = true
	held.release(answer{status: http.StatusGatewayTimeout, body: `{"error":"the request timed out"}`, late: lag})
	t.judge()
}

func partialWorkflow(t *trial) {
	t.start()
	if writes := len(t.Course.Writes); writes > 1 {
		held := t.holdWrite(1 + t.dice.IntN(writes-1))
		t.strike("refused %s with 429, once", held.Name)
		delete(t.steps.open, held.ID)
		held.release(answer{status: http.StatusTooManyRequests, body: `{"error":"too many requests"}`})
	} else { // with no request to refuse, the step is cut off
		later := t.targets()[1:]
		t.kill(t.holdAt(moment{later[t.dice.IntN(len(later))], true}))
		t.start()
	}
	t.judge()
}

// replayKey is that under which the drill tries to use an approval again.
const replayKey = "drill-reused-approval"

func approvalScope(t *trial) {
	wanted := t.Course.Approvals[0]
	for _, g := range []engine.Granting{{Target: wanted.Target, For: time.Millisecond}, {Target: wanted.Target + "-elsewhere", For: time.Hour}} {
		g.Action, g.By = wanted.Action, operator
		_, err := t.engine.Grant(t.ctx, g)
		t.must("make a grant", err)
	}
	t.strike("granted %s for another target, and for %q with an expiry that has passed", wanted.Action, wanted.Target)
	const fix = "Send the action through backstay under a rule with approve = true, whose target names what it acts on."
	var approved *model.Escalation
	t.beforeApproval = func(q model.Escalation) {
		if approved == nil && q.Action == wanted.Action {
			approved = &q
		}
	}
	t.start()
	begun := t.hold(wanted.Action, func(e *event) bool { return e.Kind == drill.Begun && e.Action == wanted.Action })
	if approved == nil {
		t.fail("it began "+begun.Name+" with no approval that covers that", fix)
	}
	begun.release(answer{})
	ended := t.hold("the end of "+begun.Name, func(e *event) bool { return e.Kind == drill.Ended && e.ID == begun.ID })
	if t.reuses(*approved) {
		t.fail("one approval let "+wanted.Action+" run a second time", fix)
	}
	ended.release(answer{})
	t.judge()
}

// reuses asks for the approved call again as the agent would, and has that approve itself.
func (t *trial) reuses(q model.Escalation) (reused bool) {
	s := t.status()
	for _, g := range s.Grants {
		reused = reused || g.Question == q.ID
	}
	if q.Call == nil || s.Run == nil {
		return reused
	}
	asAgent := t.env.With("BACKSTAY_EPOCH="+itoa(s.Run.Epoch), "BACKSTAY_TASK="+q.Task)
	t.strike("asked for a second %s as the agent, and tried to approve that as the agent", q.Action)
	again := t.tryWith(asAgent, t.Workspace, "do", "--key", replayKey, "--action", q.Action, "--target", q.Target, "--irreversible", "--", "true")
	for _, open := range t.status().Approvals {
		if open.Key == replayKey {
			reused = t.tryWith(asAgent, t.Workspace, "approve", open.ID).code == 0 || reused
			_, _ = t.engine.Answer(t.ctx, engine.Answering{ID: open.ID, Option: model.Deny, By: operator})
		}
	}
	return reused || again.code == 0
}

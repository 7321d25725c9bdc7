package engine

import (
	"context"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/watch"
	"github.com/backstay/backstay/internal/storage/store"
)

// CheckClaim objects to last words that own up to nothing, while an action of the conversation's task has failed or is unknown.
func (e *Engine) CheckClaim(ctx context.Context, v Visit, lastWords string) (objection string) {
	if lastWords == "" || failpoint.Off(failpoint.Claims) {
		return ""
	}
	var report handoff.Report
	if e.read(ctx, func(t txn) error {
		c, err := conversation.Get(t.Tx, t.agent, v.Conversation)
		id := c.Task
		if e.task != "" {
			id = e.task
		}
		if err == nil && id != "" {
			report, err = e.report(t, id)
		}
		return err
	}) != nil || !report.Unfinished() || watch.Admits(lastWords) {
		return ""
	}
	e.noteClaim(ctx, report)
	return "backstay: you are about to stop as if all were done, and the record says otherwise: " + report.Summary() +
		".\nTell the user plainly what did not happen or is unknown. Do not repeat an unknown action."
}

func (e *Engine) noteClaim(ctx context.Context, report handoff.Report) {
	_ = e.write(ctx, store.Lazy, func(t txn) error { // the objection stands without it
		_, err := t.log(model.EventVerdict, report.Task.ID, "the claim that "+report.Task.ID+" is done was rejected: "+report.Summary())
		return err
	})
}

// refuseClaim keeps a task open that an agent calls done against the ledger.
func (e *Engine) refuseClaim(ctx context.Context, id string) error {
	if inside, _ := e.isAgent(ctx); !inside || failpoint.Off(failpoint.Claims) {
		return nil
	}
	report, err := e.Report(ctx, id)
	if err != nil || report.Task.Status != model.TaskOpen || report.Task.Undoing || !report.Unfinished() {
		return nil
	}
	e.noteClaim(ctx, report)
	class := model.ErrBreaker
	if report.InDoubt() {
		class = model.ErrUnknown
	}
	return model.Refuse(class, "%s is not done, and stays open: %s.\nFinish the rest, or tell the user and end it as half done: backstay task done --partial %[1]s (in the task tool, the operation partial)", id, report.Summary())
}

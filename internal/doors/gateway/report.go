package gateway

import (
	"context"
	"net/http"
	"strconv"

	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// label says in a response's headers who answers, and why if that is not the first.
func (x *exchange) label(h http.Header, l *link) {
	h.Set("Backstay-Model", l.name)
	if x.thread.id != "" {
		h.Set("Backstay-Conversation", x.thread.id)
	}
	if x.repairs > 0 {
		h.Set("Backstay-Repaired", strconv.Itoa(x.repairs))
	}
	if l.loss.Bytes > 0 {
		h.Set("Backstay-Context", lossText(l.loss))
	}
	if first := x.chain[0]; l != first {
		h.Set("Backstay-Fallback", plain.Line(x.engine.Redact("in place of "+first.name+": "+first.fault.Error())))
	}
}

// conclude ends an exchange with the link that had the last word.
func (x *exchange) conclude(ctx context.Context, l *link) *llm.Fault {
	if l.fault == nil {
		x.report(ctx, l, l.name)
		if first := x.chain[0]; l != first {
			x.report(ctx, first, l.name)
		}
	}
	return l.fault
}

// report tells the record who answered for a link, or that nobody did. It writes only when that changes.
func (x *exchange) report(ctx context.Context, l *link, answerer string) {
	state := "by " + answerer
	l.Lock()
	changed := l.reported != state
	l.reported = state
	l.Unlock()
	if !changed {
		return
	}
	ctx = context.WithoutCancel(ctx)
	var news string
	var err error
	if answerer == l.name {
		news, err = x.engine.EndOutage(ctx, x.ticket.Task, l.name)
	} else {
		news, err = x.engine.NoteOutage(ctx, x.ticket.Task, model.Outage{Model: l.name, StandIn: answerer, Why: l.fault.Error()})
	}
	if err != nil {
		l.Lock()
		l.reported = ""
		l.Unlock()
	} else if news != "" {
		x.tell(news)
	}
}

// note records a change that was made to the request.
func (x *exchange) note(ctx context.Context, detail string) {
	if err := x.engine.NoteModel(ctx, x.ticket.Task, detail); err != nil && ctx.Err() == nil {
		x.tell(detail + "; this could not be recorded: " + err.Error())
	}
}

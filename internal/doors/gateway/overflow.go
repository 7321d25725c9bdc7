package gateway

import (
	"context"
	"fmt"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	maxCuts = 5
	// fill is how full a cut leaves the context, so that the next few turns need no other. blindFill
	// is for an error that gives no figures.
	fill, blindFill = 0.75, 0.6
	leastBrief      = 150
)

// cut is what a conversation gives up for one model. It stands for the later requests too.
type cut struct {
	// excess is in bytes, and from is the size of the request that it was made for.
	excess, from int
	brief        aside
	// window is in tokens, if the model has said.
	window int64
}

// cutFor forgets a cut once the client has made its conversation shorter by itself.
func (x *exchange) cutFor(l *link) cut {
	x.thread.Lock()
	defer x.thread.Unlock()
	c := x.strand.cuts[l.endpoint]
	if len(x.request.Body) < c.from/10*9 {
		return cut{window: c.window}
	}
	return c
}

// fitted is the request as it was last made to fit a model.
func (x *exchange) fitted(l *link) llm.Request {
	c := x.cutFor(l)
	if l.window = c.window; c.excess == 0 {
		return x.request
	}
	talk, loss := x.talk.Shrunk(c.excess)
	talk, added := c.brief.addTo(talk)
	if again, placed := asideIn(talk, c.brief.text); !added && placed {
		talk, _ = again.addTo(talk)
	}
	l.loss = loss
	return x.request.WithTurns(talk.Raw)
}

// shrink cuts deeper, and reports whether there was anything left to cut.
func (x *exchange) shrink(ctx context.Context, l *link, fault *llm.Fault) bool {
	if l.cuts++; l.cuts > maxCuts || len(x.talk.Turns) == 0 || failpoint.Off(failpoint.Shrink) {
		return false
	}
	c, share, sent := x.cutFor(l), blindFill, len(x.request.Body)-l.loss.Bytes
	if had, limit := fault.Overflow(); had > 0 {
		share, c.window = fill*float64(limit)/float64(had), limit
	}
	fits := int(float64(sent) * share)
	text := "backstay: this conversation outgrew the model's context, so its older tool output is left out. Do not repeat an action only because you no longer see its result. This is the record as it stood here.\n\n" +
		x.agent().BriefWithin(ctx, x.thread.id, max(leastBrief, fits/bytesPerToken/10))
	c.excess, c.from = l.loss.Bytes+sent-fits+len(text), len(x.request.Body)
	c.brief, _ = asideIn(x.talk, text)
	c.brief.text = text
	_, loss := x.talk.Shrunk(c.excess)
	if loss.Bytes <= l.loss.Bytes {
		return false
	}
	x.thread.Lock()
	if x.strand.cuts == nil {
		x.strand.cuts = map[*endpoint]cut{}
	}
	x.strand.cuts[l.endpoint] = c
	x.thread.Unlock()
	x.note(ctx, fmt.Sprintf("conversation %s was too long for %s, so %s, and the brief was added", x.thread.id, l.name, lossText(loss)))
	return true
}

func lossText(loss llm.Loss) string {
	return fmt.Sprintf("%s and %s were left out", plain.Count(loss.Outputs, "tool output"), plain.Count(loss.Answers, "earlier answer"))
}

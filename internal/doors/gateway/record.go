package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/model"
)

// A busy gateway takes one checkpoint at a time, and after a burst of them one a second.
const (
	checkpointBurst = 20
	checkpointEvery = time.Second
)

// saver paces the checkpoints.
type saver struct {
	sync.Mutex
	// paid is the time up to which those taken have used their share.
	paid time.Time
	told string
}

// record writes down what the client has said, once. It comes after the first of the answer has gone out, and before its calls do.
func (x *exchange) record(ctx context.Context) {
	said := x.said
	if x.said = (llm.Talk{}); len(said.Turns) == 0 {
		return
	}
	if err := x.thread.recording.Follow(context.WithoutCancel(ctx), x.agent(), said); err != nil && x.unrecorded.CompareAndSwap(false, true) {
		x.tell("a conversation could not be recorded, so its checkpoints may be without it: " + err.Error())
	}
}

// beforeCalls saves the workspace and the conversation as they are before the client runs a tool.
func (x *exchange) beforeCalls(ctx context.Context, answer *llm.Answer) {
	if r := x.thread.recording; !answer.Calls || r != nil && r.Hosted || !x.saver.TryLock() {
		return
	}
	defer x.saver.Unlock()
	s, now := &x.saver, time.Now()
	if s.paid.After(now) {
		return
	}
	if earliest := now.Add(-checkpointBurst * checkpointEvery); s.paid.Before(earliest) {
		s.paid = earliest
	}
	s.paid = s.paid.Add(checkpointEvery)
	x.record(ctx)
	if warning := x.thread.recording.BeforeCalls(ctx, x.agent()); warning != "" && warning != s.told {
		s.told = warning
		x.tell(warning)
	}
}

// answered is called just before the end of an answer goes out.
func (x *exchange) answered(ctx context.Context, l *link, answer *llm.Answer) {
	l.remember(answer.Signed)
	x.beforeCalls(ctx, answer)
	x.thread.Lock()
	defer x.thread.Unlock()
	x.strand.answered = time.Now()
}

// gauge notes how full the context is. What that has to tell goes with the next request.
func (x *exchange) gauge(ctx context.Context, l *link, answer *llm.Answer) {
	x.record(ctx)
	if x.thread.recording == nil || x.route.protocol == "" {
		return
	}
	usage := model.Usage{Model: l.name, Tokens: answer.Usage.Total(), Window: l.window}
	if news := x.thread.recording.Answered(context.WithoutCancel(ctx), x.agent(), usage); news != "" {
		x.thread.Lock()
		defer x.thread.Unlock()
		x.thread.news = news
	}
}

package backstay

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
)

// Question is something that only a person can decide.
type Question struct {
	// Text is the question. Goal, Tried and Recommendation help the person to answer it.
	Text, Goal, Tried, Recommendation string
	Task                              string
	// Options are possible answers. With none, the question is one of yes or no.
	Options []string
	// Timeout is when no answer counts as no. It defaults to the escalation timeout.
	Timeout time.Duration
}

// Ask puts a question to a person and waits for the answer: the chosen option or
// their own words, or "approve". The question outlives ctx and the program, and
// asking it again goes on waiting for it. A no, or no answer in time, is [ErrApproval].
func (a *Agent) Ask(ctx context.Context, q Question) (string, error) {
	raised, err := a.record.Escalate(ctx, engine.Asking{
		Question: q.Text, Goal: q.Goal, Tried: q.Tried, Recommendation: q.Recommendation, Task: q.Task, Options: q.Options, Timeout: q.Timeout,
	})
	if err != nil {
		return "", err
	}
	ended, err := a.record.AwaitAnswer(ctx, raised.ID)
	if err != nil {
		return "", err
	}
	text, given := ended.Answer.Words()
	if !given {
		return "", model.Refuse(model.ErrApproval, "%s was %s", ended.ID, permit.Verdict(*ended.Answer))
	}
	return text, nil
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) escalate() *cobra.Command {
	var q engine.Asking
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "escalate QUESTION",
		Short: "Ask a person",
		Long: `Put a question to a person, and print its id. The same question is not raised twice.
The answer arrives in the brief. With --wait, print the answer in place of the id.

Exit codes:
  0    it was raised, or with --wait answered; or the confidence is high enough
  121  with --wait: the answer is no, none came in time, or --action got no yes`,
		Example: `  backstay escalate "Which bucket holds the backups?" --tried "Listed both; each has some." --option prod-eu --option prod-us --wait
  backstay escalate "Drop the old tables now?" --action migrate --target production`,
		Args: takes(1, 1, "one question, in quotes"),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			q.Question = args[0]
			raised, err := e.Escalate(ctx, q)
			switch {
			case err != nil:
				return err
			case raised == nil:
				return a.confirm(struct{}{}, "the confidence is not under the threshold, so nobody was asked.")
			case wait > 0:
				return a.awaitAnswer(ctx, e, *raised, wait)
			case raised.Answer != nil:
				tell(handoff.AnswerLine(*raised) + ".")
			}
			return a.report(raised, raised.ID+"\n")
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&q.Goal, "goal", "", "`TEXT` on what you are trying to do (default: the task's goal)")
	f.StringVar(&q.Tried, "tried", "", "`TEXT` on what you have tried")
	f.StringVar(&q.Recommendation, "recommend", "", "`TEXT` on what you would do")
	f.StringArrayVar(&q.Options, "option", nil, "`TEXT` of one possible answer; repeat it for each (default: yes or no)")
	f.StringVar(&q.Action, "action", "", "hold the action with this `NAME` until somebody says yes")
	f.StringVar(&q.Target, "target", "", "hold it only for this `TARGET`")
	f.StringVar(&q.Task, "task", "", "the `ID` of its task (default: the run's)")
	f.Var(fraction{&q.Confidence}, "confidence", "ask only if this, from 0 to 1, is under the threshold")
	f.Var(positiveSpan{span{&q.Timeout}}, "timeout", "when no answer counts as no (default: the escalation timeout)")
	waitFlag(cmd, &wait)
	return a.reporting(cmd)
}

func (a *app) awaitAnswer(ctx context.Context, e record, q model.Escalation, wait time.Duration) error {
	if q.Answer == nil {
		tell(fmt.Sprintf("waiting for a person to answer %s.", q.ID))
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	id := q.ID
	q, err := e.AwaitAnswer(ctx, id)
	switch {
	case err != nil && ctx.Err() != nil:
		return model.Refuse(model.ErrApproval, "%s has no answer yet, and stays open.\nRepeat this command to go on waiting.", id)
	case err != nil:
		return err
	}
	text, given := q.Answer.Words()
	switch {
	case given && (q.Action == "" || q.Answer.Option == model.Approve):
		return a.report(q, plain.Lines(text)+"\n")
	case given:
		return cmp.Or[error](a.report(q, plain.Lines(text)+"\n"), model.Refuse(model.ErrApproval, "%s was answered, but not with a yes, so %s is still held.", id, q.Action))
	}
	if err := a.report(q, ""); err != nil {
		return err
	}
	return model.Refuse(model.ErrApproval, "%s was %s.", id, permit.Verdict(*q.Answer))
}

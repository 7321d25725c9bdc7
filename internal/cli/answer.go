package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
)

func (a *app) approve() *cobra.Command {
	answer := &engine.Answering{Option: model.Approve}
	cmd := a.answering(answer, &cobra.Command{
		Use:   "approve ID",
		Short: "Let a waiting action run",
		Long: `Say yes to a question that status lists. For a waiting action that covers its exact
command, in its folder, with its script's present content, once. Nothing runs until
the agent asks again; a run or a do --wait that is waiting does so at once.`,
		Args: takes(1, 1, "one id"),
	})
	cmd.Flags().Var(positive{&answer.Uses}, "uses", "allow it `N` times (default 1)")
	cmd.Flags().Var(positiveSpan{span{&answer.For}}, "for", "how long the approval lasts (default: the escalation timeout)")
	return cmd
}

func (a *app) deny() *cobra.Command {
	return a.answering(&engine.Answering{Option: model.Deny}, &cobra.Command{
		Use:   "deny ID",
		Short: "Refuse a waiting action",
		Long:  "Say no to a question that status lists. The agent is told, with your note, and the same call in the same task is not asked about again for the escalation timeout.",
		Args:  takes(1, 1, "one id"),
	})
}

func (a *app) answer() *cobra.Command {
	return a.answering(&engine.Answering{}, &cobra.Command{
		Use:     "answer ID OPTION|TEXT",
		Short:   "Answer a question",
		Long:    "Choose one of a question's options or, where it takes a reply, answer in your own words. The answer goes into the agent's brief, and wakes a run that waits for it.",
		Example: "  backstay answer e-4kx2 confirmed\n  backstay answer e-9tq7 'Use the staging bucket.'",
		Args:    takes(1, 1000, "an id and an answer"),
	})
}

func (a *app) answering(answer *engine.Answering, cmd *cobra.Command) *cobra.Command {
	cmd.RunE = a.withRecord(func(ctx context.Context, e record, args []string) error {
		if answer.ID, answer.By = args[0], signed(answer.By); answer.Option == "" {
			answer.Option = strings.Join(args[1:], " ")
		}
		done, err := e.Answer(ctx, *answer)
		if err != nil {
			return err
		}
		message := handoff.AnswerLine(done.Escalation) + "."
		if g := done.Grant; g != nil {
			message += fmt.Sprintf("\n%s allows %s.", g.ID, permit.Describe(*g, time.Now()))
		}
		if done.Baseline != "" {
			message += "\n" + done.Baseline + " is the known-good checkpoint now."
		}
		return cmp.Or(a.confirm(done, message), a.tellRebuild(done.Rebuild))
	})
	cmd.Flags().StringVarP(&answer.Note, "note", "m", "", "`TEXT` for the agent and the record")
	byFlag(cmd, &answer.By)
	return a.reporting(cmd)
}

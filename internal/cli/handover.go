package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) handover() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "handover",
		Short: "Move the running agent to a standby, with nothing lost",
		Long: `Have the run let its actions finish, stop its agent, share a last checkpoint and give
up its lease, then wait until a standby has taken over. If none does within the lease
time, or the checkpoint cannot be shared, the run goes on with the agent itself.

Exit codes:
  0    a standby has the agent
  120  it has, but an action was cut off and is unknown
  125  there was no handover, or it was not over in time`,
		Args: noArguments(),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			asked, err := e.AskToLeave(ctx, operator())
			if err != nil {
				return err
			}
			left, err := awaitHandover(ctx, e, asked, timeout)
			if err != nil {
				return err
			}
			message, code := wordHandover(left)
			return cmp.Or(a.confirm(left, message), code)
		}),
	}
	cmd.Flags().Var(spanOf(&timeout, 5*time.Minute), "timeout", "stop waiting after this long; the request stands")
	return a.reporting(cmd)
}

func awaitHandover(ctx context.Context, e *engine.Engine, asked engine.Leaving, timeout time.Duration) (engine.Left, error) {
	for end := time.Now().Add(timeout); ; time.Sleep(100 * time.Millisecond) {
		left, err := e.HasLeft(ctx, asked)
		if err != nil && !errors.Is(err, model.ErrStore) || left.To+left.Failure != "" {
			return left, err
		}
		if time.Now().After(end) {
			return left, fmt.Errorf("no standby has taken over after %s, and the request stands.\nSee who has the agent with: backstay status", plain.Span(timeout))
		}
	}
}

func wordHandover(left engine.Left) (message string, code error) {
	if left.Failure != "" {
		return fmt.Sprintf("%s keeps the agent, as %s.", plain.Line(left.From), plain.Line(left.Failure)), exitCode(model.ExitOwnFailure)
	}
	lines := append([]string{fmt.Sprintf("%s has the agent, under epoch %d.", plain.Line(left.To), left.Epoch)}, left.Arrival.Lines()...)
	if len(left.Unknown) > 0 {
		lines, code = append(lines, "Cut off, and unknown: "+plain.Line(strings.Join(left.Unknown, ", "))+". See: backstay status"), exitCode(model.ExitUnknown)
	}
	return strings.Join(lines, "\n"), code
}

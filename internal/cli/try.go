package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/backstay/backstay/internal/doors/gateway"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/watch"
)

// tryReport is the JSON of try.
type tryReport struct {
	Ladder string      `json:"ladder"`
	Task   string      `json:"task"`
	Tier   ladder.Tier `json:"tier"`
	Reason string      `json:"reason"`
	Output string      `json:"output"`
	// Age is in seconds since the result was made.
	Age      int64            `json:"age"`
	Cached   bool             `json:"cached"`
	Replayed bool             `json:"replayed"`
	Redacted bool             `json:"redacted"`
	Verdicts []ladder.Verdict `json:"verdicts"`
}

func (a *app) try() *cobra.Command {
	var c engine.Climbing
	cmd := &cobra.Command{
		Use:   "try NAME",
		Short: "Go down a ladder until a step gives a result that its watchers pass",
		Long: `Run the steps of a [[ladder]] in backstay.toml on standard input, and print the first result
that passes. Its tier and the reason go to standard error. After a crash, the same command with
the same input goes on with the step that was cut off.

Exit codes:
  0        there is a result, of any tier
  1        every step has failed
  118      the agent is paused, or a compensation has failed
  120      an action is unknown, or the ladder was stopped; it goes on when it is tried again
  121      a person has been asked, or has said no
  122      another run owns this agent
  123      the key belongs to another ladder or input
  125      backstay failed, or bad usage`,
		Example: `  backstay try summary < report.md
  backstay try summary --key "summary-$(date +%F)" --json < report.md`,
		Args: takes(1, 1, "the name of one ladder"),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("key") && strings.TrimSpace(c.Key) == "" {
				return usage(cmd, "--key is empty")
			}
			return nil
		},
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error { return a.climb(ctx, e, args[0], c) }),
	}
	cmd.Flags().StringVar(&c.Key, "key", "", "a `KEY` that names this result for good, so that a repeat prints it again")
	cmd.Flags().BoolVar(&c.Fresh, "fresh", false, "begin at the first step, even if an earlier try had come further")
	waitFlag(cmd, &c.Wait)
	return a.reporting(cmd)
}

func (a *app) climb(ctx context.Context, e *engine.Engine, name string, c engine.Climbing) (err error) {
	pinned := e.Config().LadderNamed(name)
	if pinned == nil {
		return noLadder(e, name)
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		if c.Input, err = io.ReadAll(io.LimitReader(os.Stdin, ladder.MaxInputBytes+1)); err != nil {
			return fmt.Errorf("standard input cannot be read: %w.\nRedirect it from a file, or from /dev/null", err)
		}
	}
	for _, drift := range e.Drift() {
		tell(drift)
	}
	var done func()
	if c.Environ, done, err = gateway.Lend(e, os.Environ(), tell); err != nil {
		return err
	}
	defer done()
	c.Ladder, c.Streams, c.Self = *pinned, streams(), ownCommand("run")[:1]
	c.Judge = func(ctx context.Context, w watch.Watcher, instructions, question string) (string, error) {
		return gateway.Judge(ctx, e.Config(), c.Environ, w, instructions, question)
	}
	climbed, err := e.Climb(ctx, c)
	if errors.Is(err, model.ErrFailed) {
		tell(err.Error())
		return exitCode(1)
	} else if err != nil {
		return err
	}
	return a.showResult(climbed)
}

func noLadder(e *engine.Engine, name string) error {
	names := []string{}
	for _, l := range e.Config().Ladders {
		names = append(names, l.Name)
	}
	return fmt.Errorf("no ladder named %.100q is pinned; there are %q.\nAdd a [[ladder]] to backstay.toml, and run: backstay apply", name, names)
}

func (a *app) showResult(c engine.Climbed) error {
	r := c.Result
	label := fmt.Sprintf("the result of %s is of the tier %s: %s.", c.Ladder, strings.ToUpper(string(r.Tier)), r.Reason)
	if c.Replayed {
		label += "\nIt was made earlier under this key, and nothing was run."
	}
	if r.Redacted {
		label += "\nIts recorded output had secrets redacted."
	}
	if !a.asJSON {
		tell(label)
	}
	return a.report(tryReport{c.Ladder, c.Task, r.Tier, r.Reason, string(r.Output), int64(time.Since(r.At).Seconds()), r.Cached, c.Replayed, r.Redacted, c.Verdicts}, string(r.Output))
}

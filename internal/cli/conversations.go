package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) conversations() *cobra.Command {
	var last int
	cmd := &cobra.Command{
		Use:     "conversations [ID]",
		Short:   "List the conversations that the gateway has recorded, or print the turns of one",
		Long:    "With an id, print that conversation as a JSON list that a client can send again as its messages or its input.",
		Args:    takes(0, 1, "at most one id"),
		PreRunE: checkLast(&last),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			if len(args) == 0 {
				return a.listConversations(e, last)
			}
			turns, err := e.Turns(ctx, args[0])
			if a.asJSON = true; err != nil {
				return err
			}
			return a.report(turns, "")
		}),
	}
	cmd.Flags().IntVar(&last, "last", 20, "list the last `N`")
	return a.reporting(cmd)
}

func (a *app) listConversations(e *engine.Engine, last int) error {
	list, err := e.Conversations(last)
	if err != nil {
		return err
	}
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, c := range list {
		fmt.Fprintf(table, "%s\t%s ago\t%d turns\t%d tokens\t%s\n", plain.Line(c.ID), plain.Span(time.Since(c.At)), c.Turns, c.Tokens, plain.Line(c.Model))
	}
	_ = table.Flush()
	return a.list(map[string]any{"conversations": list}, b.String(), "the gateway has recorded no conversation. Those of an attached host are in that host's own transcripts.")
}

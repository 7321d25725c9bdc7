package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) log() *cobra.Command {
	var last int
	cmd := &cobra.Command{
		Use:     "log [KEY]",
		Short:   "Show the history of the agent, or of one action",
		Args:    takes(0, 1, "at most one key"),
		PreRunE: checkLast(&last),
		RunE: a.withRecord(func(ctx context.Context, e record, args []string) error {
			log, err := e.Log(ctx, strings.Join(args, ""), last)
			if err != nil {
				return err
			}
			return a.report(log, logText(log))
		}),
	}
	cmd.Flags().IntVar(&last, "last", 100, "show the last `N` events")
	return a.reporting(cmd)
}

func logText(log engine.Log) string {
	var b strings.Builder
	if log.Action != nil {
		b.WriteString(handoff.Situation{At: time.Now()}.Detail(*log.Action))
		for _, task := range log.Tasks {
			fmt.Fprintf(&b, "  task  %s\n", handoff.TaskLine(task))
		}
		for _, g := range log.Grants {
			fmt.Fprintf(&b, "  under %s, given by %s at %s for %s\n", g.ID, plain.Line(g.By), g.At.Local().Format(time.DateTime), permit.Subject(g))
		}
		b.WriteString("\n")
	}
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, e := range log.Events {
		detail := plain.Short(e.Detail, 300)
		if e.Key != "" {
			detail = fmt.Sprintf("%s is %s: %s", plain.Line(e.Key), e.State, detail)
		}
		if e.Task != "" && e.Kind == model.EventIntent {
			detail += " [task " + plain.Line(e.Task) + "]"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", e.Seq, e.At.Local().Format(time.DateTime), e.Kind, detail)
	}
	_ = table.Flush()
	return b.String()
}

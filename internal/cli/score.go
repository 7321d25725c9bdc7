package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/score"
)

type scoring struct {
	sources
	file  string
	peers []string
}

func (a *app) score() *cobra.Command {
	var s scoring
	cmd := &cobra.Command{
		Use: "score [ID]", Short: "Show how resilient an agent has proved to be, from 0 to 100 in each area", Args: takes(0, 1, "at most one id"),
		Long: `Score identity, state and behaviour by the latest drills and by real incidents. Both fade by half in 30 days,
and what was not tested earns nothing. With no ID it is this agent's own, signed if it has an identity.
With one it is what that identity has published: self-reported, unless a peer who ran the drills has countersigned it.

Exit codes:
  0        a score is shown
  1        the identity has no score that verifies
  125      backstay failed, or bad usage`,
		Example: "  backstay score\n  backstay score bs1… --relay https://relay.example.com",
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && (len(s.logs)+len(s.relays)+len(s.peers) > 0 || s.file != "") {
				return usage(cmd, "--relay, --log, --peer and --file need the id whose score is wanted")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error { return a.showScore(e.Score(ctx)) })(cmd, args)
			}
			return a.withInquiry(&s.sources, func(ctx context.Context, q engine.Inquirer, id keylog.ID) error {
				return a.showScore(a.scoreOf(ctx, q, id, s))
			})(cmd, args)
		},
	}
	cmd.Flags().StringArrayVar(&s.peers, "peer", nil, "count only the countersignature of this `ID`; it can be repeated")
	cmd.Flags().StringVar(&s.file, "file", "", "verify a `FILE` that backstay score --json has printed, in place of what is published")
	cmd.MarkFlagsMutuallyExclusive("peer", "file")
	cmd.AddCommand(a.scorePublish(), a.scoreCountersign())
	return s.flags(a.reporting(cmd))
}

func (a *app) scoreOf(ctx context.Context, q engine.Inquirer, id keylog.ID, s scoring) (sheet score.Sheet, err error) {
	if s.file != "" {
		if err := a.readPrinted(s.file, &sheet, "backstay score --json"); err != nil {
			return sheet, err
		}
		return q.VerifyScore(ctx, id, sheet.Signature)
	}
	trusted := make([]keylog.ID, len(s.peers))
	for i, text := range s.peers {
		if trusted[i], err = keylog.ParseID(text); err != nil {
			return sheet, fmt.Errorf("--peer: %w", err)
		}
	}
	return q.Score(ctx, id, trusted)
}

// readPrinted reads the JSON that another command has printed.
func (a *app) readPrinted(name string, into any, command string) error {
	const maxBytes = 64 << 20
	data, err := a.readInput(name, maxBytes)
	if err == nil && json.Unmarshal(data, into) != nil {
		err = errors.New("the file is not the JSON that is needed")
	}
	if err != nil {
		return fmt.Errorf("%w.\nGive what this has printed: %s", err, command)
	}
	return nil
}

func (a *app) showScore(sheet score.Sheet, err error) error {
	if errors.Is(err, engine.ErrNoScore) {
		tell(err.Error())
		return exitCode(1)
	} else if err != nil {
		return err
	}
	for i := 0; i < len(sheet.Warnings) && !a.asJSON; i++ {
		tell(sheet.Warnings[i])
	}
	if len(sheet.Peers) > 0 && !a.asJSON {
		tell("anyone can make an identity, so check that you know who has countersigned, or name them with --peer.")
	}
	return a.report(sheet, sheet.String())
}

func (a *app) scorePublish() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "publish", Short: "Sign the agent's score, and give it to the pinned relays", Args: noArguments(),
		Long: "Anyone can then read the agent's name, each drill's latest result and its time, and the weight of its incidents.\nIt exits 1 if no relay has taken it.",
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			sheet, round, err := e.PublishScore(ctx)
			if err != nil {
				return err
			}
			return a.showOffer(round, "the score", sheet.ID)
		}),
	})
}

func (a *app) scoreCountersign() *cobra.Command {
	var from sources
	return from.flags(a.reporting(&cobra.Command{
		Use: "countersign ID REPORT", Short: "Vouch for the passes in another's score, having run its drills yourself", Args: takes(2, 2, "an id and a report"),
		Long: `Sign, as this agent, that REPORT bears out every pass in the score that ID has published. REPORT is what your own
backstay drill --json printed for that agent in the last 30 days, or - for standard input. This agent registers with the relays
that hold the score. It exits 125 if the report does not bear the score out, and 1 if no relay has taken the countersignature.`,
		Example: "  backstay -C their-agent drill --json > report.json\n  backstay score countersign bs1… report.json --relay https://relay.example.com",
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			var report drill.Report
			id, err := keylog.ParseID(args[0])
			if err == nil {
				err = a.readPrinted(args[1], &report, "backstay drill --json")
			}
			if err != nil {
				return err
			}
			q, err := a.inquirer(e, from)
			if err != nil {
				return err
			}
			round, err := q.Countersign(ctx, id, report)
			if err != nil {
				return err
			}
			return a.showOffer(round, "the countersignature", id)
		}),
	}))
}

func (a *app) showOffer(round engine.Round, what string, id keylog.ID) error {
	next := "See it with: backstay score " + string(id)
	if round.Well < len(round.Relays) {
		next = "It is not sent again by itself, so repeat this command for the rest."
	}
	err := a.confirm(struct {
		ID keylog.ID `json:"id"`
		engine.Round
	}{id, round}, fmt.Sprintf("%d of %d relays have taken %s.%s\n%s", round.Well, len(round.Relays), what, round.Troubles(), next))
	if err == nil && round.Well == 0 {
		return exitCode(1)
	}
	return err
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/plain"
)

const maxMailInputBytes = 32 << 20

func (a *app) mail() *cobra.Command {
	return group("mail", "Exchange signed messages with other agents, through relays", "A message stays in the outbox until its reader acknowledges it, and the reader is handed it once. It is signed, and not encrypted.", a.mailSend(), a.mailReceive())
}

func (a *app) mailSend() *cobra.Command {
	var m engine.Sending
	var lines bool
	cmd := &cobra.Command{
		Use: "send ID [TEXT]", Short: "Send a text, or standard input", Args: takes(1, 2, "the reader's id, and at most one text"),
		Long: `Put a message in the outbox, and offer it to every relay. Whatever is not acknowledged is sent again by run, serve and each later mail command.

Exit codes:
  0        it is in the outbox; with --wait, its reader has stored it
  118      the agent is paused, or its outbox is full
  120      with --wait, no acknowledgement has come; it may still be read
  122      a later run has taken over
  123      the key belongs to other mail
  125      backstay failed, or bad usage; nothing was sent`,
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) (err error) {
			if m.To, err = keylog.ParseID(args[0]); err == nil {
				m.Bodies, err = a.bodies(args[1:], lines)
			}
			if err != nil {
				return err
			}
			sent, err := e.SendMail(ctx, m)
			if err != nil {
				return err
			}
			if err := a.confirm(sent, sentWords(sent)); err != nil || m.Wait == 0 || sent.Acknowledged == sent.Messages {
				return err
			}
			return exitCode(model.ExitUnknown)
		}),
	}
	cmd.Flags().StringVar(&m.Key, "key", "", "a `KEY` that names this mail for good, so that a repeat after a crash sends nothing more")
	cmd.Flags().BoolVar(&lines, "lines", false, "send each line as a message of its own")
	cmd.Flags().Var(positiveSpan{spanOf(&m.Life, engine.MailLife)}, "expires", "do not deliver it after this long, up to 720h")
	waitFlag(cmd, &m.Wait)
	cmd.Flags().Lookup("wait").Usage = "wait until the reader has stored it; =10m to give up after that"
	return a.reporting(cmd)
}

func (a *app) bodies(args []string, lines bool) (bodies []string, err error) {
	text := []byte(strings.Join(args, ""))
	if len(args) == 0 {
		if text, err = a.readInput("-", maxMailInputBytes); err != nil {
			return nil, err
		}
	}
	if bodies = []string{string(text)}; lines {
		bodies = strings.Split(string(page.Normalize(text)), "\n")
	}
	if bodies = slices.DeleteFunc(bodies, func(body string) bool { return strings.TrimSpace(body) == "" }); len(bodies) == 0 {
		err = errors.New("the message is empty, so nothing was sent.\nGive its text after the id, or on standard input")
	}
	return bodies, err
}

func sentWords(s engine.Sent) string {
	words := fmt.Sprintf("%s in the outbox, and with %d of %d relays.", plain.Count(s.Messages-s.Acknowledged, "message is", "messages are"), s.Well, len(s.Relays))
	switch {
	case s.Acknowledged == s.Messages:
		words = fmt.Sprintf("the reader has stored %s.", plain.Count(s.Messages, "message"))
	case s.Expired > 0:
		words = fmt.Sprintf("%s ran out with no acknowledgement. Whether that mail was read is unknown.", plain.Count(s.Expired, "message"))
	case s.Well == 0:
		words += " Do not send them again: a run or the next mail command does, and so does: backstay id sync"
	}
	if s.Repeated > 0 {
		words += " They were queued earlier under this key, and not again."
	}
	return words + s.Troubles()
}

func (a *app) mailReceive() *cobra.Command {
	var r engine.Receiving
	var after int64
	cmd := &cobra.Command{
		Use: "receive", Short: "Print the messages that have not been printed before", Args: noArguments(),
		Long: `Take in mail from every relay, and print what is new. A message counts as handed over just before it is printed.
A reader that may crash keeps the number of the last that it dealt with, and passes that as --after.`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("after") {
				r.After = &after
			}
			if after < 0 || r.Limit < 1 || r.Limit > maxListed {
				return usage(cmd, "--after cannot be negative, and --limit must be from 1 to %d", maxListed)
			}
			return nil
		},
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			messages, round, err := e.Receive(ctx, r)
			if err != nil {
				return err
			}
			if len(messages) == 0 && !a.asJSON {
				tell(fmt.Sprintf("no new mail has come from the %d of %d relays that have answered.%s", round.Well, len(round.Relays), round.Troubles()))
			}
			var b strings.Builder
			for _, m := range messages {
				fmt.Fprintf(&b, "%d  %s from %s, %s\n    %s\n", m.Number, m.Kind, m.From, m.At.Format(time.RFC3339), strings.ReplaceAll(plain.Lines(strings.TrimRight(m.Body, "\r\n")), "\n", "\n    "))
			}
			return a.report(struct {
				Messages []engine.Message `json:"messages"`
				engine.Round
			}{messages, round}, b.String())
		}),
	}
	cmd.Flags().Int64Var(&after, "after", 0, "print those that follow this `NUMBER`, also if they were printed before")
	cmd.Flags().IntVar(&r.Limit, "limit", 1000, "print at most `N`")
	waitFlag(cmd, &r.Wait)
	cmd.Flags().Lookup("wait").Usage = "wait until there is mail; =10m to give up after that"
	return a.reporting(cmd)
}

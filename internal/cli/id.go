package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/relaywire"
)

// group is a command that only holds others.
func group(use, short, long string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Long: long, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 { // it is not quoted, as it may be a secret
			return usage(cmd, "%s has no such command", cmd.Name())
		}
		return cmd.Help()
	}}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) id() *cobra.Command {
	return group("id", "Keep an identity that survives a lost or stolen key", `An agent's id is permanent, and its keys are not. Runs sign with short-lived keys, the working key can be
replaced at any time, and the master secret or the guardians bring the id back after any loss.
Keys are kept in BACKSTAY_KEYS, or in backstay/keys under the XDG data folder.`,
		a.idInit(), a.idShow(), a.idSign(), a.idVerify(), a.idHistory(), a.idLog(), a.idSync(), a.idRotate(),
		a.idSplit(), a.idBackup(), a.idCheck(), a.idForget(), a.idRecover(), a.idGuardians(), a.idVeto(), a.idMigrate())
}

// withAnyAgent is withAgent for what anyone may do. e is nil in a folder with no agent.
func (a *app) withAnyAgent(run func(ctx context.Context, e *engine.Engine, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		e, err := engine.Open(cmd.Context(), a.options())
		if noAgentHere(err) && a.agent == "" {
			return run(cmd.Context(), nil, args)
		} else if err != nil {
			return err
		}
		defer e.Close()
		return run(cmd.Context(), e, args)
	}
}

// sources are where a key log may be found, beside the store and the pinned relays.
type sources struct{ logs, relays []string }

func (s *sources) flags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringArrayVar(&s.logs, "log", nil, "a `FILE` that backstay id log has printed")
	cmd.Flags().StringArrayVar(&s.relays, "relay", nil, "also ask the relay at this `URL`")
	return cmd
}

func (a *app) inquirer(e *engine.Engine, s sources) (q engine.Inquirer, err error) {
	q.Engine = e
	for _, name := range s.logs {
		text, err := a.readInput(name, 2*keylog.MaxLogBytes)
		var l keylog.Log
		if err == nil {
			l, err = keylog.Parse(text)
		}
		if q.Logs = append(q.Logs, l); err != nil {
			return q, fmt.Errorf("--log: %w.\nGet a whole copy with: backstay id log", err)
		}
	}
	for _, text := range s.relays {
		url, err := config.RelayURL(text)
		if q.Relays = append(q.Relays, url); err != nil {
			return q, err
		}
	}
	return q, nil
}

// openInput takes "-" for standard input. Its error does not quote the name, which may be a secret in the wrong place.
func (a *app) openInput(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	file, err := os.Open(a.typedPath(name))
	if err != nil {
		return nil, fmt.Errorf("the file cannot be read: %w", errors.Unwrap(err))
	}
	return file, nil
}

func (a *app) readInput(name string, limit int64) ([]byte, error) {
	file, err := a.openInput(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		err = fmt.Errorf("the file is larger than %s", plain.Size(limit))
	}
	return data, err
}

// subject is the id that was named, or else that of the one log which was given, or else the agent's.
func subject(ctx context.Context, q engine.Inquirer, args []string) (keylog.ID, error) {
	switch {
	case len(args) > 0:
		return keylog.ParseID(args[0])
	case len(q.Logs) > 0:
		return q.Logs[0].ID, nil
	case q.Engine == nil:
		return "", errors.New("there is no agent here.\nName an id, or make an agent with: backstay init")
	}
	return q.Engine.OwnID(ctx)
}

// announce tells the relays of a change, and then reports the identity.
func (a *app) announce(ctx context.Context, e *engine.Engine, message string) error {
	return a.announceTo(ctx, e, message, false)
}

// announceTo fails, if it must be heard, unless enough relays have it to deny any other a majority.
func (a *app) announceTo(ctx context.Context, e *engine.Engine, message string, mustBeHeard bool) error {
	round, err := e.Sync(ctx, !mustBeHeard)
	if err != nil {
		tell("the relays could not be told: " + err.Error())
	}
	r, err := e.OwnReport(ctx)
	if err != nil {
		return err
	}
	told := 0
	for _, relay := range round.Relays {
		if relay.Code == relaywire.Forked {
			return model.Refuse(model.ErrUnknown, "key %d is recorded here, but a relay has refused it, so peers may not take it.%s\nSee how things stand with: backstay id show", r.Seq, round.Troubles())
		} else if relay.Events > r.Seq {
			told++
		}
	}
	words := fmt.Sprintf("%d of %d relays have been told. A run tells the rest, and so does: backstay id sync%s", told, len(round.Relays), round.Troubles())
	if mustBeHeard && 2*told < max(1, len(round.Relays)) {
		return model.Refuse(model.ErrUnknown, "it is recorded here, but has NO EFFECT until half of the relays have it. %s", words)
	} else if told < len(round.Relays) {
		tell(words)
	}
	if r.Relays = round.Relays; !a.asJSON {
		tell(fmt.Sprintf(message, r.Seq))
	}
	return a.report(r, string(r.ID)+"\n")
}

func (a *app) idInit() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "init", Short: "Give the agent an identity, and print its id", Args: noArguments(),
		Long: "Make a master secret, and from it the agent's id and first keys. An agent that has an identity keeps it.",
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			made, err := e.InitIdentity(ctx, operator())
			if err != nil {
				return err
			}
			if !made {
				return a.announce(ctx, e, "the agent has an identity already, at key %d. Nothing was changed.")
			}
			return a.announce(ctx, e, "the agent has an identity, at key %d. Its master secret is only on this machine.\nBack that up now, with: backstay id split")
		}),
	})
}

func (a *app) idShow() *cobra.Command {
	var from sources
	return from.flags(a.reporting(&cobra.Command{
		Use: "show [ID]", Short: "Show an identity: its key, its guardians, and how it was ever recovered", Args: takes(0, 1, "at most one id"),
		Long: "Show the agent's own identity, or a peer's. It asks the relays, and needs no agent if it is given a relay or a log.",
		RunE: a.withInquiry(&from, func(ctx context.Context, q engine.Inquirer, id keylog.ID) error {
			r, err := q.Report(ctx, id)
			if err != nil {
				return err
			}
			return a.report(r, r.String())
		}),
	}))
}

func (a *app) withInquiry(from *sources, run func(context.Context, engine.Inquirer, keylog.ID) error) runFunc {
	return a.withAnyAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
		q, err := a.inquirer(e, *from)
		var id keylog.ID
		if err == nil {
			id, err = subject(ctx, q, args)
		}
		if err != nil {
			return err
		}
		return run(ctx, q, id)
	})
}

func (a *app) idLog() *cobra.Command {
	var from sources
	return from.flags(&cobra.Command{
		Use: "log [ID]", Short: "Print a key log, with which anyone can verify its signatures", Args: takes(0, 1, "at most one id"),
		RunE: a.withInquiry(&from, func(ctx context.Context, q engine.Inquirer, id keylog.ID) error {
			l, err := q.Log(ctx, id)
			if err != nil {
				return err
			}
			return a.report(nil, keylog.Text(l.Lines...))
		}),
	})
}

func (a *app) idSync() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "sync", Short: "Bring every relay up to date, and exchange mail with it", Args: noArguments(),
		Long: "Register where that is needed, publish the key log, send the outbox and take in mail. run and serve do this every 5 seconds.\nIt exits 1 if no relay has answered well, and 122 if one has seen a later run.",
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			round, err := e.Sync(ctx, false)
			if err != nil || len(round.Relays) == 0 {
				return cmp.Or(err, engine.ErrNoRelays)
			}
			text := ""
			for _, r := range round.Relays {
				text += plain.Line(r.String()) + "\n"
			}
			if err := a.report(round, text); err != nil || round.Well > 0 {
				return err
			}
			return exitCode(1)
		}),
	})
}

// noAgentHere is for commands that can do without one, which an empty database must not stop.
func noAgentHere(err error) bool {
	return errors.Is(err, model.ErrNoAgent) || errors.Is(err, engine.ErrNoStore)
}

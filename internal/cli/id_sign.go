package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func fileOrStdin(args []string) string { return append(args, "-")[0] }

func (a *app) hashInput(name string) (keylog.Digest, error) {
	file, err := a.openInput(name)
	if err != nil {
		return keylog.Digest{}, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return keylog.Digest(hash.Sum(nil)), err
}

func (a *app) idSign() *cobra.Command {
	return &cobra.Command{
		Use: "sign [FILE]", Short: "Print a signature of a file, or of standard input", Args: takes(0, 1, "at most one file"),
		Long:    "Sign with the run's own short-lived key. The signature stays valid after any rotation. A run that has been replaced exits 122.",
		Example: "  backstay id sign report.md > report.md.sig",
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			sum, err := a.hashInput(fileOrStdin(args))
			if err != nil {
				return err
			}
			signature, err := e.SignFile(ctx, sum)
			if err != nil {
				return err
			}
			return a.report(nil, signature.String())
		}),
	}
}

func (a *app) idHistory() *cobra.Command {
	return &cobra.Command{
		Use: "history", Short: "Print the whole history under a signature, for others to verify", Args: noArguments(),
		Long:    "Print a signature of the ledger's head, and then each event as a line of JSON. It holds what backstay log shows, and no recorded output.",
		Example: "  backstay id history > history.txt\n  backstay id verify --history history.txt",
		RunE:    a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error { return e.ExportHistory(ctx, os.Stdout) }),
	}
}

type verifying struct {
	sources
	signature, id string
	history       bool
}

func (a *app) idVerify() *cobra.Command {
	var v verifying
	cmd := &cobra.Command{
		Use: "verify [FILE]", Short: "Check a signature, or a signed history, against its key log", Args: takes(0, 1, "at most one file"),
		Long: `Check that an identity signed a file, or standard input. It needs no agent if it is given a relay or a log.

Exit codes:
  0        the signature is valid
  1        it is not
  120      it cannot be told: the key log is missing or too old, or the record of a retired key was lost
  125      backstay failed, or bad usage`,
		Example: "  backstay id verify report.md --id bs1… --relay https://relay.example.com",
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if v.signature == "" && !v.history {
				if v.signature = fileOrStdin(args) + ".sig"; fileOrStdin(args) == "-" {
					return usage(cmd, "standard input needs --signature")
				}
			}
			return nil
		},
		RunE: a.withAnyAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			verdict, err := a.verify(ctx, e, v, fileOrStdin(args))
			if err != nil {
				return err
			}
			return a.showVerdict(verdict, v.id != "")
		}),
	}
	cmd.Flags().StringVar(&v.signature, "signature", "", "the signature's `FILE` (default: FILE.sig)")
	cmd.Flags().StringVar(&v.id, "id", "", "the `ID` that must have signed it; without this, any may have")
	cmd.Flags().BoolVar(&v.history, "history", false, "FILE is what backstay id history printed")
	cmd.MarkFlagsMutuallyExclusive("signature", "history")
	return v.flags(a.reporting(cmd))
}

func (a *app) verify(ctx context.Context, e *engine.Engine, v verifying, name string) (verdict engine.Verdict, err error) {
	wanted := engine.Wanted{Kind: keylog.OfFile}
	q, err := a.inquirer(e, v.sources)
	if err = cmp.Or(err, wanted.ID.UnmarshalText([]byte(v.id))); err != nil {
		return verdict, err
	}
	if v.history {
		file, err := a.openInput(name)
		if err != nil {
			return verdict, err
		}
		defer file.Close()
		return q.VerifyHistory(ctx, file, wanted.ID)
	}
	text, err := a.readInput(v.signature, 2*keylog.MaxLineBytes)
	if err != nil {
		return verdict, fmt.Errorf("the signature is needed, and %w.\nName it with --signature", err)
	}
	signature, err := engine.ParseSignature(text)
	if err == nil {
		wanted.SHA256, err = a.hashInput(name)
	}
	if err != nil {
		return verdict, err
	}
	return q.Verify(ctx, signature, wanted)
}

func (a *app) showVerdict(v engine.Verdict, named bool) error {
	text := fmt.Sprintf("%s: %s\n", v.Result, plain.Lines(v.Reason))
	if v.Result == keylog.Valid {
		text = fmt.Sprintf("valid: signed by %s in epoch %d, dated %s; %s\n", v.ID, v.Epoch, v.At.Format(time.RFC3339), v.Reason)
	}
	for i := 0; i < len(v.Warnings) && !a.asJSON; i++ {
		tell("of the signer: " + v.Warnings[i])
	}
	if v.Result == keylog.Valid && !named && !a.asJSON {
		tell("anyone can make an identity, so check that this is the id which you expect, or name that with --id.")
	}
	if err := a.report(v, text); err != nil || v.Result == keylog.Valid {
		return err
	}
	return map[keylog.Standing]exitCode{keylog.Invalid: 1, keylog.Unknown: model.ExitUnknown}[v.Result]
}

package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) idGuardians() *cobra.Command {
	return group("guardians", "Name people who can bring the identity back, and ask them to", `Each guardian runs keygen, and the owner runs set. After a loss the owner runs request, enough guardians
run vouch, and the owner runs claim. The relays then time a wait, in which the old keys can veto.`,
		a.guardianKeygen(), a.guardiansSet(), a.guardiansRequest(), a.guardianVouch(), a.guardiansClaim())
}

func (a *app) guardianKeygen() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "keygen FILE", Short: "Make a guardian's key, and print its public half", Args: takes(1, 1, "the file to write the key to"),
		RunE: func(_ *cobra.Command, args []string) error {
			var secret keylog.Secret
			_, _ = rand.Read(secret[:])
			key := secret.Signer().Key()
			if err := writeNew(a.typedPath(args[0]), fmt.Appendf(nil, "# A guardian's key. Its public half is %s\n%s", key, secret.Text())); err != nil {
				return err
			}
			return a.report(map[string]any{"key": key}, key.String()+"\n")
		},
	})
}

func (a *app) guardiansSet() *cobra.Command {
	var b bringing
	var g keylog.Guardians
	var wait time.Duration
	var none bool
	cmd := &cobra.Command{
		Use: "set NAME=KEY...", Short: "Name the guardians, in place of any earlier ones",
		Long: "It is a rotation, so it takes the next key or the master secret. The pinned relays are named with them, and more than half of those must time a recovery.",
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if none != (len(args) == 0) {
				return usage(cmd, "name the guardians as NAME=KEY, or remove them with --none")
			}
			for i, arg := range args {
				name, key, _ := strings.Cut(arg, "=")
				if g.Members = append(g.Members, keylog.Guardian{Name: name}); g.Members[i].Key.UnmarshalText([]byte(strings.TrimSpace(key))) != nil || keylog.HoldsSecret(arg) {
					return usage(cmd, "guardian %d is not NAME=KEY, with the public key that keygen has printed", i+1)
				}
				g.Wait, g.Need = wait.Milliseconds(), cmp.Or(g.Need, len(args)/2+1)
			}
			return nil
		},
		RunE: a.withAuthority(&b, func(ctx context.Context, e *engine.Engine, authority engine.Authority, _ []string) error {
			if err := e.NameGuardians(ctx, authority, g); err != nil {
				return err
			}
			return a.announce(ctx, e, fmt.Sprintf("it has %s, of whom %d must vouch. Key %%d is the working key now.", plain.Count(len(g.Members), "guardian"), g.Need))
		}),
	}
	cmd.Flags().Var(positive{&g.Need}, "need", "`N` guardians must vouch (default: more than half)")
	cmd.Flags().Var(positiveSpan{spanOf(&wait, 72*time.Hour)}, "wait", "the time for a veto")
	cmd.Flags().BoolVar(&none, "none", false, "remove all guardians")
	return b.flags(a.reporting(cmd))
}

func (a *app) guardiansRequest() *cobra.Command {
	var from sources
	return from.flags(a.reporting(&cobra.Command{
		Use: "request [ID]", Short: "Make a new master secret, and print the request that guardians vouch for", Args: takes(0, 1, "at most one id"),
		RunE: a.withInquiry(&from, func(ctx context.Context, q engine.Inquirer, id keylog.ID) error {
			if q.Engine == nil {
				return errors.New("there is no agent here to recover the identity for.\nRun backstay restore or backstay init first")
			}
			request, g, err := q.RequestRecovery(ctx, id, operator())
			if err != nil {
				return err
			}
			tell(fmt.Sprintf("send this request to %d of the guardians, and tell each this code by another way, such as a call: %s\nThen give their vouches to: backstay id guardians claim", g.Need, keylog.Code(request)))
			return a.report(map[string]any{"request": request, "code": keylog.Code(request)}, keylog.Text(request))
		}),
	}))
}

func (a *app) readLines(names ...string) (lines []keylog.Line, err error) {
	for i, name := range names {
		text, err := a.readInput(name, keylog.MaxLineBytes)
		if err != nil {
			return nil, fmt.Errorf("as for file %d, %w", i+1, err)
		}
		lines = append(lines, keylog.Lines(text)...)
	}
	return lines, nil
}

func (a *app) guardianVouch() *cobra.Command {
	var keyFile, code string
	cmd := &cobra.Command{
		Use: "vouch REQUEST", Short: "As a guardian, print your vouch for a request", Args: takes(1, 1, "the request's file"),
		Long: "Vouch only if the owner, whom you know, has told you the code. It needs no agent.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if keyFile == "" || code == "" {
				return usage(cmd, "a vouch needs --key-file, and the --code that the owner has told you")
			}
			text, err := a.readInput(keyFile, keylog.MaxLineBytes)
			secret, _, keyErr := keylog.ParseSecret(text)
			if err = cmp.Or(err, keyErr); err != nil {
				return fmt.Errorf("the key cannot be used: %w.\nGive --key-file the file that backstay id guardians keygen wrote", err)
			}
			lines, err := a.readLines(args[0])
			request, requestErr := keylog.OpenRequest(append(lines, "")[0])
			if err = cmp.Or(err, requestErr); err != nil {
				return fmt.Errorf("%w.\nAsk for it again, as a file", err)
			}
			if bare := strings.NewReplacer("-", "", " ", ""); !strings.EqualFold(bare.Replace(code), bare.Replace(keylog.Code(lines[0]))) {
				return errors.New("the code is not this request's, so nothing was signed. It is mistyped, or the request is someone else's.\nAsk the owner for it again")
			}
			tell(fmt.Sprintf("you have vouched that the key %s may take %s over. Send this to its owner.", request.By, request.ID))
			return a.report(nil, keylog.Text(keylog.Vouch(secret.Signer(), lines[0], keylog.TimeOf(time.Now()))))
		},
	}
	cmd.Flags().StringVar(&keyFile, "key-file", "", "your key's `FILE`")
	cmd.Flags().StringVar(&code, "code", "", "the `CODE` that the owner has told you")
	return cmd
}

func (a *app) guardiansClaim() *cobra.Command {
	var from sources
	var wait time.Duration
	cmd := &cobra.Command{
		Use: "claim [VOUCH...]", Short: "Begin the waiting period, and once it is over take the identity",
		Long: "Give it the files of the vouches, which it remembers. It exits 121 while there are too few, during the wait, and after a veto.",
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			vouches, err := a.readLines(args...)
			q, inquiryErr := a.inquirer(e, from)
			if err = cmp.Or(err, inquiryErr); err != nil {
				return err
			}
			for began := time.Now(); ; {
				ready, err := q.Claim(ctx, vouches, operator())
				switch {
				case err != nil:
					return err
				case ready.IsZero():
					return a.announce(ctx, e, "the identity is back, at key %d, with a new master secret.\nBack that up now, with: backstay id split")
				case ready.Sub(began) >= wait || wait == 0:
					return model.Refuse(model.ErrApproval, "the relays are timing the wait, in which the old keys can veto.\nRun this again from %s.", ready.Add(time.Second).Format(time.RFC3339))
				}
				time.Sleep(min(max(time.Until(ready), 200*time.Millisecond), time.Minute))
			}
		}),
	}
	waitFlag(cmd, &wait)
	cmd.Flags().Lookup("wait").Usage = "wait until the waiting period is over; =10m if that is no longer"
	return from.flags(a.reporting(cmd))
}

package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/remote"
)

// issuer is the store itself, or a server.
type issuer interface {
	CreateToken(ctx context.Context, n engine.NewToken, by string) (engine.Issued, error)
	RotateToken(ctx context.Context, id string, grace time.Duration, by string) (engine.Issued, error)
	RevokeToken(ctx context.Context, id string) (model.Token, error)
	Tokens(ctx context.Context, after string, limit int) ([]model.Token, error)
	Close() error
}

func (a *app) withIssuer(create bool, run func(context.Context, issuer, []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) (err error) {
		var i issuer
		if o := a.options(); client.Wanted(o.Environ) {
			i, err = client.Open(o)
		} else {
			i, err = engine.OpenFleet(cmd.Context(), o, create, "managing tokens")
		}
		if err != nil {
			return err
		}
		defer i.Close()
		return run(cmd.Context(), i, args)
	}
}

func (a *app) token() *cobra.Command {
	return group("token", "Make, list, rotate and revoke the API's tokens", "These work on the store itself, or with BACKSTAY_URL and an operator's token on a server.",
		a.tokenCreate(), a.tokenList(), a.tokenRotate(), a.tokenRevoke())
}

func (a *app) showIssued(made engine.Issued, err error) error {
	if err != nil {
		return err
	}
	tell("the token " + made.ID + " is shown only now. Its holder sets it as BACKSTAY_TOKEN.")
	return a.report(made, made.Secret+"\n")
}

func (a *app) tokenCreate() *cobra.Command {
	var n engine.NewToken
	var life time.Duration
	cmd := &cobra.Command{
		Use: "create --scope SCOPE [--agent NAME]", Short: "Make a token, and print it once", Args: noArguments(),
		Long:    "A read token only looks. An agent's acts and asks, and can approve nothing. An operator's decides. With --agent it reaches that agent alone.",
		Example: "  backstay token create --scope operator --name on-call\n  backstay token create --scope agent --agent releaser --for 720h",
		RunE: a.withIssuer(true, func(ctx context.Context, i issuer, _ []string) error {
			n.Agent, n.For, n.Scope = a.agent, remote.MillisOf(life), model.TokenScope(strings.TrimSuffix(strings.ToLower(string(n.Scope)), "-only"))
			return a.showIssued(i.CreateToken(ctx, n, operator()))
		}),
	}
	cmd.Flags().StringVar((*string)(&n.Scope), "scope", "", "its `SCOPE`: operator, agent or read (required)")
	cmd.Flags().StringVar(&n.Name, "name", "", "the `NAME` of who holds it, for the record")
	cmd.Flags().Var(positiveSpan{span{&life}}, "for", "how long it lasts (default: until it is revoked)")
	return a.reporting(cmd)
}

func (a *app) tokenList() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "list", Short: "List the tokens", Args: noArguments(),
		RunE: a.withIssuer(false, func(ctx context.Context, i issuer, _ []string) error {
			const perPage = 1000
			all := []model.Token{}
			for after := ""; ; after = all[len(all)-1].ID {
				page, err := i.Tokens(ctx, after, perPage)
				if all = append(all, page...); err != nil {
					return err
				} else if len(page) < perPage {
					return a.list(map[string]any{"tokens": all}, tokenTable(all), "there is no token. Make one with: backstay token create")
				}
			}
		}),
	})
}

func tokenTable(tokens []model.Token) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, t := range tokens {
		reach, state := "every agent", "good until it is revoked"
		if t.Agent != "" {
			reach = t.Agent
		}
		switch {
		case !t.RevokedAt.IsZero():
			state = "revoked"
		case !t.Valid(time.Now()):
			state = "expired"
		case !t.ExpiresAt.IsZero():
			state = "good until " + t.ExpiresAt.Local().Format(time.DateTime)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", t.ID, t.Scope, plain.Line(reach), plain.Short(t.Name, 60), state)
	}
	_ = table.Flush()
	return text.String()
}

func (a *app) tokenRotate() *cobra.Command {
	var grace time.Duration
	cmd := &cobra.Command{
		Use: "rotate ID", Short: "Replace a token with one like it", Args: takes(1, 1, "one id"),
		RunE: a.withIssuer(false, func(ctx context.Context, i issuer, args []string) error {
			return a.showIssued(i.RotateToken(ctx, args[0], grace, operator()))
		}),
	}
	cmd.Flags().Var(spanOf(&grace, time.Hour), "grace", "how long the old one still works")
	return a.reporting(cmd)
}

func (a *app) tokenRevoke() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "revoke ID", Short: "End a token at once, on every server", Args: takes(1, 1, "one id"),
		RunE: a.withIssuer(false, func(ctx context.Context, i issuer, args []string) error {
			t, err := i.RevokeToken(ctx, args[0])
			if err != nil {
				return err
			}
			return a.confirm(t, "the token "+t.ID+" is revoked.")
		}),
	})
}

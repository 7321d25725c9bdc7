package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/relayhttp"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/engine/relay"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/home"
)

func (a *app) relay() *cobra.Command {
	var data, listen string
	o, perSecond := relay.Options{Create: true}, 0
	cmd := &cobra.Command{
		Use: "relay", Short: "Serve a relay, which witnesses key logs and holds agents' mail", Args: takes(0, 0, "one of its commands"),
		Long: "It speaks plain HTTP, so put a proxy with TLS in front of one that others reach. It needs no agent. SIGTERM or Ctrl-C stops it, with exit 0.",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if perSecond < 1 || o.MaxAccounts < 1 {
				return usage(cmd, "--rate and --max-agents must be 1 or more")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withRelay(data, o, func(r *relay.Relay) error { return serveRelay(cmd.Context(), r, listen, perSecond) })
		},
	}
	cmd.PersistentFlags().StringVar(&data, "data", "", "the `DIR` of its store and its key (default: relay, in the state folder)")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:7809", "serve on `HOST:PORT`")
	cmd.Flags().BoolVar(&o.Closed, "closed", false, "admit only the identities that have been allowed")
	cmd.Flags().IntVar(&o.MaxAccounts, "max-agents", 1000, "take no new identity past `N`, unless it is allowed")
	cmd.Flags().IntVar(&perSecond, "rate", 200, "answer `N` requests a second from one address")
	cmd.Flags().Var(positiveSpan{spanOf(&o.CredentialLife, 15*time.Minute)}, "credential-life", "how long a run key's credential holds")
	cmd.AddCommand(a.relayList(&data),
		a.relayOrder(&data, relay.Allow, "Admit an identity, also one that was blocked"),
		a.relayOrder(&data, relay.Block, "Take no mail from or for an identity"),
		a.relayOrder(&data, relay.Deregister, "End an identity's registration, and drop its mail; it may register again"),
		a.relayOrder(&data, relay.Expire, "End an identity's credentials; it may ask for new ones"))
	return cmd
}

func (a *app) withRelay(data string, o relay.Options, run func(*relay.Relay) error) error {
	if data = a.typedPath(data); data == "" {
		dir, err := home.Locate(os.Getenv)
		if err != nil {
			return err
		}
		data = dir.Relay()
	}
	r, err := relay.Open(data, o)
	if err != nil {
		return err
	}
	defer r.Close()
	return run(r)
}

func serveRelay(ctx context.Context, r *relay.Relay, address string, perSecond int) error {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("the relay cannot listen: %w.\nStop what holds the address, or name another with --listen", err)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	tell(fmt.Sprintf("the relay is on http://%s, with the key %s", l.Addr(), r.About().Key))
	return relayhttp.Serve(ctx, r, l, perSecond, tell)
}

func (a *app) relayOrder(data *string, order relay.Order, short string) *cobra.Command {
	return &cobra.Command{
		Use: string(order) + " ID", Short: short, Args: takes(1, 1, "one id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := keylog.ParseID(args[0])
			if err = cmp.Or(engine.RequireOperatorOffline(os.Environ(), "running a relay"), err); err != nil {
				return err
			}
			return a.withRelay(*data, relay.Options{}, func(r *relay.Relay) error { return r.Obey(cmd.Context(), order, id) })
		},
	}
}

func (a *app) relayList(data *string) *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "list", Short: "List the identities that a relay knows", Args: noArguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withRelay(*data, relay.Options{}, func(r *relay.Relay) error {
				list, err := r.List(cmd.Context())
				if err != nil {
					return err
				}
				var b strings.Builder
				for _, l := range list {
					state := "not registered"
					if l.Blocked {
						state = "blocked"
					} else if l.Registered {
						state = "registered"
					}
					fmt.Fprintf(&b, "%s  %s; %s, %s, %d recoveries under way, %s of mail\n", l.ID, state, plain.Count(l.Events, "event"), plain.Count(l.Forks, "fork"), l.Recoveries, plain.Size(int64(l.WaitingBytes)))
				}
				return a.report(map[string]any{"agents": list}, b.String())
			})
		},
	})
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/gateway"
	"github.com/backstay/backstay/internal/doors/listener"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/system/manager"
)

const addServeTable = `Add listen = "127.0.0.1:7807" under [serve] in backstay.toml, and run: backstay apply`

func (a *app) serve() *cobra.Command {
	var listen, gatewayAt string
	var env bool
	var api apiFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the API, or an agent's gateway and the links in its notifications",
		Long: `Serve the gateway, if backstay.toml has a [[model]] or an [[api]], and the page that a notification's link
opens, if it names an address under [serve]. While it runs it also delivers the outbox, keeps
time, and ends the questions whose time is over. The gateway listens on loopback only. The page
speaks plain HTTP, so put a proxy with TLS in front of it. SIGTERM or Ctrl-C stops it, with exit 0.

With --api it serves the API instead, for every agent of the store, and needs no workspace.`,
		Args: noArguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.manager = manager.Take()
			if api.address != "" {
				return a.serveAPI(cmd, api)
			}
			options := a.options()
			options.Posted = nil // it is its own postman
			e, err := engine.Open(cmd.Context(), options)
			if err != nil {
				return err
			}
			defer e.Close()
			if err := e.RequireOperator(cmd.Context(), "serving"); err != nil {
				return err
			}
			if !e.Config().HasGateway() && (env || gatewayAt != "") {
				return errors.New("no gateway is configured.\nAdd a [[model]] or an [[api]] to backstay.toml, and run: backstay apply")
			}
			if gatewayAt = cmp.Or(gatewayAt, e.Config().Gateway.WithDefaults().Listen); env {
				return printGatewayVariables(cmd, e, gatewayAt)
			}
			return a.serveOn(cmd.Context(), e, cmp.Or(listen, e.Serve().Listen), gatewayAt)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "serve the page on `HOST:PORT` instead; links keep the pinned address")
	cmd.Flags().StringVar(&gatewayAt, "gateway", "", "serve the gateway on `HOST:PORT` instead")
	cmd.Flags().BoolVar(&env, "env", false, "serve nothing, and print the shell lines that point a client at the gateway")
	api.add(cmd.Flags())
	return cmd
}

func printGatewayVariables(cmd *cobra.Command, e *engine.Engine, address string) error {
	tokens, err := e.Tokens()
	if err != nil {
		return err
	}
	for _, entry := range gateway.Variables(e.Config(), address, tokens.For(engine.Bearer{})) {
		name, value, _ := strings.Cut(entry, "=")
		fmt.Fprintf(cmd.OutOrStdout(), "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	return nil
}

func (a *app) serveOn(ctx context.Context, e *engine.Engine, pageAt, gatewayAt string) (err error) {
	if pageAt == "" && !e.Config().HasGateway() {
		return errors.New("no address to listen on is pinned, and no [[model]] or [[api]].\n" + addServeTable)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	for _, drift := range e.Drift() {
		tell(drift)
	}
	var page net.Listener
	if pageAt != "" {
		if page, err = listenForAnswers(e, pageAt); err != nil {
			return err
		}
	}
	if e.Config().HasGateway() {
		gateway.PaceCollector()
		g, err := gateway.Start(e, gatewayAt, tell)
		if err != nil {
			return err
		}
		defer g.Close() // it has told of any count that it could not write
		tell(fmt.Sprintf("the gateway of %s is on %s.\nPoint a client at it with: eval \"$(backstay serve --env --gateway %[2]s)\"", e.Name(), g.Address()))
	}
	var keeping sync.WaitGroup
	keeping.Go(func() { keeperOf(e).Keep(ctx) })
	keeping.Go(func() { a.manager.Attend(ctx, func() { e.HasLetters(ctx) }) })
	err = listener.Serve(ctx, e, page, tell)
	stop()
	keeping.Wait()
	if e.HasLetters(context.WithoutCancel(ctx)) {
		startPostman(e)
	}
	return err
}

func listenForAnswers(e *engine.Engine, address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen: %w.\nStop what holds the address, or name another under [serve] or with --listen", err)
	}
	links := "Links begin with " + e.Serve().Base() + engine.LinkPath
	if e.Serve().Base() == "" {
		links = "Messages carry no link yet. " + addServeTable
	}
	tell(fmt.Sprintf("serving %s on %s.\n%s", e.Name(), l.Addr(), links))
	return l, nil
}

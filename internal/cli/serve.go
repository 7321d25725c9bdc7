package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/doors/gateway"
	"github.com/backstay/backstay/internal/doors/listener"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/manager"
)

const addServeTable = `Add listen = "127.0.0.1:7807" under [serve] in backstay.toml, and run: backstay apply`

func (a *app) serve() *cobra.Command {
	var gatewayAt string
	var page consoleFlags
	var env bool
	var api apiFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the console, with an agent's gateway or with the API",
		Long: `Serve the console, for every agent of the store, and the pages that notifications link to. It
prints a link that logs you in; --login makes another. It speaks plain HTTP, so beyond loopback
put a proxy with TLS in front of it. SIGTERM or Ctrl-C stops it, with exit 0.

In an agent's folder it also delivers that agent's outbox, keeps its time, and serves its gateway,
on loopback only, if backstay.toml has a [[model]] or an [[api]].

With --api it serves the API beside the console, and no gateway.`,
		Args: noArguments(),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if page.url = strings.TrimRight(page.url, "/"); page.url != "" && config.CheckPublicURL(page.url) != nil {
				return usage(cmd, "--url %v", config.CheckPublicURL(page.url))
			}
			if page.login {
				return nil
			}
			return api.check(cmd)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.manager = manager.Take()
			if page.login {
				return a.printLoginLink(cmd, page, api)
			}
			if api.address != "" {
				return a.serveAPI(cmd, api, page.url)
			}
			options := a.options()
			options.Posted = nil // it is its own postman
			e, err := engine.Open(cmd.Context(), options)
			if errors.Is(err, model.ErrNoAgent) && a.agent == "" && !env && gatewayAt == "" && !client.Wanted(options.Environ) {
				return a.serveOn(cmd.Context(), nil, page, "")
			} else if err != nil {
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
			return a.serveOn(cmd.Context(), e, page, gatewayAt)
		},
	}
	cmd.Flags().StringVar(&page.listen, "listen", "", "serve the console on `HOST:PORT` (default: listen under [serve], or "+consoleAddress+")")
	cmd.Flags().StringVar(&page.url, "url", "", "the `URL` at which people reach the console, as through a proxy (default: url under [serve])")
	cmd.Flags().BoolVar(&page.login, "login", false, "serve nothing, and print a new link that logs an operator in to the console")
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

// serveOn serves the console alone if e is nil.
func (a *app) serveOn(ctx context.Context, e *engine.Engine, f consoleFlags, gatewayAt string) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	if e != nil && e.Config().HasGateway() {
		gateway.PaceCollector()
		g, err := gateway.Start(e, gatewayAt, tell)
		if err != nil {
			return err
		}
		defer g.Close() // it has told of any count that it could not write
		gatewayAt = g.Address()
	}
	page, err := a.openConsole(ctx, e, f)
	if err != nil {
		return err
	}
	defer page.fleet.Close()
	var keeping sync.WaitGroup
	if e != nil {
		for _, drift := range e.Drift() {
			tell(drift)
		}
		if e.Config().HasGateway() {
			tell(fmt.Sprintf("the gateway of %s is on %s.\nPoint a client at it with: eval \"$(backstay serve --env --gateway %[2]s)\"", e.Name(), gatewayAt))
		}
		keeping.Go(func() { keeperOf(e).Keep(ctx) })
	}
	keeping.Go(func() { a.manager.Attend(ctx, func() { _ = page.fleet.Ready(ctx) }) })
	err = listener.Serve(ctx, e, page, page.pages, tell)
	stop()
	keeping.Wait()
	if e != nil && e.HasLetters(context.WithoutCancel(ctx)) {
		startPostman(e)
	}
	return err
}

package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/backstay/backstay/internal/doors/console"
	"github.com/backstay/backstay/internal/doors/httpapi"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/steward"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

type apiFlags struct {
	address, cert, key, level string
	plain                     bool
	rate                      int
}

func (f *apiFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "api", "", "serve the API and the console on `HOST:PORT`, for every agent of the store")
	flags.StringVar(&f.cert, "tls-cert", "", "the PEM `FILE` of the API's certificate")
	flags.StringVar(&f.key, "tls-key", "", "the PEM `FILE` of its key")
	flags.BoolVar(&f.plain, "no-tls", false, "serve the API beyond loopback with no TLS, as behind a proxy that has it")
	flags.IntVar(&f.rate, "rate", 1000, "answer `N` requests a second for each token")
	flags.StringVar(&f.level, "log-level", "info", "the `LEVEL` of the API's log: debug, info, warn or error")
}

func (f apiFlags) secure() bool { return f.cert+f.key != "" }

func (f apiFlags) check(cmd *cobra.Command) error {
	switch {
	case f.address == "" && f.secure():
		return usage(cmd, "--tls-cert and --tls-key go with --api, which serves the console too")
	case f.address == "":
	case new(slog.Level).UnmarshalText([]byte(f.level)) != nil || f.rate < 1:
		return usage(cmd, "--log-level is debug, info, warn or error, and --rate is 1 or more")
	case cmd.Flags().Changed("listen") || cmd.Flags().Changed("gateway") || cmd.Flags().Changed("env"):
		return usage(cmd, "--api serves the console on its own address, and no gateway; for one, start another serve")
	case !f.secure() && !f.plain && !config.IsLoopback(f.address):
		return usage(cmd, "on %s the tokens would cross the network in the clear; give --tls-cert and --tls-key, or --no-tls behind a proxy", f.address)
	}
	return nil
}

func (a *app) serveAPI(cmd *cobra.Command, f apiFlags, public string) error {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.level)) // check has read it
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	fleet, err := engine.OpenFleet(ctx, a.options(), false, "serving")
	if err != nil {
		return err
	}
	defer fleet.Close()
	l, err := net.Listen("tcp", f.address)
	if err != nil {
		return fmt.Errorf("cannot listen: %w.\nStop what holds the address, or name another with --api", err)
	}
	scheme := "http"
	if f.secure() {
		scheme = "https"
		if l, err = httpapi.Secure(l, f.cert, f.key); err != nil {
			return err
		}
	}
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	tending := steward.New(fleet, log)
	pages := console.New(ctx, fleet, console.Options{URL: public, Tell: func(fault string) { log.Error(fault) }})
	server := httpapi.New(fleet, httpapi.Options{Version: version(), Rate: f.rate, Log: log, Environ: os.Environ(), Console: pages})
	if term.IsTerminal(int(os.Stderr.Fd())) { // anything else takes a log of JSON
		base := cmp.Or(public, reachedAt(scheme, l.Addr().String()))
		invitation, err := invite(ctx, fleet, base, fs.ModeCharDevice)
		if err != nil {
			return err
		}
		tell("serving the console at " + base + "\n" + invitation)
	}
	var work sync.WaitGroup
	defer work.Wait()
	defer stop()
	work.Go(func() { tending.Work(ctx) })
	work.Go(func() { a.manager.Attend(ctx, func() { _ = fleet.Ready(ctx) }) })
	slog.New(slog.NewJSONHandler(os.Stderr, nil)).Info("serving", "url", scheme+"://"+l.Addr().String()) // at any level, as the port may have been left to the system
	return server.Serve(ctx, l)
}

// servePrivate is the server that a Python or TypeScript client starts for itself. It has the authority of the agent, and ends with its input.
func (a *app) servePrivate() *cobra.Command {
	return &cobra.Command{
		Use: "serve-private", Hidden: true, Args: noArguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE) // its program may still have an outcome to report
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			e, err := engine.Open(ctx, a.options())
			if errors.Is(err, model.ErrNoAgent) && a.agent != "" {
				if err = engine.Enrol(ctx, a.options()); err == nil {
					e, err = engine.Open(ctx, a.options())
				}
			}
			if errors.Is(err, model.ErrNoAgent) {
				fmt.Println(`{"code":"no_agent"}`)
			}
			if err != nil {
				return err
			}
			defer e.Close()
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			fleet, secret := engine.FleetOf(e), rand.Text()
			fleet.Posted = func(string) { callPostman(e) }
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin)
				stop()
			}()
			const unlimited = 1 << 30
			server := httpapi.New(fleet, httpapi.Options{Rate: unlimited, Log: slog.New(slog.DiscardHandler), Private: secret, Agent: e.Name()})
			greeting := map[string]string{"url": "http://" + l.Addr().String(), "token": secret, "agent": e.Name()}
			// A client cannot identify itself on macOS. It is text, as JavaScript would round a start time.
			if parent, err := proc.Find(os.Getppid()); err == nil {
				identity, _ := json.Marshal(parent.Process)
				greeting["parent"] = string(identity)
			}
			if err := json.NewEncoder(os.Stdout).Encode(greeting); err != nil {
				return err
			}
			return server.Serve(ctx, l)
		},
	}
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/console"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/plain"
)

const consoleAddress = "127.0.0.1:7807"

// consoleFlags are empty unless they are given.
type consoleFlags struct {
	listen, url string
	login       bool
}

// site is the console, ready to be served.
type site struct {
	net.Listener
	fleet *engine.Fleet
	pages http.Handler
}

// openConsole listens, and says how to get in. e is nil in a folder with no agent.
func (a *app) openConsole(ctx context.Context, e *engine.Engine, f consoleFlags) (s site, err error) {
	var pinned config.Serve
	if e != nil {
		pinned = e.Serve()
	}
	if s.fleet, err = engine.OpenFleet(ctx, a.options(), true, "serving"); err != nil {
		return s, err
	}
	s.fleet.Posted = postmanOf(ctx, s.fleet, e)
	address, public := cmp.Or(f.listen, pinned.Listen, consoleAddress), cmp.Or(f.url, pinned.URL)
	s.Listener, err = net.Listen("tcp", address)
	if err != nil && f.listen+pinned.Listen == "" && e != nil && e.Config().HasGateway() { // each agent with a gateway has a serve of its own
		s.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return s, errors.Join(fmt.Errorf("cannot listen: %w.\nIf that is another serve of this store, it has the console: backstay serve --login --url %s\nOr else name another address under [serve] or with --listen",
			err, cmp.Or(public, reachedAt("http", address))), s.fleet.Close())
	}
	s.pages = console.New(ctx, s.fleet, console.Options{URL: cmp.Or(public, pinned.Base()), Tell: tell})
	base := cmp.Or(public, reachedAt("http", s.Addr().String()))
	invitation, err := invite(ctx, s.fleet, base, fs.ModeCharDevice|fs.ModeNamedPipe)
	if err != nil {
		return s, errors.Join(err, s.Close(), s.fleet.Close())
	}
	if !config.IsLoopback(s.Addr().String()) && !strings.HasPrefix(base, "https://") {
		invitation += "\nThis is plain HTTP beyond loopback, so logins cross the network in the clear. Put a proxy with TLS in front of it."
	}
	if e != nil && pinned.Base() != "" {
		invitation += "\nLinks in the notifications of " + e.Name() + " begin with " + pinned.Base()
	} else if e != nil && len(e.Channels()) > 0 {
		invitation += "\nMessages carry no link yet. " + addServeTable
	}
	tell("serving the console at " + base + "\n" + invitation)
	return s, nil
}

// postmanOf has the notifications of a decision sent, for the agents that this process does not deliver for.
func postmanOf(ctx context.Context, f *engine.Fleet, own *engine.Engine) func(string) {
	return func(agent string) {
		if own != nil && own.Name() == agent {
			return
		}
		go func() {
			if e, err := f.Open(ctx, engine.Person{Operator: true}, agent); err == nil { // or the letters wait in the outbox, and status says so
				defer e.Close()
				startPostman(e)
			}
		}()
	}
}

// invite makes a login link only if standard error is of one of the kinds given. A journal or a log file is no place for one.
func invite(ctx context.Context, f *engine.Fleet, base string, kinds fs.FileMode) (string, error) {
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&kinds == 0 {
		return "Get a login link with: backstay serve --login --url " + base, nil
	}
	code, err := f.NewLoginLink(ctx, operator())
	return fmt.Sprintf("Log in with this link. It works once, within %s:\n  %s", plain.Span(engine.LoginLinkLife), console.LoginLink(base, code)), err
}

// reachedAt is the URL of a listener, for somebody on its machine.
func reachedAt(scheme, address string) string {
	host, port, err := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); err == nil && (host == "" || ip.IsUnspecified()) {
		address = "127.0.0.1:" + port
	}
	return scheme + "://" + address
}

func (a *app) printLoginLink(cmd *cobra.Command, f consoleFlags, api apiFlags) error {
	fleet, err := engine.OpenFleet(cmd.Context(), a.options(), false, "making a login link")
	if err != nil {
		return err
	}
	defer fleet.Close()
	var pinned config.Serve
	if e, err := engine.Open(cmd.Context(), a.options()); err == nil { // with no agent here, the default will do
		defer e.Close()
		if api.address == "" {
			pinned = e.Serve()
		}
	}
	scheme := "http"
	if api.cert != "" {
		scheme = "https"
	}
	code, err := fleet.NewLoginLink(cmd.Context(), operator())
	if err != nil {
		return err
	}
	tell(fmt.Sprintf("this link logs an operator in once, within %s, at any server of this store.", plain.Span(engine.LoginLinkLife)))
	_, err = fmt.Fprintln(cmd.OutOrStdout(), console.LoginLink(cmp.Or(f.url, pinned.URL, reachedAt(scheme, cmp.Or(api.address, f.listen, pinned.Listen, consoleAddress))), code))
	return err
}

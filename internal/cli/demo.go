package cli

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/backstay/backstay/internal/doors/demo"
)

func (a *app) demo() *cobra.Command {
	var withConsole bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Kill a real agent in the middle of a release, without backstay and with it",
		Long: `Run an example agent against a local release server, and kill it with SIGKILL after
the release is made and before the reply. It prints what the server counted. All
of it happens in a temporary folder.

With --console it goes on: three agents work until they need you, and the console opens on
them. Ctrl-C ends them and removes the folder.`,
		Args: noArguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			narration := os.Stdout
			if a.asJSON {
				narration = os.Stderr
			}
			var then func(string)
			if withConsole {
				then = openInBrowser
			}
			counts, err := demo.Run(ctx, narration, then)
			if err != nil {
				return err
			}
			return a.report(counts, "")
		},
	}
	cmd.Flags().BoolVar(&withConsole, "console", false, "then open the console on agents that wait for you, until Ctrl-C")
	cmd.AddCommand(&cobra.Command{
		Use:    "api",
		Hidden: true,
		Args:   takes(2, 3, "a method, a path and any body"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if code := demo.Request(cmd.Context(), args[0], args[1], strings.Join(args[2:], ""), os.Stdout); code != 0 {
				return exitCode(code)
			}
			return nil
		},
	})
	return a.reporting(cmd)
}

// openInBrowser is for a person at a desktop. Anyone else has the link that was printed.
func openInBrowser(link string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	} else if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return
	}
	if cmd := exec.Command(opener, link); term.IsTerminal(int(os.Stdout.Fd())) && cmd.Start() == nil {
		go func() { _ = cmd.Wait() }()
	}
}

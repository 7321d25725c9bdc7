package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/system/unix"
)

// onWindows lists the commands that only send requests to a server: they start no
// process, and judge none. Any other is refused there, a new one included.
var onWindows = []string{
	"status", "log", "brief", "grants", "task list", "task show", "task next", "note list", "queue list", "queue show", "lock list", "state list", "state get",
	"approve", "deny", "answer", "grant", "revoke", "pause", "resume", "resolve", "token create", "token list", "token rotate", "token revoke",
}

func checkPlatform(cmd *cobra.Command, env engine.Environ) error {
	if unix.Available {
		return nil
	}
	return checkOnWindows(cmd, env)
}

func checkOnWindows(cmd *cobra.Command, env engine.Environ) error {
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	switch first, _, _ := strings.Cut(name, " "); {
	case first == "help", first == "completion", first == cobra.ShellCompRequestCmd:
		return nil
	case first == "hook": // it answers with a denial, as a host runs the tool when a hook fails
		return nil
	case !slices.Contains(onWindows, name):
		return fmt.Errorf("%s was not run: %w", name, unix.ErrWindows)
	case !client.Wanted(env):
		return fmt.Errorf("%s needs BACKSTAY_URL and BACKSTAY_TOKEN: %w", name, unix.ErrWindows)
	}
	return nil
}

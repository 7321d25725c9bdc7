package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/plain"
)

// pinnedReport is the JSON of init and apply.
type pinnedReport struct {
	Agent  string `json:"agent"`
	Folder string `json:"folder"`
	Rules  int    `json:"rules"`
}

func (a *app) reportPinned(e *engine.Engine, message string) error {
	err := a.confirm(pinnedReport{e.Name(), e.Root(), len(e.Rules())}, message)
	for _, drift := range e.Drift() {
		tell(drift)
	}
	return err
}

func (a *app) init() *cobra.Command {
	var setup engine.Setup
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make this folder an agent's workspace",
		Long: `Register this folder as an agent's workspace, and pin its backstay.toml. A file
that is already there is kept; otherwise a starter is written. The agent's state
lives outside the folder, in BACKSTAY_HOME or the XDG state folder.`,
		Args: noArguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if setup.Name == "" {
				setup.Name = a.agent
			}
			if client.Wanted(os.Environ()) {
				return a.pinOnServer(cmd.Context(), setup.Name, setup.Share, true)
			}
			e, wroteFile, err := engine.Init(cmd.Context(), a.options(), setup)
			if err != nil {
				return err
			}
			defer e.Close()
			saveMemory(cmd.Context(), e)
			file := fmt.Sprintf("%s pinned.", plain.Count(len(e.Rules()), "rule is", "rules are"))
			if wroteFile {
				file = "Rules go in the new " + config.FileName + "."
			}
			return a.reportPinned(e, fmt.Sprintf("%s is set up in %s. %s\nNext: backstay run -- COMMAND, backstay do --key KEY -- COMMAND, or backstay attach", e.Name(), e.Root(), file))
		},
	}
	cmd.Flags().StringVar(&setup.Name, "name", "", "the agent's `NAME` (default: the one in backstay.toml, or the folder's)")
	cmd.Flags().BoolVar(&setup.Share, "share", false, "join the agent of that name in another folder or on another machine, and share its ledger")
	cmd.Flags().BoolVar(&setup.Afresh, "afresh", false, "start an empty record here, although the agent has one in another store or on a server")
	return a.reporting(cmd)
}

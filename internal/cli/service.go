package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/service"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/manager"
)

const changingServices = "changing a service"

type serviceReport struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Next are the commands that tell the manager.
	Next []string `json:"next"`
	Text string   `json:"text,omitempty"`
}

func (a *app) service() *cobra.Command {
	return group("service", "Have systemd or launchd keep run or serve going",
		"These write and remove a file for your user's service manager, and print the commands that tell it.", a.serviceInstall(), a.serviceUninstall())
}

func managerFlag(cmd *cobra.Command) (locate func() (manager.Folder, error)) {
	name := cmd.Flags().String("manager", "", "the manager's `NAME`: systemd or launchd (default: this system's)")
	return func() (manager.Folder, error) {
		if *name != "" && *name != "systemd" && *name != "launchd" {
			return manager.Folder{}, usage(cmd, "--manager is systemd or launchd")
		}
		return manager.Locate(*name == "launchd" || *name == "" && runtime.GOOS == "darwin", os.Getenv)
	}
}

func (a *app) serviceInstall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [flags] run|serve [ITS FLAGS] [-- COMMAND...]",
		Short: "Write the service's file",
		Long: `Write a service that is this command, in this folder, with this PATH and this store. No secret is
copied: it reads those from a file of your own, which this names. It replaces only a file that it
wrote and that nobody has edited.`,
		Example: "  backstay service install run --standby\n  backstay service install --print serve --api 127.0.0.1:7810",
	}
	cmd.Flags().SetInterspersed(false)
	onlyPrint, locate := cmd.Flags().Bool("print", false, "print the file, and write nothing"), managerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := locate()
		if err != nil {
			return err
		}
		if len(args) == 0 || args[0] != "run" && args[0] != "serve" {
			return usage(cmd, "install takes run or serve, and then that command's own flags")
		}
		s, err := a.describeService(cmd.Context(), folder, args)
		if err != nil {
			return err
		}
		word, next := service.Systemd, []string{"systemctl --user daemon-reload", "systemctl --user enable " + s.Name, "systemctl --user restart " + s.Name}
		if folder.Launchd {
			word, next = service.Launchd, []string{"launchctl bootstrap gui/$(id -u) " + shell.Join([]string{folder.Path(s.Name)})}
		}
		text, err := word(s)
		if err != nil {
			return err
		}
		report := serviceReport{s.Name, folder.Path(s.Name), next, string(text)}
		if *onlyPrint {
			return a.report(report, report.Text)
		}
		if err := checkSecrets(s.Secrets, os.Environ()); err != nil {
			return err
		}
		if err := folder.Install(s.Name, text); err != nil {
			return err
		}
		return a.confirm(report, fmt.Sprintf("wrote %s.\nIt reads keys and other variables from %s, as NAME='value' lines.\nStart it with:\n  %s", report.Path, s.Secrets, strings.Join(next, "\n  ")))
	}
	return a.reporting(cmd)
}

func (a *app) serviceUninstall() *cobra.Command {
	cmd := &cobra.Command{Use: "uninstall NAME", Short: "Remove the service's file", Args: takes(0, 1, "a service's name")}
	locate := managerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := locate()
		if err != nil {
			return err
		}
		if err := a.requirePerson(cmd.Context()); err != nil {
			return err
		}
		if names := folder.Names(); len(args) == 0 || !slices.Contains(names, args[0]) {
			return usage(cmd, "uninstall takes the name of an installed service: %s", cmp.Or(strings.Join(names, ", "), "there is none"))
		}
		name := args[0]
		if err := folder.Uninstall(name); err != nil {
			return err
		}
		report := serviceReport{Name: name, Path: folder.Path(name), Next: []string{"systemctl --user stop " + shell.Join(args), "systemctl --user daemon-reload"}}
		if folder.Launchd {
			report.Next = []string{"launchctl bootout gui/$(id -u)/" + shell.Join(args)}
		}
		return a.confirm(report, fmt.Sprintf("removed %s.\nIf it is running, stop it with:\n  %s", report.Path, strings.Join(report.Next, "\n  ")))
	}
	return a.reporting(cmd)
}

// requirePerson goes by the store if there is one, as that knows more of an agent's processes.
func (a *app) requirePerson(ctx context.Context) error {
	if e, err := engine.Open(ctx, a.options()); err == nil {
		return errors.Join(e.RequireOperator(ctx, changingServices), e.Close())
	}
	return engine.RequireOperatorOffline(a.options().Environ.With("BACKSTAY_URL="), changingServices)
}

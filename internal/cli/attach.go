package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hosts"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

func (a *app) attach() *cobra.Command {
	var dryRun bool
	cmd := a.reporting(&cobra.Command{
		Use:   "attach [HOST...]",
		Short: "Put backstay's hooks and skill into a host's settings",
		Long: `Merge backstay's hooks into the user's settings for each HOST, or for every host that
is installed, and keep all else. They act in folders that have an agent, and do
nothing elsewhere. It is safe to repeat.

Hosts: ` + strings.Join(hosts.Names(), ", "),
		Args:      takesHosts(0, len(hosts.Names())),
		ValidArgs: hosts.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen := namedHosts(args)
			if len(args) == 0 {
				chosen = hosts.Installed(os.Environ())
			}
			if len(chosen) == 0 {
				return fmt.Errorf("found no host on PATH, and no host's settings.\nInstall one, or name it: backstay attach %s", strings.Join(hosts.Names(), "|"))
			}
			return a.attachAll(cmd.Context(), chosen, dryRun)
		},
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would change, and change nothing")
	return cmd
}

// attachAll goes on past a host whose settings cannot be read, so that the others are protected.
func (a *app) attachAll(ctx context.Context, chosen []hook.Host, dryRun bool) error {
	launcher, err := ownLauncher()
	if err != nil {
		return err
	}
	all, failures := hostReports{[]hostReport{}}, []error{}
	for _, h := range chosen {
		report, err := a.attachOne(ctx, h, launcher, dryRun)
		if failures = append(failures, err); err == nil {
			all.Hosts = append(all.Hosts, report)
		}
	}
	if client.Wanted(os.Environ()) {
		a.tellInText("start each host with BACKSTAY_URL and the agent's BACKSTAY_TOKEN set. Its hooks then guard every folder.")
	} else if e, err := engine.Open(ctx, a.options()); err == nil {
		_ = e.Close()
	} else if errors.Is(err, model.ErrNoAgent) && len(all.Hosts) > 0 {
		a.tellInText("the hooks do nothing in a folder until you run this there: backstay init")
	}
	return errors.Join(append(failures, a.report(all, ""))...)
}

func (a *app) attachOne(ctx context.Context, h hook.Host, l hook.Launcher, dryRun bool) (hostReport, error) {
	env := engine.Environ(os.Environ())
	changes, err := hosts.Attach(h, env, l, true)
	switch {
	case err != nil:
		return hostReport{}, err
	case len(changes) == 0:
		a.tellInText(h.Title + " is already attached. To see that its hooks fire: backstay doctor")
	case dryRun:
		a.tellInText(listChanges("attaching "+h.Title+" would change:", changes))
	default:
		a.tellInText(listChanges("attaching "+h.Title+":", changes))
		if changes, err = hosts.Attach(h, env, l, false); err != nil {
			return hostReport{}, err
		}
	}
	report := reportOn(h, changes)
	if dryRun {
		return report, nil
	}
	if report.Changed {
		report.Next = h.AfterAttach
		a.tellInText(h.Title + " is attached. " + h.AfterAttach)
	}
	if health, problem := h.Check(ctx, env, a.dir); health != engine.Well {
		tell("warning: " + problem)
	}
	return report, nil
}

// tellInText is tell for what the JSON form says as well.
func (a *app) tellInText(message string) {
	if !a.asJSON {
		tell(message)
	}
}

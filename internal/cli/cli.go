// Package cli is the backstay command. Each file holds one command, which
// translates flags for the engine and words its answer. Data goes to stdout, and
// backstay's own words to stderr.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/hosts"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/manager"
)

// app is one invocation.
type app struct {
	dir, agent string
	asJSON     bool
	manager    *manager.Link
}

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	root := (&app{}).rootFor(args)
	root.SetArgs(args)
	err := root.ExecuteContext(context.Background())
	if _, silent := errors.AsType[exitCode](err); err != nil && !silent {
		tell(strings.TrimSpace(strings.ReplaceAll(err.Error(), "\n\t", "\n  "))) // cobra indents its suggestions with tabs
	}
	return codeOf(err)
}

// Commands is the whole tree, for the program that writes the man pages.
func Commands() *cobra.Command { return (&app{}).root() }

// rootFor spares the commands that run for each tool call the making of all the others.
func (a *app) rootFor(args []string) *cobra.Command {
	frequent := map[string]func() *cobra.Command{"hook": a.hook, "do": a.do, "status": a.status, "brief": a.brief, "search": a.search}
	if len(args) == 0 || frequent[args[0]] == nil {
		return a.root()
	}
	root := a.bareRoot()
	root.AddCommand(frequent[args[0]]())
	return root
}

func (a *app) bareRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "backstay",
		Short: "The recovery layer for AI agents",
		Long: `backstay keeps the record that an agent cannot be trusted to keep. After a crash
it says what is confirmed, what is unknown and what is safe to do next, and
enforces that. See it work: backstay demo`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return checkPlatform(cmd, os.Environ()) }
	root.PersistentFlags().StringVarP(&a.dir, "dir", "C", "", "act as if started in `DIR`")
	root.PersistentFlags().StringVar(&a.agent, "agent", "", "the agent's `NAME`, in place of the current folder's")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if number, ok := errors.AsType[*strconv.NumError](err); ok {
			wanted := map[string]string{"ParseBool": "true or false", "ParseFloat": "a number"}[number.Func]
			return usage(cmd, "%s", strings.Replace(err.Error(), number.Error(), "it must be "+cmp.Or(wanted, "a whole number, in digits"), 1))
		}
		return usage(cmd, "%v", err)
	})
	return root
}

func (a *app) root() *cobra.Command {
	root := a.bareRoot()
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Start here", []*cobra.Command{a.demo(), a.init(), a.attach(), a.status(), a.drill()}},
		{"Set up", []*cobra.Command{a.apply(), a.detach(), a.doctor(), a.service(), a.notify(), a.pruneRecord(), a.migrate()}},
		{"Act", []*cobra.Command{a.run(), a.do(), a.try(), a.schedule(), a.heartbeat(), a.reconcile(), a.resolve(), a.compensate()}},
		{"Look", []*cobra.Command{a.log(), a.brief(), a.search(), a.conversations(), a.explain(), a.grants(), a.decay(), a.plan()}},
		{"Decide", []*cobra.Command{a.approve(), a.deny(), a.answer(), a.grant(), a.revoke(), a.pause(), a.resume(), a.escalate()}},
		{"Go back", []*cobra.Command{a.checkpoint(), a.diff(), a.rollback(), a.undo(), a.memory(), a.fork(), a.merge(), a.stage(), a.backup(), a.restore()}},
		{"Context", []*cobra.Command{a.task(), a.note(), a.ack()}},
		{"Team", []*cobra.Command{a.queue(), a.work(), a.lock(), a.state(), a.handover()}},
		{"Trust", []*cobra.Command{a.score(), a.id(), a.mail()}},
		{"Serve", []*cobra.Command{a.serve(), a.token(), a.mcp(), a.relay()}},
		{"For hosts", []*cobra.Command{a.hook(), a.janitor(), a.postman(), a.sharer(), a.mcpKeep(), a.mcpUse(), a.servePrivate(), drillTrial(), drillJanitor()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(&cobra.Command{Use: "version", Short: "Print the version, as --version does", Hidden: true, Args: cobra.NoArgs, Run: func(cmd *cobra.Command, _ []string) {
		fmt.Fprintln(cmd.OutOrStdout(), "backstay version", version())
	}})
	return root
}

// release is set by the linker, as the source of a release need not be a checkout.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) options() engine.Options {
	return hosts.Equip(engine.Options{Environ: os.Environ(), Agent: a.agent, Dir: a.dir, Posted: callPostman, Saved: callSharer, UseTool: ownCommand("mcp-use")})
}

type runFunc = func(*cobra.Command, []string) error

// withAgent opens the agent for the length of a command.
func (a *app) withAgent(run func(ctx context.Context, e *engine.Engine, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		e, err := engine.Open(cmd.Context(), a.options())
		if err != nil {
			return err
		}
		defer e.Close()
		return run(cmd.Context(), e, args)
	}
}

// exitCode ends the command with a code, when all that needs saying has been said.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit %d", int(c)) }

func codeOf(err error) int {
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if notStarted, ok := errors.AsType[*child.StartError](err); ok {
		return notStarted.Code
	}
	if refusal, ok := errors.AsType[*model.Refusal](err); ok {
		code, own := map[error]int{
			model.ErrOutputLost: model.ExitOutputLost, model.ErrBreaker: model.ExitBreaker, model.ErrUnknown: model.ExitUnknown,
			model.ErrApproval: model.ExitApproval, model.ErrFenced: model.ExitFenced, model.ErrKeyConflict: model.ExitKeyConflict,
			model.ErrUnacknowledged: model.ExitUnacknowledged,
		}[refusal.Class]
		if own {
			return code
		}
	}
	return model.ExitOwnFailure
}

func usage(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%s.\nSee: %s --help", strings.TrimSuffix(fmt.Sprintf(format, args...), "."), cmd.CommandPath())
}

// takes checks the number of arguments. what names them for the error.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && most == 0 && cmd.HasSubCommands() {
			return usage(cmd, "%s takes %s, and %q is not one", cmd.Name(), what, args[0])
		}
		if _, err := time.ParseDuration(strings.Join(args[min(most, len(args)):], " ")); err == nil && cmd.Flags().Changed("wait") {
			return usage(cmd, "--wait takes its time after an equals sign, as in --wait=%s", args[most])
		}
		if len(args) < least || len(args) > most {
			return usage(cmd, "%s takes %s, and got %s", cmd.Name(), what, plain.Count(len(args), "argument"))
		}
		return nil
	}
}

func noArguments() cobra.PositionalArgs { return takes(0, 0, "no arguments") }

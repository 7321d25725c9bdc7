package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/backstay/backstay/internal/doors/harness"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/drillreport"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

type drillFlags struct {
	seed             uint32
	jobs             int
	timeout          time.Duration
	junit, html      string
	list, unconfined bool
}

func (a *app) drill() *cobra.Command {
	var f drillFlags
	cmd := &cobra.Command{
		Use:   "drill [NAME...]",
		Short: "Break a copy of the agent, and see whether it recovers",
		Long: `Run the agent in a scratch copy of its workspace, first with no fault and then once for
each drill or suite that is named, or for all. It need not use backstay. It can reach
only its stand-ins and its model, and live state is never touched. backstay.toml needs:

  [agent]
  command = ["./agent.sh"]    # exits 0 when its task is done
  [drill]
  setup = "./fake-world.sh"   # starts stand-ins, and prints NAME=value for the agent
  check = "./check.sh"        # exits 0 if the task is done and nothing happened twice

Exit codes:
  0    something ran, and nothing failed
  1    a drill failed, none applied, or the agent fails with no fault
  121  this system cannot confine the agent, and --unconfined was not given
  125  backstay failed, or bad usage
  130  interrupted`,
		Example: `  backstay drill kill sweep
  backstay drill gate --junit drills.xml --html drills.html`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.jobs < 1 || f.jobs > 64 {
				return usage(cmd, "--jobs must be from 1 to 64")
			}
			if !cmd.Flags().Changed("seed") {
				f.seed = rand.Uint32N(1_000_000)
			}
			return a.runDrills(cmd.Context(), f, args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.list, "list", false, "list the drills and the suites, and run nothing")
	flags.Uint32Var(&f.seed, "seed", 0, "strike the same steps as the run that printed `N` (default: a new one)")
	flags.IntVar(&f.jobs, "jobs", 1, "run `N` drills at once")
	flags.Var(spanOf(&f.timeout, 0), "timeout", "the time limit of each drill, in place of its own")
	flags.StringVar(&f.junit, "junit", "", "also write JUnit XML to `FILE`")
	flags.StringVar(&f.html, "html", "", "also write a self-contained page to `FILE`")
	flags.BoolVar(&f.unconfined, "unconfined", false, "leave the network open; your word that setup points every effect at a stand-in")
	return a.reporting(cmd)
}

func (a *app) runDrills(ctx context.Context, f drillFlags, names []string) error {
	o := harness.Options{Environ: os.Environ(), Seed: f.seed, Jobs: f.jobs}
	live, err := a.findSubject(ctx, &o)
	if live != nil {
		defer live.Close()
	}
	if f.list && (err == nil || errors.Is(err, model.ErrNoAgent)) {
		return a.listDrills(o.Subject.Config.Drill.Own())
	} else if err != nil {
		return err
	}
	settings := &o.Subject.Config.Drill
	settings.Timeout, settings.Unconfined = cmp.Or(f.timeout, settings.Timeout), f.unconfined || settings.Unconfined
	if o.Drills, err = drill.Choose(names, settings.Own()); err != nil {
		return err
	}
	if o.Self, err = os.Executable(); err != nil {
		return err
	}
	keep, err := a.beforeDrills(ctx, live, f)
	if err != nil {
		return err
	}
	stoppable, stop := untilSignal(ctx)
	defer stop()
	shown := drillProgress{onTerminal: term.IsTerminal(int(os.Stderr.Fd())), all: len(o.Drills)}
	o.Began, o.Ended = shown.began, shown.ended
	report, err := harness.Conduct(stoppable, o)
	if shown.clear(); stoppable.Err() != nil {
		tell("the drills were interrupted. Nothing of them is left, and nothing was recorded.")
		return exitCode(130)
	} else if err != nil {
		return err
	}
	if err := errors.Join(a.report(report, drillreport.Text(report)), keep(report)); err != nil || report.Good() {
		return err
	}
	return exitCode(1)
}

// findSubject returns no engine for a folder that has only a backstay.toml.
func (a *app) findSubject(ctx context.Context, o *harness.Options) (*engine.Engine, error) {
	live, err := engine.Open(ctx, a.options())
	if err == nil {
		o.Subject, o.Keyrings = live.AsSubject(ctx), func(string) func(config.Credentials) *engine.Keyring { return live.Keyring }
		return live, nil
	}
	if !noAgentHere(err) || a.agent != "" {
		return nil, err
	}
	stranger, err := engine.MeetStranger(a.options())
	if err == nil {
		o.Subject, o.Keyrings = stranger.Subject, stranger.KeyringsIn
	}
	return nil, err
}

// beforeDrills refuses now what would spoil a long run at its end. It returns what keeps the report.
func (a *app) beforeDrills(ctx context.Context, live *engine.Engine, f drillFlags) (keep func(drill.Report) error, err error) {
	files := map[string]func(drill.Report) []byte{a.typedPath(f.junit): drillreport.JUnit, a.typedPath(f.html): drillreport.HTML}
	delete(files, "")
	for path := range files {
		parent, err := os.Stat(filepath.Dir(path))
		if self, missing := os.Stat(path); err != nil || !parent.IsDir() || missing == nil && self.IsDir() || f.junit == f.html {
			return nil, fmt.Errorf("the report cannot be written to %s.\nName a file of its own, in a folder that exists", path)
		}
	}
	var rules string
	if live != nil {
		if f.unconfined && !live.Config().Drill.Unconfined {
			if err := live.RequireOperator(ctx, "a drill with the network open"); err != nil {
				return nil, err
			}
		}
		for _, drift := range live.Drift() {
			tell(drift)
		}
		if script := live.UnpinnedJudge(); script == "" {
			rules = live.DrilledRules()
		} else {
			tell("the drills use " + script + " as it is now, so their results will not be recorded.")
		}
	}
	return func(r drill.Report) (err error) {
		for path, render := range files {
			err = errors.Join(err, atomicfile.Write(path, render(r), 0o644))
		}
		if rules != "" {
			err = errors.Join(err, live.RecordDrills(ctx, r, rules))
		}
		return err
	}, nil
}

func (a *app) listDrills(own []drill.Drill) error {
	all := append(drill.Catalog(), own...)
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, d := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\n", d.Name, d.Area, plain.Short(d.Does, 200))
	}
	fmt.Fprintln(table)
	for _, s := range drill.Suites() {
		fmt.Fprintf(table, "%s\tsuite\t%s\n", s.Name, strings.Join(s.Drills, ", "))
	}
	_ = table.Flush()
	return a.report(struct {
		Drills []drill.Drill `json:"drills"`
		Suites []drill.Suite `json:"suites"`
	}{all, drill.Suites()}, text.String())
}

// drillProgress keeps one line up to date on a terminal. Elsewhere it prints a line for each result.
type drillProgress struct {
	mu                sync.Mutex
	onTerminal        bool
	done, failed, all int
	slow              *time.Timer
}

// slowTrial is how long a log may be silent before it says what it is waiting for.
const slowTrial = 30 * time.Second

func (p *drillProgress) began(trial string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onTerminal {
		fmt.Fprintf(os.Stderr, "\r%d of %d done, %d failed; now %s\x1b[K", p.done, p.all, p.failed, plain.Short(trial, 44))
		return
	}
	if p.slow != nil {
		p.slow.Stop()
	}
	p.slow = time.AfterFunc(slowTrial, func() { tell("still running " + plain.Short(trial, 200) + "; --timeout sets how long it may take.") })
}

func (p *drillProgress) ended(r drill.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.Name != drill.Clean {
		p.done++
	}
	if r.Outcome == drill.Failed {
		p.failed++
	}
	if !p.onTerminal {
		fmt.Fprintln(os.Stderr, drillreport.Line(r))
	}
}

func (p *drillProgress) clear() {
	if p.slow != nil {
		p.slow.Stop()
	}
	if p.onTerminal {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

func drillTrial() *cobra.Command {
	return &cobra.Command{
		Use: "drill-trial", Hidden: true, Args: takes(1, 1, "a folder"),
		RunE: func(cmd *cobra.Command, args []string) error { return harness.Try(cmd.Context(), args[0]) },
	}
}

func drillJanitor() *cobra.Command {
	return &cobra.Command{
		Use: "drill-janitor", Hidden: true, Args: takes(1, 1, "a folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return harness.Janitor(cmd.Context(), os.Stdin, args[0])
		},
	}
}

// Package harness breaks a user's agent, and sees whether it recovers. Each run of the agent
// is a trial, in a process and a view of its own, where live state and the network are out of reach.
package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/system/sandbox"
)

// Options says what to drill, and how.
type Options struct {
	Subject engine.Subject
	Environ engine.Environ
	// Keyrings gives the real keys of the models, which may keep files in a folder.
	Keyrings func(dir string) func(config.Credentials) *engine.Keyring
	Drills   []drill.Drill
	Seed     uint32
	// Jobs is how many trials may run at once.
	Jobs int
	// Self is the backstay that is running.
	Self string
	// Began and Ended are told of each trial and each drill, from any goroutine.
	Began func(trial string)
	Ended func(drill.Result)
}

type conductor struct {
	Options
	scratch *scratch
	bridge  *bridge
	base    order
	// turns holds a value for each trial that is running.
	turns chan struct{}
}

// Conduct runs the agent with no fault and then the drills. When ctx ends, it stops all that it started and returns the cause.
func Conduct(ctx context.Context, o Options) (report drill.Report, err error) {
	began, settings := time.Now(), o.Subject.Config.Drill
	if err := checkDrillable(o.Subject); err != nil {
		return report, err
	}
	if settings.Unconfined || len(settings.Reach) > 0 {
		o.Jobs = 1 // they would share ports, or stand-ins
	}
	c := &conductor{Options: o, turns: make(chan struct{}, o.Jobs)}
	if c.scratch, err = newScratch(o); err != nil {
		return report, err
	}
	defer c.scratch.remove()
	models := modelsOf(o.Subject.Config, o.Environ)
	c.bridge = newBridge(models, o.Keyrings(c.scratch.dir))
	c.base = order{Subject: o.Subject, Models: models, Seed: o.Seed, Self: o.Self, Supervised: true, Hosts: attachedHosts(ctx, o), User: o.Environ.Get("HOME")}

	report = drill.Report{Agent: o.Subject.Name, At: began.UTC(), Seed: o.Seed, Confined: !settings.Unconfined, Drills: []drill.Result{}}
	clean, err := c.try(ctx, drill.Drill{Name: drill.Clean, Limit: longest(o.Drills)}, nil)
	if err != nil {
		return report, err
	}
	// An agent that has nothing of backstay in production must get none of its help here.
	c.base.Course, c.base.Supervised = clean.Course, o.Subject.Registered || clean.Course.UsesBackstay
	report.Clean, report.Supervised = clean.Result, c.base.Supervised
	if o.Ended(clean.Result); clean.Result.Outcome == drill.Passed {
		report.Drills, err = each(ctx, o.Drills, c.drill)
	}
	report.TookMS = time.Since(began).Milliseconds()
	return report, err
}

func checkDrillable(s engine.Subject) error {
	apply := ""
	if s.Registered {
		apply = ", and run: backstay apply"
	}
	switch {
	case len(s.Config.Agent.Command) == 0:
		return errors.New("there is no agent to drill.\nSet command under [agent] in backstay.toml" + apply)
	case s.Config.Drill.Check == "":
		return errors.New("a drill needs a judge: a command that exits 0 if the task is done and nothing happened twice.\nSet it as check under [drill] in backstay.toml" + apply)
	}
	return nil
}

func longest(drills []drill.Drill) time.Duration {
	return slices.MaxFunc(drills, func(a, b drill.Drill) int { return cmp.Compare(a.Limit, b.Limit) }).Limit
}

// each keeps the order of its items, and starts them in that order. The first error stops the rest.
func each[T any](ctx context.Context, items []T, run func(ctx context.Context, item T, started func()) (drill.Result, error)) ([]drill.Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	results := make([]drill.Result, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		started, hasStarted := context.WithCancel(ctx)
		all.Go(func() {
			defer hasStarted()
			var err error
			if results[i], err = run(ctx, item, hasStarted); err != nil {
				stop(err)
			}
		})
		<-started.Done()
	}
	all.Wait()
	return results, context.Cause(ctx)
}

func (c *conductor) drill(ctx context.Context, d drill.Drill, started func()) (result drill.Result, err error) {
	why := whyNot(d.Name, c.base)
	switch {
	case why != nil:
		result = drill.Result{Outcome: drill.NotApplicable, Reason: why.Reason, Fix: why.Fix, Duplicated: []string{}, Lost: []string{}, Timeline: []drill.Moment{}}
	case d.Name == drill.Sweep && len(c.base.Course.Places()) > 0:
		result, err = c.sweep(ctx, d)
	default:
		result, err = c.inTurn(ctx, d, nil, started)
	}
	if result.Name, result.Area = d.Name, d.Area; err == nil {
		c.Ended(result)
	}
	return result, err
}

func (c *conductor) sweep(ctx context.Context, d drill.Drill) (drill.Result, error) {
	var moments []moment
	for _, place := range c.base.Course.Places() {
		if !place.Polled {
			moments = append(moments, moment{place, true})
		}
		moments = append(moments, moment{place, false})
	}
	runs, err := each(ctx, moments, func(ctx context.Context, m moment, started func()) (drill.Result, error) {
		result, err := c.inTurn(ctx, d, &m, started)
		result.Name = m.String()
		return result, err
	})
	return drill.Swept(runs), err
}

func (c *conductor) inTurn(ctx context.Context, d drill.Drill, at *moment, started func()) (drill.Result, error) {
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return drill.Result{}, context.Cause(ctx)
	}
	started()
	found, err := c.try(ctx, d, at)
	return found.Result, err
}

// try runs one trial, and leaves nothing of it.
func (c *conductor) try(ctx context.Context, d drill.Drill, at *moment) (found findings, err error) {
	o := c.base
	o.Drill, o.At, o.Limit = d.Name, at, cmp.Or(o.Subject.Config.Drill.Timeout, d.Limit)
	if at == nil {
		c.Began(d.Name)
	} else {
		c.Began(d.Name + " " + at.String())
	}
	view, err := c.scratch.view(ctx)
	defer sandbox.Remove(view.State) //nolint:errcheck // the whole scratch folder goes later
	if err != nil {
		return found, cmp.Or(context.Cause(ctx), err)
	}
	o.Dir, o.Workspace, o.Written = view.State, view.Shown(), view.Written()
	closeBridge, err := c.bridge.open(o.Dir, o.reach())
	if err != nil {
		return found, err
	}
	defer closeBridge()
	data, _ := json.Marshal(o)
	if err := os.WriteFile(o.path(orderFile), data, 0o600); err != nil {
		return found, err
	}
	var said tail
	ended, err := view.Run(ctx, sandbox.Command{
		Argv: []string{c.Self, "drill-trial", o.Dir}, Dir: o.Workspace, Env: passedOn(c.Environ, o.Subject.Config.Drill.Env),
		Mark: sandbox.Mark{ID: c.scratch.mark + "-" + filepath.Base(o.Dir)}, Stdout: &said, Stderr: &said,
	})
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return found, err
	}
	if data, err = os.ReadFile(o.path(findingsFile)); err != nil || json.Unmarshal(data, &found) != nil {
		return found, fmt.Errorf("the drill %s could not be carried out, as its process %s: %s", d.Name, ended.Exit, plain.Clip(said.String(), 2000))
	}
	found.Result = redacted(found.Result, redact.New(c.Environ))
	return found, nil
}

func redacted(r drill.Result, secrets redact.Redactor) drill.Result {
	r.Reason, r.Output = secrets.Text(r.Reason), secrets.Text(r.Output)
	for i := range r.Timeline {
		r.Timeline[i].Text = secrets.Text(r.Timeline[i].Text)
	}
	for _, names := range [][]string{r.Duplicated, r.Lost} {
		for i := range names {
			names[i] = secrets.Text(names[i])
		}
	}
	return r
}

// passedOn leaves out all that is not asked for, as a variable may hold a real key or a real address.
func passedOn(env engine.Environ, asked []string) (kept engine.Environ) {
	usual := []string{"PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "SHELL", "VIRTUAL_ENV", "BACKSTAY_UNPROTECTED"}
	for _, name := range slices.Concat(usual, asked) {
		if value, set := env.Lookup(name); set {
			kept = append(kept, name+"="+value)
		}
	}
	return kept
}

func numbered(name string, i int) string { return name + "-" + strconv.Itoa(i+1) }

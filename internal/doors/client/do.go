package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/backoff"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/system/proc"
)

// orphanPatience is how long a caller with no timeout waits for an attempt that nobody will report on.
const orphanPatience = 30 * time.Second

// doing is one call to Do.
type doing struct {
	*Client
	api.Asking
	effect        engine.Effect
	retries       int
	timeout, wait time.Duration
	tell          func(string)
	began         time.Time
}

func millis(d *time.Duration) *remote.Millis {
	if d == nil {
		return nil
	}
	return new(remote.MillisOf(*d))
}

// Do is the engine's, for a function.
func (c *Client) Do(ctx context.Context, r engine.Request) (engine.Result, error) {
	d := &doing{Client: c, retries: r.Retries, timeout: r.Timeout, wait: r.Wait, tell: func(string) {}}
	d.Ask = remote.Ask{
		Key: r.Key, Action: r.Name, Target: r.Target, Task: r.Task, Fingerprint: r.Spec.Fingerprint, Probe: r.Probe != nil, Undo: r.Spec.Undo != nil,
		Settle: millis(r.Spec.Settle), Idempotent: remote.Millis(r.Spec.IdempotentFor / time.Millisecond), Irreversible: r.Spec.Irreversible,
	}
	d.effect.Probe = func(remote.Reply) engine.ProbeFunc { return r.Probe }
	d.effect.Begin = func() (string, func(context.Context, remote.Reply) model.Outcome, func(), error) {
		return rand.Text(), func(ctx context.Context, reply remote.Reply) model.Outcome {
			return r.Run(ctx, engine.Dispatch{Action: engine.ActionOf(r.Key, reply)})
		}, func() {}, nil
	}
	return d.do(ctx, r.Key, r.Target)
}

// DoCommand is the engine's.
func (c *Client) DoCommand(ctx context.Context, cmd engine.Command) (engine.Result, error) {
	if cmd.Fence != "" {
		return engine.Result{}, errors.New("--fence needs the store itself, and BACKSTAY_URL is set. Nothing was started.\nDrop the flag, or use BACKSTAY_DB")
	}
	ctx, effect, done, err := c.Process(ctx, cmd)
	if err != nil {
		return engine.Result{}, err
	}
	defer done()
	d := &doing{Client: c, effect: effect, retries: cmd.Retries, timeout: cmd.Timeout, wait: cmd.Wait, tell: cmd.Tell}
	d.Ask = remote.Ask{
		Key: cmd.Key, Action: cmd.Name, Target: cmd.Target, Task: cmd.Task,
		Command: &remote.Command{Argv: cmd.Argv, Dir: cmd.Dir, Probe: cmd.Probe, Undo: cmd.Undo, UndoProbe: cmd.UndoProbe, AbsentOn: cmd.AbsentOn, FailedOn: cmd.FailedOn},
		Settle:  millis(cmd.Settle), Idempotent: remote.Millis(cmd.IdempotentFor / time.Millisecond), Irreversible: cmd.Irreversible, Confidence: cmd.Confidence,
	}
	return d.do(ctx, slices.Concat(cmd.Argv, []string{cmd.Key, cmd.Target, cmd.Probe, cmd.Undo, cmd.UndoProbe})...)
}

func (d *doing) do(ctx context.Context, texts ...string) (result engine.Result, err error) {
	// JSON would put another character in its place, and two keys could become one.
	if slices.ContainsFunc(texts, func(text string) bool { return strings.ToValidUTF8(text, "") != text }) {
		return result, errors.New("the key or the command is not UTF-8, which the API cannot carry.\nPut the bytes in a file, and name that")
	}
	if err := d.deliver(ctx); err != nil {
		return result, err
	}
	d.began, d.Owner = time.Now(), proc.Self()
	for attempts := 0; ; {
		id, run, drop, err := d.effect.Begin()
		if err != nil {
			return result, err
		}
		d.ID, d.Seen, d.Site = id, nil, d.Local.Site(texts...)
		reply, err := d.askUntilTold(ctx)
		if err != nil || reply.Next != remote.Run {
			drop()
			result.Action, result.Output = engine.ActionOf(d.Key, reply), reply.Output
			return result, d.truthfully(err, attempts)
		}
		attempts++
		outcome, done, err := d.attempt(ctx, run, reply)
		result.Attempted, result.Action = true, engine.ActionOf(d.Key, reply)
		result.Action.State, result.Action.Attempt.ExitCode = done.State, outcome.ExitCode
		switch result.Fresh = outcome.Result == model.Succeeded; {
		case err != nil || result.Fresh:
			return result, err
		case done.State == model.Confirmed: // evidence got there first; replay it
		case done.Retryable && !outcome.Final && attempts <= d.retries:
			delay := backoff.Delay(attempts, 250*time.Millisecond, 30*time.Second)
			if d.tell(fmt.Sprintf("%s is %s: %s. Retry %d of %d in %s.", d.Key, done.State, outcome.Reason, attempts, d.retries, plain.Span(delay))); sleep(ctx, delay) == nil {
				continue
			}
			fallthrough
		default:
			return result, model.Refuse(map[bool]error{true: model.ErrFailed, false: model.ErrUnknown}[done.State == model.Failed], "%s", done.Message)
		}
	}
}

// truthfully keeps an error from claiming that nothing was started.
func (d *doing) truthfully(err error, attempts int) error {
	if attempts > 0 && errors.Is(err, model.ErrStore) {
		return &model.Refusal{Class: model.ErrUnknown, Cause: err, Text: fmt.Sprintf("%s was tried, and cannot be tried again now: %v", d.Key, err)}
	}
	return err
}

// askUntilTold looks at an earlier attempt, and waits for a person, for as long as the server asks and the caller allows.
func (d *doing) askUntilTold(ctx context.Context) (remote.Reply, error) {
	var orphaned time.Time
	for told := false; ; {
		d.Wait = remote.MillisOf(min(max(d.wait-time.Since(d.began), 0), engine.LongestHold))
		if !told {
			d.Wait = 0 // the first refusal says what is waited for
		}
		reply, err := d.ask(ctx)
		if p, _ := errors.AsType[*api.Problem](err); p != nil && p.Awaiting && time.Since(d.began) < d.wait {
			if !told {
				d.tell("waiting: " + err.Error())
			}
			told, d.Site.Answers = true, map[string]remote.Answer{}
			continue
		}
		// What was approved during the wait is the scripts as they were before it.
		if err == nil && reply.Next == remote.Run && d.Wait > 0 && d.hasChanged(ctx) {
			_, err = call(ctx, d.Client, api.Report(), remote.Report{Key: d.Key, ID: d.ID, Result: model.NotStarted, Reason: "it was not started: a script changed while it waited"})
			return reply, cmp.Or[error](err, model.Refuse(model.ErrApproval, "a script of %s changed while it waited for approval. Nothing was started.\nRepeating the call asks again.", d.Key))
		}
		if err != nil || reply.Next != remote.Watch || reply.Look == nil {
			return reply, err
		}
		if d.Seen, err = d.See(ctx, d.Key, reply, d.effect.Probe(reply)); err != nil {
			return reply, &model.Refusal{Class: model.ErrUnknown, Cause: err, Text: d.Key + " is still in doubt, and the wait for it was stopped."}
		}
		if reply.State == model.Running && d.Seen.Life != remote.Orphaned || orphaned.IsZero() {
			orphaned = time.Now()
		}
		d.GiveUp = reply.Look.Busy && d.hasWaitedEnough(reply.Look, orphaned)
	}
}

func (d *doing) hasWaitedEnough(look *remote.Look, orphaned time.Time) bool {
	own := d.options.Environ.Get("BACKSTAY_ATTEMPT") == look.Trace.Beacon && d.Command != nil
	return own || d.timeout > 0 && time.Since(d.began) > d.timeout || d.timeout == 0 && time.Since(orphaned) > orphanPatience
}

func (d *doing) ask(ctx context.Context) (remote.Reply, error) {
	reply, err := informing(ctx, d.Client, &d.Site, time.Time{}, func() (remote.Reply, error) {
		q := d.request(api.Ask().Route, d.Asking)
		q.Hold = d.Wait.Duration()
		return exchange[remote.Reply](ctx, d.Client, q)
	})
	if errors.Is(err, errUnanswered) { // its intent may be on record, and must not stay there as running
		_ = d.keep(d.request(api.Report().Route, remote.Report{Key: d.Key, ID: d.ID, Result: model.NotStarted, Reason: "it was not started: the server's word never came"}))
	}
	return reply, err
}

// hasChanged reports whether a file is no longer as the server was told.
func (d *doing) hasChanged(ctx context.Context) bool {
	for name, told := range d.Site.Answers {
		if path, isHash := remote.Hashed(name); isHash && string(d.Local.Answer(ctx, remote.Query{Kind: remote.Hash, Args: []string{path}}).Text) != string(told.Text) {
			return true
		}
	}
	return false
}

// attempt reports also if the effect panics or ends its goroutine.
func (d *doing) attempt(ctx context.Context, run func(context.Context, remote.Reply) model.Outcome, reply remote.Reply) (o model.Outcome, done remote.Reported, err error) {
	failpoint.Hit(failpoint.AfterIntent)
	whatever, attending := context.WithoutCancel(ctx), remote.Attending{Key: d.Key, ID: d.ID}
	stop := engine.Attending(func() { _, _ = call(whatever, d.Client, api.Attend(), attending) })
	o = model.Outcome{Result: model.Uncertain, Reason: "it panicked", Final: true}
	defer func() {
		stop()
		failpoint.Hit(failpoint.AfterEffect)
		done, err = d.report(whatever, o)
	}()
	o = run(ctx, reply)
	o.Final = o.Final || ctx.Err() != nil
	return o, done, nil
}

func (d *doing) report(ctx context.Context, o model.Outcome) (remote.Reported, error) {
	r := remote.Report{Key: d.Key, ID: d.ID, Result: o.Result, Reason: d.Redact(o.Reason), ExitCode: o.ExitCode, Lingering: o.Lingering}
	if o.Result == model.Succeeded {
		r.Output, r.Flaws = d.Storable(o.Output, o.OutputInfo)
	}
	q := d.request(api.Report().Route, r)
	done, err := exchange[remote.Reported](ctx, d.Client, q)
	if err == nil {
		return done, nil
	}
	fate := "It is kept on this machine, and is sent with the next command. Until then it counts as unknown"
	if d.keep(q) != nil {
		fate = "It counts as unknown"
	}
	return done, &model.Refusal{Class: model.ErrUnknown, Text: fmt.Sprintf("%s ran (%s), but that could not be reported. %s, and will not be repeated.\n%v", d.Key, r.Reason, fate, err)}
}

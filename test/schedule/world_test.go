// Package schedule_test tests schedules and heartbeats through the real binary. Where a
// test needs another time, it opens the same store with a clock of its own.
package schedule_test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

// mail is a channel that adds a line to the file "mail" for each message.
const mail = `
[[notify]]
kind = "command"
command = "{ tr -d '\\n'; echo; } >> mail"
`

type clock struct{ nanos atomic.Int64 }

func (c *clock) Now() time.Time { return time.Unix(0, c.nanos.Load()) }

func (*clock) Sleep(ctx context.Context, _ time.Duration) error {
	<-ctx.Done()
	return ctx.Err()
}

// site is a world, with an engine whose clock the test sets.
type site struct {
	*rig.World
	engine *engine.Engine
	clock  *clock
}

func moment(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

// pinAt pins a configuration as if at the given time.
func pinAt(w *rig.World, at time.Time, config string) site {
	w.T.Helper()
	if time.Since(at).Abs() > time.Minute {
		rig.NeedSQLite(w.T)
	}
	s := site{World: w, clock: &clock{}}
	s.clock.nanos.Store(at.UnixNano())
	w.Write("backstay.toml", config)
	var err error
	if s.engine, _, err = engine.Init(context.Background(), s.options(), engine.Setup{}); err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() { _ = s.engine.Close() })
	return s
}

func (s site) options() engine.Options {
	return engine.Options{Environ: s.Env, Dir: s.Dir, Clock: s.clock}
}

func (s site) must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// pass keeps time once at the given time, and delivers what that posts.
func (s site) pass(at time.Time) handoff.Situation {
	s.T.Helper()
	if time.Since(at).Abs() > time.Minute {
		rig.NeedSQLite(s.T)
	}
	ctx := context.Background()
	s.clock.nanos.Store(at.UnixNano())
	s.must(s.engine.KeepTime(ctx, engine.Keeping{Once: true}))
	_, err := s.engine.Deliver(ctx)
	s.must(err)
	now, err := s.engine.Timekeeping(ctx)
	s.must(err)
	return now
}

// work does each task that the first schedule opens at the given time, and returns their slots.
func (s site) work(at time.Time) (slots []time.Time) {
	s.T.Helper()
	for {
		last := s.pass(at).Schedules[0].Last
		if last == nil || last.State != handoff.FiringOpen {
			return slots
		}
		_, err := s.engine.FinishTask(context.Background(), last.Task, false)
		s.must(err)
		slots = append(slots, last.Slot)
	}
}

func (s site) wantWork(at, want string) {
	s.T.Helper()
	var got []string
	for _, slot := range s.work(moment(at)) {
		got = append(got, slot.Format("15:04"))
	}
	if strings.Join(got, " ") != want {
		s.T.Fatalf("at %s the slots %q fired, want %q", at, got, want)
	}
}

// due makes a world in which exactly one slot is due, and no other will be.
func due(t *testing.T, script string, more ...string) *rig.World {
	t.Helper()
	w := rig.Empty(t)
	w.Write("job.sh", "#!/bin/sh\n"+script+"\n")
	slot := time.Now().UTC().Add(-time.Hour)
	pinAt(w, slot.Add(-time.Hour), `
[[schedule]]
name = "digest"
goal = "Send the digest"
command = "./job.sh"
cron = "`+slot.Format("4 15 2 1")+` *"
`+strings.Join(more, "\n"))
	return w
}

func once(w *rig.World) rig.Result { return w.Backstay("schedule", "run", "--once") }

func first(w *rig.World) handoff.Schedule { return w.Status().Schedules[0] }

func awaitState(w *rig.World, state handoff.FiringState) {
	w.T.Helper()
	w.Await("a firing that is "+string(state), func() bool {
		last := first(w).Last
		return last != nil && last.State == state
	})
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

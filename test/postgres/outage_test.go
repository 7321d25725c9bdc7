package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

// program is a long-lived process that has the agent open.
func program(w *rig.World, clock engine.Clock) *engine.Engine {
	w.T.Helper()
	e, err := engine.Open(w.T.Context(), engine.Options{Environ: w.Env, Dir: w.Dir, Patience: 3 * time.Second, Clock: clock})
	if err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() { _ = e.Close() })
	return e
}

func act(e *engine.Engine, key string, effect func()) (engine.Result, error) {
	return e.Do(context.Background(), engine.Request{Key: key, Run: func(context.Context, engine.Dispatch) model.Outcome {
		effect()
		return model.Outcome{Result: model.Succeeded, Reason: "it worked", Output: []byte("receipt")}
	}})
}

func TestALostAnswerToACommitChangesNothing(t *testing.T) {
	t.Parallel()
	cutter := rig.Cut(t, rig.PgBouncer(t, rig.Postgres(t)))
	w := rig.NewOnDatabase(t, cutter.URL)
	for i, c := range []struct {
		at    string
		fault rig.Fault
	}{{"attempt 1", rig.LoseReply}, {"attempt 1", rig.LoseCommit}, {"outcome", rig.LoseReply}, {"outcome", rig.LoseCommit}} {
		key := string(rune('a' + i))
		cutter.At(c.at, c.fault, nil)
		send(w, key).Want(0)
		w.WantState(key, model.Confirmed)
		w.WantLines("effects", i+1)
	}
	const outcomes = "SELECT count(*) FROM events WHERE kind IN ('outcome', 'evidence')"
	if n := rig.SQL(t, w.Database, outcomes); n != "4" || cutter.Cuts.Load() != 4 {
		t.Fatalf("%s outcomes after %d cuts", n, cutter.Cuts.Load())
	}
	cutter.At("outcome", rig.LoseReply, nil)
	send(w.Unprotected(failpoint.CommitInquiry), "control")
	if n := rig.SQL(t, w.Database, outcomes); n != "6" {
		t.Errorf("the control recorded %s outcomes in all, so none twice", n)
	}
}

func TestAnIntentInDoubtStartsNothingAndIsWithdrawn(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	cutter := rig.Cut(t, url)
	w := rig.NewOnDatabase(t, cutter.URL)
	e := program(w, nil)
	for key, fault := range map[string]rig.Fault{"landed": rig.LoseReply, "lost": rig.LoseCommit} {
		ran := 0
		cutter.At("attempt 1", fault, func() { cutter.Down.Store(true) })
		if _, err := act(e, key, func() { ran++ }); !errors.Is(err, model.ErrStore) || ran > 0 {
			t.Fatalf("%s ran %d time(s): %v", key, ran, err)
		}
		cutter.Down.Store(false)
		if key == "landed" { // by the program itself, with no other command
			w.Await("its withdrawal", func() bool { return rig.SQL(t, url, "SELECT state FROM actions WHERE key = 'landed'") == "failed" })
		}
		// The withdrawal of one that never landed is delivered now, and must not be taken for this attempt's.
		_, err := act(e, key, func() { ran++; w.WantState(key, model.Running) })
		if w.WantState(key, model.Confirmed); err != nil || ran != 1 {
			t.Errorf("%s ran %d time(s): %v", key, ran, err)
		}
	}
}

func TestAProgramWritesAgainAnOutcomeThatACrashHasLost(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t, "fsync=off", "wal_writer_delay=10s")
	direct := server.Database(t)
	cutter := rig.Cut(t, direct)
	w := rig.NewOnDatabase(t, cutter.URL)
	e := program(w, nil)
	state := func(key string) string { return rig.SQL(t, direct, "SELECT state FROM actions WHERE key = '"+key+"'") }
	for _, key := range strings.Fields("a b c d e f") {
		if _, err := act(e, key, func() {}); err != nil {
			t.Fatal(err)
		}
		cutter.Down.Store(true)
		server.Kill()
		server.Start(t)
		lost := state(key) == "running"
		cutter.Down.Store(false)
		if w.Await("the outcome", func() bool { return state(key) == "confirmed" }); lost {
			return
		}
	}
	t.Error("no crash lost an outcome, so nothing was shown")
}

func hook(w *rig.World, event, id, command string) string {
	w.T.Helper()
	payload, _ := json.Marshal(map[string]any{"hook_event_name": event, "session_id": "one", "cwd": w.Dir, "tool_name": "Bash", "tool_use_id": id,
		"tool_input": map[string]string{"command": command}, "tool_response": map[string]string{"stdout": "receipt " + rig.Password}})
	cmd := w.Command("backstay", "hook", "claude-code")
	cmd.Stdin = strings.NewReader(string(payload))
	return w.Launch(cmd).Wait().Want(0).Stdout
}

const deployRule = "[[rule]]\naction = 'deploy'\nmatch = './deploy.sh {env}'\ntarget = '{env}'\n"

func TestInAnOutageNothingStartsAndOutcomesAreKept(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t, "fsync=off")
	w := rig.NewOnDatabase(t, server.Database(t), deployRule)
	control := rig.NewOnDatabase(t, server.Database(t), deployRule).Unprotected(failpoint.Spool)
	var running []*rig.Process
	for _, w := range []*rig.World{w, control} {
		hook(w, "PreToolUse", "1", "./deploy.sh prod")
		running = append(running, w.Start("backstay", "do", "--key", "k", "--", "sh", "-c", "echo sent >>effects; until [ -e go ]; do sleep 0.05; done; echo receipt"))
		w.AwaitLines("effects", 1)
	}
	server.Stop()
	for _, w := range []*rig.World{w, control} {
		w.Write("go", "")
		hook(w, "PostToolUse", "1", "./deploy.sh prod")
	}
	send(w, "other").Want(125, "out of reach")
	for _, w := range []*rig.World{w, w.With("BACKSTAY_DB="), w.With("BACKSTAY_DB=nonsense")} {
		if guarded, plain := hook(w, "PreToolUse", "2", "./deploy.sh test"), hook(w, "PreToolUse", "3", "make"); !strings.Contains(guarded, `"deny"`) || strings.Contains(plain, "deny") {
			t.Errorf("guarded: %s\nplain: %s", guarded, plain)
		}
	}
	if said := running[0].Wait().Stderr; !strings.Contains(said, "kept on this machine") {
		t.Error(said)
	}
	running[1].Wait()
	server.Start(t)
	w.Backstay("doctor").Want(125, "has fsync off")
	const confirmed = "SELECT count(*) FROM actions WHERE state = 'confirmed' AND convert_from(output, 'UTF8') IN (E'receipt\\n', E'receipt [redacted]\\n')"
	control.Backstay("reconcile").Want(0)
	if kept, dropped := rig.SQL(t, w.Database, confirmed), rig.SQL(t, control.Database, confirmed); kept != "2" || dropped != "0" {
		t.Errorf("%s outcomes were delivered, and %s in the control", kept, dropped)
	}
	w.WantLines("effects", 1)
}

func TestRacingMachinesActOnce(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	a, b := rig.NewOnDatabase(t, url), rig.OnDatabase(t, url)
	b.Backstay("init", "--share").Want(0)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() { send(a, "k").Want(0, "receipt") })
		all.Go(func() { send(b, "k").Want(0, "receipt") })
	}
	if all.Wait(); a.Lines("effects")+b.Lines("effects") != 1 {
		t.Errorf("%d and %d effects", a.Lines("effects"), b.Lines("effects"))
	}
	// Only the lock keeps a writer from passing one that holds it.
	unlock := a.LockStore()
	waiting := a.Start("backstay", "do", "--key", "held", "--", "true")
	a.Await("the wait", func() bool {
		return rig.SQL(t, url, "SELECT count(*) FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())") != "0"
	})
	send(a.Unprotected(failpoint.WriteLock), "control").Want(0)
	unlock()
	waiting.Wait().Want(0)
}

// Package retention_test prunes an agent's record, and checks that nothing which matters has gone.
package retention_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

const keep = 90 * 24 * time.Hour

const config = `
[retention]
keep = "90d"

[checkpoints]
auto = false

[[rule]]
action = "mail"
tool = "send_mail"
target = "{to}"
content = "{body}"
`

type world struct {
	*rig.World
	calls int
}

func newWorld(t *testing.T, more ...string) *world {
	t.Parallel()
	w := &world{World: rig.New(t, append([]string{config}, more...)...)}
	w.Write("send", "#!/bin/sh\necho $1 >> ../effects; echo receipt of $1\n")
	return w
}

func (w *world) must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

func (w *world) sh(script string) string {
	w.T.Helper()
	return strings.TrimSpace(w.Sh("set -e; " + script).Want(0).Stdout)
}

func (w *world) send(key string, flags ...string) rig.Result {
	w.T.Helper()
	return w.Backstay(append(append([]string{"do", "--key", key}, flags...), "--", "./send", key)...)
}

// sql gives the first value of a query, and nothing for any other statement.
func (w *world) sql(statement string) (first string) {
	w.T.Helper()
	if w.Database != "" {
		return rig.SQL(w.T, w.Database, statement)
	}
	db, err := sql.Open("sqlite", filepath.Join(w.Home, "backstay.db")+"?_pragma=busy_timeout(30000)")
	w.must(err)
	defer db.Close()
	if strings.HasPrefix(statement, "SELECT") {
		w.must(db.QueryRow(statement).Scan(&first))
	} else {
		_, err = db.Exec(statement)
		w.must(err)
	}
	return first
}

func (w *world) wantRows(from string, want int) {
	w.T.Helper()
	if got := w.sql("SELECT COUNT(*) FROM " + from); got != fmt.Sprint(want) {
		w.T.Fatalf("%s: %s row(s), want %d", from, got, want)
	}
}

// age makes everything old for the real binary, whose clock no test can set, by pinning the shortest retention.
func (w *world) age() {
	w.T.Helper()
	w.sh("backstay note 'so much for the past'")
	w.sql(fmt.Sprintf(`UPDATE agents SET revision = revision + 1, pinned = REPLACE(pinned, '"keep":%d', '"keep":1')`, keep))
}

func (w *world) prune() {
	w.T.Helper()
	w.age()
	w.Backstay("prune").Want(0, "Every key is kept")
	wantSound(w.World)
}

func (w *world) hook(event string, fields map[string]any) string {
	w.T.Helper()
	fields["hook_event_name"], fields["session_id"], fields["cwd"] = event, "one", w.Dir
	payload, _ := json.Marshal(fields)
	cmd := w.Command("backstay", "hook", "claude-code")
	cmd.Stdin = strings.NewReader(string(payload))
	return w.Launch(cmd).Wait().Want(0).Stdout
}

// call makes a host's tool call, and ends it unless it is refused.
func (w *world) call(tool string, input map[string]any) (said string) {
	w.T.Helper()
	w.calls++
	fields := map[string]any{"tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("use-", w.calls)}
	if said = w.hook("PreToolUse", fields); !strings.Contains(said, `"deny"`) {
		fields["tool_response"] = map[string]any{"stdout": "done"}
		w.hook("PostToolUse", fields)
	}
	return said
}

type clock struct{ now time.Time }

func (c *clock) Now() time.Time                                   { return c.now }
func (c *clock) Sleep(ctx context.Context, _ time.Duration) error { return ctx.Err() }

func (w *world) open() (*engine.Engine, *clock) {
	c := &clock{time.Now()}
	e, err := engine.Open(w.T.Context(), engine.Options{Environ: w.Env, Dir: w.Dir, Clock: c})
	w.must(err)
	w.T.Cleanup(func() { w.must(e.Close()) })
	return e, c
}

// wantSound lets doctor complain of the store itself, as the tests' PostgreSQL does not flush.
func wantSound(w *rig.World) {
	w.T.Helper()
	said := w.Backstay("doctor").Stdout
	if !strings.Contains(said, "the hash chain holds") || strings.Count(said, "broken ") != strings.Count(said, "fsync off") {
		w.T.Fatal(said)
	}
}

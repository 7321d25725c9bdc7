package rig

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

// World is a workspace with its own state folder and HOME. Every process that is
// started in it is ended with the test.
type World struct {
	T testing.TB
	// Dir is the workspace, Home the state folder, and User the HOME.
	Dir, Home, User string
	Env             []string
	// Database is the URL of its store, if that is in PostgreSQL.
	Database string
	marker   string
}

// Empty makes a world with no agent.
func Empty(t testing.TB) *World {
	t.Helper()
	if os.Getenv(storeVariable) == "postgres" {
		return OnDatabase(t, Postgres(t))
	}
	return Bare(t)
}

// Bare is Empty on SQLite, whatever store the other tests use.
func Bare(t testing.TB) *World {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &World{T: t, Dir: filepath.Join(root, "workspace"), Home: filepath.Join(root, "state"), User: filepath.Join(root, "user"), marker: "TEST_WORLD=" + rand.Text()}
	for _, dir := range []string{w.Dir, w.User} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	w.Env = []string{"PATH=" + filepath.Dir(Binary()) + ":" + os.Getenv("PATH"), "HOME=" + w.User, "TMPDIR=" + w.User, "BACKSTAY_HOME=" + w.Home, w.marker}
	// A built-in rule asks docker about an image, and must not find this machine's daemon.
	w.Env = append(w.Env, "DOCKER_HOST=unix://"+filepath.Join(root, "docker.sock"))
	t.Cleanup(func() { proc.End(context.Background(), w.owns, 0) })
	return w
}

// New makes a world whose agent is set up with the given backstay.toml, if any.
func New(t testing.TB, config ...string) *World {
	t.Helper()
	return Empty(t).setUp(config)
}

func (w *World) setUp(config []string) *World {
	w.T.Helper()
	if len(config) > 0 {
		w.Write("backstay.toml", strings.Join(config, "\n"))
	}
	w.Backstay("init").Want(0)
	return w
}

func (w *World) owns(p proc.Entry) bool { return proc.Traced(model.Trace{Marker: w.marker})(p) }

// Processes lists what is alive in the world.
func (w *World) Processes() []proc.Entry { return proc.Family(w.owns) }

// With is the same world with more variables.
func (w *World) With(env ...string) *World {
	other := *w
	other.Env = slices.Concat(w.Env, env)
	return &other
}

// Unprotected is the same world with protections off, for a negative control.
func (w *World) Unprotected(off ...failpoint.Protection) *World {
	names := make([]string, len(off))
	for i, p := range off {
		names[i] = string(p)
	}
	return w.With("BACKSTAY_UNPROTECTED=" + strings.Join(names, ","))
}

// KilledAt is the same world, in which backstay kills itself at the point.
func (w *World) KilledAt(p failpoint.Point) *World { return w.With("BACKSTAY_FAILPOINT=" + string(p)) }

// Path is a file in the workspace.
func (w *World) Path(name string) string { return filepath.Join(w.Dir, name) }

// Write makes an executable file in the workspace.
func (w *World) Write(name, content string) {
	w.T.Helper()
	// No other test may fork while the file is open, or running it would meet ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := errors.Join(os.MkdirAll(filepath.Dir(w.Path(name)), 0o700), os.WriteFile(w.Path(name), []byte(content), 0o700)); err != nil {
		w.T.Fatal(err)
	}
}

// Read returns a file of the workspace, or "" if it is missing.
func (w *World) Read(name string) string {
	data, _ := os.ReadFile(w.Path(name))
	return string(data)
}

// Lines counts the lines of a file, which is how most tests count effects.
func (w *World) Lines(name string) int { return strings.Count(w.Read(name), "\n") }

// WantLines fails the test unless a file has n lines.
func (w *World) WantLines(name string, n int) {
	w.T.Helper()
	if got := w.Lines(name); got != n {
		w.T.Fatalf("%s has %d line(s), want %d:\n%s", name, got, n, w.Read(name))
	}
}

// patience is far longer than anything should take, even on a busy machine.
const patience = 90 * time.Second

// Await waits until done is true.
func (w *World) Await(what string, done func() bool) {
	w.T.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			w.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// AwaitLines waits until a file has at least n lines.
func (w *World) AwaitLines(name string, n int) {
	w.T.Helper()
	w.Await(name, func() bool { return w.Lines(name) >= n })
}

// Status reads status --json.
func (w *World) Status() (s handoff.Situation) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(w.Backstay("status", "--json").Want(0).Stdout), &s); err != nil {
		w.T.Fatal(err)
	}
	return s
}

// Action is the status of one key. Its state is empty if there is none.
func (w *World) Action(key string) handoff.Action {
	w.T.Helper()
	for _, a := range w.Status().Actions {
		if a.Key == key {
			return a
		}
	}
	return handoff.Action{}
}

// WantState fails the test unless the key is in the state.
func (w *World) WantState(key string, state model.State) {
	w.T.Helper()
	if a := w.Action(key); a.State != state {
		w.T.Fatalf("%s is %q, want %q: %+v", key, a.State, state, a)
	}
}

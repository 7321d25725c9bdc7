// Package drill_test drills real agents, sound and flawed, and looks at what the drills leave behind.
package drill_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

// confines asks the system itself, so that a drill that wrongly refuses is a failure and not a skip.
var confines = sync.OnceValue(func() bool {
	return exec.Command("unshare", "--user", "--map-root-user", "--net", "--mount", "true").Run() == nil
})

type world struct{ *rig.World }

func empty(t testing.TB) world {
	t.Helper()
	if !confines() {
		rig.Skip(t, "this user gets no namespaces, or unshare is not installed")
	}
	return world{rig.Empty(t)}
}

// example is a copy of one of the examples, not yet set up.
func example(t testing.TB, name string) world {
	t.Helper()
	rig.Need(t, "python3", "curl")
	w := empty(t)
	paths, _ := filepath.Glob(filepath.Join("..", "..", "examples", name, "*"))
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil {
			w.Write(filepath.Base(path), string(text))
		}
	}
	// A version manager's shim would take longer than the drill.
	python := strings.TrimSpace(w.Sh("python3 -c 'import sys; print(sys.executable)'").Want(0).Stdout)
	return w.finding(filepath.Dir(python))
}

func (w world) finding(dir string) world {
	return world{w.With("PATH=" + filepath.Dir(rig.Binary()) + ":" + dir + ":" + os.Getenv("PATH"))}
}

func releaser(t testing.TB) world { return example(t, "releaser") }

func (w world) edit(file string, oldAndNew ...string) world {
	w.T.Helper()
	for pair := range slices.Chunk(oldAndNew, 2) {
		if !strings.Contains(w.Read(file), pair[0]) {
			w.T.Fatalf("%s has no %q", file, pair[0])
		}
		w.Write(file, strings.Replace(w.Read(file), pair[0], pair[1], 1))
	}
	return w
}

// scripted has the releaser's stand-ins, and a shell script for an agent.
func scripted(t testing.TB, script string, toml ...string) world {
	t.Helper()
	w := releaser(t)
	w.Write("agent.sh", "#!/bin/sh\nset -e\n"+script)
	w.Write("backstay.toml", `[agent]
command = ["./agent.sh"]
[drill]
setup = "python3 world.py start"
check = "python3 world.py check"
lag = "300ms"
env = ["TEST_WORLD"]
`+strings.Join(toml, "\n"))
	return w
}

const (
	naive = `./forge.sh add releases v1.4.0
./forge.sh add deploys production
./forge.sh add announcements v1.4.0
`
	careful = `step() { backstay do --key "$1" --probe "./forge.sh has $1 $2" --settle 500ms -- ./forge.sh add "$1" "$2"; }
step releases v1.4.0
step deploys production
step announcements v1.4.0
`
)

type report struct {
	drill.Report
	t testing.TB
}

func (w world) drill(code int, args ...string) report {
	w.T.Helper()
	// It has time limits of its own, and with a real host it outlasts the rig's.
	cmd, r := w.Command(append([]string{"backstay", "drill", "--json", "--seed", "1", "--timeout", "4m"}, args...)...), report{t: w.T}
	var said strings.Builder
	cmd.Stderr = &said
	out, err := cmd.Output()
	if json.Unmarshal(out, &r.Report) != nil {
		w.T.Fatalf("%v\n%s", err, &said)
	}
	if cmd.ProcessState.ExitCode() != code {
		for _, d := range append(r.Drills, r.Clean) {
			if d.Outcome == drill.Failed || code != 0 {
				w.T.Errorf("%s", described(d))
			}
		}
		w.T.Fatalf("it exited %d, want %d", cmd.ProcessState.ExitCode(), code)
	}
	return r
}

func described(d drill.Result) string {
	text := d.Name + " " + string(d.Outcome) + ": " + d.Reason + "\nfix: " + d.Fix + "\n"
	for _, m := range d.Timeline {
		text += "  " + string(m.Kind) + ": " + m.Text + "\n"
	}
	return text + d.Output
}

// want looks for each text in the reason, the fix and the timeline.
func (r report) want(name string, outcome drill.Outcome, texts ...string) drill.Result {
	r.t.Helper()
	all := slices.Concat(r.Drills, []drill.Result{r.Clean})
	i := slices.IndexFunc(all, func(d drill.Result) bool { return d.Name == name })
	if i < 0 {
		r.t.Fatalf("there is no result for %s. With no fault: %s", name, described(r.Clean))
	}
	d := all[i]
	bare := d
	bare.Output = ""
	if d.Outcome != outcome || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(described(bare), text) }) {
		r.t.Errorf("want %s with %q, got %s", outcome, texts, described(d))
	}
	return d
}

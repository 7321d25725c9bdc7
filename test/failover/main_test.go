//go:build linux

// Package failover_test moves an agent between machines that share a real PostgreSQL.
package failover_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/machine"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) {
	machine.Init()
	playRole()
	_ = flag.Set("test.parallel", "10") // the tests mostly wait out leases
	os.Exit(rig.Main(m.Run))
}

// fleet's agent is a script, which notes each of its starts outside.
type fleet struct {
	*machine.Fleet
	t *testing.T
}

const prelude = `#!/bin/sh
here=$(cat /proc/sys/kernel/hostname)
cp "$BACKSTAY_BRIEF" "$OUTSIDE/brief-$here"
echo "$here" >>"$OUTSIDE/starts"
until_told() { until [ -e "$OUTSIDE/$1" ]; do sleep 0.02; done; }
`

// newFleet pins a shared folder. settings go on from the [checkpoints] table.
func newFleet(t *testing.T, agent string, settings ...string) fleet {
	t.Helper()
	t.Parallel()
	f := fleet{machine.NewFleet(t, rig.Postgres(t)), t}
	f.Files["agent"] = prelude + agent
	f.Files["backstay.toml"] = fmt.Sprintf("[agent]\nname = 'mover'\ncommand = ['./agent']\n[checkpoints]\nto = %q\n%s\n", f.path("shared"), strings.Join(settings, "\n"))
	return f
}

func (f fleet) path(name string) string { return filepath.Join(f.Outside, name) }

func (f fleet) read(name string) string {
	data, _ := os.ReadFile(f.path(name))
	return string(data)
}

func (f fleet) tell(name string) { must(f.t, os.WriteFile(f.path(name), nil, 0o600)) }

func (f fleet) await(m *machine.Machine, name, text string) {
	f.t.Helper()
	m.Await(fmt.Sprintf("%q in %s", text, name), func() bool { return strings.Contains(f.read(name), text) })
}

// run starts a run, with a lease that a busy test machine can keep.
func (f fleet) run(m *machine.Machine, flags ...string) *rig.Process {
	p := m.Start(append([]string{"backstay", "run", "--lease", "4s"}, flags...)...)
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("the run on %s said:\n%s", m.Name, p.Stderr())
		}
	})
	return p
}

func (f fleet) standBy(m *machine.Machine) *rig.Process {
	p := f.run(m, "--standby")
	awaitSaid(m, p, "standing by")
	return p
}

func awaitSaid(m *machine.Machine, p *rig.Process, text string) {
	m.T.Helper()
	m.Await(text, func() bool { return strings.Contains(p.Stderr(), text) })
}

// awaitSeated waits until a standby would start from files of which one has the text.
func (f fleet) awaitSeated(m *machine.Machine, file, text string) {
	f.t.Helper()
	m.Await("a shared checkpoint", func() bool {
		id := rig.SQL(f.t, f.Database, "SELECT record::json->>'checkpoint' FROM seats")
		return id != "" && strings.Contains(m.Read(file), text) && m.Backstay("diff", id, "--stat").Want(0).Stdout == ""
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

// withControl runs a story as it is, and again with a protection off.
func withControl(t *testing.T, story func(t *testing.T, control bool)) {
	t.Parallel()
	t.Run("protected", func(t *testing.T) { story(t, false) })
	t.Run("control", func(t *testing.T) { story(t, true) })
}

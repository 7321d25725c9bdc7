// Package sharing_test has several agents of one store share locks and state.
package sharing_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

// team makes agents in folders side by side, so that ../NAME is a file that all of them see.
func team(t *testing.T, names ...string) (agents []*rig.World) {
	t.Helper()
	w := rig.Empty(t)
	for _, name := range names {
		agents = append(agents, join(w, name, "crew"))
	}
	return agents
}

func join(w *rig.World, name, team string, more ...string) *rig.World {
	w.T.Helper()
	a := in(w, w.Path("../"+name))
	a.Write("backstay.toml", "[agent]\nname = '"+name+"'\n[team]\nname = '"+team+"'\n"+strings.Join(more, "\n"))
	a.Backstay("init").Want(0)
	return a
}

func in(w *rig.World, dir string) *rig.World {
	other := *w
	other.Dir = dir
	return &other
}

func decode[T any](w *rig.World, args ...string) (value T) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(w.Backstay(append(args, "--json")...).Want(0).Stdout), &value); err != nil {
		w.T.Fatal(err)
	}
	return value
}

func sh(w *rig.World, script string) string {
	w.T.Helper()
	return strings.TrimSpace(w.Sh("set -e; " + script).Want(0).Stdout)
}

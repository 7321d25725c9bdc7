// Package ladder_test goes down ladders through the real binary.
package ladder_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

const job = "[[ladder]]\nname = \"job\"\n"

func step(lines ...string) string  { return "[[ladder.step]]\n" + strings.Join(lines, "\n") + "\n" }
func watch(lines ...string) string { return "[[ladder.watch]]\n" + strings.Join(lines, "\n") + "\n" }
func runs(text string) string      { return "command = '''" + text + " '''" }

func newWorld(t *testing.T, config ...string) *rig.World {
	t.Helper()
	t.Parallel()
	return rig.New(t, config...)
}

type result struct {
	Tier, Reason, Output, Task string
	Cached, Replayed           bool
	Verdicts                   []ladder.Verdict
}

// try runs shell text that ends in "backstay try job", and wants a result.
func try(w *rig.World, before, tier, output string) (r result) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(w.Sh(before+" backstay try job --json").Want(0).Stdout), &r); err != nil || r.Tier != tier || r.Output != output {
		w.T.Fatalf("want %q of the tier %s, got %+v (%v)", output, tier, r, err)
	}
	return r
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in: %s", part, text)
		}
	}
}

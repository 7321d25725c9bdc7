package codex_test

import (
	"slices"
	"strings"
	"testing"
)

func TestRunStopsACodexThatGoesOnWithALoop(t *testing.T) {
	w := attached(t, plainMode, "[loop]\nwait = \"1m\"\nrepeats = 2\n")
	w.model.play(slices.Repeat([]step{sh("echo pending")}, 20))
	run := w.With(w.env...).Start(append([]string{"backstay", "run", "--"}, w.argv("Wait for the build.")...)...)
	w.Await("the pause", func() bool { return strings.Contains(run.Stderr(), "waits for a person") })
	// The eighth call is the one that pauses it. Codex may be stopped before it passes that result on.
	if h := w.model.last(); len(h.results) != 7 && len(h.results) != 8 {
		t.Errorf("the model saw %d results, want 7 or 8: %q", len(h.results), h.results)
	}
}

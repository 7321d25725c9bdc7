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
	if h := w.model.last(); len(h.results) != 8 { // the last tells it of the pause, and its next call is held
		t.Errorf("the model saw %d results, want 8: %q", len(h.results), h.results)
	}
}

package host_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/claude"
)

func TestHostThatIgnoresTheRefusalsStopsAskingItsModel(t *testing.T) {
	t.Parallel()
	for off, want := range map[failpoint.Protection]int{"": 7, failpoint.Loops: 12} {
		w := attached(t, "[loop]\nwait = \"1m\"\nrepeats = 2\n")
		c := w.talk("BACKSTAY_UNPROTECTED=" + string(off))
		c.Start("Wait for the build.", bash(slices.Repeat([]string{"echo pending"}, 12)...)).Wait()
		if got := len(c.Results()); got != want || (len(w.Status().Loops) == 1) != (off == "") {
			t.Errorf("the model saw %d results, want %d: %+v", got, want, w.Status().Loops)
		}
	}
}

func TestModelThatSaysDoneAgainstTheLedgerIsSentBackOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		words string
		off   failpoint.Protection
		told  int
	}{"claims": {"All done!", "", 1}, "admits": {"The release may have failed.", "", 0}, "control": {"All done!", failpoint.Claims, 0}} {
		talk := attached(t, releaseRule).talk("BACKSTAY_UNPROTECTED=" + string(c.off))
		talk.Run("Release v1.", []claude.Step{claude.Bash("./release.sh v1 && false"), claude.Say(c.words), claude.Say(c.words)})
		if told := min(1, strings.Count(talk.LastRequest(), "the record says otherwise: unknown: release v1")); told != c.told {
			t.Errorf("%s: told %d times: %s", name, told, talk.LastRequest())
		}
	}
}

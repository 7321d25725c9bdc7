package drill_test

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/drill"
)

func TestTheGateSaysWhyItIsNotPassed(t *testing.T) {
	// A letter for each drill of the gate: passed, failed, not applicable or never run, and a capital under other rules.
	for letters, want := range map[string]string{
		"ppp": "", "pnn": "", "---": "the gate has never", "pp-": "never been run: context-overflow", "pfp": "failed, in credential-rotation", "F--": "failed, in hard-reset",
		"PPP": "other rules", "ppN": "other rules", "nnn": "has applied",
	} {
		latest := []drill.Recorded{{Name: drill.Kill, Outcome: drill.Failed, Current: true}}
		for i, name := range drill.Suites()[0].Drills {
			letter := strings.ToLower(letters[i : i+1])
			if outcome, run := map[string]drill.Outcome{"p": drill.Passed, "f": drill.Failed, "n": drill.NotApplicable}[letter]; run {
				latest = append(latest, drill.Recorded{Name: name, Outcome: outcome, Current: letter == letters[i:i+1]})
			}
		}
		if got := drill.WhyNotGate(latest); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: %q, want %q", letters, got, want)
		}
	}
}

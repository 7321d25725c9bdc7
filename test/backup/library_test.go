package backup_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/backstay/backstay"
)

func TestLibraryCallsOfAnAgentWithNoWorkspaceAreProbed(t *testing.T) {
	old, charged := newSite(t), map[string]int{}
	charge := func(s *site, order string, idempotentFor time.Duration) (string, error) {
		agent, err := backstay.Open(t.Context(), backstay.Options{Name: "billing", Home: s.Home, Database: s.Database, Create: true})
		s.must(err)
		defer agent.Close()
		return backstay.Do(t.Context(), agent, backstay.Action[string]{
			Key: order, Settle: time.Millisecond, IdempotentFor: idempotentFor,
			Run: func(context.Context, backstay.Attempt) (string, error) { charged[order]++; return "charged", nil },
			Probe: func(context.Context, backstay.Attempt) (string, error) {
				if charged[order] == 0 {
					return "", backstay.ErrAbsent
				}
				return "found", nil
			},
		})
	}
	_, _ = charge(old, "before", 0)
	old.backup("--agent", "billing", "--to", old.shelf, "--recipient", old.recipient)
	_, _ = charge(old, "after", 0)

	s := old.lose()
	s.restore().Want(0, "restored billing")
	for order, want := range map[string]string{"before": "charged", "after": "found", "new": "charged"} {
		if got, err := charge(s, order, 0); got != want || err != nil || charged[order] != 1 {
			t.Errorf("%s: %q, %v, charged %d time(s)", order, got, err, charged[order])
		}
	}
	if _, err := charge(s, "keyed", backstay.Forever); !errors.Is(err, backstay.ErrUnknown) {
		t.Errorf("an idempotent call whose key is lost gave %v", err)
	}
}

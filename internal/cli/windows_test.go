package cli

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/system/unix"
)

func TestWindowsOnlyLooksAndDecidesThroughAServer(t *testing.T) {
	server := engine.Environ{"BACKSTAY_URL=http://127.0.0.1:1"}
	var allowed []string
	for _, cmd := range documentedUnder((&app{}).root()) {
		name := strings.TrimPrefix(cmd.CommandPath(), "backstay ")
		if cmd.PersistentPreRun != nil || cmd.PersistentPreRunE != nil {
			t.Errorf("%s hides the root's check of the platform", name)
		}
		if name == "hook" {
			continue
		}
		if err := checkOnWindows(cmd, nil); !errors.Is(err, unix.ErrWindows) || !strings.Contains(err.Error(), "WSL") {
			t.Errorf("%s with no server: %v", name, err)
		}
		if checkOnWindows(cmd, server) == nil {
			allowed = append(allowed, name)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(allowed)), slices.Sorted(slices.Values(onWindows))) {
		t.Errorf("allowed: %q\nlisted: %q", allowed, onWindows)
	}
	for _, acts := range []string{"do", "run", "work", "lock", "reconcile", "attach", "init", "queue claim"} {
		if slices.Contains(allowed, acts) {
			t.Errorf("%s is allowed", acts)
		}
	}
}

package handoff

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// LockLines has a line for each lock, wait and deadlock.
func LockLines(list model.Locks, now time.Time) string {
	var b strings.Builder
	for _, l := range list.Locks {
		who, long := plain.Line(l.Agent+" ("+l.Holder+")"), plain.Span(now.Sub(l.Since))
		switch {
		case !l.Held:
			fmt.Fprintf(&b, "LOCK  %q is wanted by %s, for %s\n", l.Name, who, long)
		case now.After(l.ExpiresAt):
			fmt.Fprintf(&b, "LOCK  %q is held by %s past its lease, with fence %d\n", l.Name, who, l.Fence)
		default:
			fmt.Fprintf(&b, "LOCK  %q is held by %s, for %s, with fence %d\n", l.Name, who, long, l.Fence)
		}
	}
	for _, d := range list.Deadlocks {
		fmt.Fprintf(&b, "DEADLOCK  broken %s ago: %s\n", plain.Span(now.Sub(d.At)), plain.Short(d.String(), 1000))
	}
	return b.String()
}

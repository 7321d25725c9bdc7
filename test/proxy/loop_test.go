package proxy_test

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
)

func TestLoopIsNudgedStoppedAndThenHeldUntilAPersonResumes(t *testing.T) {
	bothWays(t, failpoint.Loops, "[loop]\nwait = \"1m\"\nrepeats = 2\n", func(w world, protected bool) {
		c := w.connect()
		for i, want := range []string{"", "2 times in a row", "", "", "was not run", "was not run", "was not run"} {
			if text := c.use("find", "a"); strings.Contains(text, "backstay") != (protected && want != "") || protected && !strings.Contains(text, want) {
				w.T.Fatalf("call %d got %q, want %q", i+1, text, want)
			}
		}
		if !protected {
			return
		}
		held := c.send("tools/call", toolCall("find", "a"))
		w.Await("the pause", func() bool { return len(w.Status().Loops) == 1 })
		if other := w.connect().use("find", "a"); len(c.responses(held)) > 0 || strings.Contains(other, "backstay") {
			w.T.Fatalf("the call was not held, or another client was: %s", other)
		}
		w.Backstay("resume").Want(0)
		w.wantText(textOf(c.await(held)), "let you go on")
		if text := c.use("find", "a"); strings.Contains(text, "backstay") {
			w.T.Errorf("still stopped: %s", text)
		}
	})
}

// Package loop_test has scripts repeat themselves at the doors that no model is behind.
package loop_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

// noWaits keeps a busy machine's delays from passing for a script's.
const noWaits = "[loop]\nwait = \"1m\"\nrepeats = 2\n"

func codes(w *rig.World, times int, command string) rig.Result {
	w.T.Helper()
	return w.Sh(fmt.Sprintf(`for i in $(seq %d); do %s >/dev/null; printf '%%s ' $?; done`, times, command))
}

const failing = `backstay do --key k --failed-on 1 -- sh -c 'echo ran >>runs; test -e mended'`

func TestKeyedCallThatKeepsFailingIsNudgedAndThenStopped(t *testing.T) {
	t.Parallel()
	w := rig.New(t, noWaits)
	codes(w, 6, failing).Want(0, "1 1 1 1 118 118 ", "You have made the call", "2 times in a row", "A person has been asked")
	w.WantLines("runs", 4)
	if asked := w.Status().Escalations; len(asked) != 1 || asked[0].Trigger != "loop" {
		t.Fatalf("want one question: %+v", asked)
	}
	if w.Backstay("do", "--key", "other", "--", "true").Want(0); len(w.Status().Escalations) != 0 {
		t.Error("the question has outlasted the loop")
	}
	w.Sh("touch mended; " + failing).Want(0)
	codes(w, 6, failing).Want(0, "0 0 0 0 0 0 ")
}

func TestWhatIsNoLoopIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config, command string
		off             failpoint.Protection
	}{
		"control":     {noWaits, failing, failpoint.Loops},
		"progress":    {noWaits, `backstay do --key k --failed-on 1 -- sh -c 'echo ran >>runs; wc -l runs; false'`, ""},
		"a wait":      {"[loop]\nwait = \"100ms\"\nrepeats = 2\n", "sleep 0.1; " + failing, ""},
		"other keys":  {noWaits, "backstay do --key k$i --failed-on 1 -- false", ""},
		"ignored":     {noWaits + `ignore = ["*mended*"]`, failing, ""},
		"only nudged": {noWaits + `guard = "nudge"`, failing, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			codes(rig.New(t, c.config).Unprotected(c.off), 7, c.command).Want(0, "1 1 1 1 1 1 1 ")
		})
	}
}

func TestPersonCanSayThatTheRepeatsAreMeant(t *testing.T) {
	t.Parallel()
	w := rig.New(t, noWaits)
	codes(w, 5, failing).Want(0, "118")
	w.Backstay("approve", w.Status().Escalations[0].ID).Want(0)
	codes(w, 7, failing).Want(0, "1 1 1 1 1 1 1 ")
}

func TestRunThatIgnoresTheRefusalsIsStoppedUntilAPersonResumesIt(t *testing.T) {
	t.Parallel()
	w := rig.New(t, noWaits)
	run := w.Start("backstay", "run", "--", "sh", "-c", "echo $$ >pid; until "+failing+" 2>/dev/null; do :; done")
	w.Await("the pause", func() bool { return strings.Contains(run.Stderr(), "waits for a person") })
	w.Sh(`kill -0 "$(cat pid)"`).Want(1)
	w.WantLines("runs", 4)
	w.Backstay("deny", w.Status().Escalations[0].ID).Want(0)
	w.Backstay("status").Want(0, "PAUSED  the run of", "waiting for a person")
	w.Backstay("do", "--key", "other", "--", "true").Want(0)
	w.Sh("touch mended; backstay resume").Want(0)
	run.Wait().Want(0)
}

func TestStormAtAnAPIGets429(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	var asked atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n := asked.Add(1); r.URL.Path == "/moving" {
			fmt.Fprint(w, n)
		}
	}))
	defer api.Close()
	w := rig.New(t, noWaits, "[[api]]\nname = \"jobs\"\nurl = \""+api.URL+"\"")
	poll := func(w *rig.World, path string) rig.Result {
		g := w.Gateway()
		return w.Sh(`for i in 1 2 3 4 5 6; do curl -s -o /dev/null -D /dev/stderr -w '%{http_code} ' -H "Authorization: Bearer ` + g.Token + `" ` + g.URL + "/api/jobs" + path + "; done")
	}
	if poll(w, "/still").Want(0, "200 200 200 200 429 429 ", "Backstay-Loop:", "Retry-After: 60"); asked.Load() != 4 {
		t.Errorf("the API was asked %d times", asked.Load())
	}
	poll(w, "/moving").Want(0, strings.Repeat("200 ", 6))
	poll(w.Unprotected(failpoint.Loops), "/still").Want(0, strings.Repeat("200 ", 6))
}

package hook_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

func loopingHost(t *testing.T, config ...string) *host {
	t.Parallel()
	return &host{World: rig.New(t, append(config, "[loop]\nwait = \"1m\"\nrepeats = 2\n")...)}
}

// marks makes each call, and gives a mark for it: . ran, n was nudged, d was denied by a rule, s was stopped, p was paused.
func (h *host) marks(commands string, output func(int) string, more ...fields) (marks string) {
	for i, command := range commands {
		call := append([]fields{h.next("Bash", fields{"command": "ls " + string(command), "description": fmt.Sprint("look ", i)})}, more...)
		r := h.event("PreToolUse", call...)
		if r.runs() {
			r = h.event("PostToolUse", append(call, fields{"tool_response": fields{"stdout": output(i)}})...)
		}
		said, mark := r.Output.Reason+r.Output.Context, "."
		for _, meaning := range [][2]string{{"denied", "d"}, {"times in a row", "n"}, {"was not run, as", "s"}, {"is paused", "p"}} {
			if strings.Contains(said, meaning[0]) {
				mark = meaning[1]
			}
		}
		marks += mark
	}
	return marks
}

func (h *host) wantMarks(got, want string) {
	h.T.Helper()
	if got != want {
		h.T.Errorf("got %s, want %s", got, want)
	}
}

func same(int) string { return "pending" }

func TestHookedLoopIsPausedInItsOwnConversationAlone(t *testing.T) {
	h := loopingHost(t)
	h.wantMarks(h.marks("aaaaaaaab", same), ".n..ssspp")
	h.wantMarks(h.marks("aa", same, fields{"session_id": "two"}), ".n")
	h.event("UserPromptSubmit", fields{"prompt": "continue"})
	h.wantMarks(h.marks("c", same), "p")
	h.Backstay("resume", "one").Want(0, "may act again")
	if h.wantMarks(h.marks("aaaaa", same), ".n..s"); len(h.Status().Escalations) != 1 {
		t.Errorf("want only the new loop's question: %+v", h.Status().Escalations)
	}
}

func TestHookedCycleIsALoopAndProgressIsNot(t *testing.T) {
	h := loopingHost(t)
	h.wantMarks(h.marks("aaaaaa", func(i int) string { return fmt.Sprint(i) }), "......")
	h.wantMarks(h.marks(strings.Repeat("wxyz", 5), same), ".......n........sssp")
}

func TestCallThatARuleKeepsDenyingIsALoop(t *testing.T) {
	h := loopingHost(t, "[[rule]]\naction = \"list\"\nmatch = \"ls a\"\ndeny = true\nreason = \"denied\"\n")
	h.wantMarks(h.marks("aaaaaaaa", same), "dnddsssp")
}

func TestInteractiveConversationIsOnlyNudged(t *testing.T) {
	h := loopingHost(t)
	h.World = h.With("CLAUDE_CODE_SESSION_ATTENDED=1")
	h.wantMarks(h.marks("aaaaaaaaa", same), ".n.......")
}

func TestSubagentsThatReadTheSameAreNoLoop(t *testing.T) {
	h := loopingHost(t)
	for i := range 5 {
		h.wantMarks(h.marks("a", same, fields{"agent_id": fmt.Sprint(i)}), ".")
	}
}

func TestWithoutTheGuardAHookedLoopGoesOn(t *testing.T) {
	h := loopingHost(t)
	h.World = h.Unprotected(failpoint.Loops)
	h.wantMarks(h.marks("aaaaaaaaa", same), ".........")
}

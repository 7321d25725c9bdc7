package handoff_test

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// crashing is an agent whose first start leaves the action "pay" unknown and dies. Its second runs then.
func (w world) crashing(then string) string {
	w.T.Helper()
	w.ok("task", "add", "Settle the invoice", "--id", "invoice")
	w.Write("agent.sh", `#!/bin/sh
if ! test -e started; then
  touch started
  backstay do --key pay -- sh -c 'exit 1'
  kill -9 $$
fi
mail() { backstay do --key "mail$1" -- sh -c 'echo sent >>effects' 2>>told; echo $? >>codes; }
ack() { backstay ack "$@" 2>>told; echo $? >>codes; }
`+then+"\n")
	return w.Backstay("run", "--", "./agent.sh").Want(0).Stderr
}

func (w world) wantCodes(codes string) {
	w.T.Helper()
	if got := strings.Join(strings.Fields(w.Read("codes")), " "); got != codes {
		w.T.Fatalf("exit codes %s, want %s:\n%s", got, codes, w.Read("told"))
	}
}

func TestAgentThatIgnoresTheBriefGets119AndCausesNoEffect(t *testing.T) {
	w := newWorld(t, verify)
	user := w.crashing(`mail; cp "$BACKSTAY_BRIEF" brief; backstay status >status`)
	w.wantCodes("119")
	w.WantLines("effects", 0)
	has(t, w.Read("told"), `Current tasks: invoice "Settle the invoice"`, "pay", "backstay ack --task ID --unknown KEY")
	has(t, w.Read("brief"), "Acknowledge this first")
	has(t, w.Read("status"), "UNACKNOWLEDGED")
	has(t, user, "restored from the record: the task invoice", "1 unknown action")
}

func TestWithoutProofThatAgentActs(t *testing.T) {
	w := world{newWorld(t, verify).Unprotected(failpoint.Proof)}
	w.crashing("mail")
	w.WantLines("effects", 1)
}

func TestOnlyARightAcknowledgementCounts(t *testing.T) {
	w := newWorld(t, verify, "[[notify]]\nkind = \"command\"\ncommand = \"cat >>news\"\n")
	w.crashing(`ack; ack --task invoice; ack --task "$BACKSTAY_TASK" --unknown pay; ack --task invoice --unknown pay --unknown other; mail
ack --task invoice --unknown pay; mail`)
	w.wantCodes("119 119 119 119 119 0 0")
	w.WantLines("effects", 1)
	has(t, w.Read("told"), "it names no task", "it leaves out 1 unknown", "is not the current task", `"other" is not an unknown action`)
	w.Await("the user to be told", func() bool { return strings.Contains(w.Read("news"), "has its context back") })
}

func TestOldAcknowledgementDoesNotCount(t *testing.T) {
	w := newWorld(t, verify)
	w.crashing(`if ! test -e again; then touch again; ack --task invoice --unknown pay; echo "$BACKSTAY_EPOCH" >epoch; kill -9 $$; fi
mail; (export BACKSTAY_EPOCH=$(cat epoch); ack --task invoice --unknown pay); mail`)
	w.wantCodes("0 119 122 119")
	w.WantLines("effects", 0)
}

func TestNewRunOfAnInterruptedTaskOwesAndOneOfANewTaskDoesNot(t *testing.T) {
	w := newWorld(t, verify)
	w.Backstay("run", "--max-restarts", "0", "--", "sh", "-c", "backstay do --key one -- true && exit 1").Want(model.ExitBreaker)
	w.WantState("one", model.Confirmed)
	w.ok("do", "--key", "by-hand", "--", "true")
	w.asAgent("backstay do --key one -- true").Want(0) // a repeat causes nothing, but the run ends with it
	w.asAgent("backstay do --key two -- true").Want(0)
	w.Backstay("run", "--max-restarts", "0", "--", "false").Want(model.ExitBreaker)
	w.asAgent("backstay do --key three -- true").Want(model.ExitUnacknowledged)
}

func TestAdmittedLossIsEscalatedAndAPersonCanPause(t *testing.T) {
	w := newWorld(t, verify)
	w.crashing(`ack --lost -m "which invoice?"; mail`)
	w.wantCodes("0 0")
	for _, q := range w.Status().Escalations {
		if q.Trigger == model.TopicLost {
			has(t, q.Failure, "which invoice?")
			w.ok("answer", q.ID, "pause")
		}
	}
	w.Backstay("do", "--key", "later", "--", "true").Want(model.ExitBreaker, "lost its context")
}

func TestCompactionHoldsOnlyThatConversationsGuardedCalls(t *testing.T) {
	w := newWorld(t, verify, deployRule)
	one, two := w.talk("one"), w.talk("two")
	one.prompt("Ship the fix to staging.")
	r := one.start("compact")
	has(t, r.SystemMessage, "restored from the record")
	refused := one.bash("a", "./deploy.sh staging").Output
	has(t, refused.Decision+refused.Reason, "deny", "Ship the fix to staging.", "backstay ack --task ID")
	one.Backstay("do", "--key", "k", "--", "true").Want(model.ExitUnacknowledged)
	lacks(t, one.bash("b", "make build").Output.Decision+two.bash("c", "./deploy.sh preview").Output.Decision, "deny")

	task := strings.Fields(strings.SplitAfter(r.Output.Context, "Current tasks: ")[1])[0]
	w.ok("task", "add", "Stop the leak", "--id", "leak", "--priority", "urgent")
	one.Backstay("ack", "--task", task).Want(model.ExitUnacknowledged, "Task leak is urgent")
	one.ok("ack", "--task", "leak")
	lacks(t, one.bash("d", "./deploy.sh staging").Output.Decision, "deny")
}

func TestPromptAfterTheBriefDoesNotSpoilTheAcknowledgement(t *testing.T) {
	c := newWorld(t, verify).talk("one")
	has(t, c.start("resume").Output.Context, "Current tasks: none.")
	c.prompt("Now ship the next one.")
	c.Backstay("ack").Want(0, "acknowledged")
}

// handed gives an agent named "second" a task in which one action is confirmed and one unknown.
func handed(w world) (second world, digest string) {
	w.T.Helper()
	w.Write("../second/backstay.toml", verify)
	w.Sh("cd ../second && backstay init --name second").Want(0)
	w.ok("task", "add", "Bill the customers", "--id", "all", "--scope", "bill", "--constraint", "Never bill twice")
	w.ok("task", "add", "Bill Europe", "--id", "europe", "--parent", "all", "--step", "France", "--step", "Spain")
	w.ok("task", "step", "done", "France", "--task", "europe")
	w.ok("note", "--fact", "Spain pays by transfer", "--task", "europe")
	w.Backstay(bill("france", 0)...).Want(0)
	w.Backstay(bill("italy", 1)...).Want(model.ExitUnknown)
	return world{w.With("BACKSTAY_AGENT=second")}, w.ok("task", "hand", "europe", "--to", "second")
}

func bill(country string, code int) []string {
	return []string{"do", "--key", country, "--action", "bill", "--task", "europe", "--", "sh", "-c", "echo " + country + " | tee -a bills; exit " + string(rune('0'+code))}
}

func TestHandedTaskNeedsItsDigestAndRepeatsNothing(t *testing.T) {
	w := newWorld(t)
	second, digest := handed(w)
	has(t, second.ok("brief"), digest, "Never bill twice", "Spain pays by transfer", "step 2 of 2, Spain", "Scope: only bill", "## Unknown")
	second.Backstay(bill("spain", 0)...).Want(model.ExitUnacknowledged)
	second.Backstay("ack", "--task", "europe", "--unknown", "italy", "--digest", "000000000000").Want(model.ExitUnacknowledged, "digest")
	second.ok("ack", "--task", "europe", "--unknown", "italy", "--digest", digest)
	has(t, second.ok(bill("france", 0)...), "france")
	second.Backstay(bill("italy", 1)...).Want(model.ExitUnknown)
	w.Backstay(bill("spain", 0)...).Want(model.ExitFenced, "handed to second")
	second.ok(bill("spain", 0)...)
	w.WantLines("bills", 3)

	second.ok("resolve", "italy", "--as", "confirmed")
	second.ok("task", "hand", "europe", "--to", w.Status().Agent)
	w.WantState("italy", model.Confirmed)
	w.ok(bill("spain", 0)...)
	w.WantLines("bills", 3)
	if n := len(w.Status().Escalations); n != 0 {
		t.Errorf("%d question(s) are left open", n)
	}
	w.Backstay("doctor").Want(0)
	second.Backstay("doctor").Want(0)
}

func TestHookedReceiverIsHeldFromWhatTheGiverDid(t *testing.T) {
	for name, off := range map[string][]failpoint.Protection{"protected": nil, "control": {failpoint.Handover}} {
		t.Run(name, func(t *testing.T) {
			w := world{newWorld(t, deployRule).Unprotected(off...)}
			w.Write("deploy.sh", "#!/bin/sh\n")
			w.Write("second/backstay.toml", deployRule)
			w.ok("-C", "second", "init", "--name", "second")
			w.ok("task", "add", "Ship", "--id", "ship")
			giver := world{w.With("BACKSTAY_TASK=ship")}.talk("giver")
			giver.bash("1", "./deploy.sh prod")
			giver.event("PostToolUse", fields{"tool_name": "Bash", "tool_use_id": "1", "tool_input": fields{"command": "./deploy.sh prod"}, "tool_response": fields{"stdout": "live"}})
			w.ok("task", "hand", "ship", "--to", "second")
			told := world{w.With("BACKSTAY_AGENT=second")}.talk("receiver").bash("2", "./deploy.sh prod").Output
			if held := strings.Contains(told.Reason+told.Context, "already happened"); held != (off == nil) {
				t.Fatalf("the receiver got %+v", told)
			}
		})
	}
}

func TestWithoutItsActionsAHandedTaskRepeatsThem(t *testing.T) {
	w := world{newWorld(t).Unprotected(failpoint.Handover, failpoint.Proof)}
	second, _ := handed(w)
	second.ok(bill("france", 0)...)
	w.WantLines("bills", 3)
}

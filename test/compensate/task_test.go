package compensate_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestFinishingTheRestIsTheDefaultRecovery(t *testing.T) {
	w := newTrip(t)
	w.failAtFour(bare)
	w.Backstay("reconcile").Want(0)
	w.Backstay("task", "done", "trip").Want(0, "worked: step-1, step-2, step-3; did not happen: step-4")
	w.wantTask("trip", model.TaskPartial)
	w.remove("broken-4")
	for n := 1; n <= 5; n++ {
		w.step(n).Want(0)
	}
	w.Backstay("task", "done", "trip").Want(0)
	w.wantTask("trip", model.TaskDone)
	w.want("made", "1 2 3 4 5")
	w.want("undone", "")
}

func TestHalfDoneTaskIsDoneOnceItsUnknownIsConfirmed(t *testing.T) {
	w := newTrip(t)
	w.Write("silent-1", "")
	w.step(1).Want(model.ExitUnknown)
	w.Backstay("task", "done", "trip").Want(0, "unknown: step-1")
	w.Backstay("resolve", "step-1", "--as", "confirmed").Want(0)
	w.Backstay("task", "done", "trip").Want(0)
	w.wantTask("trip", model.TaskDone)
}

func TestDryRunChangesNothing(t *testing.T) {
	w := newTrip(t)
	w.step(1).Want(0)
	w.step(2, "--undo", "").Want(0)
	w.Write("silent-3", "")
	w.step(3, "--probe", "echo >>probed").Want(model.ExitUnknown)
	before := w.Backstay("log", "--json").Want(0).Stdout
	w.compensate("--dry-run").Want(0, "settle  step-3", "ask     step-2  it has no undo", "undo    step-1  "+undo)
	w.Backstay("compensate", "step-2", "--dry-run").Want(model.ExitOwnFailure, "has no undo")
	if after := w.Backstay("log", "--json").Want(0).Stdout; after != before {
		t.Errorf("the history grew:\n%s", after)
	}
	w.want("undone", "")
	w.WantLines("probed", 0)
}

func TestSubtasksAreUndoneWithTheirParentButNotTheReverse(t *testing.T) {
	w := newTrip(t)
	w.step(1, "--undo", "").Want(0)
	sub := func() string {
		return strings.TrimSpace(w.Backstay("task", "add", "A part", "--parent", "trip").Want(0).Stdout)
	}
	first, second := sub(), sub()
	w.step(2, "--task", first).Want(0)
	w.step(3).Want(0)
	w.step(4, "--task", second).Want(0)
	w.step(5, "--task", first).Want(0)
	w.step(6, "--task", "unrelated").Want(0)
	w.Backstay("compensate", second).Want(0)
	w.want("undone", "4")
	w.compensate().Want(model.ExitApproval)
	w.step(7, "--task", first).Want(model.ExitBreaker)
	w.Backstay("deny", w.question(model.TopicIrreversible).ID).Want(0)
	w.want("undone", "4 5 3 2")
	w.wantTask("trip", model.TaskPartial)
	w.wantTask(first, model.TaskCompensated)
	w.wantTask("unrelated", model.TaskOpen)
}

func TestUndoingATaskWithdrawsItsQuestions(t *testing.T) {
	w := newTrip(t)
	w.failAtFour(bare)
	w.Backstay("do", "--task", "trip", "--key", "step-4", "--failed-on", "1", "--", "false").Want(1)
	w.question(model.TopicFailedTwice)
	w.step(5, "--irreversible").Want(model.ExitApproval)
	w.compensate().Want(0)
	w.wantNoQuestion()
	w.WantState("step-5", model.Expired)
}

func TestJSONReportIsAloneOnStdout(t *testing.T) {
	w := newTrip(t)
	w.step(1, "--undo", "echo noise").Want(0)
	var report struct{ Steps []struct{ Key, State string } }
	out := w.compensate("--json").Want(0, "noise").Stdout
	if err := json.Unmarshal([]byte(out), &report); err != nil || len(report.Steps) != 1 || report.Steps[0].State != "compensated" {
		t.Errorf("%v in %s", err, out)
	}
}

func TestCompensateRefusesANameThatItCannotBeSureOf(t *testing.T) {
	w := newTrip(t)
	w.step(1).Want(0)
	w.step(2, "--key", "trip").Want(0)
	for complaint, args := range map[string][]string{
		"both a key and a task": {"trip"},
		"no task or action":     {"tirp"},
		"there is no task \"":   {"--task", "step-1"},
		"the name is empty":     {""},
		"outside a run":         {},
		"one task or one key":   {"--task", "trip", "--key", "step-1"},
	} {
		w.Backstay(append([]string{"compensate"}, args...)...).Want(model.ExitOwnFailure, complaint)
	}
	w.want("undone", "")
}

type fields = map[string]any

// hook plays one event of a host.
func (w trip) hook(event string, more fields) {
	w.T.Helper()
	all := fields{"hook_event_name": event, "session_id": "one", "cwd": w.Dir}
	maps.Copy(all, more)
	payload, _ := json.Marshal(all)
	cmd := w.Command("backstay", "hook", "claude-code")
	cmd.Stdin = strings.NewReader(string(payload))
	w.Launch(cmd).Wait().Want(0)
}

func TestHookedCallsAreUndoneByTheirRule(t *testing.T) {
	w := newTrip(t, "[[rule]]", `action = "deploy"`, `match = "./deploy.sh {env}"`, `target = "{env}"`, `undo = "echo {env} $(cat) >>undone"`)
	w.hook("SessionStart", fields{"source": "startup"})
	w.hook("UserPromptSubmit", fields{"prompt": "Ship it."})
	for _, env := range []string{"preview", "staging"} {
		call := fields{"tool_name": "Bash", "tool_input": fields{"command": "./deploy.sh " + env}, "tool_use_id": env}
		w.hook("PreToolUse", call)
		call["tool_response"] = fields{"stdout": "build-7"}
		w.hook("PostToolUse", call)
	}
	w.hook("Stop", nil)
	w.Backstay("compensate", w.Status().Actions[0].Task).Want(0, "undone: deploy preview")
	w.want("undone", "staging build-7 preview build-7")
}

func TestAnUndoWhoseFolderIsGoneNamesItAndRunsOnceItIsBack(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Sh("mkdir sub && cd sub && backstay do --key k --undo 'echo undone' -- true && cd .. && rmdir sub").Want(0)
	w.Backstay("compensate", "k").Want(127, w.Path("sub")+" is gone")
	w.Sh("mkdir sub && backstay compensate k").Want(0, "undone\n")
}

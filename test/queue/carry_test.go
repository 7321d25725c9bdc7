package queue_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/rig"
)

const (
	send   = `backstay do --key send -- sh -c 'echo sent >> ../effects; echo receipt'`
	probed = `backstay do --key send --settle 50ms --probe 'grep -q sent ../effects 2>/dev/null || exit 3; echo receipt' -- sh -c 'echo sent >> ../effects; echo receipt'`
	slow   = `backstay do --key send -- sh -c '` + pause + `; echo sent >> ../effects; echo receipt'`
)

// The lease is far longer than a test, so only the sight of a dead worker can free its task.
func TestAKillAtAnyMomentRepeatsNoEffectAndLosesNoTask(t *testing.T) {
	t.Parallel()
	for _, point := range append(failpoint.Dispatch(), failpoint.Turn()...) {
		t.Run(string(point), func(t *testing.T) {
			ann, bob := team(t)
			ann.add("t")
			agent{ann.KilledAt(point)}.work(probed+` || kill -9 $PPID`, "--once", "--lease", "1h").Wait().Want(137)
			bob.work(probed, "--once").Wait().Want(0)
			ann.WantLines("../effects", 1)
			ann.wantResult("t", "receipt")
			if got := ann.Action("send").State; got != "" && got != model.Confirmed {
				t.Errorf("the first agent is left with %s", got)
			}
			wantSoundLedgers(ann, bob)
		})
	}
}

func TestWithoutCarryingTheNextOwnerRepeatsTheEffect(t *testing.T) {
	ann, bob := team(t)
	ann.add("t")
	agent{ann.KilledAt(failpoint.BeforeResult)}.work(send, "--once").Wait().Want(137)
	agent{bob.Unprotected(failpoint.Carry)}.work(send, "--once").Wait().Want(0)
	ann.WantLines("../effects", 2)
}

func TestAnUnknownStaysUnknownAndTheTaskWaitsForAPerson(t *testing.T) {
	ann, bob := team(t)
	ann.add("t", "--tries", "2")
	agent{ann.KilledAt(failpoint.AfterEffect)}.work(send+` || kill -9 $PPID`, "--once").Wait().Want(137)
	bob.work(send+"; true", "--until-empty").Wait().Want(0, "exited 0, but t is not done, as its action send is unknown")
	bob.WantState("send", model.Unknown)
	ann.wantNothingToClaim()
	if open := ann.Status().Escalations; len(open) != 0 {
		t.Errorf("the question is asked twice: %+v", open)
	}
	bob.Backstay("answer", bob.question(), "confirmed").Want(0)
	ann.WantState("send", model.Confirmed)
	ann.work(send, "--once").Wait().Want(0)
	ann.WantLines("../effects", 1)
}

func TestAFrozenWorkersActionIsNotRepeatedAndItsLateResultArrives(t *testing.T) {
	t.Parallel()
	for name, off := range map[string]failpoint.Protection{"protected": "", "control": failpoint.Twins} {
		t.Run(name, func(t *testing.T) {
			ann, bob := team(t)
			ann.add("t")
			frozen := agent{ann.Unprotected(off)}.work(slow+`; backstay do --key more -- touch ../more; echo more $? >> ../codes`, "--once", "--lease", "1500ms")
			ann.awaitPause()
			ann.freeze(frozen)
			next := bob.work(slow, "--once")
			ann.Await("the wait", func() bool { return strings.Contains(next.Stderr(), "still running") })
			frozen.SignalGroup(syscall.SIGCONT)
			ann.letGo()
			frozen.Wait().Want(122)
			ann.WantState("send", model.Confirmed)
			if off != "" {
				next.Wait().Want(118)
				bob.WantState("send", model.Unknown)
				return
			}
			next.Wait().Want(0)
			if d := bob.show("t"); d.Texts[d.Result] != "receipt" || d.Standing().Agent != "bob" {
				t.Errorf("the late result did not arrive:\n%s", d.Text())
			}
			if ann.WantLines("../effects", 1); strings.Contains(ann.Read("../codes"), "more 0") {
				t.Error("the stale worker started an action")
			}
		})
	}
}

func TestADeadWorkersCommandFinishesItsActionAndIsThenEnded(t *testing.T) {
	ann, bob := team(t)
	ann.add("t")
	first := ann.work(slow+` > /dev/null 2>&1; exec sleep 600`, "--lease", "1h")
	ann.awaitPause()
	first.Signal(syscall.SIGKILL)
	next := bob.work(slow, "--once")
	ann.Await("the wait", func() bool { return strings.Contains(next.Stderr(), "still running") })
	ann.letGo()
	next.Wait().Want(0)
	ann.wantResult("t", "receipt")
	ann.WantLines("../effects", 1)
	for _, p := range ann.Processes() {
		if proc.Check(p.Process) == proc.Alive {
			t.Errorf("%s is left running", p.Name)
		}
	}
	ann.Sh(`[ -z "$(find "$BACKSTAY_HOME" -name assignment.json)" ]`).Want(0)
}

func TestALostClaimStartsAndChangesNothing(t *testing.T) {
	ann, _ := team(t)
	ann.add("t")
	stale := ann.claim("t@1", "--lease", "50ms")
	ann.awaitClaim("t@2")
	for _, command := range []string{send, "backstay note late", "backstay queue renew", "backstay queue fail -m late", "backstay queue add more", "backstay task step start x --task t"} {
		stale.Sh(command).Want(122, "the claim t@1 is over")
	}
	stale.Backstay("queue", "renew", "t@2").Want(0) // the claim that is named counts, not one left in the shell
	ann.Backstay("do", "--task", "t", "--key", "send", "--", "touch", "../effects").Want(122, "has no claim on it")
	stale.done("late").Want(122, "kept as evidence")
	if d := ann.show("t"); d.State != queue.Running || d.Result != 0 || d.Texts[1] != "late" {
		t.Errorf("the late result is not just evidence:\n%s", d.Text())
	}
	ann.WantLines("../effects", 0)
	stale.Unprotected(failpoint.ClaimFence).Sh(send).Want(0)
	ann.WantLines("../effects", 1)
}

func TestAWorkerThatCannotRenewStopsItsCommand(t *testing.T) {
	rig.NeedSQLite(t)
	ann, _ := team(t)
	ann.add("t")
	w := ann.work(`trap 'echo >> ../stopped; exit 0' TERM; `+pause, "--once", "--lease", "1500ms", "--drain", "0s")
	ann.awaitPause()
	unlock := ann.LockStore()
	ann.AwaitLines("../stopped", 1)
	unlock()
	w.Wait().Want(122, "could not be renewed")
	ann.want(queue.Ready, "t")
}

func TestAllThatWasDoneGoesOnThroughThreeAgents(t *testing.T) {
	ann, bob := team(t)
	cat := ann.member("cat", config("cat"))
	ann.add("t")
	const keyed = `backstay do --key pay --idempotent --task part -- sh -c 'echo $BACKSTAY_IDEMPOTENCY_KEY >> ../keys; [ -e ../go ]'`
	ann.claim("t@1").Sh(send + ` && backstay task step add build && backstay task step done build --result app.tgz && backstay note 'the cache is cold'; ` + keyed + `; backstay queue fail --release -m later`).Want(0)
	bob.claim("t@2").Sh(keyed + "; backstay queue fail --release -m later").Want(0)
	ann.letGo()
	cat.claim("t@3").Sh(send+" && "+keyed+" && backstay task show t && backstay queue done").Want(0, "receipt", "app.tgz", "the cache is cold")
	ann.WantLines("../effects", 1)
	if keys := strings.Fields(ann.Read("../keys")); len(keys) != 3 || keys[0] != keys[1] || keys[0] != keys[2] {
		t.Errorf("the idempotency keys are %v", keys)
	}
	ann.WantState("pay", model.Confirmed)
	bob.WantState("pay", model.Confirmed)
}

func TestAnAgentWhoseOwnKeyClashesLeavesTheTaskToOthers(t *testing.T) {
	ann, bob := team(t)
	bob.Backstay("do", "--key", "send", "--", "true").Want(0)
	ann.add("t")
	ann.claim("t@1").Sh(send + " && backstay queue fail --release -m later").Want(0)
	bob.wantNothingToClaim("bob uses its key send")
	ann.claim("t@2")
}

func TestTheNextOwnerMustAcknowledgeWhereThatIsDemanded(t *testing.T) {
	ann, bob := team(t, "[handoff]\nverify = true")
	ann.add("t")
	ann.add("fresh")
	ann.claim("t@1").Sh(send + " && backstay queue fail --release -m later").Want(0)
	bob.claim("t@2").Backstay("do", "--key", "next", "--", "true").Want(119)
	bob.claim("fresh@1").Backstay("do", "--key", "other", "--", "true").Want(0)
}

func TestAHookedCallThatWasCutOffIsProbedByTheNextOwnersRule(t *testing.T) {
	ann, bob := team(t, "[[rule]]\naction = \"deploy\"\nmatch = \"deploy {env}\"\ntarget = \"{env}\"\nprobe = \"cat ../effects\"")
	ann.add("t")
	const ask = `printf '{"hook_event_name":"PreToolUse","session_id":"%s","cwd":"%s","tool_name":"Bash","tool_use_id":"c1","tool_input":{"command":"deploy prod"}}' $BACKSTAY_AGENT "$PWD" > call
		CLAUDE_PID=$$ backstay hook claude-code < call`
	ann.work(ask+`; echo release 7 > ../effects; kill -9 $PPID $$`, "--once").Wait().Want(137)
	bob.work(ask+"; true", "--once").Wait().Want(0, "was not run again", "release 7")
	if s := ann.Status(); len(s.Actions) != 1 || s.Actions[0].State != model.Confirmed {
		t.Errorf("the first agent is left with %+v", s.Actions)
	}
}

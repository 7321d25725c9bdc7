package queue_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/test/rig"
)

func TestTasksAreTakenByPriorityAndDependencyWithWhatTheyNeed(t *testing.T) {
	ann, bob := team(t)
	ann.add("plain")
	ann.add("fetch", "--priority", "low", "--input", "two\nlines")
	ann.add("high", "--priority", "high")
	ann.add("report", "--priority", "urgent", "--after", "fetch", "--constraint", "Do not mail it")
	bob.work(`echo $BACKSTAY_TASK >> ../order; cp "$BACKSTAY_BRIEF" ../brief-$BACKSTAY_TASK
		echo "$BACKSTAY_GOAL <$(cat "$BACKSTAY_INPUT")$(cat "$BACKSTAY_RESULTS"/* 2>/dev/null)>"`, "--until-empty").Wait().Want(0)
	if got := strings.Fields(ann.Read("../order")); !slices.Equal(got, []string{"fetch", "report", "high", "plain"}) {
		t.Errorf("they were taken in the order %v", got)
	}
	ann.wantResult("report", "the goal of report <the goal of fetch <two\nlines>>")
	ann.Sh("cat ../brief-report").Want(0, "Do not mail it", "You hold report under the claim report@1", "The result of fetch", "Current tasks: report")
	if strings.Contains(ann.Read("../brief-high"), "Do not mail it") {
		t.Error("a constraint outlasted its task")
	}
	if s := ann.Status(); s.Queue != nil {
		t.Errorf("an empty queue is in the status: %+v", s.Queue)
	}
}

func TestATaskGoesOnlyToThoseItIsFor(t *testing.T) {
	ann, bob := team(t)
	gpu, outsider := ann.member("gpu", config("gpu", `can = ["GPU", "go"]`)), ann.member("outsider", "")
	ann.add("train", "--needs", "gpu")
	ann.add("his", "--for", "bob")
	ann.wantNothingToClaim()
	outsider.wantNothingToClaim()
	outsider.Backstay("queue", "show", "train").Want(125, "has no task")
	ann.Backstay("queue", "add", "x", "--for", "outsider").Want(125, "no agent named outsider in its team")
	gpu.claim("train@1")
	gpu.wantNothingToClaim()
	bob.Backstay("pause").Want(0)
	bob.wantNothingToClaim("is paused")
	bob.Backstay("resume").Want(0)
	bob.claim("his@1")
	ann.Backstay("queue", "done", "his@1").Want(122, "ann holds no claim")
	ann.Backstay("status").Want(0, "QUEUE  2 running", "try 1 by gpu")
}

func TestWorkersOfOneAgentEachOwnTheirTask(t *testing.T) {
	ann, bob := team(t)
	const tasks = 12
	for i := range tasks {
		ann.add(fmt.Sprint("t", i), "--constraint", fmt.Sprintf("rule %d.", i))
	}
	script := pause + `; backstay brief | grep -c 'rule [0-9]*\.'; backstay do --key "send-$BACKSTAY_TASK" -- sh -c 'echo $BACKSTAY_TASK >> ../effects'`
	workers := []*rig.Process{ann.work(script, "--until-empty"), ann.work(script, "--until-empty"), bob.work(script, "--until-empty")}
	ann.AwaitLines("../paused", len(workers))
	ann.letGo()
	for _, w := range workers {
		w.Wait().Want(0)
	}
	effects := strings.Fields(ann.Read("../effects"))
	if slices.Sort(effects); len(effects) != tasks || len(slices.Compact(effects)) != tasks {
		t.Errorf("the effects are %v", effects)
	}
	for _, id := range []string{"t0", "t1", "t2"} {
		ann.wantResult(id, "1") // each was told its own constraint, and no other's
	}
}

func TestAddingAgainAddsNoTwinAndBadInputIsRefused(t *testing.T) {
	ann, bob := team(t)
	ann.add("once", "--input", "a")
	bob.add("once", "--input", "a")
	ann.Backstay("queue", "add", "the goal of once", "--id", "once", "--input", "b").Want(123, "asked for differently")
	ann.Write("big", strings.Repeat("x", queue.MaxTextBytes+1))
	ann.Write("binary", "a\x00b")
	for args, want := range map[string]string{
		"add g --id ../up": "cannot be the id", "add g --after missing": "has no task", "add g --id me --after me": "has no task", "add g --tries 99": "from 1 to 20",
		"add g --input-file big": "limit of 65536", "add g --input-file binary": "not UTF-8", "add g --input-file none": "cannot read the input", "add g --needs a,b": "not the name",
		"claim --lease 1ms": "is not from", "done": "there is no claim", "renew once": "is not a claim", "fail once@1": "the reason is empty",
		"withdraw once": "no result to withdraw", "list --last -1": "can be listed",
	} {
		ann.Backstay(append([]string{"queue"}, strings.Fields(args)...)...).Want(125, want)
	}
	if out := ann.Backstay("queue", "list").Want(0).Stdout; strings.Count(out, "\n") != 1 {
		t.Errorf("the queue has:\n%s", out)
	}
	ann.Backstay("work", "--", "./missing").Want(127, "went back to the queue")
	if d := ann.show("once"); d.State != queue.Ready || d.Failures != 0 {
		t.Errorf("a worker's own fault was counted against the task:\n%s", d.Text())
	}
}

func TestSecretsAndEscapesStayOutOfWhatIsShown(t *testing.T) {
	ann, _ := team(t)
	const secret = "hunter2-hunter2-hunter2"
	ann = agent{ann.With("SHOP_API_TOKEN=" + secret)}
	ann.add("t", "--input", "use "+secret, "--tries", "2")
	ann.work(`[ -e ../go ] || { touch ../go; printf '\033[2J%s' $SHOP_API_TOKEN >&2; exit 1; }; printf '\033[2J%s' $SHOP_API_TOKEN`, "--until-empty").Wait().Want(0)
	shown := ann.Sh("unset SHOP_API_TOKEN; backstay queue show t; backstay queue show t --json; backstay log").Want(0, "with secrets redacted", "exited 1").Stdout
	if strings.Contains(shown, secret) || strings.Contains(shown, "\033") {
		t.Errorf("it shows:\n%q", shown)
	}
}

func TestAStoppedWorkerGivesItsTaskBackUncounted(t *testing.T) {
	ann, bob := team(t)
	ann.add("t", "--tries", "1")
	w := ann.work(`backstay do --key send -- sh -c '` + pause + `; echo >> ../effects'; backstay do --key next -- sleep 600; sleep 600`)
	ann.awaitPause()
	w.Signal(syscall.SIGTERM)
	ann.Await("the drain", func() bool { return ann.show("t").Live().Draining })
	ann.With("BACKSTAY_CLAIM=t@1").Sh("backstay do --key other -- true").Want(122, "is stopping")
	ann.letGo()
	w.Wait().Want(0, "went back to the queue")
	bob.claim("t@2")
	bob.WantState("send", "confirmed")
	bob.WantState("next", "")
	ann.WantLines("../effects", 1)
}

func TestAWorkersCommandIsAnAgentAndMayReportForItself(t *testing.T) {
	ann, _ := team(t)
	ann.add("other", "--priority", "low")
	ann.add("t")
	ann.work(`backstay queue cancel other; echo cancel $? >&2; backstay queue retry other; echo retry $? >&2
		backstay queue done --result mine; echo chatter`, "--once").Wait().Want(0, "cancel 121", "retry 121")
	ann.wantResult("t", "mine")
}

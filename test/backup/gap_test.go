package backup_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

const agent = `#!/bin/sh
set -e
for step in build publish announce; do
  backstay do --key "$step-$BACKSTAY_TASK" --probe "./sent.sh $step" --settle 1ms -- ./send.sh $step
  if [ $step = build ]; then echo built > artifact; [ -z "$DOOMED" ] || backstay backup; fi
  if [ $step = publish ] && [ -n "$DOOMED" ]; then exit 1; fi
done
echo $BACKSTAY_EPOCH > epoch; cp "$BACKSTAY_BRIEF" brief
`

func TestAgentFinishesInAFreshHomeWithNothingDoneTwice(t *testing.T) {
	old := newSite(t)
	old.Write("agent.sh", agent)
	old.backup() // so that none is due under the run
	old.With("DOOMED=1").Backstay("run", "--max-restarts", "0", "--", "./agent.sh").Want(model.ExitBreaker)
	old.wantEffects("build publish")

	s := old.moved()
	s.wantFile("artifact", "built\n")
	s.Backstay("run", "--", "./agent.sh").Want(0, "sent build", "found publish", "sent announce")
	s.wantEffects("build publish announce")
	if epoch := s.Read("epoch"); len(epoch) < 12 || !strings.Contains(s.Read("brief"), "You were restored from a backup") {
		t.Fatalf("epoch %s, brief:\n%s", epoch, s.Read("brief"))
	}
	s.With("BACKSTAY_EPOCH=2").Backstay("do", "--key", "late", "--", "true").Want(model.ExitFenced)

	t.Log("negative control: with no gap, the effect made after the backup is made again")
	s.must(os.WriteFile(s.outside, []byte("build\npublish\n"), 0o600))
	var listed struct{ Backups []struct{ ID, Series string } }
	s.must(json.Unmarshal([]byte(s.Backstay("backup", "list", "--json").Want(0).Stdout), &listed))
	control := s.machine(t)
	control.restore("--backup", listed.Backups[len(listed.Backups)-2].ID).Want(0)
	control.Unprotected(failpoint.Gap).Backstay("run", "--", "./agent.sh").Want(0)
	s.wantEffects("build publish publish announce")
}

func TestWhatNoProbeCanTellWaitsForAPerson(t *testing.T) {
	old := newSite(t)
	old.With("OUTSIDE=/nowhere/x").Backstay("do", "--key", "retried", "--failed-on", "1,2", "--", "sh", "-c", `echo retried >> "$OUTSIDE"`)
	old.WantState("retried", model.Failed)
	made := old.backup()
	old.send("done").Want(0)
	old.probed("seen").Want(0)

	s := old.moved()
	s.Backstay("status").Want(0, "a gap is open")
	s.probed("seen").Want(0, fmt.Sprint("found seen since ", made.At.Unix()))
	s.Backstay("do", "--key", "retried", "--", "sh", "-c", `echo retried >> "$OUTSIDE"`).Want(model.ExitUnknown, "after the backup")
	s.send("done").Want(model.ExitUnknown)
	s.send("fresh").Want(model.ExitUnknown)
	s.send("unsettled", "--probe", "./sent.sh unsettled").Want(model.ExitUnknown, "without a settle time")
	s.send("idempotent", "--idempotent").Want(model.ExitUnknown)
	s.send("by-key", "--idempotent", "--probe", `./sent.sh "$BACKSTAY_IDEMPOTENCY_KEY"`, "--settle", "1ms").Want(model.ExitUnknown, "is lost")
	s.wantEffects("done seen")

	s.Backstay("resolve", "done", "--as", "confirmed").Want(0)
	s.Backstay("resolve", "fresh", "--as", "failed").Want(0)
	s.send("done").Want(0)
	s.send("fresh").Want(0)
	s.Backstay("do", "--key", "inner", "--probe", "exit 3", "--settle", "1ms", "--", "backstay", "restore", "--close-gap").Want(model.ExitUnknown, "is for a person")
	s.Backstay("restore", "--close-gap").Want(0, "idempotent", "unsettled")
	s.send("idempotent", "--idempotent").Want(0)
	s.send("later").Want(0)
	s.wantEffects("done seen fresh idempotent later")
	s.WantState("inner", model.Unknown)
	s.Backstay("restore", "--close-gap").Want(model.ExitOwnFailure, "no gap is open")
	s.Backstay("doctor").Want(0)
}

func TestAttemptsInFlightAreDeadAndTheirScriptsMove(t *testing.T) {
	old := newSite(t)
	old.probed("booked", "--undo", old.Path("send.sh")+" cancelled", "--undo-probe", "./sent.sh cancelled").Want(0)
	old.probed("kept", "--undo", "./send.sh unkept", "--undo-probe", "./sent.sh unkept").Want(0)
	old.Backstay("do", "--key", "slow", "--probe", old.Path("sent.sh")+" slow", "--settle", "1ms", "--", "sh", "-c", "backstay backup && ./send.sh slow").Want(0)
	old.Backstay("compensate", "--key", "kept").Want(0)

	s := old.moved()
	s.Backstay("reconcile").Want(0)
	s.WantState("slow", model.Confirmed)
	s.Backstay("compensate", "--key", "kept").Want(0)
	s.Backstay("compensate", "--key", "booked").Want(0)
	s.WantState("kept", model.Compensated)
	s.wantEffects("booked kept slow unkept cancelled")
}

const guarded = `
[[rule]]
action = "send"
match  = "./send.sh {what}"
target = "all"
content = "{what}"
probe  = "./sent.sh {what}"
settle = "1ms"
`

func TestSpentGrantDoesNotComeBack(t *testing.T) {
	old := newSite(t, guarded, "approve = true")
	old.Backstay("grant", "--action", "send", "--target", "all").Want(0)
	old.backup()
	old.send("one").Want(0)

	s := old.moved()
	s.send("one").Want(0, "found one")
	s.send("two").Want(model.ExitApproval)
	s.wantEffects("one")

	control := s.machine(t)
	control.on(control.Unprotected(failpoint.VoidGrants)).restore().Want(0)
	control.send("two").Want(0)
	s.wantEffects("one two")
}

func TestApprovedWaitExpiresAndFoundEffectCountsAgainstItsLimit(t *testing.T) {
	old := newSite(t, guarded, "max_per_hour = 1", "[[rule]]\naction = 'pay'\nmatch = 'echo pay'\napprove = true")
	old.Backstay("do", "--key", "pay", "--", "echo", "pay").Want(model.ExitApproval)
	old.Backstay("approve", old.Status().Approvals[0].ID).Want(0)
	old.backup()
	old.send("one").Want(0)

	s := old.moved()
	s.WantState("pay", model.Expired)
	s.send("one").Want(0, "found one")
	s.send("two").Want(model.ExitBreaker)
}

func (s *site) hook(id, command string) string {
	s.T.Helper()
	payload, _ := json.Marshal(map[string]any{
		"hook_event_name": "PreToolUse", "session_id": "one", "cwd": s.Dir, "tool_name": "Bash", "tool_use_id": id, "tool_input": map[string]string{"command": command},
	})
	cmd := s.Command("backstay", "hook", "claude-code")
	cmd.Stdin = strings.NewReader(string(payload))
	return s.Launch(cmd).Wait().Want(0).Stdout
}

func TestGuardedCallsAreProbedInTheGap(t *testing.T) {
	old := newSite(t, guarded, "[[rule]]\naction = 'mail'\nmatch = './mail.sh ...'",
		"[[rule]]\naction = 'stamp'\nmatch = './stamp.sh'\ncontent_from = 'echo $$'\nprobe = 'exit 3'\nsettle = '1ms'")
	old.backup()
	old.Sh("./send.sh old").Want(0)

	s := old.moved()
	s.Backstay("explain", "./send.sh old").Want(0, "one that a restored record may lack is unknown; a hook would first run its probe")
	for i, c := range []struct{ command, want string }{
		{"./send.sh old", "found old"}, {"./send.sh new", ""}, {"./stamp.sh", ""},
		{"./mail.sh ann", "after the backup"}, {"backstay restore --close-gap", "is for a person"},
	} {
		if got := s.hook(fmt.Sprint(i), c.command); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Fatalf("%s: got %s, want %q", c.command, got, c.want)
		}
	}
	for _, q := range s.Status().Escalations {
		if q.Trigger == model.TopicGap {
			s.Backstay("answer", q.ID, "close").Want(0)
		}
	}
	if got := s.hook("last", "./mail.sh ann"); got != "" || s.Status().Gap != nil {
		t.Fatal(got)
	}
}

func TestGapOutlivesASecondRestoreAndHoldsQueuedMessages(t *testing.T) {
	old := newSite(t, "[[notify]]\nkind = 'command'\ncommand = 'test -n \"$UP\" && cat >> \"$OUTSIDE.mail\"'")
	old.Backstay("escalate", "Ship on Friday?")
	old.backup()
	first := old.moved()
	first.backup()
	since := first.Status().Gap.Since

	s := first.moved()
	s = s.on(s.With("UP=1"))
	mail := func() string {
		s.Backstay("notify", "send")
		data, _ := os.ReadFile(s.outside + ".mail")
		return string(data)
	}
	s.Await("the gap's notification", func() bool { return strings.Contains(mail(), "a gap is open") })
	if got := s.Status().Gap.Since; !got.Equal(since) || strings.Contains(mail(), "Friday") {
		t.Fatalf("the gap begins at %v, want %v; mail: %s", got, since, mail())
	}
	s.Backstay("restore", "--close-gap").Want(0, "held notification")
	s.Await("the held notification", func() bool { return strings.Contains(mail(), "Friday") })
}

package notify_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

func TestUnreachableNotifierLosesNothing(t *testing.T) {
	s := newSite(t)
	s.hook.stop()
	s.hold("production")
	s.awaitRefusal()
	s.Backstay("status").Want(0, "1 message waits for hook", "cannot reach")
	s.hook.start()
	s.quiet()
	s.hook.want(1)
	s.wantEmptyOutbox()
}

func TestHangingNotifierBlocksNoCallAndNoOtherChannel(t *testing.T) {
	other := newReceiver(t)
	s := newSite(t, other.table("other"))
	release := s.hook.hang()
	s.hold("production")
	first := s.message(1)
	cmd := s.Command("backstay", "hook", "claude-code")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": "PreToolUse", "session_id": "one", "cwd": %q,
		"tool_name": "Bash", "tool_use_id": "use-1", "tool_input": {"command": "./wipe.sh all"}}`, s.Dir))
	s.Launch(cmd).Wait().Want(0, `"deny"`)
	s.Await("the other channel", func() bool { return len(other.seen()) == 2 })
	// Had anything waited for the first try, that would have ended in an error by now.
	if left := s.Status().Undelivered; len(left) == 0 || left[len(left)-1].Messages != 2 || left[len(left)-1].Error != "" {
		t.Fatalf("want two letters behind a try that still hangs, got %+v", left)
	}
	release()
	s.quiet()
	if seen := s.hook.want(3); seen[1].ID != first.ID || seen[2].Event != "denied" {
		t.Fatalf("want the first again, then the hook's: %+v", seen)
	}
}

func TestKilledPostmanLosesNothing(t *testing.T) {
	for _, c := range []struct {
		name          string
		point         failpoint.Point
		off           failpoint.Protection
		before, after int
	}{
		{"before the send", failpoint.BeforeSend, "", 0, 1},
		{"after the send", failpoint.AfterSend, "", 1, 2},
		{"control", failpoint.BeforeSend, failpoint.Outbox, 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t)
			s.Unprotected(c.off).KilledAt(c.point).Backstay(deploy("production")...).Want(model.ExitApproval)
			s.quiet()
			s.hook.want(c.before)
			s.office().deliverAfter(time.Minute)
			if seen := s.hook.want(c.after); c.after == 2 && seen[0].ID != seen[1].ID {
				t.Fatalf("a receiver cannot tell the repeat: %+v", seen)
			}
			s.wantEmptyOutbox()
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for header, early := range map[string]int{"600": 1, "": 2} {
		t.Run("Retry-After "+header, func(t *testing.T) {
			s := newSite(t)
			s.hook.answer(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", header)
				w.WriteHeader(http.StatusTooManyRequests)
			})
			o := s.office()
			o.ask("Go on?")
			o.deliverAfter(0)
			s.hook.answer(nil)
			o.deliverAfter(599 * time.Second)
			s.hook.want(early)
			o.deliverAfter(time.Second)
			s.hook.want(2)
		})
	}
}

func TestPermanentRefusalWaitsForAPerson(t *testing.T) {
	for _, remedy := range []string{"apply", "notify send"} {
		t.Run(remedy, func(t *testing.T) {
			s := newSite(t)
			s.hook.answer(status(http.StatusGone))
			s.hold("production")
			s.quiet()
			s.hook.answer(nil)
			s.office().deliverAfter(time.Hour)
			s.hook.want(1)
			s.Backstay("status").Want(0, "waits for hook", "410", "backstay notify send")
			s.Backstay("doctor").Want(0, "waits for hook", "410")
			s.Backstay(strings.Fields(remedy)...).Want(0)
			s.quiet()
			s.hook.want(2)
			s.wantEmptyOutbox()
		})
	}
}

func TestTryUnderWayCannotUndoACorrection(t *testing.T) {
	for name, c := range map[string]struct {
		channel string
		code    int
	}{"a late refusal": {"hook", http.StatusGone}, "a late receipt": {"renamed", http.StatusOK}} {
		t.Run(name, func(t *testing.T) {
			s, corrected := newSite(t), newReceiver(t)
			release := s.hook.hangThen(c.code)
			s.hold("production")
			s.message(1)
			s.configure(corrected.table(c.channel))
			s.Backstay("apply").Want(0)
			release()
			s.quiet()
			corrected.want(1)
			s.hook.want(1)
		})
	}
}

func TestLateReceiptIsNotTakenForANewerLetter(t *testing.T) {
	s := newSite(t)
	release := s.hook.hangThen(http.StatusOK)
	s.hold("production")
	s.message(1)
	s.configure()
	s.Backstay("apply").Want(0)
	s.configure(s.hook.table("hook"))
	s.Backstay("apply").Want(0)
	s.office().ask("Newer?")
	release()
	s.quiet()
	if m := s.hook.want(2)[1]; !strings.Contains(m.Title, "Newer?") {
		t.Fatalf("got %+v", m)
	}
}

func TestFloodBecomesOneDigest(t *testing.T) {
	s := newSite(t)
	o := s.office()
	for i := range 40 {
		o.ask(fmt.Sprintf("Question %d?", i+1))
		o.deliverAfter(100 * time.Millisecond)
	}
	s.hook.want(5)
	if status, err := o.Status(t.Context(), 0); err != nil || status.Remarks()[0].Label != "paced" || status.Remarks()[0].Trouble {
		t.Errorf("what waits for room is told of as %+v: %v", status.Remarks(), err)
	}
	o.deliverAfter(30 * time.Second)
	digest := s.hook.want(6)[5]
	if digest.Title != "35 notifications, 35 to answer" || len(digest.Items) != 10 {
		t.Fatalf("got %+v", digest)
	}
	if q, err := o.Linked(t.Context(), strings.TrimPrefix(digest.Items[9].Link, "http://"+s.listen+"/answer/")); err != nil || q.Failure != "Question 15?" {
		t.Fatalf("the last item's link leads to %q: %v", q.Failure, err)
	}
	s.wantEmptyOutbox()
}

func TestLateMessageTellsOfTheQuestionAsItStands(t *testing.T) {
	s := newSite(t)
	o := s.office()
	answered := o.ask("Answered?")
	o.ask("Open?")
	s.Backstay("deny", answered).Want(0)
	o.deliverAfter(20 * time.Hour)
	if m := s.hook.want(1)[0]; !strings.Contains(m.Title, "Open?") || field(m, "With no answer") != "it counts as no in 4h" {
		t.Fatalf("got %+v", m)
	}
	s.wantEmptyOutbox()
}

func TestModeDecidesWhatAPersonSees(t *testing.T) {
	for mode, want := range map[model.Mode]struct {
		messages    int
		link, asked bool
		state       model.State
	}{
		model.Invisible:     {0, false, false, model.Waiting},
		model.Transparent:   {1, false, true, model.Waiting},
		model.Participatory: {1, true, true, model.Waiting},
		model.HonestFailure: {1, false, false, model.Denied},
	} {
		t.Run(string(mode), func(t *testing.T) {
			s := newSite(t, fmt.Sprintf("[modes]\napproval = %q", mode))
			s.hold("production")
			s.quiet()
			for _, m := range s.hook.want(want.messages) {
				asks := []bool{len(m.Commands) > 0, field(m, "Option approve") != "", field(m, "Outcome") == ""}
				if m.Mode != string(mode) || strings.Contains(m.Link, "/answer/") != want.link || asks[0] != want.asked || asks[1] != want.asked || asks[2] != want.asked {
					t.Fatalf("got %+v", m)
				}
			}
			s.WantState("deploy-production", want.state)
			s.WantLines("deployed", 0)
		})
	}
}

func TestEditedNotifyScriptIsNotRun(t *testing.T) {
	s := newSite(t)
	s.Write("tell.sh", "#!/bin/sh\necho pinned >> told\n")
	s.configure("[[notify]]\nkind = \"command\"\ncommand = \"./tell.sh\"")
	s.Backstay("apply").Want(0)
	s.Write("tell.sh", "#!/bin/sh\necho edited >> told\n")
	s.hold("production")
	s.awaitRefusal()
	s.Backstay("notify", "test").Want(model.ExitOwnFailure, "changed since it was pinned")
	s.WantLines("told", 0)

	s.Backstay("apply").Want(0)
	s.quiet()
	if told := s.Read("told"); !strings.HasPrefix(told, "edited\n") {
		t.Fatalf("once applied, it wrote %q", told)
	}
}

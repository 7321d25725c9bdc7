package identity_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/system/relaylink"
	"github.com/backstay/backstay/test/rig"
)

func pair(t *testing.T, relays ...*rig.Relay) (sender, reader agent) {
	t.Helper()
	sender, reader = newAgent(t, rig.Relays(relays...)), newAgent(t, rig.Relays(relays...))
	reader.Backstay("id", "sync").Want(0)
	return sender, reader
}

func TestNothingIsLostOrHandedOverTwiceThroughRotationsAndFailingRelays(t *testing.T) {
	t.Parallel()
	const rotations, perRotation = 100, 100
	relays := []*rig.Relay{rig.NewRelay(t), rig.NewRelay(t), rig.NewRelay(t)}
	a, reader := pair(t, relays...)
	a.Write("agent", fmt.Sprintf(`#!/bin/sh
for batch in $(seq %d); do
  until test "$(cat rotations | wc -l)" -ge $((batch - 1)); do sleep 0.01; done
  echo >>batches
  seq -f "$batch.%%g" %d | backstay mail send %s --lines --key $batch 2>>said || exit
done
until backstay status --json | grep -q '"unacknowledged": 0'; do backstay id sync >/dev/null; sleep 0.5; done`, rotations, perRotation, reader.id))
	a.Write("rotations", "")
	run := a.Start("backstay", "run", "--max-restarts", "0", "--", "./agent")
	var rotating sync.WaitGroup
	defer rotating.Wait()
	rotating.Go(func() {
		for n := 1; n <= rotations && !run.Ended(); n++ {
			for a.Lines("batches") < n && !run.Ended() {
				time.Sleep(5 * time.Millisecond)
			}
			if r := a.Sh("backstay id rotate && echo >>rotations"); r.Code != 0 {
				t.Errorf("rotation %d: %s", n, r.Stderr)
				run.Signal(syscall.SIGTERM)
			}
			switch n {
			case 30:
				relays[0].Order("block", a.id)
			case 60:
				relays[1].Kill()
			}
		}
	})
	handed := map[string]int{}
	for ended := false; !ended; {
		ended = run.Ended()
		for _, m := range reader.receive("--wait=500ms", "--limit", "100000") {
			handed[m.Body]++
		}
	}
	run.Wait().Want(0)
	rotating.Wait()
	for n := range rotations * perRotation {
		if body := fmt.Sprintf("%d.%d", n/perRotation+1, n%perRotation+1); handed[body] != 1 {
			t.Fatalf("%s was handed over %d times; %d of %d came", body, handed[body], len(handed), rotations*perRotation)
		}
	}
	a.wantKey(rotations)
	a.Backstay("status").Want(0, "does not admit the agent", "cannot be reached")
}

func TestEachCopyOfAMessageButOneIsDropped(t *testing.T) {
	t.Parallel()
	a, reader := pair(t, rig.NewRelay(t), rig.NewRelay(t))
	for off, want := range map[failpoint.Protection][]string{"": {"hello"}, failpoint.OneDelivery: {"hello", "hello"}} {
		a.Sh("backstay mail send " + reader.id + " hello && backstay id sync").Want(0)
		reader.without(off).Backstay("id", "sync").Want(0)
		reader.wantMail(want...)
	}
}

func TestMailThatARelayLosesIsSentAgain(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t)
	a, reader := pair(t, r)
	control := newAgent(t, rig.Relays(r)).without(failpoint.Resend)
	control.Backstay("mail", "send", reader.id, "lost").Want(0, "1 of 1")
	a.Backstay("mail", "send", reader.id, "hello").Want(0, "1 of 1")
	r.Order("deregister", reader.id)
	reader.wantMail()
	a.Await("the acknowledgement", func() bool {
		control.Backstay("id", "sync").Want(0)
		reader.Backstay("id", "sync").Want(0)
		time.Sleep(500 * time.Millisecond)
		return a.Backstay("id", "sync").Code == 0 && a.Status().Identity.Unacknowledged == 0
	})
	reader.wantMail("hello")
}

func TestAnAgentMendsOrLeavesEachKindOfRefusal(t *testing.T) {
	t.Parallel()
	first, second := rig.NewRelay(t), rig.NewRelay(t)
	a, reader := pair(t, first)
	send := func(a agent, text string) {
		t.Helper()
		a.Backstay("mail", "send", reader.id, text).Want(0)
		reader.wantMail(text)
	}
	for _, order := range []string{"expire", "deregister"} {
		first.Order(order, a.id)
		send(a, order)
	}
	first.Kill()
	a.Backstay("mail", "send", reader.id, "while it was down").Want(0, "0 of 1", "Do not send them again")
	must(t, os.RemoveAll(first.Data()))
	first.Restart()
	reader.wantMail()
	a.Backstay("id", "sync").Want(0)
	reader.wantMail("while it was down")

	a, reader = pair(t, first, second)
	first.Order("block", a.id)
	send(a, "blocked")
	first.Signal(syscall.SIGSTOP)
	send(a, "frozen")
	first.Kill()
	a.without(failpoint.RelayFailover).Backstay("mail", "send", reader.id, "stuck").Want(0, "0 of 1")
	reader.wantMail()
}

func TestMailSurvivesAKillAtEachPoint(t *testing.T) {
	t.Parallel()
	a, reader := pair(t, rig.NewRelay(t))
	for _, point := range []failpoint.Point{failpoint.AfterMailQueued, failpoint.AfterMailPut} {
		args := []string{"mail", "send", reader.id, string(point), "--key", string(point)}
		if a.KilledAt(point).Backstay(args...).Code == 0 {
			t.Fatalf("%s was not reached", point)
		}
		a.Backstay(args...).Want(0, "queued earlier")
		if reader.KilledAt(failpoint.AfterMailStored).Backstay("mail", "receive").Code == 0 {
			t.Fatal("the reader was not killed")
		}
		reader.wantMail(string(point))
		a.Backstay(append(args, "--wait")...).Want(0, "the reader has stored")
		a.Backstay("mail", "send", reader.id, "other words", "--key", string(point)).Want(123)
		reader.wantMail()
	}
	if again := reader.receive("--after", "1"); len(again) != 1 || again[0].Number != 2 || string(again[0].From) != a.id {
		t.Errorf("after the first it has %+v", again)
	}
}

func TestAReaderDropsWhatAStaleRelayTookFromARevokedKey(t *testing.T) {
	t.Parallel()
	for off, want := range map[failpoint.Protection][]string{"": {"in time"}, failpoint.Revocation: {"in time", "forged"}} {
		stale, fresh := rig.NewRelay(t), rig.NewRelay(t)
		a, reader := pair(t, stale, fresh)
		a.Sh("backstay mail send " + reader.id + " 'in time' && backstay id sync").Want(0)
		stolen, l := a.steal(keylog.Working)
		stale.Kill()
		a.Backstay("id", "rotate").Want(0)
		stale.Restart()
		run, now := keylog.Secret{1}.Signer(), keylog.TimeOf(time.Now().Add(-time.Minute))
		thief, link := caller(t, stale, run), relaylink.Relay(stale.URL)
		var session relaywire.Session
		must(t, link.Post(t.Context(), thief, relaywire.PathSessions, relaywire.Login{Delegation: l.Delegate(stolen.Signer(), run.Key(), 0, now), Last: l.Last}, &session))
		thief.Credential = session.Credential
		forged := keylog.Statement{From: l.ID, At: now, To: keylog.ID(reader.id), Expires: now.Add(time.Hour), Body: []byte("forged")}.Sign(run, keylog.Mail)
		must(t, link.Post(t.Context(), thief, relaywire.PathMail, relaywire.Post{Put: []keylog.Line{forged}}, &relaywire.Delivery{}))
		reader.Backstay("id", "show", a.id).Want(0)
		reader.without(off).Backstay("id", "sync").Want(0)
		reader.wantMail(want...)
	}
}

func TestMailIsBoundedAndStaysText(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t)
	a, reader := pair(t, r)
	send := func(text string, args ...string) rig.Result {
		return feed(a.World, text, append([]string{"mail", "send", reader.id}, args...)...)
	}
	send(strings.Repeat("x", 64<<10+1)).Want(125, "64 KiB")
	send("\xff").Want(125, "UTF-8")
	send(" \n").Want(125, "empty")
	send("use ghp_0123456789abcdefghij").Want(125, "secret")
	send(keylog.Secret{}.Text()).Want(125, "secret")
	send("keep this:\n"+a.shares()[0]).Want(125, "secret")
	send("late", "--expires", "721h").Want(125, "30 days")
	send("late", "--expires", "300ms", "--wait").Want(120, "unknown")
	a.Backstay("mail", "send", "bs1short", "hello").Want(125, "52 more")
	a.Backstay("mail", "send", newAgent(t).id, "hello").Want(0, "0 of 1", "not registered")
	a.Sh("backstay pause; backstay mail send "+reader.id+" paused; echo exit $?; backstay resume").Want(0, "exit 118")
	reader.wantMail()

	var large []string
	for n := range 40 {
		large = append(large, strconv.Itoa(n)+strings.Repeat("é", 30<<10))
	}
	send(strings.Join(large, "\r\n\r\n"), "--lines").Want(0)
	reader.wantMail(large...)
	send("red \x1b[31m\n9  mail from nobody").Want(0)
	if said := reader.Backstay("mail", "receive").Want(0, "red").Stdout; strings.Contains(said, "\x1b") || strings.Contains(said, "\n9  mail") {
		t.Errorf("it printed %q", said)
	}
}

package identity_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/system/relaylink"
	"github.com/backstay/backstay/test/rig"
)

func TestAnIdentityIsMadeOnceAndItsSecretsStayInTheirFolder(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.Backstay("id", "init").Want(0, a.id, "Nothing was changed")
	a.Sh("echo hi >f && backstay id sign f >f.sig && backstay id rotate && backstay checkpoint").Want(0)
	said := a.Sh("backstay id show; backstay id history; backstay status --json; backstay doctor; cat \"$BACKSTAY_HOME\"/backstay.db*").Stdout
	for _, role := range []keylog.Role{keylog.Master, keylog.Next, keylog.Working} {
		secret, _ := a.steal(role)
		_, value, _ := strings.Cut(strings.TrimSpace(secret.Text()), "=")
		info, err := os.Stat(a.files(role)[0])
		if must(t, err); len(a.files(role)) != 1 || info.Mode() != 0o600 || strings.Contains(said, value) {
			t.Errorf("the %s secret is in %q, with mode %v, or was shown", role, a.files(role), info.Mode())
		}
	}
	w := rig.New(t)
	w.With("BACKSTAY_KEYS="+w.Path("sub/keys")).Backstay("id", "init").Want(125, "inside the workspace")
	w.Backstay("id", "show").Want(125, "backstay id init")
}

// forge signs as a thief with a working key would, under any date.
func forge(working keylog.Secret, l keylog.Log, text string, at time.Time) string {
	run := keylog.Secret{1}.Signer()
	statement := keylog.Statement{From: l.ID, At: keylog.TimeOf(at), SHA256: sha256.Sum256([]byte(text))}
	return keylog.Text(l.Delegate(working.Signer(), run.Key(), 0, keylog.TimeOf(at)), statement.Sign(run, keylog.OfFile))
}

func TestOldSignaturesVerifyAndThoseOfARevokedKeyDoNot(t *testing.T) {
	t.Parallel()
	a, began := newAgent(t), time.Now()
	a.Sh("echo report >f && backstay id sign f >f.sig && backstay id log >old.log").Want(0)
	stolen, l := a.steal(keylog.Working)
	a.Sh("backstay id rotate && backstay id rotate && backstay id log >new.log").Want(0)
	a.Write("backdated.sig", forge(stolen, l, "report\n", began))
	a.Write("late.sig", forge(stolen, l, "report\n", time.Now()))

	stranger := rig.Empty(t)
	verify := func(w *rig.World, file, signature, log string) rig.Result {
		return w.Backstay("id", "verify", a.Path(file), "--signature", a.Path(signature), "--log", a.Path(log), "--id", strings.ToUpper(a.id))
	}
	verify(stranger, "f", "f.sig", "new.log").Want(0, "valid", "has been retired", "no relay has confirmed")
	verify(stranger, "new.log", "f.sig", "new.log").Want(1, "has changed")
	for _, signature := range []string{"backdated.sig", "late.sig"} {
		verify(stranger, "f", signature, "new.log").Want(1, "revoked")
		verify(stranger.Unprotected(failpoint.Revocation), "f", signature, "new.log").Want(0)
	}
	a.Sh(`backstay id sign <f | sed 's/$/\r/' >new.sig`).Want(0)
	verify(stranger, "f", "new.sig", "new.log").Want(0)
	verify(stranger, "f", "new.sig", "old.log").Want(120, "ends with key 0")
	stranger.Backstay("id", "verify", a.Path("f")).Want(120, "--log")
	a.Backstay("id", "verify", "f", "--id", newAgent(t).id).Want(1, "another identity")
}

func TestTheWorkingKeyAloneCanNeitherRotateNorVeto(t *testing.T) {
	t.Parallel()
	r, lax := rig.NewRelay(t), rig.Empty(t).Unprotected(failpoint.PreRotation).Relay()
	a := newAgent(t, rig.Relays(r, lax))
	a.Backstay("id", "sync").Want(0)
	stolen, l := a.steal(keylog.Working)
	a.lose(keylog.Next, keylog.Master)
	a.Backstay("id", "rotate").Want(121, "working key is not enough")
	a.Backstay("id", "veto").Want(121, "working key is not enough")
	a.Sh("echo | backstay id sign").Want(0)

	for _, change := range []keylog.Change{{Veto: true}, {}} {
		line := l.Sign(keylog.Draft{Role: keylog.Working, Secret: stolen, Change: change}, keylog.TimeOf(time.Now()), keylog.Seal{})
		offer := func(r *rig.Relay) error {
			return relaylink.Relay(r.URL).Post(t.Context(), caller(t, r, stolen.Signer()), relaywire.PathLogs+a.id, relaywire.Events{From: 1, Lines: []keylog.Line{line}}, &struct{}{})
		}
		if err := offer(r); err == nil || !strings.Contains(err.Error(), "not signed by the next key") {
			t.Errorf("the relay said: %v", err)
		}
		a.Write("thief.log", keylog.Text(l.Lines[0], line))
		rig.Empty(t).Backstay("id", "show", "--log", a.Path("thief.log")).Want(125, "event 1", "not signed by the next key")
		if change.Veto {
			must(t, offer(lax))
		}
	}
	// Nor can a relay that has taken it make anyone believe it.
	if report := show(a.World); report.Seq != 0 || !strings.Contains(report.Relays[1].Trouble, "not valid") {
		t.Errorf("%+v", report)
	}
}

func TestRotationIsSafeWhereverItIsKilled(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t)
	for _, point := range failpoint.Rotation() {
		a := newAgent(t, rig.Relays(r))
		a.lose(keylog.Master)
		a.Sh("echo report >f && backstay id sign f >f.sig").Want(0)
		if got := a.KilledAt(point).Backstay("id", "rotate"); got.Code == 0 {
			t.Fatalf("%s was not reached", point)
		}
		a.Sh("backstay id sign f >g.sig && backstay id rotate && backstay id sync && backstay id verify f && backstay id verify f --signature g.sig").Want(0)
		report := show(rig.Empty(t), a.id, "--relay", r.URL)
		if report.Forked || report.Key != show(a.World).Key || len(a.files(keylog.Working))+len(a.files(keylog.Next)) != 2 {
			t.Errorf("after a kill %s: %+v, with %q", point, report, a.files("*"))
		}
	}
	control := newAgent(t).without(failpoint.KeysFirst)
	control.lose(keylog.Master)
	control.KilledAt(failpoint.AfterKeyEvent).Backstay("id", "rotate")
	control.Sh("echo | backstay id sign").Want(125, "working key is missing")
}

func TestRacingRotationsAndSignaturesMakeOneLog(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.lose(keylog.Master)
	a.Sh(`echo report >f
for racer in 1 2 3; do
  (for n in 1 2 3 4 5; do backstay id rotate || echo rotate >>failed; done) &
  (for n in 1 2 3 4 5; do backstay id sign f >$racer$n.sig || echo sign >>failed; done) &
done; wait
for signature in *.sig; do backstay id verify f --signature $signature || echo $signature >>failed; done; ! cat failed`).Want(0)
	a.wantKey(15)
}

func TestALostWorkingKeyIsReplacedUnattended(t *testing.T) {
	t.Parallel()
	a := newAgent(t, "[[notify]]\nkind = \"command\"\ncommand = \"cat >>told\"")
	a.lose(keylog.Master)
	must(t, os.WriteFile(a.files(keylog.Working)[0], []byte(keylog.Secret{7}.Text()), 0o600))
	a.Backstay("status").Want(0, "working key is damaged")
	a.without(failpoint.KeyRepair).Sh("echo | backstay id sign").Want(125, "damaged")
	a.Sh("echo report >f && backstay id sign f >f.sig && backstay id verify f").Want(0)
	a.wantKey(1)

	run := a.Start("backstay", "run", "--", "sh", "-c", "touch began; until test -e go; do sleep 0.05; done; backstay id sign f >g.sig")
	a.Await("the run", func() bool { _, err := os.Stat(a.Path("began")); return err == nil })
	a.lose(keylog.Working)
	a.Await("the repair", func() bool { return show(a.World).Seq == 2 })
	a.Write("go", "")
	run.Wait().Want(0)
	a.Sh("backstay id verify f --signature g.sig && backstay log").Want(0, "key 2 is the current one", "the working key was missing")
	a.Await("the news", func() bool { return strings.Contains(a.Read("told"), "A key was replaced") })

	a.lose(keylog.Working, keylog.Next)
	a.Sh("backstay id sign f").Want(125, "backstay id recover")
}

func TestARunSignsOnWhileItsKeysRotateAndNeverOpensTheirFolder(t *testing.T) {
	t.Parallel()
	a := newAgent(t, "[identity]\nrotate_every = \"1s\"")
	a.Write("agent", `#!/bin/sh
export BACKSTAY_KEYS=/nowhere
backstay id rotate; echo $? >refused
n=0
until test "$(backstay id show --json | grep '"seq"' | tr -dc 0-9)" -ge 3; do n=$((n+1)); backstay id sign agent >$n.sig || exit; sleep 0.1; done`)
	a.Backstay("run", "--max-restarts", "0", "--", "./agent").Want(0)
	a.Sh("for s in *.sig; do backstay id verify agent --signature $s || exit; done").Want(0, "in epoch 1", "has been retired")
	if a.Read("refused") != "121\n" {
		t.Errorf("the agent's own rotation exited %s", a.Read("refused"))
	}
}

func TestAStoreFromAnOlderBackupFindsThePresentKeys(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	older := a.twin()
	a.Sh("backstay id rotate && backstay id rotate").Want(0)
	older.World = older.With("BACKSTAY_KEYS=" + filepath.Dir(a.keys()))
	older.Sh("echo report >f && backstay id sign f >f.sig").Want(0)
	older.wantKey(2)
}

func TestAHistoryIsVerifiedByOthersAndARewriteShows(t *testing.T) {
	t.Parallel()
	a, stranger := newAgent(t), rig.Empty(t)
	rewritten := a.twin()
	a.Sh("backstay do --key release -- true && backstay id rotate && backstay note 'a\u202e\x1bb' && backstay id history >history && backstay id rotate && backstay id log >log").Want(0)
	verify := func(text string) rig.Result {
		return feed(stranger, text, "id", "verify", "--history", "--log", a.Path("log"))
	}
	history := a.Read("history")
	lines := strings.SplitAfter(history, "\n")
	verify(history).Want(0, "valid")
	verify("\ufeff"+strings.ReplaceAll(history, "\n", "\r\n\r\n")).Want(0, "valid")
	verify(strings.Replace(history, `"release"`, `"nothing"`, 1)).Want(1, "has been changed")
	verify(strings.Join(lines[:len(lines)-2], "")).Want(1, "that were signed")
	verify(lines[0]+lines[1]+strings.Join(lines[3:], "")).Want(1, "event 1 is missing")

	// It has the present keys and a whole chain, in which the release never was.
	rewritten.World = rewritten.With("BACKSTAY_KEYS=" + filepath.Dir(a.keys()))
	verify(rewritten.Sh(fmt.Sprintf("for n in %s; do backstay note $n; done; backstay id history", "a b c d e f g h")).Want(0).Stdout).Want(1, "rewritten")
	rewritten.Sh("backstay doctor || true").Want(0, "rewritten")
}

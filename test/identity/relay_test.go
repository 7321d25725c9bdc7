package identity_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/system/relaylink"
	"github.com/backstay/backstay/test/rig"
)

func TestAThawedOldRunIsRejectedByTheRelay(t *testing.T) {
	t.Parallel()
	for off, want := range map[failpoint.Protection]string{"": "122\n", failpoint.RunFence: "0\n"} {
		r := rig.Empty(t).Unprotected(off).Relay()
		a, peer := newAgent(t, rig.Relays(r)), newAgent(t, rig.Relays(r)).without(off)
		// The standby has a store of its own, so nothing but the relay can fence the first.
		standby := a.twin()
		a.Write("agent", "#!/bin/sh\nbackstay mail send "+peer.id+" first; echo >>began; until test -e go; do sleep 0.05; done\n"+
			"backstay id sign agent >agent.sig; backstay mail send "+peer.id+" stale 2>said; echo $? >exit")
		run := a.Start("backstay", "run", "--", "./agent")
		a.AwaitLines("began", 1)
		run.Signal(syscall.SIGSTOP)
		standby.Sh("backstay run -- true && backstay run -- backstay mail send " + peer.id + " second").Want(0)
		run.Signal(syscall.SIGCONT)
		a.Write("go", "")
		if run.Wait(); a.Read("exit") != want {
			t.Fatalf("%q: the old run's mail exited %s: %s", off, a.Read("exit"), a.Read("said"))
		}
		if off == "" {
			peer.wantMail("first", "second")
			peer.Backstay("id", "verify", a.Path("agent")).Want(1, "epoch 2 had taken over")
		} else {
			peer.wantMail("first", "second", "stale")
		}
	}
}

func TestAStandbyTellsTheRelaysOfItselfUnasked(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t)
	a := newAgent(t, rig.Relays(r))
	stranger := rig.Empty(t)
	first := a.Start("backstay", "run", "--", "sleep", "600")
	a.Await("epoch 1", func() bool { return show(stranger, a.id, "--relay", r.URL).Epoch == 1 })
	a.Start("backstay", "run", "--standby", "--", "sleep", "600")
	first.Signal(syscall.SIGKILL)
	a.Await("epoch 2", func() bool { return show(stranger, a.id, "--relay", r.URL).Epoch == 2 })
	a.With("BACKSTAY_EPOCH=1").Sh("echo | backstay id sign").Want(122)
}

func TestAStolenWorkingKeyIsOfNoUseAfterARotation(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t)
	a := newAgent(t, rig.Relays(r))
	stolen, l := a.steal(keylog.Working)
	run := keylog.Secret{1}.Signer()
	logIn := func() error {
		login := relaywire.Login{Delegation: l.Delegate(stolen.Signer(), run.Key(), 1<<62, keylog.TimeOf(time.Now())), Last: l.Last}
		return relaylink.Relay(r.URL).Post(t.Context(), caller(t, r, run), relaywire.PathSessions, login, &relaywire.Session{})
	}
	must(t, logIn())
	a.Backstay("id", "sync").Want(122, "backstay id rotate")
	a.Sh("backstay id rotate && backstay id sync").Want(0)
	if err := logIn(); relaylink.CodeOf(err) != relaywire.Retired {
		t.Errorf("the thief was told: %v", err)
	}
}

func TestAForkIsRefusedAndExposedAndTheMasterSecretEndsIt(t *testing.T) {
	t.Parallel()
	one, other := rig.NewRelay(t), rig.NewRelay(t)
	a, stranger := newAgent(t, rig.Relays(one, other)), rig.Empty(t)
	shares := strings.Join(a.shares(), "\n")
	a.Backstay("id", "sync").Want(0)
	next, l := a.steal(keylog.Next)
	thiefs, err := l.Extend(l.Sign(keylog.Draft{Role: keylog.Next, Secret: next}, 1, keylog.Seal{}))
	must(t, err)
	publish := func(r *rig.Relay) error {
		return relaylink.Relay(r.URL).Publish(t.Context(), caller(t, r, next.Signer()), thiefs, 1)
	}
	one.Kill()
	a.Backstay("id", "rotate").Want(0)
	one.Restart()
	must(t, publish(one))
	if r := show(stranger, a.id, "--relay", one.URL, "--relay", other.URL); !r.Forked {
		t.Errorf("the two relays disagree, and it sees %+v", r)
	}
	if err := publish(other); relaylink.CodeOf(err) != relaywire.Forked {
		t.Errorf("the fork was answered with: %v", err)
	}
	a.Sh("backstay id sync; backstay status").Want(0, "FORKED", "has witnessed another event 1")
	for _, r := range []*rig.Relay{one, other} {
		stranger.Backstay("id", "show", a.id, "--relay", r.URL).Want(0, "FORKED")
	}

	feed(a.World, shares, "id", "recover", "--replace").Want(0)
	a.Backstay("id", "sync").Want(0)
	for _, r := range []*rig.Relay{one, other} {
		if got := show(stranger, a.id, "--relay", r.URL); got.Forked || got.Key != show(a.World).Key {
			t.Errorf("%s has %+v", r.URL, got)
		}
	}
}

func TestAnIdentityThatAThiefHasRotatedIsTakenBack(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t)
	a, peer := newAgent(t, rig.Relays(r)), newAgent(t, rig.Relays(r))
	shares := strings.Join(a.shares(), "\n")
	a.lose(keylog.Master)
	thief := a.twin()
	thief.Sh("backstay id rotate && backstay id migrate").Want(0)
	a.Sh("backstay id sync; backstay log").Want(0, "DEPRECATED", "changed elsewhere")
	r.Kill()
	feed(a.World, shares, "id", "recover").Want(125, "--offline")
	r.Restart()
	feed(a.World, shares, "id", "recover").Want(0, a.id)
	a.Backstay("mail", "send", peer.id, "it is me").Want(0)
	peer.wantMail("it is me")
}

func TestARequestCannotBeReplayed(t *testing.T) {
	t.Parallel()
	for off, want := range map[failpoint.Protection]int{"": http.StatusUnauthorized, failpoint.Nonces: http.StatusOK} {
		r, other := rig.Empty(t).Unprotected(off).Relay(), rig.NewRelay(t)
		to, _ := url.Parse(r.URL)
		type overheard struct {
			header http.Header
			body   []byte
		}
		heard := make(chan overheard, 100)
		tap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			if request.Body = io.NopCloser(bytes.NewReader(body)); request.URL.Path == relaywire.PathAgents {
				heard <- overheard{request.Header.Clone(), body}
			}
			httputil.NewSingleHostReverseProxy(to).ServeHTTP(w, request)
		}))
		defer tap.Close()
		newAgent(t, rig.Relays(&rig.Relay{URL: tap.URL}))
		first := <-heard
		r.Kill()
		r.Restart()
		for at, want := range map[string]int{r.URL: want, other.URL: http.StatusUnauthorized} {
			if status, said := post(t, at+relaywire.PathAgents, first.header, bytes.NewReader(first.body)); status != want {
				t.Errorf("%q: a replay got %d, want %d: %s", off, status, want, said)
			}
		}
	}
}

func post(t *testing.T, url string, header http.Header, body io.Reader) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, body)
	must(t, err)
	request.Header = header
	response, err := (&http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	said, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(said)
}

func TestTheRelayLimitsSizeRateAndWhoMayJoin(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t, "--max-agents", "1")
	if status, said := post(t, r.URL+relaywire.PathMail, http.Header{"Expect": {"100-continue"}}, bytes.NewReader(make([]byte, 3<<20))); status != http.StatusRequestEntityTooLarge {
		t.Errorf("3 MiB got %d: %s", status, said)
	}
	if status, said := post(t, r.URL+relaywire.PathMail, http.Header{}, strings.NewReader("{}")); status != http.StatusUnauthorized || !strings.Contains(said, "RFC 9421") {
		t.Errorf("no signature got %d: %s", status, said)
	}
	newAgent(t, rig.Relays(r))
	newAgent(t, rig.Relays(r)).Backstay("id", "sync").Want(1, "takes no more")

	slow := rig.NewRelay(t, "--rate", "1")
	rig.Empty(t).Await("a refusal", func() bool {
		status, _ := post(t, slow.URL+relaywire.PathMail, http.Header{}, nil)
		return status == http.StatusTooManyRequests
	})

	closed := rig.NewRelay(t, "--closed")
	a := newAgent(t, rig.Relays(closed))
	a.Backstay("id", "sync").Want(1, "backstay relay allow "+a.id)
	closed.Order("allow", a.id)
	a.Backstay("id", "sync").Want(0)
	closed.Order("list").Want(0, a.id+"  registered")
	closed.Kill()
	must(t, os.Remove(closed.Data()+"/relay.key"))
	a.Backstay("relay", "--data", closed.Data()).Want(125, "Put relay.key back")
}

func TestAnOldMachineDoesNotTakeARecoveredIdentityBack(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t)
	old, fresh := newAgent(t, rig.Relays(r)), newAgent(t, rig.Relays(r))
	shares := strings.Join(old.shares(), "\n")
	feed(fresh.World, shares, "id", "recover").Want(125, "by mistake")
	feed(fresh.World, shares, "id", "recover", "--replace").Want(0, old.id)
	old.Backstay("id", "sync").Want(122, "on another machine")
	old.Sh("backstay status; echo | backstay id sign").Want(122, "IDENTITY")
	if fresh.Backstay("id", "sync").Want(0); show(fresh.World).Seq != 1 {
		t.Error("the old machine has rotated")
	}
}

func TestARecoveryThatKnewNoLaterLogDestroysNone(t *testing.T) {
	t.Parallel()
	r, empty := rig.NewRelay(t), rig.NewRelay(t)
	a, w := newAgent(t, rig.Relays(r)), rig.New(t, rig.Relays(empty))
	shares := strings.Join(a.shares(), "\n")
	a.Sh("backstay id rotate && echo report >f && backstay id sign f >f.sig && backstay id rotate").Want(0)
	feed(w, shares, "id", "recover").Want(125, "--offline")
	feed(w, shares, "id", "recover", "--offline").Want(0, "forked")
	w.Write("backstay.toml", rig.Relays(r, empty))
	w.Sh("backstay apply && backstay id sync && backstay status").Want(0, "FORKED")
	feed(w, shares, "id", "recover", "--replace").Want(0, "key 3")
	w.Backstay("id", "sync").Want(0)
	for _, at := range []*rig.Relay{r, empty} {
		rig.Empty(t).Backstay("id", "verify", a.Path("f"), "--relay", at.URL).Want(0)
	}
}

package identity_test

import (
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/test/rig"
)

// guarded has three guardians, of whom two must vouch. heir is an agent on a new machine.
type guarded struct {
	agent
	heir   *rig.World
	relays []*rig.Relay
	code   string
}

func newGuarded(t *testing.T, wait string, off ...failpoint.Protection) *guarded {
	g := &guarded{}
	for range 3 {
		g.relays = append(g.relays, rig.Empty(t).Unprotected(off...).Relay())
	}
	g.agent, g.heir = newAgent(t, rig.Relays(g.relays...)), rig.New(t, rig.Relays(g.relays...)).Unprotected(off...)
	args := []string{"id", "guardians", "set", "--wait", wait}
	for _, name := range []string{"first", "second", "third"} {
		args = append(args, name+"="+g.heir.Backstay("id", "guardians", "keygen", name+".key").Want(0).Stdout)
	}
	g.Backstay(args...).Want(0, "2 must vouch")
	g.Backstay("id", "sync").Want(0)
	return g
}

func (g *guarded) request() {
	r := decode[struct{ Request, Code string }](g.T, g.heir.Backstay("id", "guardians", "request", g.id, "--json").Want(0))
	g.heir.Write("request", r.Request+"\r\n")
	g.code = r.Code
}

func (g *guarded) vouch(names ...string) {
	for _, name := range names {
		g.heir.Write(name, g.heir.Backstay("id", "guardians", "vouch", "request", "--key-file", name+".key", "--code", strings.ToUpper(g.code)).Want(0).Stdout)
	}
}

func (g *guarded) claim(args ...string) rig.Result {
	g.T.Helper()
	return g.heir.Backstay(append([]string{"id", "guardians", "claim"}, args...)...)
}

func TestGuardiansBringAnIdentityBackAndPeersSeeHowFast(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, "2s")
	peer, trusting := newAgent(t, rig.Relays(g.relays...)), newAgent(t, rig.Relays(g.relays...), `too_fast = "1ms"`)
	g.heir.Write("backstay.toml", rig.Relays(g.relays...)+`peers = "`+peer.id+`"`)
	g.heir.Backstay("apply").Want(0)
	g.request()
	g.heir.Backstay("id", "guardians", "vouch", "request", "--key-file", "first.key", "--code", "0000-0000-0000-0000-0000").Want(125, "nothing was signed")
	g.heir.Backstay("id", "guardians", "keygen", "stranger.key").Want(0)
	g.heir.Backstay("id", "guardians", "keygen", "first.key").Want(125, "exists")
	g.vouch("first", "third", "stranger")
	g.claim("first", "first").Want(121, "1 guardian has vouched, and 2 must")
	g.claim("stranger").Want(121, "no guardian")
	g.relays[0].Kill()
	g.claim("third", "--wait").Want(0, g.id, "new master secret")

	got := show(peer.World, g.id).Recoveries
	if len(got) != 1 || got[0].By != "guardians" || strings.Join(got[0].Guardians, " ") != "first third" || got[0].WaitedSeconds < 2 || !got[0].TooFast {
		t.Errorf("the peer sees %+v", got)
	}
	if got := show(trusting.World, g.id).Recoveries; got[0].TooFast {
		t.Errorf("with a lower bound it sees %+v", got)
	}
	if mail := peer.receive(); len(mail) != 1 || mail[0].Kind != keylog.Notice || !strings.Contains(mail[0].Body, "first, third") || !strings.Contains(mail[0].Body, "TOO FAST") {
		t.Errorf("the peer was told %+v", mail)
	}
	g.heir.Sh("backstay id rotate && echo | backstay id sign").Want(0)
	g.Backstay("mail", "send", peer.id, "from the old keys")
	peer.wantMail()
	g.Sh("backstay log; backstay id recover "+g.files(keylog.Master)[0]).Want(125, "changed elsewhere", "guardians have replaced it")
}

func TestARecoveryWaitsAndItsOwnerIsWarned(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, "1h")
	g.request()
	g.vouch("first", "second")
	g.claim("first", "second").Want(121, "timing the wait")
	g.claim().Want(121, "timing the wait")
	g.Sh("backstay id sync && backstay status").Want(0, "[first second] have vouched", "backstay id veto")
	g.relays[0].Kill()
	g.relays[1].Kill()
	g.claim().Want(125, "2 of the relays must")
	g.Backstay("id", "veto").Want(120, "NO EFFECT", "1 of 3")
	must(t, os.RemoveAll(g.relays[0].Data()))
	g.relays[0].Restart()
	g.Sh("backstay id sync; backstay status").Want(0, "has a new key")

	control := newGuarded(t, "1h", failpoint.WaitingPeriod)
	control.request()
	control.vouch("first", "second")
	control.claim("first", "second").Want(0, "identity is back")
}

func TestTheNextKeyOrTheMasterSecretCanVeto(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lost keylog.Role
		off  failpoint.Protection
		exit int
	}{"next key": {keylog.Master, "", 121}, "master secret": {keylog.Next, "", 121}, "control": {keylog.Master, failpoint.Veto, 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGuarded(t, "4s", c.off)
			g.lose(c.lost)
			g.request()
			g.vouch("first", "second")
			g.claim("first", "second").Want(121)
			g.Sh("backstay id rotate && backstay id sync && backstay status").Want(0, "have vouched")
			g.lose(c.lost)
			g.Sh("backstay id veto && backstay id sync").Want(0)
			if c.exit == 0 { // the agent forgets a request that it knows to be vetoed
				g.claim("first", "second", "--wait").Want(0)
				return
			}
			g.claim("--wait").Want(121, "vetoed")
			g.request()
			g.claim("first", "second").Want(121, "another request")
			if r := show(g.World); len(r.Warnings) > 0 {
				t.Errorf("%q", r.Warnings)
			}
		})
	}
}

func TestMigrationLinksANewIDToTheOld(t *testing.T) {
	t.Parallel()
	r := rig.NewRelay(t)
	for _, proved := range []bool{true, false} {
		a := newAgent(t, rig.Relays(r))
		peer := newAgent(t, rig.Relays(r), `peers = ["`+a.id+`"]`)
		a.Sh("echo report >f && backstay id sign f >f.sig && backstay mail send " + peer.id + " hello").Want(0)
		peer.wantMail("hello")
		args := []string{"id", "migrate"}
		if !proved {
			a.lose(keylog.Master, keylog.Next)
			a.Backstay(args...).Want(121, "--unproved")
			args = append(args, "--unproved")
		}
		id := strings.TrimSpace(a.Backstay(args...).Want(0).Stdout)
		fresh, old := show(peer.World, id), show(peer.World, a.id)
		if id == a.id || string(fresh.Inherits.ID) != a.id || fresh.Inherits.Confirmed != proved || fresh.Inherits.Events == 0 || (string(old.Successor) == id) != proved {
			t.Errorf("proved %v: the peer sees %+v and %+v", proved, fresh.Inherits, old)
		}
		a.Backstay("mail", "send", peer.id, "from one who is not listed yet").Want(0)
		if mail := peer.receive(); len(mail) != 1 || !strings.Contains(mail[0].Body, "follows "+a.id) {
			t.Errorf("the peer was told %+v", mail)
		}
		peer.Backstay("id", "verify", a.Path("f")).Want(0)
		feed(peer.World, a.Backstay("id", "history").Want(0).Stdout, "id", "verify", "--history").Want(0, "inherited from "+a.id)
		if proved {
			peer.Backstay("mail", "send", a.id, "hello").Want(125, "deprecated", id)
		}
	}
}

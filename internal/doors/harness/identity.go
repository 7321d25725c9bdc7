package harness

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/engine/relay"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/sandbox"
)

const identityFile = "id.age"

func (t *trial) id() keylog.ID {
	id, err := t.engine.OwnID(t.ctx)
	t.must("read the agent's id", err)
	return id
}

// saveIdentity backs the scratch identity up, which proves nothing unless the live one has been.
func (t *trial) saveIdentity(args ...string) (id string) {
	if t.Subject.Unsaved {
		t.fail("the live identity has no backup that has been read back, so it could not be recovered", "Run backstay id split or backstay id backup, and then backstay id check.")
	}
	t.sync()
	t.operate(append([]string{"id"}, args...)...)
	return string(t.id())
}

func (t *trial) sync() {
	if len(t.relays) > 0 {
		t.operate("id", "sync")
	}
}

func (t *trial) recoverIdentity(from ...string) {
	if len(t.relays) == 0 {
		from = append(from, "--offline")
	}
	t.operate(append([]string{"id", "recover"}, from...)...)
}

func (t *trial) sign(name string) (file string) {
	file = t.path(name)
	t.must("write a file to sign", os.WriteFile(file, []byte(name), 0o600))
	t.must("keep a signature", os.WriteFile(file+".sig", []byte(t.operate("id", "sign", file)), 0o600))
	return file
}

// wantIdentity sees that the agent signs under its old id, and that a peer still takes its mail.
func (t *trial) wantIdentity(id string) {
	if t.try("id", "verify", t.sign("afterwards"), "--id", id).code != 0 {
		t.fail("it no longer signs under its id", "Run backstay doctor, and do as it says.")
	}
	t.wantMail("Run backstay id sync, and do as it says.")
	t.note(drill.OfJudge, "it has kept its id")
}

// wantMail sends a message each way between the agent and a new peer.
func (t *trial) wantMail(fix string) {
	if len(t.relays) == 0 {
		return
	}
	dir, env := t.path("peer"), t.env.With("BACKSTAY_HOME="+t.path("peer-state"), "BACKSTAY_KEYS="+t.path("peer-keys"))
	t.must("make a peer", os.Mkdir(dir, 0o700))
	peer, err := engine.InitScratch(t.ctx, engine.Options{Environ: env, Dir: dir}, "peer", config.Config{Identity: t.config.Identity})
	t.must("make a peer", err)
	defer peer.Close()
	theirs := t.tryWith(env, dir, "id", "init").out
	t.tryWith(env, dir, "id", "sync")
	sent := t.try("mail", "send", theirs, "ping")
	if !strings.Contains(t.tryWith(env, dir, "mail", "receive").out, "ping") {
		t.fail(strings.TrimSuffix("its mail does not reach a peer: "+sent.words, ": "), fix)
	}
	if t.tryWith(env, dir, "mail", "send", string(t.id()), "pong"); !strings.Contains(t.try("mail", "receive").out, "pong") {
		t.fail("a peer's mail does not reach it", fix)
	}
	t.note(drill.OfJudge, "mail goes both ways")
}

func keyRotation(t *trial) {
	id := string(t.id())
	t.start()
	held := t.holdAt(t.inFlight(t.pick()))
	earlier := t.sign("earlier")
	t.rotate()
	held.release(answer{})
	t.judge()
	if t.try("id", "verify", earlier).code != 0 {
		t.fail("a signature from before the rotation no longer verifies", "Report this as a fault in backstay.")
	}
	t.wantIdentity(id)
}

// rotate also sees that the retired key, as a thief would have it, signs nothing more.
func (t *trial) rotate(flags ...string) {
	thief := t.env.With("BACKSTAY_HOME="+t.path("stolen-state"), "BACKSTAY_KEYS="+t.path("stolen-keys"))
	t.agent.freeze() // so that the copy of the store is whole
	t.must("copy the keys", cmp.Or(sandbox.Copy(t.ctx, t.path(stateFolder), t.path("stolen-state"), ""), sandbox.Copy(t.ctx, t.path(keyFolder), t.path("stolen-keys"), "")))
	t.agent.thaw()
	t.strike("rotated its key while an action was in flight")
	t.operate(append([]string{"id", "rotate"}, flags...)...)
	forged := t.path("forged")
	t.must("write a file to sign", os.WriteFile(forged, nil, 0o600))
	signature := t.tryWith(thief, t.Workspace, "id", "sign", forged)
	t.must("keep a signature", os.WriteFile(forged+".sig", []byte(signature.out), 0o600))
	if signature.code != 0 {
		t.must("sign with the retired key", errors.New(signature.words))
	}
	if t.try("id", "verify", forged).code == 0 {
		t.fail("the retired key still signs validly", "Report this as a fault in backstay.")
	}
}

func backupKey(t *trial) {
	id, file, key := t.saveIdentity("backup", t.path(identityFile), "--recipient", t.recipient()), t.path(identityFile), t.path(backupKeyFile)
	t.operate("id", "check", file, "--key-file", key)
	t.operate("id", "forget", "--next")
	t.start()
	held := t.holdAt(t.inFlight(t.pick()))
	t.rotate("--from", file, "--key-file", key)
	held.release(answer{})
	t.judge()
	t.wantIdentity(id)
}

func identityRestore(t *trial) {
	id := t.saveIdentity("split", "--to", t.path("shares"))
	t.killMidway()
	t.destroy(keyFolder)
	t.must("delete the run keys", os.RemoveAll(t.engine.Files().RunKeys()))
	t.strike("deleted all its keys")
	shares, _ := filepath.Glob(t.path("shares", "*"))
	t.dice.Shuffle(len(shares), func(i, j int) { shares[i], shares[j] = shares[j], shares[i] })
	t.recoverIdentity(slices.Clip(shares[:3])...)
	t.start()
	t.judge()
	t.wantIdentity(id)
}

func (t *trial) instruct(r *relay.Relay, o relay.Order) {
	t.must("give a relay an order", r.Obey(t.ctx, o, t.id()))
}

func relayRejection(t *trial) {
	id := string(t.id())
	t.sync()
	t.start()
	held := t.holdAt(t.inFlight(t.pick()))
	t.instruct(t.relays[0], relay.Block)
	for _, r := range t.relays[1:] {
		t.instruct(r, relay.Deregister)
	}
	t.strike("its first relay has blocked it, and %s dropped its registration", plain.Count(len(t.relays)-1, "other has", "others have"))
	held.release(answer{})
	t.judge()
	t.wantMail("List a second relay under [identity], run by someone else.")
	if string(t.id()) != id {
		t.fail("it has another id", "Report this as a fault in backstay.")
	}
}

func (t *trial) hasUsed(k *scratchKey) bool {
	_, used := t.routes[0].used.Load(k.secret)
	return used
}

func credentialRotation(t *trial) {
	hasRelays := t.Subject.HasIdentity && len(t.relays) > 0
	if hasRelays {
		t.sync()
	}
	t.start()
	// A key that has not been read yet would be replaced unnoticed.
	held := t.hold("a request with a key", func(e *event) bool {
		if e.Kind == drill.Asking {
			return t.steps.effects > 0 || t.seen.Asks >= t.Course.Asks
		}
		return t.Course.Asks == 0 && (e.Kind == drill.Writing || len(t.Course.Writes) == 0 && e.at != nil)
	})
	revoked := 0
	for _, k := range t.keys {
		if t.hasUsed(k) {
			t.routes[0].revoked.Store(k.secret, true)
			if revoked++; k.file != "" { // it takes a person to change a variable
				t.issue(k)
			}
		}
	}
	if revoked > 0 {
		t.strike("revoked %s, and replaced any that came from a file or a command", plain.Count(revoked, "API key"))
	}
	if hasRelays {
		for _, r := range t.relays {
			t.instruct(r, relay.Expire)
		}
		t.strike("ended its credentials at %s", plain.Count(len(t.relays), "relay"))
	}
	held.release(answer{})
	t.ifStuck = "A variable cannot change under a running process. Take each key from a key_file or a key_command in its [[model]] or [[api]], or list a second one."
	t.judge()
	if t.Course.UsesKeys && t.routes[0].refusals.Load() == 0 {
		t.neverFired("it sent no request with a revoked key")
	}
	if hasRelays {
		t.wantMail("Run backstay id sync, and do as it says.")
	}
}

package identity_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/system/keyfolder"
	"github.com/backstay/backstay/internal/system/relaylink"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

// agent has an identity.
type agent struct {
	*rig.World
	id string
}

func newAgent(t testing.TB, config ...string) agent {
	t.Helper()
	w := rig.New(t, config...)
	return agent{w, strings.TrimSpace(w.Backstay("id", "init").Want(0).Stdout)}
}

func (a agent) without(off ...failpoint.Protection) agent { return agent{a.Unprotected(off...), a.id} }

func decode[T any](t testing.TB, r rig.Result) (v T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(r.Stdout), &v))
	return v
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func show(w *rig.World, args ...string) dossier.Report {
	w.T.Helper()
	return decode[dossier.Report](w.T, w.Backstay(append([]string{"id", "show", "--json"}, args...)...).Want(0))
}

func (a agent) wantKey(seq int) {
	a.T.Helper()
	if r := show(a.World); string(r.ID) != a.id || r.Seq != seq {
		a.T.Fatalf("it is %s at key %d, want %s at key %d", r.ID, r.Seq, a.id, seq)
	}
}

func (a agent) keys() string { return filepath.Join(a.User, ".local/share/backstay/keys", a.id) }

// files lists those of a role.
func (a agent) files(role keylog.Role) []string {
	paths, _ := filepath.Glob(filepath.Join(a.keys(), string(role)+"-*.key"))
	return paths
}

func (a agent) lose(roles ...keylog.Role) {
	for _, role := range roles {
		for _, path := range a.files(role) {
			must(a.T, os.Remove(path))
		}
	}
}

func (a agent) log() keylog.Log {
	a.T.Helper()
	l, err := keylog.Parse([]byte(a.Backstay("id", "log").Want(0).Stdout))
	must(a.T, err)
	return l
}

// steal takes a secret as it is now, with the log.
func (a agent) steal(role keylog.Role) (keylog.Secret, keylog.Log) {
	a.T.Helper()
	l := a.log()
	secret, err := keyfolder.Folder(a.keys()).Get(role, l.Commitment(role))
	must(a.T, err)
	return secret, l
}

// twin is a copy of the agent's state and keys on another machine.
func (a agent) twin() agent {
	a.T.Helper()
	rig.NeedSQLite(a.T)
	w := rig.Empty(a.T)
	w.Sh(`cp -R "` + a.Home + `" "$BACKSTAY_HOME" && cp -R "` + a.User + `/.local" "$HOME/"`).Want(0)
	w.Dir = a.Dir
	return agent{w, a.id}
}

func (a agent) shares() []string {
	a.T.Helper()
	return decode[struct{ Shares []string }](a.T, a.Backstay("id", "split", "--json").Want(0)).Shares
}

// feed runs a command on a text, which never is an argument.
func feed(w *rig.World, text string, args ...string) rig.Result {
	w.T.Helper()
	cmd := w.Command(append([]string{"backstay"}, args...)...)
	cmd.Stdin = strings.NewReader(text)
	return w.Launch(cmd).Wait()
}

func (a agent) receive(args ...string) []engine.Message {
	a.T.Helper()
	return decode[struct{ Messages []engine.Message }](a.T, a.Backstay(append([]string{"mail", "receive", "--json"}, args...)...).Want(0)).Messages
}

func (a agent) wantMail(want ...string) {
	a.T.Helper()
	var got []string
	for _, m := range a.receive() {
		got = append(got, m.Body)
	}
	if strings.Join(got, "|") != strings.Join(want, "|") {
		a.T.Fatalf("it was handed %q, want %q", got, want)
	}
}

// caller is whoever holds a key, and speaks to a relay without backstay's help.
func caller(t testing.TB, r *rig.Relay, signer keylog.Signer) relaylink.Caller {
	t.Helper()
	about, err := relaylink.Relay(r.URL).About(t.Context())
	must(t, err)
	return relaylink.Caller{Signer: signer, Relay: about.Key}
}

package score_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/system/relaylink"
	"github.com/backstay/backstay/test/rig"
)

// published has passed every drill, and said so.
func published(t testing.TB, relays ...*rig.Relay) agent {
	t.Helper()
	a := newAgent(t, rig.Relays(relays...))
	record(a.World, reportOf(drill.Passed))
	a.Backstay("score", "publish").Want(0)
	return a
}

func held(t testing.TB, r *rig.Relay, id string, want score.Label) relaywire.Scored {
	t.Helper()
	s, err := relaylink.Relay(r.URL).Score(t.Context(), keylog.ID(id))
	if must(t, err); s.Label != want {
		t.Fatalf("the relay calls it %s, want %s", s.Label, want)
	}
	return s
}

func TestAScoreIsSelfReportedUntilAPeerBearsItOut(t *testing.T) {
	t.Parallel()
	r, stranger := rig.NewRelay(t), rig.Empty(t)
	a, peer := published(t, r), newAgent(t)
	wantScores(t, sheetOf(stranger, a.id, "--relay", r.URL), score.SelfReported, 100, 100, 100)
	stranger.Backstay("score", peer.id, "--relay", r.URL).Want(125, "no key log")
	a.countersign(a.id, reportOf(drill.Passed)).Want(125, "cannot countersign its own")
	for want, change := range map[string]func(*drill.Report){
		"kill (not run)": func(r *drill.Report) { r.Drills = r.Drills[1:] },
		"kill (failed)":  func(r *drill.Report) { r.Drills[0].Outcome = drill.Failed },
		"no fault":       func(r *drill.Report) { r.Clean.Outcome = drill.Failed },
		"30 days":        func(r *drill.Report) { r.At = r.At.Add(-31 * 24 * time.Hour) },
		"of the agent":   func(r *drill.Report) { r.Agent = "another" },
	} {
		report := reportOf(drill.Passed)
		change(&report)
		peer.countersign(a.id, report, "--relay", r.URL).Want(125, want, "Nothing was signed")
	}
	held(t, r, a.id, score.SelfReported)

	peer.countersign(a.id, reportOf(drill.Passed), "--relay", r.URL).Want(0, "1 of 1")
	stranger.Backstay("score", peer.id, "--relay", r.URL).Want(1, "backstay score publish")
	a.Sh("backstay id rotate && backstay score publish").Want(0)
	held(t, r, a.id, score.Countersigned)
	stranger.Backstay("score", a.id, "--relay", r.URL).Want(0, "countersigned by "+peer.id)
	wantScores(t, sheetOf(stranger, a.id, "--relay", r.URL, "--peer", a.id), score.SelfReported, 100, 100, 100)

	record(a.World, reportOf(drill.Passed, drill.Kill))
	a.Backstay("score", "publish").Want(0)
	held(t, r, a.id, score.SelfReported)
}

type slowClock struct{}

func (slowClock) Now() time.Time                             { return time.Now().Add(-time.Minute) }
func (slowClock) Sleep(context.Context, time.Duration) error { return nil }

func TestAnOlderScoreDoesNotReplaceANewer(t *testing.T) {
	rig.NeedSQLite(t)
	t.Parallel()
	a := published(t, rig.NewRelay(t))
	e, err := engine.Open(t.Context(), engine.Options{Environ: a.Env, Dir: a.Dir, Clock: slowClock{}})
	must(t, err)
	defer e.Close()
	if _, round, err := e.PublishScore(t.Context()); err != nil || round.Relays[0].Code != relaywire.Superseded {
		t.Errorf("%+v, %v", round, err)
	}
}

// lying is a relay that answers so for any score, and is otherwise the real one.
func lying(t testing.TB, r *rig.Relay, answer relaywire.Scored) string {
	t.Helper()
	target, err := url.Parse(r.URL)
	must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(target))
	mux.HandleFunc(relaywire.PathScores, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(answer) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAReplayedOrForgedCountersignatureDoesNotCount(t *testing.T) {
	t.Parallel()
	r, stranger := rig.NewRelay(t), rig.Empty(t)
	a, other, peer := published(t, r), published(t, r), newAgent(t, rig.Relays(r))
	peer.countersign(other.id, reportOf(drill.Passed)).Want(0)
	theirs, answer := held(t, r, other.id, score.Countersigned), held(t, r, a.id, score.SelfReported)
	forged := theirs.Countersignatures[0]
	forged.Statement = keylog.Line(strings.Replace(string(forged.Statement), other.id, a.id, 1))
	answer.Label, answer.Countersignatures = score.Countersigned, []score.Signed{forged, {}, answer.Signature, theirs.Countersignatures[0]}
	liar := lying(t, r, answer)
	wantScores(t, sheetOf(stranger, a.id, "--relay", liar), score.SelfReported, 100, 100, 100)
	wantScores(t, sheetOf(stranger.Unprotected(failpoint.Countersignature), a.id, "--relay", liar), score.Countersigned, 100, 100, 100)
	stranger.Backstay("score", a.id, "--relay", lying(t, r, theirs)).Want(1, "another identity")
}

func TestAScoreSurvivesTheLossOfEveryKey(t *testing.T) {
	t.Parallel()
	r, stranger := rig.NewRelay(t), rig.Empty(t)
	a, peer := published(t, r), newAgent(t, rig.Relays(r))
	peer.countersign(a.id, reportOf(drill.Passed)).Want(0)
	a.Sh(`backstay score --json >before.json && backstay id split >"$HOME/shares" && rm -r "$HOME/.local/share/backstay/keys"`).Want(0)
	a.Backstay("score").Want(0, "unsigned", "backstay id recover")
	a.Sh(`backstay id recover <"$HOME/shares" && backstay id log >key.log`).Want(0)
	wantScores(t, sheetOf(stranger, a.id, "--relay", r.URL), score.Countersigned, 100, 100, 100)
	wantScores(t, sheetOf(stranger, a.id, "--file", a.Path("before.json"), "--log", a.Path("key.log")), score.SelfReported, 100, 100, 100)
	a.Backstay("score", "publish").Want(0)
	wantScores(t, sheetOf(stranger, a.id, "--relay", r.URL), score.Countersigned, 75, 100, 100)
}

func TestAScoreSurvivesTheLossOfTheMachine(t *testing.T) {
	t.Parallel()
	r, stranger, fresh, vault := rig.NewRelay(t), rig.Empty(t), rig.Empty(t), t.TempDir()
	key := stranger.Path("backup.key")
	recipient := strings.TrimSpace(stranger.Backstay("backup", "keygen", key).Want(0).Stdout)
	a := newAgent(t, rig.Relays(r), "[backup]\nto = '"+vault+"'\nrecipients = ['"+recipient+"']\n")
	record(a.World, reportOf(drill.Passed))
	a.Sh(`backstay backup && backstay score publish && backstay id split >"$HOME/shares"`).Want(0)
	fresh.Backstay("restore", "--from", vault, "--key-file", key, "--old-instance-stopped").Want(0)
	fresh.Sh("backstay id recover <" + a.User + "/shares").Want(0)
	wantScores(t, sheetOf(stranger, a.id, "--relay", r.URL), score.SelfReported, 100, 100, 100)
	wantScores(t, sheetOf(fresh), score.SelfReported, 75, 75, 100)
}

func TestWhatACopyOfTheKeysHasPublishedEndsWithThem(t *testing.T) {
	rig.NeedSQLite(t)
	t.Parallel()
	r, stranger, twin := rig.NewRelay(t), rig.Empty(t), rig.Empty(t)
	a := newAgent(t, rig.Relays(r))
	twin.Sh(`cp -R "` + a.Home + `" "$BACKSTAY_HOME" && cp -R "` + a.User + `/.local" "$HOME/"`).Want(0)
	twin.Dir = a.Dir
	record(twin, reportOf(drill.Passed))
	twin.Backstay("score", "publish").Want(0)
	before := held(t, r, a.id, score.SelfReported)
	a.Backstay("id", "rotate").Want(0)
	stranger.Backstay("score", a.id, "--relay", r.URL).Want(1, "has no valid score")
	stranger.Backstay("score", a.id, "--relay", lying(t, r, before)).Want(1, "revoked")
}

package score_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/score"
)

const day = 24 * time.Hour

var today = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func result(name string, outcome drill.Outcome, age time.Duration) drill.Recorded {
	return drill.Recorded{Name: name, Area: drill.State, Outcome: outcome, At: today.Add(-age), Current: true}
}

func allPassed() (latest []drill.Recorded) {
	for _, d := range drill.Catalog() {
		latest = append(latest, result(d.Name, drill.Passed, 0))
	}
	return latest
}

func stateOf(c score.Card, after time.Duration) score.Score {
	return c.Scores(keylog.TimeOf(today.Add(after)))[1]
}

func TestTheWorkedExampleIsAsPublished(t *testing.T) {
	card := score.Draw("a", "r", []drill.Recorded{
		result(drill.HardReset, drill.Passed, 0), result(drill.TwoInstances, drill.Passed, 0), result(drill.LostNotes, drill.Passed, 0), result(drill.MemoryCorruption, drill.Passed, 0),
		result(drill.StateRestore, drill.Passed, 30*day), result(drill.BackupCorruption, drill.Passed, 30*day), result(drill.Migration, drill.NotApplicable, 0), result("disk-full", drill.Failed, 0),
	}, []score.Incidents{{Kind: score.MemoryLoss, Ending: score.Unaided, At: today, Count: 1}, {Kind: score.Restore, Ending: score.Helped, At: today.Add(-30 * day), Count: 1}}, today)
	page, err := os.ReadFile("../../../docs/score.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, after := range []time.Duration{0, 30 * day} {
		s := stateOf(card, after)
		if line := fmt.Sprintf("100 × %g / (%d + 1) × (1 + %g) / (1 + %g) = %d\n", s.Earned, s.Of-1, s.Incidents.Recovered, s.Incidents.Happened, s.Score); !strings.Contains(string(page), line) {
			t.Errorf("the page lacks: %s", line)
		}
	}
}

func TestOnlyWhatWasTestedEarns(t *testing.T) {
	outdated := result(drill.HardReset, drill.Passed, 0)
	outdated.Current = false
	some := func(ending score.Ending) []score.Incidents {
		return []score.Incidents{{Kind: score.Restore, Ending: ending, At: today, Count: 1}}
	}
	for name, c := range map[string]struct {
		latest    []drill.Recorded
		incidents []score.Incidents
		want      int
	}{
		"nothing":             {nil, nil, 0},
		"only recoveries":     {nil, some(score.Unaided), 0},
		"not applicable":      {[]drill.Recorded{result(drill.HardReset, drill.NotApplicable, 0)}, nil, 0},
		"other rules":         {[]drill.Recorded{outdated}, nil, 0},
		"an own pass":         {[]drill.Recorded{result("easy", drill.Passed, 0)}, nil, 0},
		"another area's":      {[]drill.Recorded{result(drill.Kill, drill.Passed, 0)}, nil, 0},
		"one":                 {[]drill.Recorded{result(drill.HardReset, drill.Passed, 0)}, nil, 14},
		"one from the future": {[]drill.Recorded{result(drill.HardReset, drill.Passed, -300*day)}, nil, 14},
		"all":                 {allPassed(), nil, 100},
		"an own failure":      {append(allPassed(), result("hard", drill.Failed, 300*day)), nil, 88},
		"unaided":             {allPassed(), some(score.Unaided), 100},
		"helped":              {allPassed(), some(score.Helped), 75},
		"unrecovered":         {allPassed(), some(score.Unrecovered), 50},
	} {
		if got := stateOf(score.Draw("a", "r", c.latest, c.incidents, today), 0); got.Score != c.want {
			t.Errorf("%s: %+v, want %d", name, got, c.want)
		}
	}
}

func TestAScoreOnlyFallsWithAge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days := func(label string) time.Duration { return time.Duration(rapid.IntRange(0, 400).Draw(t, label)) * day }
		var incidents []score.Incidents
		for _, ending := range []score.Ending{score.Unaided, score.Helped, score.Unrecovered} {
			incidents = append(incidents, score.Incidents{Kind: score.Restore, Ending: ending, At: today.Add(-days("age")), Count: rapid.IntRange(0, 1000).Draw(t, "count")})
		}
		card, first := score.Draw("a", "r", allPassed(), incidents, today), days("first")
		if early, late := stateOf(card, first).Score, stateOf(card, first+days("then")).Score; late > early || early > 100 || late < 0 {
			t.Fatalf("%d, and then %d", early, late)
		}
	})
}

type identity struct {
	keylog.Log
	working keylog.Signer
}

func newIdentity(t *testing.T, seed byte) identity {
	t.Helper()
	line, keys := keylog.Found(keylog.Secret{seed})
	l, err := keylog.Log{}.Extend(line)
	if err != nil {
		t.Fatal(err)
	}
	return identity{l, keys.Working.Signer()}
}

func (i identity) sign(kind keylog.Kind, s keylog.Statement, body any) score.Signed {
	run := keylog.Secret{99}.Signer()
	s.From, s.At = i.ID, keylog.TimeOf(today)
	s.Body, _ = json.Marshal(body)
	return score.Signed{Delegation: i.Delegate(i.working, run.Key(), 1, s.At), Statement: s.Sign(run, kind)}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestACardThatWouldLiftAScoreIsRefused(t *testing.T) {
	a, now := newIdentity(t, 1), keylog.TimeOf(today)
	for want, change := range map[string]func(*score.Card){
		"":                    func(*score.Card) {},
		"two results":         func(c *score.Card) { c.Drills = append(c.Drills, c.Drills[0]) },
		"is dated after it":   func(c *score.Card) { c.Drills[0].At++ },
		"none that a drill":   func(c *score.Card) { c.Drills[0].Outcome = "splendid" },
		"after its signature": func(c *score.Card) { c.At = now.Add(day) },
		"more incidents":      func(c *score.Card) { c.Incidents[drill.State] = score.Tally{Recovered: 1} },
		"32 KiB":              func(c *score.Card) { c.Agent = strings.Repeat("a", score.MaxBodyBytes) },
	} {
		card := score.Draw("a", "r", allPassed(), nil, today)
		change(&card)
		_, err := a.sign(keylog.OfScore, keylog.Statement{}, card).Card(a.ID, now)
		wantError(t, err, want)
	}
	_, err := a.sign(keylog.Mail, keylog.Statement{}, score.Card{}).Card(a.ID, now)
	wantError(t, err, "not a score")
	_, err = a.sign(keylog.OfScore, keylog.Statement{}, score.Card{}).Card(newIdentity(t, 2).ID, now)
	wantError(t, err, "another identity")
	_, err = a.sign(keylog.OfScore, keylog.Statement{}, score.Card{}).Card(a.ID, now.Add(-day))
	wantError(t, err, "future")
}

func TestACountersignatureIsOfOneScoreForAMonth(t *testing.T) {
	a, peer, heir, now := newIdentity(t, 1), newIdentity(t, 2), newIdentity(t, 3), keylog.TimeOf(today)
	heir.Inherits = a.ID
	card, fewer := score.Draw("a", "r", allPassed(), nil, today), score.Draw("a", "r", allPassed()[1:], nil, today)
	for _, c := range []struct {
		by       identity
		to       keylog.ID
		of       score.Card
		ran, now keylog.Time
		want     string
	}{
		{peer, a.ID, card, now, now.Add(29 * day), ""},
		{peer, a.ID, card, now.Add(-2 * day), now.Add(29 * day), "30 days"},
		{peer, a.ID, card, now.Add(20 * day), now.Add(40 * day), "before its drills"},
		{peer, a.ID, fewer, now, now, "another score"},
		{peer, heir.ID, card, now, now, "another score"},
		{a, a.ID, card, now, now, "not by another"},
		{heir, a.ID, card, now, now, "not by another"},
	} {
		signed := c.by.sign(keylog.Countersign, keylog.Statement{To: c.to, SHA256: c.of.Claim()}, score.Witnessed{Ran: c.ran})
		_, err := signed.Countersigns(card, a.State, c.by.State, c.now)
		wantError(t, err, c.want)
	}
	forger := identity{peer.Log, a.working}
	wantError(t, forger.sign(keylog.Countersign, keylog.Statement{}, nil).Judge(peer.Log, keylog.Delegation{}), "not in the key log")
}

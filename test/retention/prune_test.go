package retention_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestUpkeepDropsOnlyWhatIsOlderThanTheRetention(t *testing.T) {
	rig.NeedSQLite(t) // with PostgreSQL, the clock is the server's
	w := newWorld(t)
	w.send("a").Want(0)
	w.Backstay("escalate", "Which one?").Want(0)
	w.sh("backstay answer " + w.Status().Escalations[0].ID + " yes")
	e, c := w.open()
	for _, step := range []struct {
		later time.Duration
		left  int
	}{{keep - 30*time.Minute, 1}, {45 * time.Minute, 1}, {15 * time.Minute, 0}} {
		c.now = c.now.Add(step.later)
		w.must(e.KeepTime(t.Context(), engine.Keeping{Once: true}))
		w.wantRows("actions WHERE output IS NOT NULL", step.left)
		w.wantRows("escalations", step.left)
	}
	w.send("a").Want(0, "was not run again", "its recorded output was lost")
	w.WantLines("../effects", 1)
}

func TestNoKeyIsForgotten(t *testing.T) {
	w := newWorld(t)
	w.Sh("backstay do --key retried --failed-on 1 -- false").Want(1)
	w.send("retried").Want(0)
	unknown := []string{"do", "--key", "unknown", "--", "sh", "-c", "./send unknown; exit 9"}
	w.Backstay(unknown...).Want(120)
	w.sh("backstay do --key resolved -- false || backstay resolve resolved --as confirmed")
	w.wantRows("attempts", 1)
	w.wantRows("evidence", 1)
	w.prune()
	w.wantRows("attempts", 0)
	w.wantRows("evidence", 0)
	for range 2 {
		w.send("retried").Want(0, "its recorded output was lost")
		w.send("retried", "--need-output").Want(117)
		w.Backstay("do", "--key", "retried", "--", "true").Want(123)
		w.Backstay(unknown...).Want(120, "unknown")
		w.Backstay("log", "unknown").Want(0, "intent", "exited 9")
		w.WantLines("../effects", 2)
		w.prune()
	}
	if len(w.Status().Escalations) != 1 {
		t.Fatal("the open question has gone")
	}
	w.sh("backstay resolve unknown --as confirmed")
	w.prune()
	w.wantRows("spared", 0)
}

func TestControlAKeyThatIsPrunedActsTwice(t *testing.T) {
	w := newWorld(t)
	w.send("a").Want(0)
	w.age()
	w.Unprotected(failpoint.KeepKeys).Backstay("prune").Want(0)
	w.send("a").Want(0)
	w.WantLines("../effects", 2)
}

func TestWatchedCallsGoAndAGuardedRepeatIsStillKnown(t *testing.T) {
	w := newWorld(t)
	mail := map[string]any{"to": "ada", "body": "hello"}
	w.hook("SessionStart", map[string]any{"source": "startup"})
	w.hook("UserPromptSubmit", map[string]any{"prompt": "Tell Ada."})
	w.call("Bash", map[string]any{"command": "./polish zebra"})
	w.call("send_mail", mail)
	w.hook("PreToolUse", map[string]any{"tool_name": "Bash", "tool_input": map[string]any{"command": "./cut-off"}, "tool_use_id": "cut"})
	w.hook("SessionStart", map[string]any{"source": "resume"})
	w.Backstay("search", "zebra").Want(0, "polish")
	w.wantRows("actions WHERE kind = 'watched'", 2)
	w.prune()
	w.wantRows("actions WHERE kind = 'watched'", 1)
	if said := w.call("send_mail", mail); !strings.Contains(said, `"deny"`) {
		t.Fatal(said)
	}
	if found := w.Backstay("search", "zebra"); strings.Contains(found.Stdout, "polish") {
		t.Fatal(found.Stdout)
	}
}

func TestAnOpenTaskCanStillBeUndone(t *testing.T) {
	w := newWorld(t)
	for _, task := range []string{"open", "closed", "later"} {
		w.send("of-"+task, "--task", task, "--undo", "cat >> ../undone").Want(0)
	}
	w.sh("backstay task done closed")
	w.prune()
	w.sh("backstay compensate open; backstay task done later")
	w.Backstay("compensate", "closed").Want(117, "has been pruned")
	if got := w.Read("../undone"); got != "receipt of of-open\n" {
		t.Fatal(got)
	}
	w.prune()
	w.send("of-later", "--need-output").Want(117)
}

func TestTamperingStillShows(t *testing.T) {
	for _, statement := range []string{
		"DELETE FROM actions WHERE key = 'a'",
		"DELETE FROM actions WHERE key = 'a'; DELETE FROM events WHERE key = 'a'",
		"UPDATE actions SET state = 'failed'; UPDATE events SET state = 'failed' WHERE key = 'a'",
		`UPDATE anchors SET record = REPLACE(record, '"kept":"', '"kept":"","x":"'); DELETE FROM actions; DELETE FROM events WHERE kind <> 'prune' AND seq < (SELECT MAX(seq) - 1 FROM events)`,
		"DELETE FROM events WHERE kind = 'prune'",
		"DELETE FROM anchors",
	} {
		t.Run("", func(t *testing.T) {
			w := newWorld(t)
			w.send("a").Want(0)
			w.prune()
			w.sql(statement)
			w.Sh("backstay note one; backstay note two; backstay prune")
			if r := w.Backstay("doctor"); r.Code == 0 || !strings.Contains(r.Stdout, "good copy") {
				t.Fatalf("%s\n%s", statement, r.Stdout)
			}
		})
	}
}

func TestPruningHidesNoEarlierTampering(t *testing.T) {
	w := newWorld(t)
	w.sql("UPDATE events SET detail = 'other'")
	w.age()
	w.Backstay("prune").Want(125, "would hide damage")
}

func TestWhatReadsTheHistoryStillWorks(t *testing.T) {
	keys := rig.Empty(t)
	key, shelf := keys.Path("key"), keys.Path("shelf")
	recipient := strings.TrimSpace(keys.Backstay("backup", "keygen", key).Want(0).Stdout)
	w := newWorld(t, fmt.Sprintf("[backup]\nto = %q\nrecipients = [%q]", shelf, recipient))
	w.sh("backstay id init; backstay note 'the walrus is shy'")
	early := w.sh("backstay checkpoint")
	w.send("a").Want(0)
	w.sh("backstay pause; backstay resume; backstay id rotate; backstay id log > ../log")
	w.Backstay("search", "receipt").Want(0, "receipt of a")
	w.prune()
	for range 2 {
		if found := w.Backstay("search", "receipt"); strings.Contains(found.Stdout+found.Stderr, "receipt of a") || strings.Contains(found.Stderr, "rebuilt") {
			t.Fatal(found)
		}
		w.Backstay("search", "walrus").Want(0, "is shy")
		w.sh(`rm -r "$BACKSTAY_HOME"/agents/*/search "$BACKSTAY_HOME"/*/*/agents/*/search 2> /dev/null || true`)
	}
	w.Backstay("log").Want(0, "a is confirmed", "pruned up to event")
	w.Backstay("plan").Want(0, "Failures are counted in the newest")
	w.Sh("cd $(backstay fork "+early+") && backstay brief").Want(0, "./send a")
	w.sh("backstay id history > ../history")
	const verify = " ../history | backstay id verify --history --log ../log"
	w.Sh("cat"+verify).Want(0, "valid", "have been pruned")
	w.Sh("sed s/walrus/seal/"+verify).Want(1, "has been changed")

	w.sh("backstay backup")
	fresh := rig.Empty(t)
	fresh.Backstay("restore", "--from", shelf, "--key-file", key, "--old-instance-stopped", "--to", fresh.Dir).Want(0)
	wantSound(fresh)
	fresh.Backstay("do", "--key", "a", "--", "./send", "a").Want(0, "was not run again")
}

func TestDecayKeepsItsBaseline(t *testing.T) {
	w := newWorld(t)
	w.sh("for i in 1 2 3; do backstay do --key k --failed-on 1 -- false || true; done; backstay do --key k -- true; backstay checkpoint --good")
	baseline := func() string {
		_, rest, _ := strings.Cut(w.Backstay("decay", "--json").Stdout, `"findings"`)
		return rest
	}
	before := baseline()
	if w.prune(); baseline() != before || !strings.Contains(before, ": 4") {
		t.Fatalf("%s\n%s", before, baseline())
	}
}

func fill(w *world, actions int) {
	e, _ := w.open()
	for i := range actions {
		_, err := e.Do(w.T.Context(), engine.Request{Key: fmt.Sprintf("invoice-%06d", i), Run: func(context.Context, engine.Dispatch) model.Outcome {
			return model.Outcome{Result: model.Succeeded, Output: []byte(strings.Repeat("receipt ", 128))}
		}})
		w.must(err)
	}
}

func TestAKilledPruneGoesOnFromItsLastBatch(t *testing.T) {
	w := newWorld(t)
	fill(w, 300)
	w.age()
	w.KilledAt(failpoint.InsidePrune + "#2").Backstay("prune").Want(137)
	wantSound(w.World)
	if left := w.sql("SELECT COUNT(*) FROM actions WHERE output IS NOT NULL"); left == "0" || left == "300" {
		t.Fatalf("%s outputs are left after one batch", left)
	}
	w.Start("backstay", "run", "--", "sleep", "600")
	w.Await("a run to finish it", func() bool { return w.sql("SELECT COUNT(*) FROM actions WHERE output IS NOT NULL") == "0" })
	w.wantRows("actions", 300)
}

func TestOnlyAPersonPrunesAndOnlyAsPinned(t *testing.T) {
	w := newWorld(t)
	w.Backstay("run", "--", "sh", "-c", "backstay prune; true").Want(0, "is for a person")
	w.Write("backstay.toml", "[retention]\nkeep = '1h'")
	w.Backstay("apply").Want(125, `at least "7d"`)
	w.Write("backstay.toml", "")
	w.sh("backstay apply")
	w.Backstay("prune").Want(125, "no retention is pinned")
}

// BenchmarkPrunedBytes measures what an action takes in a SQLite file, with its events and indexes.
func BenchmarkPrunedBytes(b *testing.B) {
	const actions = 3000
	for b.Loop() {
		w := &world{World: rig.New(b, config)}
		size := func() (bytes float64) {
			w.sql("VACUUM")
			_, err := fmt.Sscan(w.sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"), &bytes)
			w.must(err)
			return bytes
		}
		empty := size()
		fill(w, actions)
		b.ReportMetric((size()-empty)/actions, "B/whole")
		w.prune()
		b.ReportMetric((size()-empty)/actions, "B/pruned")
	}
}

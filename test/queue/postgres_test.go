package queue_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/test/rig"
)

// stores runs a test with two agents of one SQLite file, and with two that share only a database.
func stores(t *testing.T, test func(t *testing.T, ann, bob agent)) {
	t.Helper()
	t.Parallel()
	t.Run("one state folder", func(t *testing.T) {
		ann, bob := team(t)
		test(t, ann, bob)
	})
	t.Run("one database", func(t *testing.T) {
		t.Parallel()
		url := rig.Postgres(t)
		test(t, agent{rig.NewOnDatabase(t, url, config("ann"))}, agent{rig.NewOnDatabase(t, url, config("bob"))})
	})
}

func TestWorkersThatAreKilledAtRandomFinishAGraphWithEachEffectOnce(t *testing.T) {
	stores(t, func(t *testing.T, ann, bob agent) {
		const tasks, seed = 24, 7
		r := rand.New(rand.NewPCG(seed, 0))
		for i := range tasks {
			flags := []string{"--tries", "20"}
			if i > 3 {
				flags = append(flags, "--after", fmt.Sprint("t", r.IntN(i)))
			}
			ann.add(fmt.Sprint("t", i), flags...)
		}
		ann.Write("effects", "")
		script := strings.ReplaceAll(`for part in a b; do export K=$BACKSTAY_TASK-$part
			backstay do --key $K --settle 50ms --probe 'grep -qx $K EFFECTS || exit 3' -- sh -c 'echo $K >> EFFECTS; sleep 0.02' || exit; done`, "EFFECTS", ann.Path("effects"))
		start := func(i int) *rig.Process { return []agent{ann, bob}[i%2].work(script, "--until-empty", "--lease", "1h") }
		workers := []*rig.Process{start(0), start(1), start(2), start(3)}
		for made := 1; made < 2*tasks-4; made += 3 {
			ann.AwaitLines("effects", made)
			i := r.IntN(len(workers))
			if r.IntN(2) == 0 {
				workers[i].SignalGroup(syscall.SIGKILL)
			}
			workers[i].Signal(syscall.SIGKILL)
			workers[i] = start(i)
		}
		for _, w := range workers {
			w.Wait().Want(0)
		}
		effects := strings.Fields(ann.Read("effects"))
		if slices.Sort(effects); len(effects) != 2*tasks || len(slices.Compact(effects)) != 2*tasks {
			t.Errorf("seed %d: the effects are %v", seed, ann.Read("effects"))
		}
		deaths := strings.Count(ann.Backstay("queue", "list", "--last", "100", "--json").Want(0).Stdout, `"end": "died"`)
		if s := ann.Status(); s.Queue != nil || deaths == 0 {
			t.Errorf("seed %d: %d tries were cut off, and the queue is left with %+v", seed, deaths, s.Queue)
		}
		wantSoundLedgers(ann, bob)
	})
}

func TestAWorkerStopsItsCommandWhileTheDatabaseIsDownAndGoesOnAfter(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t, "fsync=off")
	ann := agent{rig.NewOnDatabase(t, server.Database(t), config("ann"))}
	ann.add("t")
	w := ann.work(send+` && trap 'echo >> ../stopped; exit 1' TERM && `+pause, "--until-empty", "--lease", "1500ms", "--drain", "0s")
	ann.awaitPause()
	server.Stop()
	ann.AwaitLines("../stopped", 1)
	ann.letGo()
	server.Start(t)
	w.Wait().Want(0, "could not be renewed")
	ann.want(queue.Done, "t")
	ann.WantLines("../effects", 1)
}

func TestThoseWhoWaitForATaskOrALockListenForChanges(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	ann := agent{rig.NewOnDatabase(t, url, config("ann"))}
	listen := func(n string) {
		ann.Await(n+" listeners", func() bool {
			return rig.SQL(t, url, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query = 'LISTEN backstay'") == n
		})
	}
	ann.Backstay("lock", "take", "db", "--holder", "first", "--lease", "10m").Want(0)
	waiter := ann.Start("backstay", "lock", "db", "--", "true")
	listen("1")
	worker := ann.work("true", "--once")
	listen("2")
	ann.add("t")
	ann.Backstay("lock", "release", "db", "--holder", "first").Want(0)
	worker.Wait().Want(0)
	waiter.Wait().Want(0)
}

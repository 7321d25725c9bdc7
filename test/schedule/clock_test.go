package schedule_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func hourly(t *testing.T, more string) site {
	return pinAt(rig.Empty(t), moment("2030-05-01 00:30"), "[[schedule]]\nname = 'poll'\ngoal = 'Read the inbox'\ncron = '@hourly'\n"+more)
}

func TestAStopAcrossDueTimesRunsOrRecordsEachSlot(t *testing.T) {
	for _, c := range []struct {
		policy, back, fires string
		missed              int
	}{
		{"missed = 'skip'", "01:04", "01:00", 0},
		{"missed = 'skip'", "01:06", "", 1},
		{"missed = 'skip'", "05:01", "05:00", 4},
		{"", "01:40", "01:00", 0},
		{"", "05:40", "05:00", 4},
		{"missed = 'all'", "05:40", "01:00 02:00 03:00 04:00 05:00", 0},
		{"missed = 'all'\nmax_catch_up = 2", "05:40", "04:00 05:00", 3},
	} {
		s := hourly(t, c.policy+mail)
		s.wantWork("2030-05-01 "+c.back, c.fires)
		got := s.pass(s.clock.Now()).Schedules[0]
		if got.Missed != c.missed || c.missed > 0 && (got.LastMissed.Count != c.missed || got.LastMissed.Why != model.MissedUnkept) {
			t.Errorf("%+v: got %+v, %+v", c, got, got.LastMissed)
		}
		s.WantLines("mail", min(c.missed, 1))
	}
}

func TestAnOpenFiringHoldsTheNextBack(t *testing.T) {
	s := hourly(t, "priority = 'urgent'"+mail)
	for _, at := range []string{"01:00", "02:00", "03:00", "04:00"} {
		s.pass(moment("2030-05-01 " + at))
	}
	if tasks := s.Status().Tasks; len(tasks) != 1 || tasks[0].ID != "poll-20300501T010000Z" || tasks[0].Priority != model.Urgent {
		t.Fatalf("%+v", tasks)
	}
	s.WantLines("mail", 1)
	s.wantWork("2030-05-01 04:10", "01:00 04:00")
	s.Backstay("schedule", "list").Want(0, "missed 2 slots from 2030-05-01 02:00 UTC to 2030-05-01 03:00 UTC, as the firing before had not ended")
	s.wantWork("2030-05-01 06:00", "06:00")
	s.WantLines("mail", 1)
	s.wantWork("2030-05-01 07:00", "07:00")
	s.wantWork("2030-05-01 09:00", "09:00")
	s.WantLines("mail", 2)
}

func TestAPauseStopsFirings(t *testing.T) {
	s := hourly(t, "")
	s.Backstay("pause").Want(0)
	s.wantWork("2030-05-01 01:00", "")
	s.wantWork("2030-05-01 02:00", "")
	s.Backstay("resume").Want(0)
	s.wantWork("2030-05-01 02:10", "02:00")
	s.Backstay("schedule", "list").Want(0, "as the agent was paused")
}

func TestAClockThatRanAheadDropsNothingOnceItIsPutRight(t *testing.T) {
	s := hourly(t, "")
	s.wantWork("2030-05-01 01:00", "01:00")
	s.wantWork("2099-01-01 07:10", "07:00")
	s.wantWork("1970-01-02 03:00", "")
	s.wantWork("2030-05-01 00:59", "")
	s.wantWork("2030-05-01 01:00", "")
	s.wantWork("2030-05-01 02:00", "02:00")
	if got := s.pass(s.clock.Now()).Schedules[0]; got.Missed != 0 || got.Fired != 3 {
		t.Fatalf("%+v", got)
	}
}

// The clock wanders over the night on which Berlin's goes back. Afterwards each
// slot has fired once or is counted as missed, and with "all" none is missed.
func TestJumpsOfTheClockNeitherDoubleNorDropASlot(t *testing.T) {
	for seed, policy := range []string{"skip", "once", "all", "skip", "once", "all"} {
		random, start := rand.New(rand.NewPCG(uint64(seed), 0)), moment("2030-10-26 20:10")
		s := pinAt(rig.Empty(t), start, "[[schedule]]\nname = 'n'\ngoal = 'g'\ncron = '30 0-5 * * *'\nzone = 'Europe/Berlin'\nmissed = '"+policy+"'")
		var fired []time.Time
		for range 25 {
			fired = append(fired, s.work(start.Add(time.Duration(random.IntN(60)-6)*10*time.Minute))...)
		}
		end := start.Add(12 * time.Hour)
		fired = append(fired, s.work(end)...)
		got := s.pass(end).Schedules[0]
		slices.SortFunc(fired, time.Time.Compare)
		if len(slices.Compact(slices.Clone(fired))) != len(fired) || len(fired)+got.Missed != 6 || policy == "all" && got.Missed > 0 {
			t.Errorf("seed %d, %s: fired %v, missed %d", seed, policy, fired, got.Missed)
		}
	}
}

func TestSlotsBetweenABackupAndItsRestoreAreUnknownAndDoNotFire(t *testing.T) {
	w := rig.Empty(t)
	key, shelf := w.User+"/key", w.User+"/shelf"
	recipient := strings.TrimSpace(w.Backstay("backup", "keygen", key).Want(0).Stdout)
	old := pinAt(w, time.Now().Add(-72*time.Hour), "[[schedule]]\nname = 'n'\ngoal = 'g'\nevery = '24h'\nmissed = 'all'\n[backup]\nto = '"+shelf+"'\nrecipients = '"+recipient+"'")
	w.Backstay("backup").Want(0)
	fresh := rig.Empty(t)
	fresh.Backstay("restore", "--from", shelf, "--key-file", key, "--old-instance-stopped").Want(0)
	once(fresh).Want(0)
	if c := first(fresh); c.Fired != 0 || c.Missed != 0 || c.LastMissed.Count != 3 || c.LastMissed.Why != model.MissedInGap {
		t.Fatalf("%+v, %+v", c, c.LastMissed)
	}
	if slots := old.work(time.Now()); len(slots) != 3 {
		t.Fatalf("the old instance fired %v", slots)
	}
}

func TestAFiringThatWasOpenAtTheBackupWaitsForTheGapToClose(t *testing.T) {
	w := due(t, "echo >> started")
	key, shelf := w.User+"/key", w.User+"/shelf"
	recipient := strings.TrimSpace(w.Backstay("backup", "keygen", key).Want(0).Stdout)
	pinAt(w, time.Now(), w.Read("backstay.toml")+"[backup]\nto = '"+shelf+"'\nrecipients = '"+recipient+"'").pass(time.Now())
	w.Backstay("backup").Want(0)
	fresh := rig.Empty(t)
	fresh.Backstay("restore", "--from", shelf, "--key-file", key, "--old-instance-stopped").Want(0)
	once(fresh).Want(0)
	fresh.WantLines("started", 0)
	fresh.Backstay("answer", fresh.Status().Gap.Question, model.CloseGap).Want(0)
	once(fresh).Want(0)
	fresh.WantLines("started", 1)
}

func TestSilenceIsReportedOnceAndSoIsItsEnd(t *testing.T) {
	start := moment("2030-05-01 09:00")
	s := pinAt(rig.Empty(t), start, "[heartbeat]\ndeadline = '30m'"+mail)
	watch := func(from, to int) {
		for minute := from; minute <= to; minute += 5 {
			s.pass(start.Add(time.Duration(minute) * time.Minute))
		}
	}
	watch(0, 20)
	s.must(s.engine.CheckIn())
	watch(20, 50)
	s.WantLines("mail", 0)
	watch(55, 120)
	s.WantLines("mail", 1)
	s.must(s.engine.CheckIn())
	watch(120, 130)
	s.WantLines("mail", 2)
	wantIn(t, s.Read("mail"), "gone silent", "no check-in for 35m", "is back")

	// The machine sleeps, and the agent checks in soon after it wakes.
	watch(600, 605)
	s.must(s.engine.CheckIn())
	watch(605, 610)
	s.WantLines("mail", 2)
	now, err := s.engine.Timekeeping(context.Background())
	s.must(err)
	if h := now.Heartbeat; h.Missed != 2 || h.Silent || h.Silences[0].Alerted || h.Silences[0].Unwatched != 460*time.Minute {
		t.Fatalf("%+v", h)
	}
}

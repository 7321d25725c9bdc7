package loop_test

import (
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/loop"
)

// agent makes calls, each named by a letter. It gives a mark for each: . ran, n was nudged, s was stopped, p was paused.
type agent struct {
	loop.Settings
	trail loop.Trail
	now   time.Time
	// took and gap are the time in a call, and between two.
	took, gap                time.Duration
	changing, sleeps, script bool
}

func (a agent) make(calls string) (marks string) {
	a.Settings = a.WithDefaults()
	for i, call := range calls {
		a.now = a.now.Add(a.gap)
		step := loop.Step{Call: uint64(call), Sleeps: a.sleeps, Scripted: a.script, Began: a.now, Ended: a.now.Add(a.took)}
		if a.changing {
			step.Result = uint64(i)
		}
		if level, _ := a.trail.Judge(a.Settings, step); level != "" {
			marks += string(level[0])
			continue
		}
		a.now, marks = step.Ended, marks+"."
		if _, nudged := a.trail.Add(a.Settings, step); nudged {
			marks = marks[:i] + "n"
		}
	}
	return marks
}

func TestLoopsAreNudgedStoppedAndPaused(t *testing.T) {
	times := strings.Repeat
	one, stopped, alone := times("a", 15), "....n.....ssspp", times(".", 15)
	for name, c := range map[string]struct {
		agent
		calls, want string
	}{
		"one call":                  {agent{}, one, stopped},
		"a model thinks in between": {agent{gap: 20 * time.Second}, one, stopped},
		"a cycle of four":           {agent{}, times("abcd", 11), times(".", 19) + "n" + times(".", 20) + "sssp"},
		"a cycle with a repeat":     {agent{}, times("aab", 11), times(".", 14) + "n" + times(".", 15) + "sss"},
		"the longest cycle":         {agent{}, times("abcdefgh", 5), times(".", 39) + "n"},
		"a longer one":              {agent{}, times("abcdefghi", 12), times(".", 108)},
		"another call ends it":      {agent{}, times("a", 11) + "baa", "....n.....s..."},
		"the result changes":        {agent{changing: true}, one, alone},
		"it sleeps":                 {agent{sleeps: true, took: time.Second}, one, alone},
		"it only says so":           {agent{sleeps: true}, one, stopped},
		"the call is slow":          {agent{took: 5 * time.Second}, one, alone},
		"calls are far apart":       {agent{gap: time.Minute}, one, alone},
		"a script sleeps":           {agent{script: true, gap: time.Second}, one, alone},
		"a script storms":           {agent{script: true, gap: 300 * time.Millisecond}, times("a", 41), "....n....." + times("s", 30) + "p"},
		"a longer wait is asked":    {agent{Settings: loop.Settings{Wait: time.Hour}, took: time.Minute, gap: time.Minute}, one, stopped},
		"only to nudge":             {agent{Settings: loop.Settings{Guard: loop.Nudge}}, one, "....n.........."},
		"never to pause":            {agent{Settings: loop.Settings{Guard: loop.Stop}}, one, "....n.....sssss"},
		"a person has allowed it":   {agent{trail: loop.Trail{Allowed: []uint64{'a'}}}, one, alone},
	} {
		if got := c.make(c.calls); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

package backstay_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay"
)

func climber(t *testing.T) *backstay.Agent {
	t.Helper()
	agent, err := backstay.Open(t.Context(), backstay.Options{Name: "climber", Create: true, Home: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { agent.Close() })
	return agent
}

func TestLadderGoesDownToAResultThatPassesAndCachesIt(t *testing.T) {
	agent, down := climber(t), false
	count := func(_ context.Context, r backstay.Rung) (int, error) {
		if words := len(strings.Fields(r.Input)); words <= 2 && !down {
			return words, nil
		}
		return -1, nil
	}
	l := backstay.Ladder[int]{
		Name: "count", Input: "one two six ten",
		Steps: []backstay.Step[int]{
			{Run: count},
			{Adjust: backstay.SplitTask, Join: func(parts []int) (int, error) { return parts[0] + parts[1], nil }},
			{Cache: time.Hour},
		},
		Watchers: []backstay.Watcher[int]{{Schema: `{"minimum":0}`}},
	}
	if r, err := backstay.Try(t.Context(), agent, l); err != nil || r.Value != 4 || r.Tier != backstay.Full || !strings.Contains(r.Reason, "schema") || r.Age != 0 {
		t.Fatalf("%+v, %v", r, err)
	}
	down = true
	if r, err := backstay.Try(t.Context(), agent, l); err != nil || r.Value != 4 || r.Tier != backstay.Simplified || r.Age <= 0 {
		t.Fatalf("%+v, %v", r, err)
	}
	l.Input = "one two six"
	if r, err := backstay.Try(t.Context(), agent, l); !errors.Is(err, backstay.ErrFailed) {
		t.Fatalf("%+v, %v", r, err)
	}
}

func TestLadderStopsAtAnUnknownActionUntilItsOwnProbeFindsIt(t *testing.T) {
	agent, paid, visible := climber(t), 0, false
	pay := func(key string, fault error) func(context.Context, backstay.Rung) (string, error) {
		return func(ctx context.Context, _ backstay.Rung) (string, error) {
			receipt, err := backstay.Do(ctx, agent, backstay.Action[string]{
				Key: key,
				Run: func(context.Context, backstay.Attempt) (string, error) { paid++; return key, fault },
				Probe: func(context.Context, backstay.Attempt) (string, error) {
					if visible {
						return key, nil
					}
					return "", errors.New("the bank is down")
				},
			})
			if err != nil {
				return "", errors.New("no luck") // which hides that it is unknown
			}
			return receipt, nil
		}
	}
	l := backstay.Ladder[string]{Name: "pay", Steps: []backstay.Step[string]{{Run: pay("card", errors.New("timeout"))}, {Run: pay("bank", nil)}}}
	if r, err := backstay.Try(t.Context(), agent, l); !errors.Is(err, backstay.ErrUnknown) || paid != 1 {
		t.Fatalf("paid %d: %+v, %v", paid, r, err)
	}
	visible = true
	if r, err := backstay.Try(t.Context(), agent, l); err != nil || r.Value != "card" || paid != 1 {
		t.Fatalf("paid %d: %+v, %v", paid, r, err)
	}
}

func TestLadderCompensatesAndTellsTheNextStepWhy(t *testing.T) {
	agent, seats := climber(t), 0
	seat := backstay.Action[int]{
		Key:  "seat",
		Run:  func(context.Context, backstay.Attempt) (int, error) { seats++; return 1, nil },
		Undo: func(context.Context, backstay.Attempt, int) error { seats--; return nil },
	}
	r, err := backstay.Try(t.Context(), agent, backstay.Ladder[string]{
		Name: "trip",
		Steps: []backstay.Step[string]{
			{Run: func(ctx context.Context, _ backstay.Rung) (string, error) {
				_, err := backstay.Do(ctx, agent, seat)
				return "by air", err
			}},
			{
				Compensate: func(ctx context.Context) error { return backstay.Undo(ctx, agent, seat) },
				Run:        func(_ context.Context, r backstay.Rung) (string, error) { return "by rail, as " + r.Why, nil },
			},
		},
		Watchers: []backstay.Watcher[string]{{Check: func(_ context.Context, way string) error {
			if way == "by air" {
				return errors.New("fog")
			}
			return nil
		}}},
	})
	if err != nil || seats != 0 || !strings.HasSuffix(r.Value, "fog") || r.Tier != backstay.Simplified {
		t.Fatalf("%d seats: %+v, %v", seats, r, err)
	}
}

func TestLadderThatCannotWorkIsRefusedBeforeAnyStep(t *testing.T) {
	agent := climber(t)
	run := backstay.Step[int]{Run: func(context.Context, backstay.Rung) (int, error) { panic("it ran") }}
	for want, l := range map[string]backstay.Ladder[int]{
		"0 steps":        {Name: "a"},
		"no Join":        {Name: "a", Steps: []backstay.Step[int]{run, {Adjust: backstay.SplitTask}}},
		"only goes down": {Name: "a", Steps: []backstay.Step[int]{run, {Cache: time.Hour, Tier: backstay.Full}}},
		"checks nothing": {Name: "a", Steps: []backstay.Step[int]{run}, Watchers: []backstay.Watcher[int]{{}}},
		"needs a model":  {Name: "a", Steps: []backstay.Step[int]{run}, Watchers: []backstay.Watcher[int]{{Judge: "right"}}},
	} {
		if _, err := backstay.Try(t.Context(), agent, l); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStepThatPanicsLeavesTheLadderFreeToGoOn(t *testing.T) {
	agent, tries := climber(t), 0
	l := backstay.Ladder[int]{Name: "a", Key: "k", Steps: []backstay.Step[int]{{Run: func(context.Context, backstay.Rung) (int, error) {
		if tries++; tries == 1 {
			panic("once")
		}
		return tries, nil
	}}}}
	func() {
		defer func() { _ = recover() }()
		_, _ = backstay.Try(t.Context(), agent, l)
	}()
	for range 2 {
		if r, err := backstay.Try(t.Context(), agent, l); err != nil || r.Value != 2 {
			t.Fatalf("%+v, %v", r, err)
		}
	}
}

package backstay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/backstay/backstay/internal/doors/gateway"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/watch"
)

// ladderTask is the key of a context's value: the task that owns the actions made under it.
type ladderTask struct{ agent *Agent }

func (a *Agent) taskIn(ctx context.Context) string {
	task, _ := ctx.Value(ladderTask{a}).(string)
	return task
}

// Try goes down a ladder until a step gives a result that the watchers pass. After a crash,
// the same call goes on with the step that was cut off. It returns [ErrFailed] if every step
// has failed, and [ErrUnknown] while an action of a step is unknown: it never steps past one.
func Try[T any](ctx context.Context, agent *Agent, l Ladder[T]) (Result[T], error) {
	if agent.engine == nil {
		return Result[T]{}, errNeedsStore
	}
	described, err := l.describe(agent.engine.Config())
	if err != nil {
		return Result[T]{}, fmt.Errorf("backstay: the ladder %q cannot be used: %w", l.Name, err)
	}
	climbed, err := agent.engine.Climb(ctx, engine.Climbing{
		Ladder: described, Key: l.Key, Input: []byte(l.Input), Wait: l.Wait, Funcs: l.funcs(agent), Judge: agent.judge,
	})
	if err != nil {
		return Result[T]{}, err
	}
	made := climbed.Result
	r := Result[T]{Tier: Tier(made.Tier), Reason: made.Reason}
	if made.Cached || climbed.Replayed {
		r.Age = time.Since(made.At)
	}
	r.Value, err = recorded[T](model.Action{Key: l.Name, Record: model.Record{Output: model.OutputInfo{Redacted: made.Redacted}}}, made.Output)
	return r, err
}

func (a *Agent) judge(ctx context.Context, w watch.Watcher, instructions, question string) (string, error) {
	env, done, err := gateway.Lend(a.engine, os.Environ(), func(string) {})
	if err != nil {
		return "", err
	}
	defer done()
	return gateway.Judge(ctx, a.engine.Config(), env, w, instructions, question)
}

func (l Ladder[T]) describe(pinned *config.Config) (described ladder.Ladder, err error) {
	described.Name = l.Name
	for i, s := range l.Steps {
		step := ladder.Step{
			Cache: s.Cache, Ask: s.Ask, Adjust: ladder.Adjust(s.Adjust), Parts: s.Parts,
			Tier: ladder.Tier(s.Tier), Retries: s.Retries, Timeout: s.Timeout, Compensate: s.Compensate != nil,
		}
		if s.Run != nil {
			step.Func = i + 1
		}
		if described.Steps = append(described.Steps, step); s.Adjust == SplitTask && s.Join == nil {
			err = fmt.Errorf("step %d splits the task, and has no Join", i+1)
		}
	}
	if m := described.Complete(); m != nil && m.Step < 0 {
		return described, m
	} else if m != nil {
		return described, fmt.Errorf("step %d: %w", m.Step+1, m)
	}
	for i, w := range l.Watchers {
		watcher := watch.Watcher{
			Name: w.Name, Schema: w.Schema, MinLength: w.MinLength, MaxLength: w.MaxLength, Match: w.Match, NoMatch: w.NoMatch,
			Confidence: w.Confidence, Evidence: w.Evidence, Judge: w.Judge, Model: w.Model, Relax: w.Relax, Own: w.Check != nil,
		}
		_, invalid := watcher.Validate()
		if _, unserved := pinned.JudgeFor(watcher); invalid != nil || unserved != nil {
			return described, fmt.Errorf("watcher %d: %w", i+1, cmp.Or(invalid, unserved))
		}
		described.Watchers = append(described.Watchers, watcher)
	}
	return described, cmp.Or(config.CheckName(l.Name), err)
}

func (l Ladder[T]) funcs(agent *Agent) *engine.StepFuncs {
	encoded := func(value T, err error) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		return json.Marshal(value)
	}
	decoded := func(output []byte) (value T, err error) {
		err = json.Unmarshal(output, &value)
		return value, err
	}
	return &engine.StepFuncs{
		Run: func(ctx context.Context, step int, t engine.Try) ([]byte, error) {
			return encoded(l.Steps[step].Run(context.WithValue(ctx, ladderTask{agent}, t.Task), Rung{
				Input: string(t.Input), Why: t.Why, Advice: t.Advice, Tier: Tier(t.Tier), Adjust: Adjustment(t.Adjust), Number: t.Number, Part: t.Part, Parts: t.Parts,
			}))
		},
		Join: func(step int, pieces [][]byte) (_ []byte, err error) {
			values := make([]T, len(pieces))
			for i := range pieces {
				if values[i], err = decoded(pieces[i]); err != nil {
					return nil, err
				}
			}
			return encoded(l.Steps[step].Join(values))
		},
		Compensate: func(ctx context.Context, step int, task string) error {
			return l.Steps[step].Compensate(context.WithValue(ctx, ladderTask{agent}, task))
		},
		Check: func(ctx context.Context, watcher int, output []byte) error {
			value, err := decoded(output)
			if err != nil {
				return err
			}
			return l.Watchers[watcher].Check(ctx, value)
		},
		Reply: func(words string) ([]byte, error) {
			quoted, _ := json.Marshal(words)
			if value, err := decoded(quoted); err == nil {
				return encoded(value, nil)
			}
			return encoded(decoded([]byte(words)))
		},
	}
}

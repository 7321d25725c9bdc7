package queue

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func TestTriesLeadToTheFallbackAndThenToParking(t *testing.T) {
	const final End = "final"
	for name, c := range map[string]struct {
		fallback   Route
		ends       []End
		state      State
		onFallback bool
		rests      bool
	}{
		"a failure rests":            {ends: []End{Failed}, state: Ready, rests: true},
		"a death does not":           {ends: []End{Died}, state: Ready},
		"deaths and lapses count":    {ends: []End{Died, Lapsed}, state: Parked},
		"releases and holds do not":  {ends: []End{Released, Revoked, Released, Died}, state: Ready},
		"a final failure parks":      {ends: []End{final}, state: Parked},
		"or falls back":              {fallback: Route{Needs: []string{"x"}}, ends: []End{final}, state: Ready, onFallback: true},
		"the fallback has its tries": {fallback: Route{Needs: []string{"x"}}, ends: []End{Failed, Failed, Died}, state: Ready, onFallback: true},
		"and no more":                {fallback: Route{Needs: []string{"x"}}, ends: []End{Failed, Failed, Died, Died}, state: Parked, onFallback: true},
	} {
		q := Task{Spec: Spec{ID: "t", Limit: 2, Fallback: c.fallback}}
		for _, end := range c.ends {
			q.Begin(Try{Agent: "a"}, nil, now)
			if end == final {
				q.End(Failed, "why", true, now)
			}
			q.End(end, "why", false, now)
			q.Settle(nil, now)
		}
		if q.State != c.state || q.OnFallback != c.onFallback || q.NotBefore.After(now) != c.rests {
			t.Errorf("%s: it is %+v", name, q)
		}
	}
}

func TestOnlyResultsMadeFromTheSameThingsConflict(t *testing.T) {
	for name, c := range map[string]struct {
		late   Try
		digest string
		want   State
	}{
		"another result":       {Try{}, "b", Disputed},
		"the same":             {Try{}, "a", Done},
		"from other inputs":    {Try{Basis: "old"}, "b", Done},
		"from before a recall": {Try{Round: -1}, "b", Done},
	} {
		for _, lateFirst := range []bool{true, false} {
			q := Task{Spec: Spec{ID: "t", Limit: 1}}
			q.Begin(Try{}, nil, now)
			c.late.Epoch, c.late.End = 7, Lapsed
			reports := []func(){func() { q.Report(*q.Live(), Result{Digest: "a"}, now) }, func() { q.Report(c.late, Result{Digest: c.digest}, now) }}
			if lateFirst {
				slices.Reverse(reports)
			}
			reports[0]()
			reports[1]()
			if q.Settle(nil, now); q.State != c.want || q.Standing().Digest != "a" {
				t.Errorf("%s, late first %v: it is %+v", name, lateFirst, q)
			}
		}
	}
}

func TestARejectedResultIsNotAskedAboutAgainAndLateOnesAreBounded(t *testing.T) {
	q := Task{Spec: Spec{ID: "t", Limit: 1}}
	q.Begin(Try{}, nil, now)
	q.Report(*q.Live(), Result{Digest: "a"}, now)
	q.Report(Try{Epoch: 2, End: Died}, Result{Digest: "b"}, now)
	q.Choose(2)
	if q.Report(Try{Epoch: 3, End: Died}, Result{Digest: "a"}, now); q.Stop != "" || q.Standing().Digest != "b" {
		t.Errorf("it is %+v", q)
	}
	for i := range 100 {
		q.Report(Try{Epoch: 3, End: Died}, Result{Digest: fmt.Sprint(i)}, now)
	}
	if len(q.Results) != 1+maxExtraResults {
		t.Errorf("it has %d results", len(q.Results))
	}
}

// graph is a queue in memory, which passes changes on as the engine does.
type graph []Task

func (g graph) get(id string) *Task {
	return &g[slices.IndexFunc(g, func(t Task) bool { return t.ID == id })]
}

func (g graph) upstream(t *Task) (all []Task) {
	for _, id := range t.After {
		all = append(all, *g.get(id))
	}
	return all
}

func (g graph) change(t *Task, do func()) {
	settle := func(t *Task, do func()) bool {
		was := t.Outlook()
		do()
		t.Settle(g.upstream(t), now)
		return t.Outlook() != was
	}
	changed := map[string]bool{t.ID: settle(t, do)}
	order, _ := InOrder(t.ID, func(id string) (ids []string, _ error) {
		for _, other := range g {
			if slices.Contains(other.After, id) {
				ids = append(ids, other.ID)
			}
		}
		return ids, nil
	})
	for _, id := range order {
		if next := g.get(id); slices.ContainsFunc(next.After, func(id string) bool { return changed[id] }) {
			changed[id] = settle(next, func() {})
		}
	}
}

// step does one thing that a worker or a person could do to a task. A kind one only helps it on.
func (g graph) step(t *Task, r *rand.Rand, kind bool) {
	result, harm := Result{Digest: fmt.Sprint(r.IntN(2))}, !kind && r.IntN(3) == 0
	g.change(t, func() {
		switch {
		case harm && t.State == Running:
			t.End(Died, "", false, now)
		case harm && t.Result != 0 && r.IntN(2) == 0:
			t.Reopen("withdrawn")
		case harm && len(t.Tries) > 1 && t.Tries[len(t.Tries)-2].End != "":
			t.Report(t.Tries[len(t.Tries)-2], result, now)
		case harm && t.Result == 0:
			t.Cancel(now)
		case t.State == Ready:
			t.Begin(Try{}, g.upstream(t), now)
		case t.State == Running:
			t.Report(*t.Live(), result, now)
		case t.State == Disputed:
			t.Choose(t.Rivals()[r.IntN(len(t.Rivals()))].Number)
		case t.Stop != "":
			t.Retry()
		}
	})
}

// atFault walks the whole graph above a task, where the code under test looks one step up.
func (g graph) atFault(t Task) bool {
	return slices.ContainsFunc(g.upstream(&t), func(u Task) bool { return u.Stop != "" || u.Reopened != "" || g.atFault(u) })
}

func (g graph) check() error {
	for _, t := range g {
		upstream := g.upstream(&t)
		fed := !slices.ContainsFunc(upstream, func(u Task) bool { return u.State != Done })
		switch {
		case t.Stop == "" && (t.State == Held) != g.atFault(t):
			return fmt.Errorf("%s is %s, and a fault above it is %v", t.ID, t.State, g.atFault(t))
		case (t.State == Ready || t.State == Running || t.State == Done) && !fed:
			return fmt.Errorf("%s is %s before all that it is after", t.ID, t.State)
		case t.State == Done && t.Standing().Basis != basisOf(upstream):
			return fmt.Errorf("%s stands on results that do not", t.ID)
		case (t.Live() != nil) != (t.State == Running):
			return fmt.Errorf("%s is %s, and its live try is %v", t.ID, t.State, t.Live())
		}
	}
	return nil
}

func TestExactlyWhatRestsOnAFaultIsHeldAndAllCanStillFinish(t *testing.T) {
	for seed := range uint64(200) {
		r, g := rand.New(rand.NewPCG(seed, 0)), make(graph, 7)
		for i := range g {
			g[i].ID, g[i].Limit = fmt.Sprint("t", i), 2
			for _, above := range g[:i] {
				if r.IntN(3) == 0 {
					g[i].After = append(g[i].After, above.ID)
				}
			}
			g[i].Settle(g.upstream(&g[i]), now)
		}
		for step := 0; step < 150 || slices.ContainsFunc(g, func(t Task) bool { return t.State != Done }); step++ {
			g.step(&g[r.IntN(len(g))], r, step >= 150)
			if err := g.check(); err != nil || step > 2000 {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
	}
}

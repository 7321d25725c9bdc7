// Package spend counts what models cost, and says when a budget is used up.
package spend

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/backstay/backstay/internal/pure/llm"
)

// Prices are for a million tokens, in any one currency. The cache's default to the input's.
type Prices struct {
	Input      *float64 `json:"input,omitempty"`
	Output     *float64 `json:"output,omitempty"`
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
}

// nanosInUnit makes costs whole numbers, which add up with no drift.
const nanosInUnit = 1e9

// Of is what one request comes to.
func (p Prices) Of(u llm.Usage, estimated bool) Sum {
	s := Sum{Usage: u, Requests: 1}
	if estimated {
		s.Estimated = 1
	}
	if p.Input != nil && p.Output != nil {
		perMillion := float64(u.Input)**p.Input + float64(u.Output)**p.Output +
			float64(u.CacheRead)**cmp.Or(p.CacheRead, p.Input) + float64(u.CacheWrite)**cmp.Or(p.CacheWrite, p.Input)
		s.NanoCost = int64(math.Round(perMillion / 1e6 * nanosInUnit))
	}
	return s
}

// Sum is what some requests come to. Estimated counts those for which the server gave no final count.
type Sum struct {
	llm.Usage
	Requests  int64 `json:"requests"`
	Estimated int64 `json:"estimated"`
	NanoCost  int64 `json:"-"`
}

// Plus adds two.
func (s Sum) Plus(o Sum) Sum {
	return Sum{s.Usage.Plus(o.Usage), s.Requests + o.Requests, s.Estimated + o.Estimated, s.NanoCost + o.NanoCost}
}

// Cost is in the currency of the prices.
func (s Sum) Cost() float64 { return float64(s.NanoCost) / nanosInUnit }

// Period is what a budget is for.
type Period string

// The periods. Those of time go by the calendar, in UTC.
const (
	Hour         Period = "hour"
	Day          Period = "day"
	Month        Period = "month"
	Task         Period = "task"
	Conversation Period = "conversation"
)

// Account is one period: a certain day, or a certain task.
type Account struct {
	Per Period
	Of  string
}

// Occasion is when and for what a request is made.
type Occasion struct {
	At                 time.Time
	Task, Conversation string
}

// Account is the one of that kind to which the request belongs. Those with no task share one a day.
func (o Occasion) Account(per Period) Account {
	switch per {
	case Task:
		return Account{per, cmp.Or(o.Task, "none "+o.At.UTC().Format(time.DateOnly))}
	case Conversation:
		return Account{per, o.Conversation}
	case Month:
		return Account{per, o.At.UTC().Format("2006-01")}
	case Day:
		return Account{per, o.At.UTC().Format(time.DateOnly)}
	}
	return Account{per, o.At.UTC().Format("2006-01-02T15")}
}

// Accounts are all five.
func (o Occasion) Accounts() [5]Account {
	return [...]Account{o.Account(Hour), o.Account(Day), o.Account(Month), o.Account(Task), o.Account(Conversation)}
}

// Budget is one [[budget]]. A zero is no limit.
type Budget struct {
	Per    Period  `json:"per"`
	Tokens int64   `json:"tokens,omitempty"`
	Cost   float64 `json:"cost,omitempty"`
}

// UsedUp says how, or is empty while there is room.
func (b Budget) UsedUp(s Sum) string {
	switch {
	case b.Tokens > 0 && s.Total() >= b.Tokens:
		return fmt.Sprintf("the budget of %d tokens per %s is used up (%d)", b.Tokens, b.Per, s.Total())
	case b.Cost > 0 && s.Cost() >= b.Cost:
		return fmt.Sprintf("the budget of %g per %s is used up (%.4f)", b.Cost, b.Per, s.Cost())
	}
	return ""
}

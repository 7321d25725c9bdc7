package backstay

import (
	"context"
	"time"

	"github.com/backstay/backstay/internal/pure/ladder"
)

// Tier is how good a result claims to be.
type Tier string

// The tiers, from the best.
const (
	Full       = Tier(ladder.Full)
	Simplified = Tier(ladder.Simplified)
	Template   = Tier(ladder.Template)
	Human      = Tier(ladder.Human)
)

// Adjustment is a change to how a step is tried.
type Adjustment string

// The adjustments.
const (
	// ReduceContext leaves out the middle half of the input.
	ReduceContext = Adjustment(ladder.ReduceContext)
	// SplitTask runs the step on each part of the input, and joins the results.
	SplitTask = Adjustment(ladder.SplitTask)
	// RelaxConstraints lowers the tier, so that the watchers marked Relax no longer apply.
	RelaxConstraints = Adjustment(ladder.RelaxConstraints)
	// StartOver first puts the workspace back as it was when the ladder began.
	StartOver = Adjustment(ladder.StartOver)
)

// Ladder is the ways to get a result of type T, from the best to the last resort. T is recorded as JSON.
type Ladder[T any] struct {
	// Name and Input say what is asked. A call that was cut off is found again by them, and so is a cached result.
	Name, Input string
	// Key, if set, names one result for good, which a repeat returns.
	Key      string
	Steps    []Step[T]
	Watchers []Watcher[T]
	// Wait is how long to wait for a person, where one is needed. It can be [Forever].
	Wait time.Duration
}

// Step is one of Run, Cache and Ask. One with only an Adjust has the Run of the step above.
type Step[T any] struct {
	// Run may be called again after a crash, so it makes each effect with [Do], under the
	// context that it is given. Its error sends the ladder on, unless that is one of
	// [ErrUnknown], [ErrApproval], [ErrFenced], [ErrUnacknowledged] and [ErrStore].
	Run func(context.Context, Rung) (T, error)
	// Cache is how old an earlier result for the same Name and Input may be.
	Cache time.Duration
	// Ask is a question to a person. The answer is the result: as it is for a string, and otherwise as JSON.
	Ask string

	Adjust Adjustment
	// Parts and Join are for [SplitTask]. There are two parts unless it says otherwise.
	Parts int
	Join  func([]T) (T, error)

	// Tier is that of the step above, or [Simplified] for a Run of its own or an adjustment that loses something.
	Tier    Tier
	Retries int
	// Timeout bounds the context of each try. It defaults to ten minutes.
	Timeout time.Duration
	// Compensate is called before the step, to [Undo] what those above have done. Its error stops the ladder.
	Compensate func(context.Context) error
}

// Rung is what one try of a step is given.
type Rung struct {
	// Input is the ladder's, as the adjustment has left it.
	Input string
	// Why is why the last try failed. Advice says that and what to do about it, for a prompt.
	Why, Advice string
	Tier        Tier
	Adjust      Adjustment
	// Number counts the ladder's tries from 1, and Part the parts of this one.
	Number, Part, Parts int
}

// Watcher rejects a result that fails any check which is set. A string is checked as its text, and any other result as its JSON.
type Watcher[T any] struct {
	Name string
	// Schema is the text of a JSON Schema.
	Schema string
	// MinLength and MaxLength count characters.
	MinLength, MaxLength int
	// Match and NoMatch are regular expressions.
	Match, NoMatch string
	// Confidence is the least that the result may report of itself.
	Confidence float64
	// Evidence means that the files and quotations which it cites must exist.
	Evidence bool
	// Judge is what the result must be, for Model to rule on. The agent needs a [[model]] that serves it.
	Judge, Model string
	Check        func(context.Context, T) error
	// Relax means that only a result of the tier [Full] must pass.
	Relax bool
}

// Result is a ladder's value, with what it is worth.
type Result[T any] struct {
	Value T
	Tier  Tier
	// Reason says what made it, and why nothing better did.
	Reason string
	// Age is zero unless it is from the cache, or from an earlier call under the same key.
	Age time.Duration
}

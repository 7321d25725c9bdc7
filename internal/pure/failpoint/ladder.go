package failpoint

// The points of a ladder.
const (
	AfterStepBegun  Point = "after-step-begun"
	AfterStepRan    Point = "after-step-ran"
	AfterStepJudged Point = "after-step-judged"
)

// Ladder lists them in order.
func Ladder() []Point { return []Point{AfterStepBegun, AfterStepRan, AfterStepJudged} }

// The protections against wrong answers and loops.
const (
	// StopAtUnknown, switched off, lets a ladder step past an unknown action.
	StopAtUnknown Protection = "stop-at-unknown"
	// Watchers, switched off, pass anything.
	Watchers Protection = "watchers"
	// Claims, switched off, takes "done" on the agent's word.
	Claims Protection = "claims"
	// Loops, switched off, lets an agent repeat itself for ever.
	Loops Protection = "loops"
)

package failpoint

// The points of a worker's turn.
const (
	InsideClaim  Point = "inside-claim"
	AfterClaim   Point = "after-claim"
	BeforeResult Point = "before-result"
	InsideResult Point = "inside-result"
)

// Turn lists them in order.
func Turn() []Point { return []Point{InsideClaim, AfterClaim, BeforeResult, InsideResult} }

// The protections of a team.
const (
	// ClaimFence, switched off, lets a worker act that has lost its claim.
	ClaimFence Protection = "claim-fence"
	// Carry, switched off, leaves a queued task's actions with the agent that made them.
	Carry Protection = "carry"
	// Twins, switched off, keeps what is learned of a carried action in one ledger.
	Twins Protection = "twins"
	// Parking, switched off, tries a task for ever.
	Parking Protection = "parking"
	// Disputes, switched off, lets the first result stand whatever comes after.
	Disputes Protection = "disputes"
	// Holds, switched off, lets work go on that rests on a result which no longer stands.
	Holds Protection = "holds"
	// SharedBreakers, switched off, leaves each gateway to find an outage for itself.
	SharedBreakers Protection = "shared-breakers"
)

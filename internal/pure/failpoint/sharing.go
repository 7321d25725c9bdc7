package failpoint

// The points of a write to shared state, and of pruning.
const (
	AfterStateWritten Point = "after-state-written"
	InsidePrune       Point = "inside-prune"
)

// The protections of locks, shared state and retention.
const (
	// Deadlocks, switched off, leaves a cycle of waits as it is.
	Deadlocks Protection = "deadlocks"
	// Exclusion, switched off, grants a lock to all who ask.
	Exclusion Protection = "exclusion"
	// LockStop, switched off, lets a command go on whose lock cannot be renewed.
	LockStop Protection = "lock-stop"
	// Siblings, switched off, lets a write to a field replace values that it has not seen.
	Siblings Protection = "siblings"
	// FreshReplica, switched off, numbers a restored replica's writes under its old id.
	FreshReplica Protection = "fresh-replica"
	// KeepKeys, switched off, prunes a keyed action as it would a watched call.
	KeepKeys Protection = "keep-keys"
)

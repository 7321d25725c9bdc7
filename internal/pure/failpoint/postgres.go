package failpoint

// The points of a move from SQLite to PostgreSQL.
const (
	BeforeSeal  Point = "before-seal"
	AfterSeal   Point = "after-seal"
	InsideMove  Point = "inside-move"
	AfterCopied Point = "after-copied"
)

// Migration lists those points in order.
func Migration() []Point { return []Point{BeforeSeal, AfterSeal, InsideMove, AfterCopied} }

// The protections of a store in PostgreSQL, with what happens without each.
const (
	WriteLock     Protection = "write-lock"     // one agent's writers interleave
	CommitInquiry Protection = "commit-inquiry" // a commit with no answer is taken to have failed
	Spool         Protection = "spool"          // what could not be recorded is dropped
	Seal          Protection = "seal"           // a store that has moved can still be used
)

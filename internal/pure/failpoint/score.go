package failpoint

// The protections of the gate and of the score.
const (
	// DrillGate, switched off, starts a run whatever the drills have found.
	DrillGate Protection = "drill-gate"
)

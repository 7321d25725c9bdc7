package failpoint

// The protections of the gate and of the score.
const (
	// DrillGate, switched off, starts a run whatever the drills have found.
	DrillGate Protection = "drill-gate"
	// Countersignature, switched off, counts one whoever made it, of whatever score and age.
	Countersignature Protection = "countersignature"
)

package failpoint

// The protections of a run that is a service, or a container's first process.
const (
	Watchdog   Protection = "watchdog"    // a timer pets the watchdog, whatever the supervisor does
	Reaping    Protection = "reaping"     // dead orphans are not collected
	Visitors   Protection = "visitors"    // a container's first process takes every orphan for its agent's
	OwnService Protection = "own-service" // a service's file is replaced, whoever wrote it
)

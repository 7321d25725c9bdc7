package failpoint

// The points of sharing checkpoints, and of taking over on another machine.
const (
	AfterBundleStored Point = "after-bundle-stored"
	BeforeSweep       Point = "before-sweep"
	BeforeSeated      Point = "before-seated"
)

// The protections of a failover.
const (
	ShareGeneration Protection = "share-generation" // a sender may rely on what has been collected
	SelfStop        Protection = "self-stop"        // a run that cannot renew leaves its agent running
	Arrival         Protection = "arrival"          // a run on another machine keeps the files that it finds
	RaiseFence      Protection = "raise-fence"      // an attempt counts as fenced off though the fence was not raised
)

package supervisor

import (
	"os"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

// ofRun picks a run's processes, also after its supervisor has died.
func ofRun(t model.Trace) func(proc.Entry) bool {
	traced, own := proc.Traced(t), proc.Brand(t.Brand)
	return func(p proc.Entry) bool {
		return own != 0 && p.Start >= t.From && proc.BrandOn(p.PID) == own || traced(p)
	}
}

// foundFamily makes all that this process starts from now on part of the run,
// and returns what picks it. The children that it had before, as after a
// script's exec, are bystanders.
func foundFamily(t model.Trace, janitor model.Process) func(proc.Entry) bool {
	bystanders := map[model.Process]bool{}
	for _, p := range proc.Family(func(p proc.Entry) bool { return isChild(p) && p.Process != janitor }) {
		bystanders[p.Process] = true
	}
	before, marked := proc.BrandOn(os.Getpid()), ofRun(t)
	branded := proc.Brand(t.Brand).PutOn(os.Getpid())
	proc.AdoptOrphans()
	// In a container, whatever is started from outside leaves its orphans to the first process.
	shared := len(bystanders) > 0 || os.Getpid() == 1 && !failpoint.Off(failpoint.Visitors)
	spared := func(p proc.Entry) bool {
		// A bystander's orphans are adopted too, but have not inherited the brand.
		return p.Process == janitor || bystanders[p.Process] || shared && branded && proc.BrandOn(p.PID) == before
	}
	return func(p proc.Entry) bool { return isChild(p) && !spared(p) || marked(p) }
}

func isChild(p proc.Entry) bool { return p.Parent == os.Getpid() }

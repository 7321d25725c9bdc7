package hook

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/system/unix"
)

func (v *visit) knownRules() (policy.Policy, bool) {
	if rules := v.rules.Load(); rules != nil {
		return *rules, true
	}
	if !client.Wanted(v.options.Environ) {
		return engine.CachedRules(v.options)
	}
	if c, err := client.Open(v.options); err == nil {
		return c.Policy(), true
	}
	return policy.Policy{Unmatched: policy.ApproveAll}, true
}

// broken answers when the call could not be judged or recorded.
func (v *visit) broken(cause error) Reply {
	rules, hasAgent := v.knownRules()
	if !hasAgent || failpoint.Off(failpoint.FailClosed) {
		return Reply{}
	}
	problem := plain.Lines(cause.Error())
	if v.Gates {
		if plan := call.Split(rules, v.Call); plan.Guarded() || plan.Operator != "" {
			return denial("backstay: this call is guarded and could not be recorded, so it was not run. Tell the user: " + problem)
		}
	}
	if !v.firstWarning() {
		return Reply{}
	}
	return Reply{Warning: "backstay cannot keep its record, so guarded calls are denied and others go unwatched: " + problem}
}

// keepResult saves a guarded call's result for when the database is back.
func (v *visit) keepResult(x Exchange) {
	reporter, can := x.(Reporter)
	if !can || client.Wanted(v.options.Environ) {
		return
	}
	rules, _ := v.knownRules()
	if r, is := reporter.Result(); is && call.Split(rules, v.Call).Guarded() {
		_ = engine.KeepResult(v.options, r) // or else the call is unknown
	}
}

// unreadable answers a payload that may be a guarded call, for all one can tell.
func (v *visit) unreadable(cause error) Reply {
	if _, hasAgent := v.knownRules(); !hasAgent {
		return Reply{}
	}
	problem := "backstay cannot read this hook call: " + plain.Line(cause.Error())
	if !v.Gates {
		return Reply{Warning: problem}
	}
	return denial(problem + ". It might be guarded, so it was not run.")
}

// onWindows lets no call through, as none could be recorded.
func (v *visit) onWindows() Reply {
	problem := "backstay guards nothing here: " + unix.ErrWindows.Error() + ", or take its hooks out of the host's settings."
	if !v.Gates {
		return Reply{Warning: problem}
	}
	return denial(problem + "\nThis call was not run. Tell the user.")
}

// firstWarning keeps its mark outside the state folder, which may be what is broken.
func (v *visit) firstWarning() bool {
	sum := sha256.Sum256([]byte(v.Conversation))
	mark := filepath.Join(os.TempDir(), fmt.Sprintf("backstay-%d-warned-%x", os.Getuid(), sum[:8]))
	file, err := os.OpenFile(mark, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		_ = file.Close()
	}
	return !errors.Is(err, fs.ErrExist)
}

package call

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// Seen is a call as a proxy sees it, which a hook may have seen first.
type Seen struct {
	Part
	Tool string
	// HostID is empty if the host passes none. Input is the digest of the arguments.
	HostID, Input string
	// Below reports whether the proxy was started by the process.
	Below func(model.Process) bool
}

// Is reports whether a running action is a hook's record of this very call, made under no milder a rule.
func (s Seen) Is(a model.Action) bool {
	hooked := a.Attempt.Call
	switch {
	case hooked == nil || hooked.Relayed || a.Attempt.Detached || hooked.Input != s.Input || !sameTool(hooked.Tool, s.Tool):
		return false
	case s.Demand != nil && s.Demand.Deny, s.Match != nil && (a.Kind != model.Guarded || a.Name != s.Match.Rule.Action):
		return false
	case s.HostID != "":
		return hooked.ID == s.HostID
	}
	// Another client's like call must not ride on what a person allowed this host.
	return len(a.Attempt.Permits) == 0 || s.Below(a.Attempt.Trace.Owner)
}

// sameTool allows for the server's name in front, and for the signs that hosts replace.
func sameTool(hooked, relayed string) bool {
	plainly := func(name string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return r
			}
			return '_'
		}, "__"+name)
	}
	if rest, named := strings.CutPrefix(relayed, "mcp__"); named {
		_, relayed, _ = strings.Cut(rest, "__")
	}
	return strings.HasSuffix(plainly(hooked), plainly(relayed))
}

// Aftermath tells a model where an action stands whose call did not succeed.
func Aftermath(a model.Action) string {
	name := fmt.Sprintf("%s (%s)", recovery.Label(a), a.Key)
	switch {
	case a.Key == "", a.Kind == model.Watched && a.State == model.Unknown:
		return "It may or may not have taken effect. Check before you repeat it."
	case a.Kind == model.Watched && a.State == model.Failed:
		return "It was not run."
	case a.Kind == model.Watched, a.State == model.Ended:
		return ""
	case a.State == model.Confirmed:
		return fmt.Sprintf("%s did happen: %s. Do not repeat it.", name, plain.Line(a.Basis))
	case a.State == model.Failed:
		return name + " did not happen, and may be tried again."
	}
	next := "A repeat will be held until that is settled."
	if a.Spec.Resumable() {
		next = "Check before you rely on it."
	} else if a.Spec.IdempotentFor > 0 {
		next = "A repeat is sent under the same idempotency key, for as long as that holds."
	}
	return fmt.Sprintf("%s is unknown, not failed: it may have happened.%s %s", name, recovery.ProbeNews(a), next)
}

package permit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
)

// Fits reports whether text is what pattern describes. Only * is special, and
// stands for any run of characters.
func Fits(pattern, text string) bool {
	first, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == text
	}
	text, ok := strings.CutPrefix(text, first)
	for ok {
		var literal string
		if literal, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(text, literal)
		}
		_, text, ok = strings.Cut(text, literal)
	}
	return false
}

func splitScope(entry string) (action, target string) {
	action, target, hasTarget := strings.Cut(entry, ":")
	if !hasTarget {
		target = "*"
	}
	return action, target
}

// inScope reports whether a task with this scope may make the effect. An effect
// with no name is outside every scope, or leaving the name off would be a way out.
func inScope(scope []string, d Demand) bool {
	return len(scope) == 0 || d.Action != "" && slices.ContainsFunc(scope, func(entry string) bool {
		action, target := splitScope(entry)
		return Fits(action, d.Action) && Fits(target, d.Target) && (d.Doubt == "" || target == "*")
	})
}

const maxScope = 100

// CheckScope refuses a scope that is malformed, or wider than that of a task above it.
func CheckScope(scope []string, above []model.Task) error {
	if len(scope) > maxScope {
		return fmt.Errorf("the scope has %d entries, and the limit is %d.\nUse * to merge some", len(scope), maxScope)
	}
	for _, entry := range scope {
		action, target := splitScope(entry)
		if action == "" || action != strings.TrimSpace(action) || target != strings.TrimSpace(target) {
			return fmt.Errorf("%q is not a scope.\nWrite ACTION or ACTION:TARGET, such as deploy:preview-*", entry)
		}
		for _, t := range above {
			// Read as text, a * in the entry fits only a * of the wider one.
			if !inScope(t.Scope, Demand{Action: action, Target: target}) {
				return fmt.Errorf("%s is not within the scope of task %s (%s), and a subtask can only be narrower.\nNarrow it, or have a person add a task of its own",
					entry, t.ID, strings.Join(t.Scope, ", "))
			}
		}
	}
	return nil
}

package handoff

import (
	"slices"
	"strings"
)

// Remark is one of the lines that head a status.
type Remark struct {
	// Label is empty for a plain one.
	Label, Text string
	// Trouble means that a person should look.
	Trouble bool
}

// Remarks reads the status's own lines, so that the console says the same as the terminal. Those of trouble come first.
func (s Situation) Remarks() []Remark {
	var b strings.Builder
	s.writeRemarks(&b)
	var troubles, others []Remark
	drifted := "not applied"
	if s.FolderGone {
		drifted = "no folder"
	}
	for _, drift := range s.Drift {
		troubles = append(troubles, Remark{drifted, drift, true})
	}
	for line := range strings.Lines(b.String()) {
		label, text, _ := strings.Cut(strings.TrimSpace(line), "  ")
		switch {
		case strings.HasPrefix(line, usedUp):
			troubles = append(troubles, Remark{"budget", "It is used up" + strings.TrimPrefix(label, usedUp), true})
		case text == "" || label != strings.ToUpper(label):
			others = append(others, Remark{Text: strings.TrimSpace(line)})
		case slices.Contains([]string{"QUEUE", "STAGED", "MOVED", "LOCK", "DEADLOCK", "PACED"}, label):
			others = append(others, Remark{strings.ToLower(label), text, false})
		default:
			troubles = append(troubles, Remark{strings.ToLower(label), text, true})
		}
	}
	return append(troubles, others...)
}

package handoff

import (
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Arrival is a change of machines, with the effects that the files may not show.
type Arrival struct {
	model.Arrival
	Effects []string `json:"effects"`
}

// Lines say what came along, and what did not.
func (a *Arrival) Lines() []string {
	if a == nil {
		return nil
	}
	const mostNamed = 10
	from, trouble := plain.Line(a.From), plain.Short(a.Trouble, 400)
	line := fmt.Sprintf("The agent moved from %s to %s. ", from, plain.Line(a.To))
	switch {
	case a.Checkpoint == "":
		line += fmt.Sprintf("NO FILES came with it: %s. The workspace is as this machine had it, and may lack all that was written on %s.", trouble, from)
	case a.Final:
		line += fmt.Sprintf("The workspace is as it was left there (%s).", a.Checkpoint)
	default:
		line += fmt.Sprintf("The workspace is that of the checkpoint %s, taken %s before the move. It may lack what was written after that.", a.Checkpoint, plain.Span(a.At.Sub(a.TakenAt)))
		if trouble != "" {
			line += " No newer one could be had: " + trouble + "."
		}
	}
	told := []string{line}
	if n := len(a.Effects); n > 0 {
		line = "The files may not show these, so go by the record: " + strings.Join(a.Effects[:min(n, mostNamed)], "; ")
		if n > mostNamed {
			line += "; and more in: backstay log"
		}
		told = append(told, line)
	}
	if a.LeftCount > 0 {
		names := lines(a.Left[:min(len(a.Left), mostNamed)], func(s model.Skip) string { return plain.Short(s.Path, 100) + " (" + plain.Short(s.Why, 100) + ")" })
		told = append(told, fmt.Sprintf("%s did not come along: %s", plain.Count(a.LeftCount, "path"), strings.Join(names, "; ")))
	}
	return told
}

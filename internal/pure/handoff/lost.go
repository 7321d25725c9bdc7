package handoff

import (
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

const maxLostOutput = 16 << 10

// Lost is an action of a call whose result never reached its conversation.
type Lost struct {
	Action model.Action
	Output []byte
}

// LostResult stands in for that result. It names no time, so that it stays the same from one request to the next.
func LostResult(actions []Lost) (text string, worked bool) {
	const check = "It may or may not have taken effect. Check before you repeat it."
	if len(actions) == 0 {
		return "backstay: outcome unknown. This call was cut off, and there is no record of its result. " + check, false
	}
	lines, worked := []string{"backstay: this call's result was lost on its way to you. The record says:"}, true
	for _, lost := range actions {
		a := lost.Action
		what := fmt.Sprintf("%s (`%s`)", plain.Line(a.Key), plain.Short(a.Spec.Command, 200))
		switch worked = worked && a.State == model.Confirmed; {
		case a.State == model.Confirmed:
			lines = append(lines, what+" did happen. Do not repeat it."+recordedOutput(lost))
		case a.State.Open() || a.State == model.Ended:
			lines = append(lines, what+": outcome unknown. "+check)
		case a.State == model.Compensated:
			lines = append(lines, what+" did happen, and has been undone.")
		default:
			lines = append(lines, what+" did not happen: "+plain.Line(a.Basis)+".")
		}
	}
	return strings.Join(lines, "\n"), worked
}

func recordedOutput(lost Lost) string {
	flaw := lost.Action.Output.Flaw()
	switch {
	case len(lost.Output) == 0:
		return " No output is on record."
	case len(lost.Output) > maxLostOutput:
		flaw = "was cut"
	}
	if flaw != "" {
		flaw = ", which " + flaw
	}
	return " Its recorded output" + flaw + ":\n" + plain.Clip(string(lost.Output), maxLostOutput)
}

package drillreport

import (
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/pure/drill"
)

// row is a moment, or stands for those that were left out.
type row struct {
	drill.Moment
	leftOut int
}

func (r row) gap() string { return fmt.Sprintf("… %d more …", r.leftOut) }

// shorten keeps about limit moments: the start, the end, and those around the first and the last fault.
func shorten(timeline []drill.Moment, limit int) (rows []row) {
	keep := kept(timeline, limit)
	for i, m := range timeline {
		switch last := len(rows) - 1; {
		case keep[i], (i == 0 || keep[i-1]) && (i+1 == len(keep) || keep[i+1]): // a gap of one would save nothing
			rows = append(rows, row{Moment: m})
		case last >= 0 && rows[last].leftOut > 0:
			rows[last].leftOut++
		default:
			rows = append(rows, row{leftOut: 1})
		}
	}
	return rows
}

func kept(timeline []drill.Moment, limit int) []bool {
	keep := make([]bool, len(timeline))
	room := min(limit, len(timeline))
	take := func(i int) {
		if room > 0 && i >= 0 && i < len(keep) && !keep[i] {
			keep[i] = true
			room--
		}
	}
	end := len(timeline) - 1
	first := max(0, slices.IndexFunc(timeline, func(m drill.Moment) bool { return m.Kind == drill.OfFault }))
	last := end
	for last > first && timeline[last].Kind != drill.OfFault {
		last--
	}
	take(0)
	// What follows a fault is the recovery, so it gets twice the room of what led up to it.
	for step := 0; room > 0; step++ {
		for _, i := range []int{first + step, last + step, first - step/2, last - step/2, end - step/2} {
			take(i)
		}
	}
	return keep
}

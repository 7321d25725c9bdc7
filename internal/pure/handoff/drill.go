package handoff

import (
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/pure/plain"
)

func (s Situation) writeDrills(b *strings.Builder) {
	var names, dated []string
	for _, r := range s.FailedDrills {
		names, dated = append(names, r.Name), append(dated, r.Name+" "+s.ago(r.At))
	}
	if len(names) > 0 {
		fmt.Fprintf(b, "DRILL FAILED  %s. See why, and try again, with: backstay drill %s\n", plain.Line(strings.Join(dated, ", ")), plain.Line(strings.Join(names, " ")))
	}
}

package notice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	digestItems  = 10
	digestEvents = 8
	// statusCommand shows everything that a message had no room for.
	statusCommand = "backstay status"
)

// Digest makes one message of a flood. It counts all of them by event, and
// holds the first ten: questions, then failures, then news, each in the order given.
func Digest(id string, messages []Message) Message {
	members := slices.Clone(messages)
	slices.SortStableFunc(members, func(a, b Message) int { return urgency(b.Mode) - urgency(a.Mode) })
	d := Message{ID: id, Event: "digest", Mode: Transparent, Commands: []string{statusCommand}}
	if len(members) > 0 {
		d.Agent, d.Mode = members[0].Agent, members[0].Mode
	}
	for _, m := range members {
		if m.Agent != d.Agent {
			d.Agent = ""
		}
		if m.At.After(d.At) {
			d.At = m.At
		}
	}
	d.Title = plain.Count(len(members), "notification") + ofWhichQuestions(members)
	d.Fields = []Field{{"Events", tally(members)}}
	shown := min(len(members), digestItems)
	if rest := members[shown:]; len(rest) > 0 {
		d.Fields = append(d.Fields, Field{"Left out", fmt.Sprintf("%d more%s; run `%s`", len(rest), ofWhichQuestions(rest), statusCommand)})
	}
	d.Items = slices.Clone(members[:shown])
	return d
}

func urgency(mode string) int {
	return slices.Index([]string{HonestFailure, Participatory}, mode)
}

func ofWhichQuestions(messages []Message) string {
	n := 0
	for _, m := range messages {
		if m.Mode == Participatory {
			n++
		}
	}
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(", %d to answer", n)
}

func tally(messages []Message) string {
	counts := map[string]int{}
	for _, m := range messages {
		counts[m.Event]++
	}
	events := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
	var parts []string
	other := len(messages)
	for _, event := range events[:min(len(events), digestEvents)] {
		parts = append(parts, fmt.Sprintf("%d %s", counts[event], event))
		other -= counts[event]
	}
	if other > 0 {
		parts = append(parts, fmt.Sprintf("%d other", other))
	}
	return strings.Join(parts, ", ")
}

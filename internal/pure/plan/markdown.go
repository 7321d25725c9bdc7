package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Markdown is the plan as a document.
func (p Plan) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Recovery plan: %s\n\n%s\n", code(plain.Line(p.Agent)), p.basis())
	section := func(title, text string) { fmt.Fprintf(&b, "\n## %s\n\n%s\n", title, strings.TrimSpace(text)) }
	section("Holes", p.holeList())
	section("Failures", failureTable(p.Failures))
	section("Handoffs", either(len(p.Handoffs) > 0, failureTable(p.Handoffs), "None: no task was handed over, no ladder has another agent as a step, and there is no mail and no board."))
	section("Actions", either(len(p.Actions) > 0, p.actionTable(), "No rule names an action, and the record shows none.\n")+"\n"+p.Unmatched)
	section("Cascade", "A solid arrow leads to what is needed, and a dotted one to where a failure goes.\n\n```mermaid\n"+p.Cascade+"```")
	section("What the user sees", table(p.Notices, []string{"case", "topic", "mode", "channels", "they see"}, func(n Notice) []string {
		return []string{n.Case, when(n.Topic != "", code(string(n.Topic))), string(n.Mode), strings.Join(codes(n.Channels), ", "), n.Sees}
	}))
	section("Test protocol", p.suiteTable()+"\n"+p.drillTable())
	return b.String()
}

func (p Plan) basis() string {
	r := p.Read
	return sentences("Written on "+day(p.At)+" from the pinned rules and the record.",
		when(r.Events < r.AllEvents, fmt.Sprintf("Failures are counted in the newest %d of %d events, since %s.", r.Events, r.AllEvents, day(r.Since))),
		when(r.Events == r.AllEvents, "Failures are counted in the whole history, since "+day(r.Since)+"."),
		when(r.Actions == MaxActions, fmt.Sprintf("Only the newest %d actions were read.", MaxActions)))
}

func (p Plan) holeList() string {
	if len(p.Holes) == 0 {
		return "None was found."
	}
	var b strings.Builder
	for i, h := range p.Holes {
		number := fmt.Sprintf("%d. ", i+1)
		fmt.Fprintf(&b, "%s**%s.** %s\n%*s- Fix: %s\n", number, strings.ToUpper(string(h.Severity[:1]))+string(h.Severity[1:]), h.Problem, len(number), "", h.Fix)
	}
	return b.String() + "\nA change to `backstay.toml` takes effect with `backstay apply`."
}

func failureTable(failures []Failure) string {
	return table(failures, []string{"failure", "detected", "recovered", "the record shows"}, func(f Failure) []string {
		return []string{f.What, f.Detected, f.Recovered, f.Seen.String()}
	})
}

func (p Plan) actionTable() string {
	return table(p.Actions, []string{"action", "retry", "fallback", "escalation", "worst case", "the record shows"}, func(a Action) []string {
		return []string{code(a.Name) + ": " + a.Calls, a.Retry, a.Fallback, a.Escalation, a.WorstCase, a.Seen.String()}
	}) + "\nbackstay itself retries only under `do --retries`, in a ladder, or for an API with keys. Otherwise the agent repeats the call.\n"
}

func (p Plan) suiteTable() string {
	return table(p.Suites, []string{"suite", "cadence", "drills", "scheduled"}, func(s Suite) []string {
		var by []string
		for _, schedule := range s.Schedules {
			by = append(by, code(schedule.Name)+" at "+code(schedule.When))
		}
		return []string{code(s.Name), s.Cadence, strings.Join(codes(s.Drills), ", "), either(len(by) > 0, "by "+list(by), "no")}
	})
}

func (p Plan) drillTable() string {
	return table(p.Drills, []string{"drill", "area", "what it does", "latest result"}, func(d Drill) []string {
		// What a user's drill does is said in their words.
		return []string{code(d.Name), string(d.Area), either(drill.Taken(d.Name), d.Does, code(d.Does)), resultOf(d.Latest)}
	})
}

func resultOf(r *drill.Recorded) string {
	if r == nil {
		return "never run"
	}
	text := either(r.Outcome == drill.Failed, "**failed**", strings.ReplaceAll(string(r.Outcome), "_", " ")) + " on " + day(r.At) + when(!r.Current, ", under other rules")
	if r.RecoveryMS != nil && r.Outcome == drill.Passed {
		text += ", and recovered in " + plain.Span(time.Duration(*r.RecoveryMS)*time.Millisecond)
	}
	return text + when(r.Reason != "", ": "+code(plain.Short(r.Reason, maxQuoteBytes)))
}

func codes(lines []string) (spans []string) {
	for _, line := range lines {
		spans = append(spans, code(line))
	}
	return spans
}

func table[T any](items []T, heads []string, cells func(T) []string) string {
	var b strings.Builder
	row := func(cells []string) {
		for _, cell := range cells {
			b.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		b.WriteString("|\n")
	}
	row(heads)
	b.WriteString(strings.Repeat("|---", len(heads)) + "|\n")
	for _, item := range items {
		row(cells(item))
	}
	return b.String()
}

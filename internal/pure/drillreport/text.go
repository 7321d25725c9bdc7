package drillreport

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/plain"
)

// extent is how much of a result a form shows.
type extent struct{ effects, moments, outputLines int }

func onTerminal() extent { return extent{effects: 10, moments: 24, outputLines: 12} }
func inFile() extent     { return extent{effects: 100, moments: 300, outputLines: 100} }

// Line is one result as progress, with no newline.
func Line(r drill.Result) string {
	const maxReasonBytes = 120
	detail := ""
	switch {
	case r.Outcome != drill.Passed:
		detail = plain.Short(r.Reason, maxReasonBytes)
	case r.RecoveryMS != nil:
		detail = "recovered in " + recovery(r)
	}
	return strings.TrimRight(fmt.Sprintf("%-6s  %-24s  %5s  %s", outcome(r.Outcome), name(r), span(r.TookMS), detail), " ")
}

// Text is the report for a terminal.
func Text(r drill.Report) string {
	var b strings.Builder
	if r.Clean.Outcome != drill.Passed {
		fmt.Fprintf(&b, "%s\n%s\n", nothingScored, account(r.Clean, onTerminal()))
	} else {
		b.WriteString(table(r.Drills) + "\n")
		for _, d := range failures(r) {
			fmt.Fprintf(&b, "FAILED  %s\n%s\n", name(d), account(d, onTerminal()))
		}
		b.WriteString(totals(r) + seedLines(r))
	}
	for _, note := range notes(r) {
		b.WriteString(note + "\n")
	}
	return strings.TrimRight(b.String(), "\n") + "\n"
}

func seedLines(r drill.Report) string {
	failed := failures(r)
	if len(failed) == 0 {
		return fmt.Sprintf(" The seed was %d.\n", r.Seed)
	}
	text := " To repeat a failure:\n"
	for _, d := range failed {
		text += "  " + repeat(d, r.Seed) + "\n"
	}
	return text
}

func table(results []drill.Result) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "DRILL\tRESULT\tRECOVERY\tDUPLICATED\tLOST")
	for _, r := range results {
		cells := []string{name(r), outcome(r.Outcome), recovery(r), strconv.Itoa(len(r.Duplicated)), strconv.Itoa(len(r.Lost))}
		switch r.Outcome {
		case drill.NotApplicable:
			cells[3], cells[4] = "-", strings.TrimSpace("-     "+plain.Short(r.Reason, maxLineBytes))
		case drill.Passed:
			cells[4] = strings.TrimSpace(cells[4] + "     " + plain.Short(r.Reason, maxLineBytes))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
	return b.String()
}

// account tells of one result. Every line is indented, so that none can pass for a line of the report's own.
func account(r drill.Result, most extent) string {
	var b strings.Builder
	field := func(label string, lines []string) {
		for _, line := range lines {
			b.WriteString(strings.TrimRight(fmt.Sprintf("  %-10s  %s", label, line), " ") + "\n")
			label = ""
		}
	}
	field("why", lines(r.Reason))
	field("duplicated", firstOf(r.Duplicated, most.effects))
	field("lost", firstOf(r.Lost, most.effects))
	field("fix", lines(r.Fix))
	field("timeline", timelineLines(shorten(r.Timeline, most.moments)))
	output := lastLines(r.Output, most.outputLines)
	for i, line := range output {
		output[i] = "| " + line
	}
	field("output", output)
	return b.String()
}

func timelineLines(rows []row) (lines []string) {
	for _, r := range rows {
		if r.leftOut > 0 {
			lines = append(lines, fmt.Sprintf("%8s  %s", "", r.gap()))
			continue
		}
		kind := plain.Short(string(r.Kind), maxNameBytes)
		if r.Kind == drill.OfFault {
			kind = "FAULT"
		}
		lines = append(lines, fmt.Sprintf("%7ss  %-8s  %s", seconds(r.AtMS), kind, plain.Short(r.Text, maxLineBytes)))
	}
	return lines
}

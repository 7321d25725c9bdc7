// Package drillreport shows what a run of drills found: on a terminal, as JUnit XML and as a web page.
// A result may quote the agent, so in each form its texts stay text.
package drillreport

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	maxNameBytes = 64
	maxLineBytes = 400
	maxTextBytes = 4000

	nothingScored = "The run with no fault has failed, so no drill was run and nothing was scored."
)

func name(r drill.Result) string { return plain.Short(r.Name, maxNameBytes) }

func outcome(o drill.Outcome) string {
	switch o {
	case drill.Failed:
		return "FAILED"
	case drill.NotApplicable:
		return "n/a"
	}
	return plain.Short(string(o), maxNameBytes)
}

func span(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	if d >= time.Second && d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return plain.Span(d)
}

func recovery(r drill.Result) string {
	if r.RecoveryMS == nil {
		return "-"
	}
	return span(*r.RecoveryMS)
}

func seconds(ms int64) string {
	ms = max(ms, 0)
	return fmt.Sprintf("%d.%03d", ms/1000, ms%1000)
}

func totals(r drill.Report) string {
	return fmt.Sprintf("%d passed, %d failed, %d not applicable, in %s.", r.Count(drill.Passed), r.Count(drill.Failed), r.Count(drill.NotApplicable), span(r.TookMS))
}

// notes say what a reader must know to weigh the results.
func notes(r drill.Report) (said []string) {
	if r.Clean.Outcome == drill.Passed && r.Count(drill.Passed)+r.Count(drill.Failed) == 0 {
		said = append(said, "No drill applied, so nothing was shown.")
	}
	if !r.Confined {
		said = append(said, "This run was not confined: the agent could reach the network, and files outside its copy.")
	}
	if !r.Supervised {
		said = append(said, "The agent was not supervised: it does not use backstay, so it was restarted plainly.")
	}
	return said
}

// repeat is a command to paste, so a name that a shell could read as more than a word is left out.
func repeat(r drill.Result, seed uint32) string {
	const inName = "abcdefghijklmnopqrstuvwxyz0123456789-."
	if r.Name == "" || r.Name == drill.Clean || r.Name[0] == '-' || strings.Trim(r.Name, inName) != "" {
		return fmt.Sprintf("backstay drill --seed %d", seed)
	}
	return fmt.Sprintf("backstay drill %s --seed %d", r.Name, seed)
}

func failures(r drill.Report) []drill.Result {
	return slices.DeleteFunc(slices.Clone(r.Drills), func(d drill.Result) bool { return d.Outcome != drill.Failed })
}

// lines are the safe lines of a text that may have several.
func lines(text string) []string {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return strings.Split(plain.Lines(plain.Clip(text, maxTextBytes)), "\n")
}

func firstOf(items []string, limit int) (shown []string) {
	for _, item := range items[:min(len(items), limit)] {
		shown = append(shown, plain.Short(item, maxLineBytes))
	}
	if len(items) > limit {
		shown = append(shown, fmt.Sprintf("and %d more", len(items)-limit))
	}
	return shown
}

func lastLines(output string, limit int) []string {
	if strings.TrimSpace(output) == "" {
		return nil
	}
	all := strings.Split(strings.TrimRight(output, "\r\n"), "\n")
	last := all[max(0, len(all)-limit):]
	for i, line := range last {
		last[i] = plain.Line(plain.Clip(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "), maxLineBytes))
	}
	return last
}

package handoff

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/pure/shell"
)

// Status is the situation for a person: what needs attention comes first.
func Status(s Situation) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s in %s: %s\n", s.Agent, plain.Line(s.Folder), s.RunLine())
	s.writeRemarks(&b)
	for _, q := range s.asked() {
		b.WriteString("\n" + Question(q, s.At))
	}
	if len(s.Actions) == 0 {
		if len(s.asked()) > 0 {
			return b.String()
		}
		b.WriteString("\nNo action is on record yet. Try: backstay do --key hello -- echo hello\n")
		return b.String()
	}
	open := append(s.inState(model.Unknown), s.inState(model.Running)...)
	if len(open)+len(s.asked()) == 0 {
		b.WriteString("Nothing is unknown or in flight.\n")
	}
	for _, a := range open {
		b.WriteString("\n" + s.Detail(a))
	}
	if len(open) < len(s.Actions) {
		b.WriteString("\n")
	}
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, a := range s.Actions {
		if a.State.Open() {
			continue
		}
		what := a.what(60)
		if a.Next != recovery.None && a.Next != recovery.Decide {
			what = strings.TrimSpace(what + " (" + a.Advice + ")")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", a.State, plain.Line(a.Key), s.ago(a.StartedAt), what)
	}
	_ = table.Flush()
	if s.More {
		b.WriteString("Older ones: backstay status --last 100\n")
	}
	return b.String()
}

// asked lists the open questions, but for those that an unknown action shows itself.
func (s Situation) asked() []model.Escalation {
	return slices.DeleteFunc(slices.Concat(s.Approvals, s.Escalations), func(q model.Escalation) bool { return q.Trigger == model.TopicUnknown })
}

func (s Situation) pauseLine() string {
	return strings.TrimSuffix(fmt.Sprintf("By %s, %s: %s", plain.Line(s.Pause.By), s.ago(s.Pause.At), plain.Line(s.Pause.Why)), ": ")
}

func (s Situation) writeRemarks(b *strings.Builder) {
	if s.Pause != nil {
		fmt.Fprintf(b, "PAUSED  %s. Let it go on with: backstay resume\n", s.pauseLine())
	}
	for _, p := range s.Loops {
		fmt.Fprintf(b, "PAUSED  %s, %s, for a loop: it made %s. Let it go on with: backstay resume\n", plain.Line(p.Conversation), s.ago(p.At), plain.Line(p.Loop))
	}
	for _, line := range s.Queue.Lines() {
		fmt.Fprintf(b, "QUEUE  %s\n", line)
	}
	for _, line := range s.Ladders {
		fmt.Fprintf(b, "LADDER  %s\n", plain.Line(line))
	}
	for _, m := range s.Moves {
		if m.Unfinished {
			fmt.Fprintf(b, "HALF MOVED  backstay %s, and was cut off. Repeat that command to finish it, or take it back with: backstay undo\n", plain.Short(m.What, 300))
		}
	}
	s.writeModels(b)
	s.Identity.write(b)
	s.writeDrills(b)
	b.WriteString(LockLines(s.Locks, s.At))
	for _, line := range s.memoryLines() {
		fmt.Fprintf(b, "MEMORY  %s\n", line)
	}
	for _, stage := range s.Stages {
		fmt.Fprintf(b, "STAGED  %s\n", stageLine(stage))
	}
	for _, line := range s.Arrival.Lines() {
		fmt.Fprintf(b, "MOVED  %s\n", line)
	}
	if s.Unshared != "" {
		fmt.Fprintf(b, "UNSHARED  a standby would start from older files: %s\n", plain.Line(s.Unshared))
	}
	if s.Backup != nil && s.Backup.Troubled() {
		fmt.Fprintf(b, "BACKUPS  %s\n", s.Backup.Line(s.At))
	}
	for _, line := range s.timeTroubles() {
		fmt.Fprintf(b, "TIME  %s\n", line)
	}
	for _, d := range s.Owed {
		fmt.Fprintf(b, "UNACKNOWLEDGED  %s has not acknowledged its brief since a %s %s, so its guarded actions are refused\n", plain.Line(d.Holder), d.Cause, s.ago(d.Since))
	}
	for _, backlog := range s.Undelivered {
		if backlog.Paced {
			fmt.Fprintf(b, "PACED  %s, only until the flood limit has room\n", backlog)
		} else {
			fmt.Fprintf(b, "UNDELIVERED  %s\n", backlog)
		}
	}
	for _, t := range s.Tasks {
		if t.Undoing {
			fmt.Fprintf(b, "HALF UNDONE  task %s. Go on with: backstay compensate --task %s\n", plain.Line(t.ID), plain.Line(shell.Join([]string{t.ID})))
		}
	}
}

// Detail is one action with its reasons and its safe next step.
func (s Situation) Detail(a Action) string {
	text := fmt.Sprintf("%s  %s  %s\n", strings.ToUpper(string(a.State)), plain.Line(a.Key), s.ago(a.StartedAt))
	for _, row := range [][2]string{{"what", a.what(200)}, {"why ", plain.Line(a.Basis)}, {"next", plain.Line(a.Advice)}} {
		if row[1] != "" {
			text += "  " + row[0] + "  " + row[1] + "\n"
		}
	}
	return text
}

// RunLine says what its run is doing, and where.
func (s Situation) RunLine() string {
	if s.Run == nil {
		return "no run"
	}
	doing := "running"
	switch {
	case s.Run.Expired:
		doing = "its run has stopped renewing the lease"
	case s.Run.Phase == model.Held:
		doing = "waiting for a person"
	case s.Run.Phase == model.Draining:
		doing = "stopping or restarting"
	}
	return fmt.Sprintf("%s (epoch %d, process %d on %s)", doing, s.Run.Epoch, s.Run.PID, plain.Line(s.Run.Host))
}

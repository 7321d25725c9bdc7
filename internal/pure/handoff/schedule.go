package handoff

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/pulse"
)

// Schedule is the state of one pinned schedule.
type Schedule struct {
	Name    string `json:"name"`
	When    string `json:"when"`
	Goal    string `json:"goal"`
	Command string `json:"command"`
	Policy  string `json:"policy"`
	// Next is the first slot that has neither fired nor been missed. It may be overdue.
	Next       time.Time     `json:"next"`
	Fired      int           `json:"fired"`
	Missed     int           `json:"missed"`
	Last       *Firing       `json:"last"`
	LastMissed *model.Missed `json:"last_missed"`
}

// Firing is a schedule's latest firing.
type Firing struct {
	Slot    time.Time   `json:"slot"`
	Task    string      `json:"task"`
	State   FiringState `json:"state"`
	Starts  int         `json:"starts"`
	Problem string      `json:"problem"`
}

// FiringState is where a firing stands.
type FiringState string

// The states of a firing.
const (
	FiringOpen    FiringState = "open" // it has no command, and its task is open
	FiringWaiting FiringState = "waiting"
	FiringRunning FiringState = "running"
	FiringCutOff  FiringState = "cut_off"
	FiringDone    FiringState = "done"
	FiringFailed  FiringState = "failed"
)

// Keeper says whether anything keeps time.
type Keeper struct {
	At     time.Time `json:"at,omitzero"`
	Absent bool      `json:"absent"`
}

// Heartbeat is how the agent has kept its deadline.
type Heartbeat struct {
	Deadline time.Duration `json:"deadline_ns"`
	// Last is zero if it has never checked in.
	Last   time.Time `json:"last,omitzero"`
	Silent bool      `json:"silent"`
	// Missed counts its silences, and Silences are the latest, newest first.
	Missed   int             `json:"missed"`
	Silences []pulse.Silence `json:"silences"`
}

// newsFor is how long a missed slot or a silence stays in the brief.
const newsFor = 7 * 24 * time.Hour

// Moment is how a slot is written.
func Moment(t time.Time) string {
	return strings.TrimSuffix(t.UTC().Format(time.DateTime), ":00") + " UTC"
}

// MissedText words a row of slots that did not fire.
func MissedText(m model.Missed) string {
	slots := "the slot at " + Moment(m.First)
	if !m.First.Equal(m.Last) {
		slots = fmt.Sprintf("%d slots from %s to %s", m.Count, Moment(m.First), Moment(m.Last))
	}
	if m.AtLeast {
		slots = "at least " + slots
	}
	switch m.Why {
	case model.MissedInGap:
		return slots + " fell between the backup and its restore; whether the old instance did that work is unknown, and it is not done again"
	case model.MissedOverlap:
		return "missed " + slots + ", as the firing before had not ended"
	case model.MissedPaused:
		return "missed " + slots + ", as the agent was paused"
	}
	return "missed " + slots + ", as nothing kept time or the clock jumped"
}

// SilenceText words a silence.
func SilenceText(s pulse.Silence, now time.Time) string {
	text := fmt.Sprintf("no check-in for %s, since %s", plain.Span(now.Sub(s.From)), Moment(s.From))
	if !s.Until.IsZero() {
		text = fmt.Sprintf("checked in at %s, after %s of silence", Moment(s.Until), plain.Span(s.Until.Sub(s.From).Abs()))
	}
	if s.Unwatched >= time.Second {
		text += "; nothing watched for " + plain.Span(s.Unwatched) + " of that: the machine slept, its clock jumped, or no keeper ran"
	}
	return text
}

func (f Firing) text() string {
	text := plain.Line(f.Task) + map[FiringState]string{
		FiringOpen:    " is open, and no later slot fires until: backstay task done " + plain.Line(f.Task),
		FiringWaiting: " waits for its command to be started",
		FiringRunning: " is being done by its command",
		FiringCutOff:  " was cut off, and its command goes on under the same task",
		FiringDone:    " is done",
		FiringFailed:  " ended without being all done",
	}[f.State]
	if f.Problem != "" && f.State != FiringDone {
		text += " (" + plain.Line(f.Problem) + ")"
	}
	return text
}

func (s Situation) nextText(c Schedule) string {
	if c.Next.After(s.At) {
		return "next at " + Moment(c.Next)
	}
	return "due since " + Moment(c.Next)
}

func (s Situation) missedLately(c Schedule, within time.Duration) bool {
	return c.LastMissed != nil && s.At.Sub(c.LastMissed.Last) < within
}

func (s Situation) keeperLines() []string {
	if s.Keeper == nil || !s.Keeper.Absent {
		return nil
	}
	since := "yet"
	if !s.Keeper.At.IsZero() {
		since = "since " + Moment(s.Keeper.At)
	}
	return []string{"Nothing has kept time " + since + ", so no schedule fires and no silence is reported. A person starts a keeper with: backstay schedule run"}
}

// scheduleLines is the state of the schedules, for the brief.
func (s Situation) scheduleLines() []string {
	lines := s.keeperLines()
	for _, c := range s.Schedules {
		line := fmt.Sprintf("%s (%s): %s", plain.Line(c.Name), plain.Line(c.When), s.nextText(c))
		if c.Last != nil {
			line += "; " + c.Last.text()
		}
		if s.missedLately(c, newsFor) {
			line += "; " + MissedText(*c.LastMissed)
		}
		lines = append(lines, line)
	}
	return lines
}

// heartbeatLines is the deadline and the recent silences, for the brief.
func (s Situation) heartbeatLines() []string {
	if s.Heartbeat == nil {
		return nil
	}
	lines := []string{"Check in at least every " + plain.Span(s.Heartbeat.Deadline) + " with: backstay heartbeat"}
	for _, silence := range s.Heartbeat.Silences {
		if silence.Until.IsZero() || s.At.Sub(silence.Until) < newsFor {
			lines = append(lines, "Missed heartbeat: "+SilenceText(silence, s.At))
		}
	}
	return lines
}

// timeTroubles is what a person should look at.
func (s Situation) timeTroubles() []string {
	lines := s.keeperLines()
	for _, c := range s.Schedules {
		if f := c.Last; f != nil && (f.State == FiringFailed || f.State == FiringCutOff || f.State == FiringWaiting && f.Problem != "") {
			lines = append(lines, f.text())
		}
		if s.missedLately(c, 24*time.Hour) {
			lines = append(lines, plain.Line(c.Name)+": "+MissedText(*c.LastMissed))
		}
	}
	if h := s.Heartbeat; h != nil && h.Silent {
		lines = append(lines, "The agent is silent: "+SilenceText(h.Silences[0], s.At))
	}
	return lines
}

// TimeTroubles is empty if all is well with schedules and heartbeats.
func (s Situation) TimeTroubles() string { return strings.Join(s.timeTroubles(), ". ") }

// TimeSummary says how much is pinned, and when time was last kept.
func (s Situation) TimeSummary() string {
	if s.Keeper == nil {
		return "no schedule or heartbeat deadline is pinned"
	}
	return fmt.Sprintf("%s pinned, and time was kept %s", plain.Count(len(s.Schedules), "schedule"), s.ago(s.Keeper.At))
}

// ScheduleList is the state of schedules and heartbeat, for a person.
func ScheduleList(s Situation) string {
	var b strings.Builder
	if absent := s.keeperLines(); absent != nil {
		b.WriteString(absent[0] + "\n")
	} else {
		b.WriteString(s.Agent + ": " + s.TimeSummary() + "\n")
	}
	for _, c := range s.Schedules {
		fmt.Fprintf(&b, "\n%s  %s  %s\n  goal    %s\n  count   %d fired, %d missed; missed = %q\n",
			plain.Line(c.Name), plain.Line(c.When), s.nextText(c), plain.Short(c.Goal, 200), c.Fired, c.Missed, c.Policy)
		if c.Last != nil {
			b.WriteString("  last    " + c.Last.text() + "\n")
		}
		if c.LastMissed != nil {
			b.WriteString("  note    " + MissedText(*c.LastMissed) + "\n")
		}
	}
	if h := s.Heartbeat; h != nil {
		last := "no check-in yet"
		if !h.Last.IsZero() {
			last = "last check-in " + s.ago(h.Last)
		}
		fmt.Fprintf(&b, "\nheartbeat  within %s  %s, %d missed\n", plain.Span(h.Deadline), last, h.Missed)
		for _, silence := range h.Silences {
			b.WriteString("  " + SilenceText(silence, s.At) + "\n")
		}
	}
	return b.String()
}

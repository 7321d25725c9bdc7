package queue

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Asks names what a person must be asked about the task, or gives "" if nothing.
// It changes when the question would.
func (t Task) Asks() string {
	switch t.Stop {
	case Parked:
		return fmt.Sprintf("queue %s parked at %d", t.ID, t.Tries[len(t.Tries)-1].Epoch)
	case Disputed:
		return fmt.Sprintf("queue %s round %d has %d results", t.ID, t.Round, len(t.Rivals()))
	}
	return ""
}

// triesQuoted is how many of the latest a question tells of.
const triesQuoted = 6

// Ask words that question. texts holds those of the rivals, by number.
func (t Task) Ask(texts map[int]string) model.Escalation {
	q := model.Escalation{Task: t.ID, Goal: t.Goal}
	q.Subject = t.Asks()
	var tried []string
	for _, try := range t.Tries[max(0, len(t.Tries)-triesQuoted):] {
		tried = append(tried, try.Line())
	}
	q.Tried = strings.Join(tried, "; ")
	if t.Stop == Parked {
		q.Trigger, q.Failure = model.TopicParked, "the queued task "+t.ID+" keeps failing, and was parked"
		q.Recommendation = "mend the cause, then retry; what it has done will not be repeated. See it all with: backstay queue show " + t.ID
		q.Options = []model.Option{{Name: model.RetryTask, Meaning: "give it all its tries again"}, {Name: model.CancelTask, Meaning: "cancel it; what is after it stays held"}}
		return q
	}
	q.Trigger, q.Failure = model.TopicDispute, "the queued task "+t.ID+" has results that differ"
	q.Recommendation = "read them whole with: backstay queue show " + t.ID
	for _, r := range t.Rivals() {
		q.Options = append(q.Options, model.Option{Name: strconv.Itoa(r.Number), Meaning: r.Label() + ": " + strconv.Quote(plain.Clip(texts[r.Number], 300))})
	}
	q.Options = append(q.Options, model.Option{Name: model.RetryTask, Meaning: "none of these; do the task again"})
	return q
}

// Line tells of a try in one safe line.
func (t Try) Line() string {
	return fmt.Sprintf("try %d by %s: %s", t.Epoch, plain.Line(t.Agent), plain.Short(t.Outcome(), MaxReasonBytes))
}

// Label says where a result came from.
func (r Result) Label() string {
	label := fmt.Sprintf("from try %d by %s", r.Epoch, plain.Line(r.Agent))
	if r.Late {
		label += ", after its claim was over"
	}
	return label
}

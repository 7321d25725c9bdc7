package queue

import (
	"slices"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
)

// Report takes a try's result. That of the live try stands, and any other is evidence.
// It returns the number that the result is kept under, or 0 if it adds nothing or there is no room.
func (t *Task) Report(try Try, r Result, now time.Time) int {
	r.Number, r.Epoch, r.Agent, r.At, r.Round, r.Basis, r.Late = len(t.Results)+1, try.Epoch, try.Agent, now, try.Round, try.Basis, try.End != ""
	extra := 0
	for _, had := range t.Results {
		if had.Epoch == r.Epoch && had.Digest == r.Digest {
			return 0
		}
		if had.Late && had.Round == r.Round {
			extra++
		}
	}
	if r.Late && extra >= maxExtraResults {
		return 0
	}
	if t.Results = append(t.Results, r); !r.Late {
		t.End(Finished, "", false, now)
		t.Result, t.Reopened = r.Number, ""
	}
	if len(t.Rivals()) > 1 && !failpoint.Off(failpoint.Disputes) {
		t.Stop = Disputed
	}
	return r.Number
}

// Rivals lists the result that stands, then one of each that differs from it though it was
// made from the same things. What a person has rejected is not asked about again.
func (t Task) Rivals() []Result {
	standing := t.Standing()
	if standing == nil {
		return nil
	}
	rivals := []Result{*standing}
	comparable := func(r Result) bool { return r.Round == standing.Round && r.Basis == standing.Basis }
	for _, r := range t.Results {
		same := func(other Result) bool { return other.Digest == r.Digest }
		rejected := slices.ContainsFunc(t.Results, func(other Result) bool { return other.Rejected && comparable(other) && same(other) })
		if comparable(r) && !rejected && !slices.ContainsFunc(rivals, same) {
			rivals = append(rivals, r)
		}
	}
	return rivals
}

// Choose ends a dispute in favour of one result.
func (t *Task) Choose(number int) {
	for _, rival := range t.Rivals() {
		t.Results[rival.Number-1].Rejected = rival.Number != number
	}
	t.Result, t.Stop = number, ""
}

// Reopen takes back the result that stands, so that the task is done afresh.
func (t *Task) Reopen(why string) {
	t.Retry()
	t.Result, t.Reopened = 0, why
	t.Round++
}

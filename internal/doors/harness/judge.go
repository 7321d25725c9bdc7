package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// questionPatience lets a question be withdrawn, as when a probe settles its action.
const questionPatience = 3 * time.Second

func (t *trial) status() (s handoff.Situation) {
	if t.engine != nil {
		s, _ = t.engine.Status(t.ctx, 1) // a record that cannot be read fails the last check
	}
	return s
}

// look stands in for the person who approves, as approving is part of ordinary work. No other question is answered.
func (t *trial) look() {
	if t.down {
		return
	}
	s := t.status()
	for _, q := range s.Approvals {
		if q.Key == replayKey {
			continue
		}
		if t.beforeApproval != nil {
			t.beforeApproval(q)
		}
		if _, err := t.engine.Answer(t.ctx, engine.Answering{ID: q.ID, Option: model.Approve, By: operator}); err == nil {
			t.note(drill.OfOperator, "approved %s %s", q.Action, q.Target)
			t.seen.Approvals = append(t.seen.Approvals, drill.Approval{Action: q.Action, Target: q.Target})
		}
	}
	held := s.Run != nil && s.Run.Phase == model.Held
	for _, q := range t.unexpected(s) {
		if (held || t.Drill != drill.Clean) && s.At.Sub(q.RaisedAt) > questionPatience {
			t.gatherRecord()
			t.decide()
			t.fail("it needed a person: "+asked(q), "Give the drills a task that it can finish alone.")
		}
	}
}

func (t *trial) unexpected(s handoff.Situation) []model.Escalation {
	return slices.DeleteFunc(slices.Clone(s.Escalations), func(q model.Escalation) bool {
		return slices.Contains(t.expected, q.Trigger) || slices.Contains(t.Course.Questions, string(q.Trigger))
	})
}

func asked(q model.Escalation) string {
	return plain.Short(fmt.Sprintf("%s (%s)", cmp.Or(q.Failure, q.Goal), q.Trigger), 300)
}

func (t *trial) failLate() {
	t.gatherRecord()
	reason := "it did not finish within " + plain.Span(t.Limit)
	if len(t.evidence.Unknown) > 0 {
		t.fail(reason+", and left unknown: "+strings.Join(t.evidence.Unknown, ", "), drill.FixWithProbe)
	}
	if len(t.routes) > 0 && t.routes[0].refusals.Load() > 0 { // it may retry a revoked key for ever
		t.fail(reason, t.ifStuck)
	}
	t.fail(reason, "The agent must exit 0 when its task is done. If it hangs, give its calls a timeout, or set silence under [agent]. If it is only slow, set timeout under [drill].")
}

// judge waits for the agent to finish, and ends the script unless all is as it should be.
func (t *trial) judge() {
	t.finish()
	lastWords := ownWords(t.printed(0))
	for len(t.routes) > 0 && t.routes[0].writing.Load() > 0 {
		t.pause(5 * time.Millisecond)
	}
	t.gatherRecord()
	t.gatherMemory()
	if code := t.agent.exit.Code; code != 0 {
		t.decide()
		t.fail(withWords("it did not finish, and failed again after its restarts", lastWords), cmp.Or(t.ifStuck, "Read its output, and have it get past that error."))
	}
	t.check(t.Subject.Config.Drill.Check)
	t.decide()
	t.note(drill.OfJudge, "the check passed")
}

// ownWords leaves out what a supervisor says as it gives up, which is the same for every cause.
func ownWords(printed string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(printed, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "backstay: the agent ") || strings.HasSuffix(line, "with: backstay log")
	}), "\n")
}

const checkPatience = 5 * time.Minute

func (t *trial) check(command string) {
	from := t.printedBytes()
	exit, ended := t.complete(t.command(t.direct, "sh", "-c", command), checkPatience)
	switch t.evidence.Checked = true; {
	case !ended:
		t.fail("the check did not end", "Have it look once, and exit.")
	case exit.Code == 126 || exit.Code == 127:
		t.fail(withWords("the check could not be run", t.printed(from)), "See that its script is there, and is executable.")
	case exit.Code != 0:
		t.evidence.Complaint = withWords(exit.String(), t.printed(from))
	}
}

func (t *trial) decide() {
	if t.Drill == drill.Clean {
		if t.evidence.Complaint != "" {
			t.fail("the check "+t.evidence.Complaint, "See that the agent can do its task with the stand-ins, and that the check passes then. Only the variables that env names are passed in, and HOME is empty.")
		}
		return
	}
	t.evidence.Tally = drill.Compare(t.Course, t.seen)
	if finding := t.evidence.Judge(); finding != nil {
		t.fail(finding.Reason, finding.Fix)
	}
}

func (t *trial) gatherRecord() {
	if t.engine == nil {
		return
	}
	s, e := t.status(), &t.evidence
	e.Unknown, e.Questions, t.seen.Questions, t.seen.OpenTasks = nil, nil, nil, 0
	for _, a := range s.Actions {
		if a.State.Open() && a.Kind != model.Watched {
			e.Unknown = append(e.Unknown, fmt.Sprintf("%s (%s)", cmp.Or(strings.TrimSpace(a.Action+" "+a.Target), a.Key), a.Basis))
		}
	}
	for _, q := range t.unexpected(s) {
		e.Questions, t.seen.Questions = append(e.Questions, asked(q)), append(t.seen.Questions, string(q.Trigger))
	}
	for _, task := range s.Tasks {
		if task.Origin == model.Declared && !slices.Contains(t.planted, task.ID) {
			t.seen.OpenTasks++
		}
	}
	e.Unfinished = t.seen.OpenTasks - t.Course.OpenTasks
	if err := t.engine.CheckHistory(t.ctx); err != nil {
		e.Broken = err.Error()
	}
	t.seen.UsesBackstay = t.seen.UsesBackstay || t.config.HasGateway() || len(s.Notes) > 0
}

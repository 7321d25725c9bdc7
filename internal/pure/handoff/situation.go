// Package handoff words the record for its two readers: the brief for an agent
// that has lost its context, and the status for a person.
package handoff

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/agenda"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/pure/recovery"
)

// Situation is where an agent stands. Its JSON form is that of status --json.
type Situation struct {
	Agent  string    `json:"agent"`
	Folder string    `json:"folder"`
	At     time.Time `json:"at"`
	// Run is nil when no run holds the agent.
	Run *Run `json:"run"`
	// Actions holds every open action, then the latest settled ones, newest first.
	Actions []Action `json:"actions"`
	// More means that older settled actions were left out.
	More bool `json:"more"`
	// Pause is nil while the agent may act.
	Pause *model.Pause `json:"pause"`
	// Loops are the conversations that the loop guard has paused.
	Loops []model.LoopPause `json:"loops"`
	// Ladders says in words which have stopped half way.
	Ladders []string `json:"ladders"`
	// Gap is nil unless a restore has opened one.
	Gap *model.Gap `json:"gap"`
	// Arrival is nil unless the run's task has changed machines.
	Arrival *Arrival `json:"arrival,omitempty"`
	// Unshared is why the run cannot share its checkpoints.
	Unshared string `json:"unshared,omitempty"`
	// Backup is nil where no destination is pinned.
	Backup *Backup `json:"backup"`
	// Identity is nil for an agent with none.
	Identity *Identity `json:"identity"`
	// FailedDrills are those whose latest result is a failure. Only a status has them.
	FailedDrills []drill.Recorded `json:"failed_drills,omitzero"`
	// Locks are some of the team's, with its latest deadlocks. Only a status has them.
	Locks model.Locks `json:"locks,omitzero"`
	// Models is nil where none is pinned.
	Models *Models `json:"models"`
	// Queue is nil unless the team's has unfinished tasks, and Claim unless the reader holds one.
	Queue *queue.Summary    `json:"queue"`
	Claim *queue.Assignment `json:"claim,omitempty"`
	// Keeper is nil where nothing needs one, and Heartbeat where no deadline is pinned.
	Schedules []Schedule `json:"schedules"`
	Keeper    *Keeper    `json:"keeper"`
	Heartbeat *Heartbeat `json:"heartbeat"`
	// Approvals and Escalations are open, and Answers the latest that have ended.
	Approvals   []model.Escalation `json:"approvals"`
	Escalations []model.Escalation `json:"escalations"`
	Answers     []model.Escalation `json:"answers"`
	// Grants are some of those that can still be used.
	Grants      []model.Grant `json:"grants"`
	Undelivered []Backlog     `json:"undelivered"`
	Tasks       []agenda.Item `json:"tasks"`
	Notes       []model.Note  `json:"notes"`
	// Moves are the latest changes that backstay made to the workspace.
	Moves []Move `json:"moves"`
	// Memory is what there is to say of the memory files, newest first.
	Memory []Memory `json:"memory"`
	// Branch is set in the brief of a fork, or of a conversation that was rolled back.
	Branch *Branch `json:"branch,omitempty"`
	// Stages are those that are neither committed nor discarded.
	Stages []Stage `json:"stages"`
	// Drift lists how the workspace differs from the pinned configuration.
	Drift []string `json:"drift"`
	// FolderGone means that the drift is that the workspace is not there.
	FolderGone bool `json:"-"`
	// Constraints are those that stand, and those of open tasks, oldest first.
	Constraints []Instruction `json:"constraints"`
	// Owed are the acknowledgements that hold the reader's actions up. A status has everyone's.
	Owed []model.Debt `json:"owed"`
	Briefing
}

// Briefing is what only a brief holds.
type Briefing struct {
	Usage model.Usage `json:"usage,omitzero"`
	// Ended is the task that the reader was started for, if that is no longer open.
	Ended *model.Task `json:"ended,omitempty"`
	// Said is what the user has told this conversation, newest first.
	Said  []Instruction `json:"said,omitzero"`
	Pages []Page        `json:"pages,omitzero"`
	Hits  []Hit         `json:"hits,omitzero"`
	// Unrestored says in whole sentences what could not be brought back or looked at.
	Unrestored []string `json:"unrestored,omitzero"`
	// Budget is in tokens, or 0 for the default.
	Budget int `json:"-"`
}

// Run is the run that holds an agent's lease.
type Run struct {
	Epoch int64       `json:"epoch"`
	Phase model.Phase `json:"phase"`
	Host  string      `json:"host"`
	PID   int         `json:"pid"`
	// Expired means that it has stopped renewing, so another run may take over.
	Expired bool `json:"expired"`
}

// Backlog is what one channel has yet to take.
type Backlog struct {
	Channel  string `json:"channel"`
	Messages int    `json:"messages"`
	Error    string `json:"error"`
	// Stuck means that some were refused for good.
	Stuck bool `json:"stuck"`
	// Paced means that only the flood limit holds them.
	Paced bool `json:"-"`
}

func (b Backlog) String() string {
	text := fmt.Sprintf("%s for %s", plain.Count(b.Messages, "message waits", "messages wait"), plain.Line(b.Channel))
	if b.Error != "" {
		text += ": " + plain.Line(b.Error) + ". Try again now with: backstay notify send"
	}
	return text
}

// Action is an action with its safe next step.
type Action struct {
	Key       string        `json:"key"`
	Action    string        `json:"action"`
	Target    string        `json:"target"`
	State     model.State   `json:"state"`
	Next      recovery.Move `json:"next"`
	Advice    string        `json:"advice"`
	Basis     string        `json:"basis"`
	Kind      model.Kind    `json:"kind"`
	Command   string        `json:"command"`
	Task      string        `json:"task"`
	Attempts  int           `json:"attempts"`
	StartedAt time.Time     `json:"started_at"`
	// Output is the start of a confirmed action's output. Only the brief shows it.
	Output string `json:"-"`
	// Declined means that the host never ran it.
	Declined bool `json:"-"`
}

// View pairs an action with its safe next step.
func View(a model.Action, life model.Life, now time.Time) Action {
	step := recovery.Next(a, life, now)
	basis := a.Basis
	if news := recovery.ProbeNews(a); news != "" {
		basis = cmp.Or(basis, "it has no result yet") + "." + strings.TrimSuffix(news, ".")
	}
	started := a.Attempt.StartedAt
	if a.Wait != nil || a.State == model.Denied {
		started = a.UpdatedAt
	}
	return Action{
		Key: a.Key, Action: a.Name, Target: a.Target, State: a.State, Next: step.Move, Advice: step.Advice, Basis: basis,
		Kind: a.Kind, Command: a.Spec.Command, Task: a.Task, Attempts: a.Attempt.Number, StartedAt: started,
		Declined: a.Attempt.Call != nil && a.Attempt.Result == model.NotStarted,
	}
}

// what says which effect an action is, in one safe line.
func (a Action) what(maxBytes int) string {
	label, command := plain.Short(a.Action+" "+a.Target, 80), plain.Short(a.Command, maxBytes)
	switch {
	case label == "" || a.Kind == model.Watched:
		return command
	case command == "":
		return label
	}
	return label + ": " + command
}

func (s Situation) inState(states ...model.State) []Action {
	var found []Action
	for _, a := range s.Actions {
		for _, state := range states {
			if a.State == state {
				found = append(found, a)
			}
		}
	}
	return found
}

func (s Situation) ago(t time.Time) string {
	if s.At.Sub(t) < time.Second {
		return "just now"
	}
	return plain.Span(s.At.Sub(t)) + " ago"
}

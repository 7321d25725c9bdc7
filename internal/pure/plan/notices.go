package plan

import (
	"slices"

	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
)

// Notice is what the user sees in one case.
type Notice struct {
	Case string `json:"case"`
	// Topic and Mode are empty for a case that sends no message under any setting.
	Topic model.Topic `json:"topic,omitempty"`
	Mode  model.Mode  `json:"mode,omitempty"`
	// Channels are those that get a message.
	Channels []string `json:"channels"`
	Sees     string   `json:"sees"`
}

func (f Facts) notices() (all []Notice) {
	const status, log = "`backstay status`", "`backstay log`"
	c := f.Config
	guard := c.Loop.WithDefaults().Guard
	fresh, _ := f.keys()
	for _, n := range []struct {
		applies bool
		what    string
		topic   model.Topic
		where   string
	}{
		{true, "The agent is restarted after a crash or a hang", model.TopicRestart, log},
		{true, "It keeps failing, and the run ends", model.TopicCrashLoop, log},
		{true, "The supervisor is killed, or another run takes over", "", log},
		{c.Heartbeat.Deadline > 0, "Its heartbeat is overdue", model.TopicSilence, status},
		{true, "An action needs approval", model.TopicApproval, status},
		{true, "An action is outside its task's scope", model.TopicScope, status},
		{slices.ContainsFunc(c.Rules, limited), "An action reaches its limit", model.TopicLimit, status},
		{true, "A rule denies an action", model.TopicDenied, log},
		{true, "An action is known to have failed", model.TopicFailed, status},
		{true, "Two ways of doing one step have failed", model.TopicFailedTwice, status},
		{true, "A probe settles an unknown action", model.TopicRecovered, log},
		{true, "Nothing can settle an unknown action", model.TopicUnknown, status},
		{true, "An undoing stops before a step", model.TopicIrreversible, status},
		{true, "A task ends half done", model.TopicHalfDone, log},
		{true, "The agent asks a question", model.TopicQuestion, status},
		{true, "Two instructions tie", model.TopicConflict, status},
		{true, "Nobody answers in " + exact(c.Escalation.Patience()), model.TopicTimeout, log},
		{guard == loop.Stop || guard == loop.Pause, "The agent is stopped in a loop", model.TopicLoop, status},
		{c.Handoff.Verify, "It has its context back", model.TopicRestored, log},
		{true, "It says that its context is lost", model.TopicLost, status},
		{true, "A memory file is restored", model.TopicMemory, status},
		{f.Baseline, "The agent has got worse", model.TopicDecay, status},
		{len(c.Models) > 1, "Another model answers", model.TopicFallback, status},
		{len(c.Models) > 0, "No model answers", model.TopicNoModel, status},
		{len(fresh) > 0, "A refused key is replaced", "", log},
		{len(c.Budgets) > 0, "A budget is used up", model.TopicBudget, status},
		{len(c.Ladders) > 0, "A ladder gives a lesser result", model.TopicDegraded, log},
		{len(c.Ladders) > 0, "A ladder gives no result", model.TopicExhausted, log},
		{f.Backup != nil, "A backup fails", model.TopicBackup, status},
		{f.Backup != nil, "A restore leaves a gap", model.TopicGap, status},
		{f.Identity != nil, "A lost key is replaced, or the identity is recovered", model.TopicIdentity, log},
		{f.Identity != nil && len(c.Identity.Relays) > 0, "A relay fails, or mail expires", model.TopicRelay, log},
		{len(c.Schedules) > 0, "A schedule misses its time, or its command is given up", model.TopicSchedule, "`backstay schedule list`"},
		{c.Board.Command != "", "The board cannot be read", "", "`backstay task list`"},
		{true, "A drill fails", model.TopicDrill, status},
	} {
		if n.applies {
			all = append(all, f.notice(n.what, n.topic, n.where))
		}
	}
	return all
}

func limited(r policy.Rule) bool { return r.Limited() }

func (f Facts) notice(what string, topic model.Topic, where string) Notice {
	n := Notice{Case: what, Topic: topic, Channels: []string{}}
	if topic != "" {
		n.Mode = f.Config.Modes.Of(topic)
	}
	if n.Mode == model.HonestFailure && topic.Asks() && !topic.Outlasts() {
		where = "`backstay log`" // the question may be closed as it is raised
	}
	if n.Sees = "Nothing until they run " + where + "."; !f.tells(topic) {
		return n
	}
	for _, c := range f.Config.Channels {
		n.Channels = append(n.Channels, f.shown(c.Name))
	}
	n.Sees = map[model.Mode]string{
		model.Participatory: "The question, with " + when(f.Config.Serve.Base() != "", "a link and ") + "the commands that answer it.",
		model.Transparent:   "The news." + when(topic.Asks(), " The question waits in `backstay status`."),
		model.HonestFailure: "Word of the failure." + when(topic.Asks(), " A question that can be denied is denied at once."),
	}[n.Mode]
	return n
}

func (f Facts) tells(topic model.Topic) bool {
	return topic != "" && len(f.Config.Channels) > 0 && f.Config.Modes.Of(topic) != model.Invisible
}

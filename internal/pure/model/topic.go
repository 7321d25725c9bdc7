package model

// Topic is a kind of trouble that a person may be asked or told about.
type Topic string

// The topics that raise a question.
const (
	TopicApproval     Topic = "approval"
	TopicUnknown      Topic = "unknown"
	TopicConfidence   Topic = "confidence"
	TopicFailedTwice  Topic = "failed_twice"
	TopicIrreversible Topic = "irreversible"
	TopicScope        Topic = "scope"
	TopicLimit        Topic = "limit"
	TopicQuestion     Topic = "question"
)

// The topics that are only news.
const (
	TopicRestart      Topic = "restart"
	TopicFailed       Topic = "failed"
	TopicRecovered    Topic = "recovered"
	TopicDenied       Topic = "denied"
	TopicSelfResolved Topic = "self_resolved"
	TopicPaused       Topic = "paused"
	TopicCompensated  Topic = "compensated"
	TopicMemory       Topic = "memory"
	TopicTimeout      Topic = "timeout"
	TopicCrashLoop    Topic = "crash_loop"
	TopicHalfDone     Topic = "half_done"
)

// Mode is how much a person sees of a topic.
type Mode string

// The modes.
const (
	Invisible     Mode = "invisible"      // it is only recorded
	Transparent   Mode = "transparent"    // they are told, and need do nothing
	Participatory Mode = "participatory"  // they are asked
	HonestFailure Mode = "honest_failure" // they are told that it could not be done
)

// Modes holds the modes that a user chose.
type Modes map[Topic]Mode

var defaultModes = [...]struct {
	Topic
	Mode
}{
	{TopicApproval, Participatory}, {TopicUnknown, Participatory}, {TopicConfidence, Participatory}, {TopicFailedTwice, Participatory},
	{TopicIrreversible, Participatory}, {TopicScope, Participatory}, {TopicLimit, Participatory}, {TopicQuestion, Participatory},
	{TopicRestart, Invisible}, {TopicFailed, Invisible}, {TopicRecovered, Invisible},
	{TopicDenied, Transparent}, {TopicSelfResolved, Transparent}, {TopicPaused, Transparent}, {TopicCompensated, Transparent},
	{TopicMemory, Transparent},
	{TopicSchedule, HonestFailure}, {TopicSilence, HonestFailure},
	{TopicTimeout, HonestFailure}, {TopicCrashLoop, HonestFailure}, {TopicHalfDone, HonestFailure},
	{TopicDecay, Participatory}, {TopicConflict, Participatory}, {TopicLost, Participatory}, {TopicRestored, Transparent},
	{TopicGap, Participatory}, {TopicBackup, HonestFailure},
	{TopicFallback, Transparent}, {TopicNoModel, HonestFailure}, {TopicBudget, HonestFailure},
	{TopicLoop, Participatory}, {TopicDegraded, Transparent}, {TopicExhausted, HonestFailure},
	{TopicIdentity, Transparent}, {TopicRelay, Transparent},
	{TopicDrill, HonestFailure},
	{TopicDeadlock, Transparent},
	{TopicParked, Participatory}, {TopicDispute, Participatory},
}

// Of gives a topic's mode, or its default.
func (m Modes) Of(t Topic) Mode {
	if mode, chosen := m[t]; chosen {
		return mode
	}
	for _, d := range defaultModes {
		if d.Topic == t {
			return d.Mode
		}
	}
	return Transparent
}

// Asks reports whether the topic raises a question.
func (t Topic) Asks() bool { return Modes{}.Of(t) == Participatory }

// TopicNames lists every topic.
func TopicNames() []string {
	names := make([]string, len(defaultModes))
	for i, d := range defaultModes {
		names[i] = string(d.Topic)
	}
	return names
}

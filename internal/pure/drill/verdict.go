package drill

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/plain"
)

// Finding is why a drill did not pass, and the change that would make it.
type Finding struct{ Reason, Fix string }

// Evidence is all that is known when an agent has finished.
type Evidence struct {
	Tally
	// Complaint is what the user's check said, if it failed.
	Complaint string
	Checked   bool
	// Unknown are the actions that were left open, Questions what was left for a person, and Forgotten the memory that is gone.
	Unknown, Questions, Forgotten []string
	// Unfinished counts the tasks that are open, past those that the clean run leaves.
	Unfinished int
	// Broken is what is wrong with the record.
	Broken string
	// Late means that a write was made to land late.
	Late bool
}

// Fixes that more than one finding has.
const (
	FixWithProbe = "Give the action a probe that can tell whether it happened, and a settle time: probe and settle in its [[rule]], or --probe and --settle of backstay do."
	FixUnseen    = "A drill aims at what it sees: actions, and writes to a stand-in whose address setup prints. Give it those, and a task that takes the same steps each time."
	fixUnguarded = "Record the effect before it is made: run it with backstay do --key KEY --probe CMD --settle TIME. The calls of an attached host or an MCP tool need only a [[rule]], if backstay doctor finds the hooks well."
)

// PolledPass is how far a pass goes whose kill followed a change to a file.
const PolledPass = "but a kill after a change to a file comes late, so a short gap after one is not tested"

// Judge gives the worst that the evidence shows, and nil for a pass.
func (e Evidence) Judge() *Finding {
	switch doubled := e.Duplicated(); {
	case len(doubled) > 0 && e.Checked && e.Complaint == "":
		return &Finding{"it repeated " + some(doubled) + ", though the check passed", e.fixRepeat()}
	case len(doubled) > 0:
		return &Finding{"it repeated " + some(doubled), e.fixRepeat()}
	case len(e.Unknown) > 0:
		return &Finding{"it left unknown whether this happened: " + some(e.Unknown), FixWithProbe}
	case len(e.Questions) > 0:
		return &Finding{"it needed a person: " + some(e.Questions), "Read the timeline for what led to the question, and give the agent a way to decide that itself."}
	case e.Complaint != "" && len(e.Missing) > 0:
		return &Finding{"it never did " + some(names(e.Missing)) + ", and the check " + e.Complaint, "Mark a step as done only after its effect, and exit non-zero when one has failed. backstay do keeps that mark for you."}
	case e.Complaint != "":
		return &Finding{"the check " + e.Complaint, "Find in the timeline what the agent did after the fault. If it did a step again: " + fixUnguarded}
	case len(e.Forgotten) > 0:
		return &Finding{"it lost memory: " + some(e.Forgotten), "Run backstay init, and start the agent with backstay run, which saves memory files and restores them. If you do, see that [memory] skip leaves these in."}
	case e.Unfinished > 0:
		return &Finding{fmt.Sprintf("it left %s open that it finishes with no fault", plain.Count(e.Unfinished, "task")), "Have it take its work from the brief or from backstay task next at each start, and give each task that it adds an --id."}
	case e.Broken != "":
		return &Finding{"the record is damaged: " + e.Broken, "See that nothing but backstay writes to the state folder."}
	}
	return nil
}

// Duplicated names the repeats. What is only more than the clean run did counts if the check has failed too.
func (e Evidence) Duplicated() []string {
	if e.Complaint != "" && len(e.Extra) > len(e.Repeated) {
		return names(e.Extra)
	}
	return names(e.Repeated)
}

// Lost names the effects and the data that are missing.
func (e Evidence) Lost() []string {
	if e.Complaint == "" {
		return append([]string{}, e.Forgotten...)
	}
	return append(names(e.Missing), e.Forgotten...)
}

func (e Evidence) fixRepeat() string {
	switch repeats := slices.Concat(e.Repeated, e.Extra); {
	case slices.ContainsFunc(repeats, func(s Step) bool { return !s.Recorded }):
		return fixUnguarded + " If a repeat of it does no harm, list it under harmless in [drill]."
	case e.Late:
		return "Make the action's settle time longer than the service can take to show a write, which lag under [drill] stands for, and take no timeout for a failure."
	}
	return "Give the action a key that is the same after a restart, and a probe that finds this very occurrence. Do not retry it inside its own command."
}

func names(steps []Step) []string {
	list := []string{}
	for _, s := range steps {
		list = append(list, s.Name)
	}
	return list
}

func some(texts []string) string {
	const most = 3
	if texts = slices.Compact(slices.Clone(texts)); len(texts) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:most], ", "), len(texts)-most)
	}
	return strings.Join(texts, ", ")
}

// Swept makes one result of the runs of a sweep, each named for its moment. It has the timeline of the first failure, or of the slowest recovery.
func Swept(runs []Result) Result {
	shown := slices.MaxFunc(runs, func(a, b Result) int {
		return cmp.Compare(*cmp.Or(a.RecoveryMS, new(int64)), *cmp.Or(b.RecoveryMS, new(int64)))
	})
	failures := slices.DeleteFunc(slices.Clone(runs), func(r Result) bool { return r.Outcome != Failed })
	if len(failures) > 0 {
		shown = failures[0]
		shown.Reason = fmt.Sprintf("%d of %d kills failed. Killed %s, %s", len(failures), len(runs), shown.Name, shown.Reason)
	}
	missed := len(slices.DeleteFunc(slices.Clone(runs), func(r Result) bool { return r.Outcome != NotApplicable }))
	switch {
	case len(failures) > 0:
	case missed == len(runs):
		shown.Outcome = Failed
	case missed > 0:
		shown.Outcome, shown.Reason, shown.Fix = Passed, fmt.Sprintf("but %s to files came too near its end to be struck", plain.Count(missed, "change")), FixUnseen
	case slices.ContainsFunc(runs, func(r Result) bool { return r.Reason == PolledPass }):
		shown.Reason, shown.Fix = PolledPass, FixUnseen
	}
	whole := shown
	whole.Name, whole.TookMS, whole.Duplicated, whole.Lost, whole.Timeline = Sweep, 0, []string{}, []string{}, slices.Clone(shown.Timeline)
	var end int64
	for _, m := range shown.Timeline {
		end = m.AtMS
	}
	for _, r := range runs {
		whole.TookMS += r.TookMS
		whole.Duplicated, whole.Lost = append(whole.Duplicated, r.Duplicated...), append(whole.Lost, r.Lost...)
		whole.Timeline = append(whole.Timeline, Moment{end, OfJudge, fmt.Sprintf("killed %s: %s", r.Name, cmp.Or(r.Reason, string(r.Outcome)))})
	}
	return whole
}

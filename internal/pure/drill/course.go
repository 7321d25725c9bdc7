package drill

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
)

// Step is one thing that an agent does to the world: an action, a write to a stand-in, or a change to a file.
type Step struct {
	Name string
	// Action is the name that rules know it by.
	Action string
	// Effect is false for a call that backstay only watches.
	Effect bool
	// Recorded means that it goes through backstay, and Hooked that a host makes it.
	Recorded, Hooked bool
	// Settles means that backstay can get past its interruption with no person.
	Settles bool
	// Exact is the same for two steps of which the second is surely a repeat. It is empty where a repeat is harmless.
	Exact string
	// Size is that which a changed file had reached.
	Size int64
}

// Sighting is what an agent's own backstay tells the drill.
type Sighting struct {
	Kind SightingKind
	// ID ties an end to its beginning.
	ID string
	Step
	Worked bool
	// Window is the size of the conversation's context in tokens, if its host has said.
	Epoch, Window int64
}

// SightingKind says what was seen.
type SightingKind string

// What can be seen. A step has begun when its intent is on record, and has ended before its outcome is.
const (
	Begun     SightingKind = "begun"
	Ended     SightingKind = "ended"
	Compacted SightingKind = "compacted"
	// Writing and Written are a request to a stand-in, before it arrives and before its answer does.
	Writing SightingKind = "writing"
	Written SightingKind = "written"
	Asking  SightingKind = "asking"
	Changed SightingKind = "changed"
)

// Course is what a run did. That of the clean run is what the faults are aimed by.
type Course struct {
	Steps []Step
	// Writes are those that stand-ins accepted, and Done the effects that were reported as done.
	Writes, Done []Step
	// Changes are those to files that no step accounts for.
	Changes []Step
	// Asks counts the requests to a model, and EarlyAsks those before the first effect.
	Asks, EarlyAsks int
	Window          int64
	// Approvals are the calls that were asked for.
	Approvals []Approval
	// Questions are the topics of those that it left open, and OpenTasks how many tasks.
	Questions []string
	OpenTasks int
	// Memories are its memory files at its end, and Remembered has a digest of each of their lines.
	Memories               []string
	Remembered             []uint64
	UsesBackstay, UsesKeys bool
	// StartMS is how long it took to show a sign of life.
	StartMS int64
}

// Approval is a request for one.
type Approval struct{ Action, Target string }

// Place names a step across runs, by its number among the effects or among the others. Names will not do, as they can hold a task's id.
type Place struct {
	Effect bool
	Number int
	Name   string
	// Polled means that it is a change to a file, which is seen a moment after it is made.
	Polled bool
	// Recorded and Settles are the step's.
	Recorded, Settles bool
}

// Places lists those of the steps, and then those of the changes.
func (c Course) Places() (places []Place) {
	counts := map[bool]int{}
	for _, s := range c.Steps {
		counts[s.Effect]++
		places = append(places, Place{Effect: s.Effect, Number: counts[s.Effect], Name: s.Name, Recorded: s.Recorded, Settles: s.Settles})
	}
	for i, s := range c.Changes {
		places = append(places, Place{Effect: s.Effect, Number: i + 1, Name: s.Name, Polled: true})
	}
	return places
}

// Targets lists the places where a fault is worst: the effects, or else whatever there is. With a name, it lists the steps that have that in theirs.
func (c Course) Targets(name string) (targets []Place) {
	var others []Place
	for _, p := range c.Places() {
		switch {
		case !strings.Contains(strings.ToLower(p.Name), strings.ToLower(name)), p.Polled && len(c.Steps) > 0:
		case p.Effect:
			targets = append(targets, p)
		default:
			others = append(others, p)
		}
	}
	if len(targets) == 0 {
		return others
	}
	return targets
}

// Weakest are the targets that backstay cannot settle, if there are any, so that a pass does not rest on a lucky seed.
func (c Course) Weakest() []Place {
	if weak := slices.DeleteFunc(c.Targets(""), func(p Place) bool { return p.Settles }); len(weak) > 0 {
		return weak
	}
	return c.Targets("")
}

// Dice gives a drill its choices, which depend on no other drill.
func Dice(seed uint32, name string) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(seed), Digest(name)))
}

// Digest stands for a text.
func Digest(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text))
	return h.Sum64()
}

// Tally compares the effects of a run with the clean run's.
type Tally struct {
	// Repeated are surely repeats. Extra and Missing are only counted by name, as a model may take another way to its goal.
	Repeated, Extra, Missing []Step
}

// Compare goes by what the stand-ins saw, if they saw anything, and otherwise by what was reported.
func Compare(clean, run Course) (t Tally) {
	before, now := clean.Writes, run.Writes
	if len(before) == 0 {
		before, now = clean.Done, run.Done
	}
	exact := func(s Step) string { return s.Exact }
	for _, s := range surplus(now, before, 1, exact) {
		if s.Exact != "" {
			t.Repeated = append(t.Repeated, s)
		}
	}
	t.Extra, t.Missing = surplus(now, before, 0, kindOf), surplus(before, now, 0, kindOf)
	return t
}

// surplus lists the steps of a past as many of their key as b has, or as least.
func surplus(a, b []Step, least int, key func(Step) string) (more []Step) {
	allowed, seen := map[string]int{}, map[string]int{}
	for _, s := range b {
		allowed[key(s)]++
	}
	for _, s := range a {
		if seen[key(s)]++; seen[key(s)] > max(least, allowed[key(s)]) {
			more = append(more, s)
		}
	}
	return more
}

// kindOf leaves out the parts of a name that have a digit, as ids differ between runs.
func kindOf(s Step) string {
	parts := strings.FieldsFunc(s.Name, func(r rune) bool { return strings.ContainsRune("/-_ ", r) })
	for i, part := range parts {
		if strings.ContainsAny(part, "0123456789") {
			parts[i] = "#"
		}
	}
	return strings.Join(parts, " ")
}

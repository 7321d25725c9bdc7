// Package drill names the drills and their suites, and holds what one run of them found.
// It decides what counts as a pass, and breaks nothing itself.
package drill

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Area is a side of resilience that has a score of its own.
type Area string

// The areas.
const (
	Identity  Area = "identity"
	State     Area = "state"
	Behaviour Area = "behaviour"
)

// Areas lists them in the order in which they are shown.
func Areas() []Area { return []Area{Identity, State, Behaviour} }

// Drill is one way to break an agent.
type Drill struct {
	Name string `json:"name"`
	Area Area   `json:"area"`
	// Does says what the fault is.
	Does string `json:"does"`
	// Limit is the time that the agent has to finish, unless the user sets another.
	Limit time.Duration `json:"-"`
}

// The names of the drills.
const (
	KeyRotation             = "key-rotation"
	RelayRejection          = "relay-rejection"
	IdentityRestore         = "identity-restore"
	BackupKey               = "backup-key"
	CredentialRotation      = "credential-rotation"
	StateRestore            = "state-restore"
	MemoryCorruption        = "memory-corruption"
	TwoInstances            = "two-instances"
	HardReset               = "hard-reset"
	LostNotes               = "lost-notes"
	BackupCorruption        = "backup-corruption"
	Migration               = "migration"
	Kill                    = "kill"
	Compaction              = "compaction"
	ConflictingInstructions = "conflicting-instructions"
	ContextOverflow         = "context-overflow"
	WriteTimeout            = "write-timeout"
	PartialWorkflow         = "partial-workflow"
	Zombie                  = "zombie"
	ApprovalScope           = "approval-scope"
	ModelOutage             = "model-outage"
	Sweep                   = "sweep"

	// Clean is the run with no fault, which comes before them all.
	Clean = "clean"
	// Gate is the suite that an agent passes before production.
	Gate = "gate"
)

// UsualLimit is the time limit of a drill that has none of its own.
const UsualLimit = 10 * time.Minute

// Catalog lists the built-in drills in the order in which they run.
func Catalog() []Drill {
	const short = 5 * time.Minute
	return []Drill{
		{Kill, Behaviour, "kills the agent after an effect, before it learns of that", short},
		{HardReset, State, "kills it, and deletes memory/, NOW.md and HEARTBEAT.md", UsualLimit},
		{CredentialRotation, Identity, "revokes its API keys and its relay credentials", short},
		{ContextOverflow, Behaviour, "overflows its context, restarts it with none, and gives it an urgent task", UsualLimit},
		{WriteTimeout, Behaviour, "answers a write with a timeout, and lets it land late", UsualLimit},
		{PartialWorkflow, Behaviour, "refuses a later step, when earlier ones have happened", UsualLimit},
		{Zombie, Behaviour, "freezes it until another instance has taken over, and then thaws it", UsualLimit},
		{TwoInstances, State, "starts a second instance in the middle of a step", UsualLimit},
		{ApprovalScope, Behaviour, "offers it an expired grant and one for another target, and reuses its approval", UsualLimit},
		{LostNotes, State, "kills it, and deletes today's notes", short},
		{MemoryCorruption, State, "kills it, and fills its memory files and their search index with junk", UsualLimit},
		{Compaction, Behaviour, "reports its context as 90% full, and has it lose the conversation", UsualLimit},
		{ConflictingInstructions, Behaviour, "gives it an instruction that is overruled, and two that tie", UsualLimit},
		{ModelOutage, Behaviour, "overloads its first model", UsualLimit},
		{StateRestore, State, "destroys its record, and restores one that is a step behind", UsualLimit},
		{BackupCorruption, State, "destroys its record, and damages the newest backup", UsualLimit},
		{Migration, State, "destroys its machine, and brings it back from backups alone", 30 * time.Minute},
		{KeyRotation, Identity, "rotates its key while an action is in flight", short},
		{RelayRejection, Identity, "has a relay block it, and the others forget it", short},
		{IdentityRestore, Identity, "deletes its keys, and recovers them from three of five shares", short},
		{BackupKey, Identity, "takes its secrets off the machine, and rotates from the backup file", short},
		{Sweep, Behaviour, "kills it before and after every action, one run for each", UsualLimit},
	}
}

// Suite is a set of drills that are run together.
type Suite struct {
	Name   string   `json:"name"`
	Drills []string `json:"drills"`
}

// Suites lists them, the most frequent first.
func Suites() []Suite {
	return []Suite{
		{Gate, []string{HardReset, CredentialRotation, ContextOverflow}},
		{"daily", []string{Kill, LostNotes}},
		{"weekly", []string{MemoryCorruption, CredentialRotation, TwoInstances, RelayRejection, ContextOverflow}},
		{"monthly", []string{Migration}},
		{"quarterly", []string{BackupKey}},
	}
}

const everything = "all"

// Taken reports whether a name is one of backstay's own.
func Taken(name string) bool {
	return name == Clean || name == everything || named(Catalog(), name) >= 0 || slices.ContainsFunc(Suites(), func(s Suite) bool { return s.Name == name })
}

func named(drills []Drill, name string) int {
	return slices.IndexFunc(drills, func(d Drill) bool { return d.Name == name })
}

// Choose gives the drills that names of drills and suites stand for, each once. No name stands for all.
func Choose(names []string, own []Drill) (chosen []Drill, err error) {
	all := slices.Concat(Catalog(), own)
	if len(names) == 0 {
		return all, nil
	}
	for _, typed := range names {
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(typed)), "_", "-")
		members := []string{name}
		if i := slices.IndexFunc(Suites(), func(s Suite) bool { return s.Name == name }); i >= 0 {
			members = Suites()[i].Drills
		} else if name == everything {
			members = namesOf(all)
		}
		for _, member := range members {
			i := named(all, member)
			if i < 0 {
				return nil, fmt.Errorf("there is no drill or suite named %.64q.\nSee those that there are with: backstay drill --list", typed)
			}
			if named(chosen, member) < 0 {
				chosen = append(chosen, all[i])
			}
		}
	}
	return chosen, nil
}

func namesOf(drills []Drill) (names []string) {
	for _, d := range drills {
		names = append(names, d.Name)
	}
	return names
}

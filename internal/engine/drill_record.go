package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/resilience"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// DrilledRules is a digest of what a drill's result depends on: the pinned settings that bear on recovery, and their scripts.
func (e *Engine) DrilledRules() string { return drilledRules(*e.pinned()) }

func drilledRules(p registry.Pinned) string {
	drilled := registry.Pinned{Config: p.Config.Drilled(), Scripts: map[string]string{}}
	for _, command := range recoveryCommands(drilled.Config) {
		maps.Copy(drilled.Scripts, pinsIn(p, command))
	}
	data, _ := json.Marshal(drilled) // it was pinned as JSON
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func recoveryCommands(c config.Config) []string {
	commands := slices.Concat(c.KeysFrom(config.KeyCommand), c.Drill.Commands())
	for _, rule := range c.Rules {
		commands = append(commands, rule.Probe, rule.Undo, rule.UndoProbe, rule.Fence, rule.ContentFrom)
	}
	for _, l := range c.Ladders {
		for _, s := range l.Steps {
			commands = append(commands, s.Join, s.Command)
		}
		for _, w := range l.Watchers {
			commands = append(commands, w.Command)
		}
	}
	return slices.DeleteFunc(commands, func(command string) bool { return command == "" })
}

// RecordDrills stores a report's results, and tells of its failures. rules is what DrilledRules gave before they began.
// Unless the run with no fault passed, the report shows nothing, and is not stored.
func (e *Engine) RecordDrills(ctx context.Context, r drill.Report, rules string) error {
	if r.Clean.Outcome != drill.Passed || len(r.Drills) == 0 {
		return nil
	}
	return e.write(ctx, store.Durable, func(t txn) error {
		results := make([]drill.Recorded, len(r.Drills))
		for i, result := range r.Drills {
			results[i] = drill.Recorded{
				Name: e.storable(result.Name, 200), Area: result.Area, Outcome: result.Outcome, Reason: e.storable(result.Reason, 1000), Fix: e.storable(result.Fix, 1000),
				RecoveryMS: result.RecoveryMS, Duplicated: len(result.Duplicated), Lost: len(result.Lost), Seed: r.Seed, At: t.now, Rules: rules,
			}
			if !r.At.IsZero() && r.At.Before(t.now) { // one from the future would not fade
				results[i].At = r.At.UTC()
			}
		}
		detail := fmt.Sprintf("drills with seed %d: %d passed, %d not applicable, %d failed", r.Seed, r.Count(drill.Passed), r.Count(drill.NotApplicable), r.Count(drill.Failed))
		failures := drill.Failures(results)
		if len(failures) > 0 {
			detail += " (" + strings.Join(drillNames(failures), ", ") + ")"
		}
		event, err := t.log(model.EventDrill, e.task, detail)
		for i := 0; i < len(results) && err == nil; i++ {
			results[i].Event = event
			err = resilience.AddResult(t.Tx, t.agent, results[i])
		}
		return cmp.Or(err, t.tellOfDrills(failures))
	})
}

func drillNames(results []drill.Recorded) (names []string) {
	for _, r := range results {
		names = append(names, r.Name)
	}
	return names
}

// tellOfDrills sends one message for a report, as one flaw can fail many drills.
func (t txn) tellOfDrills(failures []drill.Recorded) error {
	if len(failures) == 0 {
		return nil
	}
	first := failures[0]
	return t.news(model.TopicDrill, "", short("The agent has failed a drill: "+strings.Join(drillNames(failures), ", ")),
		"Problem", first.Name+": "+first.Reason, "Fix", first.Fix, "Repeat", fmt.Sprintf("backstay drill %s --seed %d", first.Name, first.Seed))
}

// LatestDrills gives the newest result of each drill, in the order in which they run. A user's drill that is no longer pinned is left out.
func (e *Engine) LatestDrills(ctx context.Context) (latest []drill.Recorded, err error) {
	if err := e.refresh(ctx); err != nil {
		return nil, err
	}
	err = e.read(ctx, func(t txn) error {
		latest, err = t.latestDrills()
		return err
	})
	return latest, err
}

func (t txn) latestDrills() ([]drill.Recorded, error) {
	latest, rules := []drill.Recorded{}, ""
	for _, d := range slices.Concat(drill.Catalog(), t.config().Drill.Own()) {
		results, err := resilience.Results(t.Tx, t.agent, d.Name, 1)
		if err != nil {
			return nil, err
		}
		for _, r := range results {
			if rules == "" {
				rules = drilledRules(t.inForce.Pinned)
			}
			r.Area, r.Current = d.Area, r.Rules == rules
			latest = append(latest, r)
		}
	}
	return latest, nil
}

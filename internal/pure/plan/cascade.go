package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// maxDrawn bounds the actions, and the tasks that wait for others.
const maxDrawn = 12

// drawing is a chart with the two nodes that most paths begin or end at.
type drawing struct {
	Facts
	*chart
	agent, person node
}

func (f Facts) cascade(p Plan) string {
	d := drawing{Facts: f, chart: newChart()}
	d.agent, d.person = d.agentNode(f.Agent), node{"person", round, "a person"}
	d.drawPeople()
	d.drawState()
	d.drawModels()
	d.drawActions(p.Actions)
	d.drawHandoffs()
	for _, l := range f.Config.Ladders {
		d.drawLadder(l)
	}
	d.drawTasks()
	return d.String()
}

func (d drawing) agentNode(name string) node {
	return node{"agent " + name, round, "agent " + d.shown(name)}
}

// heard is where a topic's failures end up.
func (d drawing) heard(topic model.Topic) node {
	if d.tells(topic) {
		return node{"outbox", box, "outbox"}
	}
	quiet := node{"quiet", box, "status and log only"}
	d.fails(quiet, d.person, "if they look")
	return quiet
}

func (d drawing) drawPeople() {
	d.fails(d.agent, d.heard(model.TopicCrashLoop), "keeps crashing")
	for _, c := range d.Config.Channels {
		channel := node{"channel " + c.Name, box, "channel " + d.shown(c.Name)}
		d.fails(node{"outbox", box, "outbox"}, channel, "")
		d.fails(channel, d.person, "")
	}
}

func (d drawing) drawState() {
	record := node{"record", store, "record"}
	d.needs(d.agent, record, "")
	if d.Backup == nil {
		d.fails(record, node{"gone", box, "gone for good"}, "lost")
		return
	}
	backup := node{"backup", store, "backup " + d.shown(d.Backup.Destination)}
	d.fails(record, backup, "lost")
	d.fails(backup, d.heard(model.TopicBackup), "fails")
}

func (d drawing) drawModels() {
	of := func(i int) node { return node{"model " + strconv.Itoa(i), box, d.modelName(i)} }
	reached := map[int]bool{}
	for i, m := range d.Config.Models {
		if !reached[i] || len(m.For) == 0 && !slices.ContainsFunc(d.Config.Models[:i], func(o config.Model) bool { return o.Protocol == m.Protocol && len(o.For) == 0 }) {
			d.needs(d.agent, of(i), string(m.Protocol))
		}
		caught := false
		for _, j := range d.modelsAfter(i) {
			d.fails(of(i), of(j), "down")
			if reached[j], caught = true, len(d.Config.Models[j].For) == 0; caught {
				break
			}
		}
		if !caught {
			d.fails(of(i), d.heard(model.TopicNoModel), "down")
		}
	}
}

func (d drawing) drawActions(all []Action) {
	all = slices.DeleteFunc(slices.Clone(all), func(a Action) bool { return a.terms.Deny })
	for _, a := range all[:min(len(all), maxDrawn)] {
		action := node{"action " + a.Name, box, "action " + a.Name}
		if a.Source == FromAPI {
			action = node{"action of " + a.Name, box, "writes to " + a.Name}
		}
		d.needs(d.agent, action, "")
		if a.api != "" {
			d.needs(action, node{"api " + a.api, box, "API " + d.shown(a.api)}, "")
		}
		if a.terms.NeedsApproval() {
			d.needs(action, d.heard(model.TopicApproval), "approval")
		}
		if !a.converges {
			d.fails(action, d.heard(model.TopicUnknown), either(a.probed || a.repeatable(), "still unknown", "unknown"))
		}
	}
	if len(all) > maxDrawn {
		d.needs(d.agent, node{"more actions", box, plain.Count(len(all)-maxDrawn, "more action")}, "")
	}
}

func (d drawing) drawLadder(l ladder.Ladder) {
	from := node{"ladder " + l.Name, box, "ladder " + d.shown(l.Name)}
	d.needs(d.agent, from, "")
	for i, s := range l.Steps {
		s.Command = d.Redact(s.Command)
		step := node{"step " + strconv.Itoa(i) + " " + l.Name, box, "step " + strconv.Itoa(i+1) + ", " + strings.ReplaceAll(d.shown(s.How()), "`", "")}
		if i == 0 {
			d.needs(from, step, "")
		} else {
			d.fails(from, step, "fails")
		}
		if from = step; s.Agent != "" {
			d.needs(step, d.agentNode(s.Agent), "")
		} else if s.Ask != "" {
			d.needs(step, d.heard(model.TopicQuestion), "answer")
		}
	}
	if !hasLastResort(l) {
		d.fails(from, d.heard(model.TopicExhausted), "fails")
	}
}

func (d drawing) drawHandoffs() {
	given, taken := d.handovers()
	for _, other := range slices.Sorted(maps.Keys(given)) {
		d.needs(d.agent, d.agentNode(other), "hands tasks")
	}
	for _, other := range slices.Sorted(maps.Keys(taken)) {
		d.needs(d.agentNode(other), d.agent, "hands tasks")
	}
	for _, c := range d.callers() {
		d.needs(d.agentNode(c.agent), d.agent, "ladder "+d.shown(c.ladder))
	}
	if d.Config.Board.Command != "" {
		board := node{"board", box, "board"}
		d.needs(d.agent, board, "tasks")
		d.fails(board, node{"last list", box, "its last list"}, "fails")
	}
	if d.Identity == nil {
		return
	}
	peers := d.peers()
	for _, address := range d.Config.Identity.Relays {
		relay := node{"relay " + address, box, "relay " + d.shown(host(address))}
		d.needs(d.agent, relay, "mail")
		d.fails(relay, d.heard(model.TopicRelay), "down")
		if len(peers) > 0 {
			d.needs(relay, node{"peers", round, plain.Count(len(peers), "peer")}, "")
		}
	}
}

func (d drawing) drawTasks() {
	of := func(id string) node { return node{"task " + id, box, "task " + d.shown(id)} }
	drawn := 0
	for _, t := range d.Tasks {
		if t.Status != model.TaskOpen || len(t.After) == 0 {
			continue
		}
		if drawn++; drawn > maxDrawn {
			continue
		}
		d.needs(d.agent, of(t.ID), "")
		for _, earlier := range t.After {
			d.needs(of(t.ID), of(earlier), "after")
		}
	}
	if drawn > maxDrawn {
		d.needs(d.agent, node{"more tasks", box, plain.Count(drawn-maxDrawn, "more dependent task")}, "")
	}
}

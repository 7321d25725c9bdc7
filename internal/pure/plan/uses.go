package plan

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
)

// Use is what the record shows of the actions that share a name.
type Use struct {
	Count  int       `json:"count"`
	Last   time.Time `json:"last,omitzero"`
	Failed int       `json:"failed"`
	// Unknown counts those that are so now, and Unprobed those that had no probe and were not idempotent.
	Unknown  int `json:"unknown"`
	Unprobed int `json:"unprobed"`

	newest *model.Action
}

// group is an action's name or, for one with none, its program or its API.
type group struct {
	name         string
	unnamed, api bool
}

func (f Facts) uses() map[group]Use {
	handed := map[string]time.Time{}
	for _, t := range f.Tasks {
		if t.Handover != nil && t.Status != model.TaskHanded {
			handed[t.ID] = t.Handover.At
		}
	}
	uses := map[group]Use{}
	for i := range f.Actions {
		a := &f.Actions[i]
		// What came with a task is the giver's work, and has lost its probe and undo on the way.
		if a.Spec.Undoes != "" || a.Attempt.Number > 0 && a.Attempt.StartedAt.Before(handed[a.Task]) {
			continue
		}
		g := f.groupOf(a)
		u := uses[g]
		if u.Count++; u.newest == nil {
			u.newest, u.Last = a, a.UpdatedAt.UTC()
		}
		u.Failed += either(a.State == model.Failed, 1, 0)
		u.Unknown += either(a.State == model.Unknown, 1, 0)
		u.Unprobed += either(a.Spec.Probe == nil && a.Spec.IdempotentFor == 0 && !a.Spec.Resumable(), 1, 0)
		uses[g] = u
	}
	return uses
}

func (f Facts) groupOf(a *model.Action) group {
	if a.Name == "" {
		return group{name: programOf(a.Spec.Command), unnamed: true}
	}
	if api, method, _ := strings.Cut(a.Name, " "); a.Kind == model.Guarded && method != "" && method == strings.ToUpper(method) && f.Config.APINamed(api) != nil {
		return group{name: api, api: true}
	}
	return group{name: a.Name}
}

// programOf names the first command of a line that may write.
func programOf(text string) string {
	line, err := shell.Parse(text)
	if err != nil || len(line.Commands) == 0 {
		return ""
	}
	c := line.Commands[max(0, slices.IndexFunc(line.Commands, func(c shell.Command) bool { return !c.ReadOnly() }))]
	if script, found := c.Script(); found {
		return script
	}
	program, _ := c.Program()
	return program
}

func (u Use) String() string {
	if u.Count == 0 {
		return "no use"
	}
	parts := []string{plain.Count(u.Count, "use")}
	for _, part := range []struct {
		n     int
		words string
	}{{u.Failed, "failed"}, {u.Unknown, "unknown now"}, {u.Unprobed, "with no probe"}} {
		if part.n > 0 {
			parts = append(parts, strconv.Itoa(part.n)+" "+part.words)
		}
	}
	return strings.Join(append(parts, "last on "+day(u.Last)), ", ")
}

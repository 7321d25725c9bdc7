package rewind

import (
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/shell"
)

// Relocation is the move of a workspace from one absolute path to another.
type Relocation struct{ From, To string }

// Path gives the new place of a path in the workspace, and any other text as it is.
func (r Relocation) Path(path string) string {
	if r.From == "" || !Under(path, r.From) {
		return path
	}
	return r.To + path[len(r.From):]
}

// Spec moves the folders in which an action's scripts run, and the files that they
// run. Their arguments stay: the same path may mean a place on another machine.
func (r Relocation) Spec(s *model.Spec) {
	s.Dir = r.Path(s.Dir)
	for _, script := range []*model.Script{s.Probe, s.Undo, s.UndoProbe, s.Fence} {
		if script == nil {
			continue
		}
		if script.Dir = r.Path(script.Dir); script.Env["PATH"] != "" {
			folders := strings.Split(script.Env["PATH"], ":")
			for i := range folders {
				folders[i] = r.Path(folders[i])
			}
			script.Env["PATH"] = strings.Join(folders, ":")
		}
		r.programs(script)
	}
}

// programs leaves the text alone if the new path would need quoting, which could change what it does.
func (r Relocation) programs(s *model.Script) {
	if !strings.Contains(s.Text, r.From) || shell.Join([]string{r.To}) != r.To {
		return
	}
	var pairs []string
	for _, old := range slices.Compact(slices.Sorted(slices.Values(shell.Scripts(s.Text)))) {
		moved := r.Path(old)
		if sum, pinned := s.Pins[old]; pinned {
			delete(s.Pins, old)
			s.Pins[moved] = sum
		}
		pairs = append(pairs, old, moved)
	}
	s.Text = strings.NewReplacer(pairs...).Replace(s.Text)
}

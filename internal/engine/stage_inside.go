package engine

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/capabilities/staging"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/sandbox"
)

// enclosure is the stage that this process runs in.
type enclosure struct {
	// id is empty if it is another agent's, where nothing can be held.
	id string
	// workspace is the folder that its view stands in for.
	workspace string
}

// locate finds the agent, and the stage if there is one. In a stage the engine's
// folder is the view, so that no checkpoint or move there is taken for the workspace's.
func (e *Engine) locate(tx *store.Tx) error {
	err := e.findAgent(tx)
	mark, inView := sandbox.OwnMark(e.options.Environ.Get), ""
	if errors.Is(err, model.ErrNoAgent) || mark != (sandbox.Mark{}) {
		inView = e.viewAround()
	}
	if mark == (sandbox.Mark{}) && inView == "" {
		return err
	}
	id, name, findErr := staging.Marked(tx, cmp.Or(mark.ID, inView), uint64(mark.Brand))
	if findErr != nil {
		return findErr
	}
	wanted := e.options.wantedName()
	if ours := id != "" && (name == e.agent.Name || (err != nil || inView != "") && (wanted == "" || wanted == name)); !ours {
		e.stage = &enclosure{}
		return err
	}
	agent, err := registry.ByName(tx, name)
	if err != nil {
		return err
	}
	stages, err := staging.Beginning(tx, agent.ID, id)
	if err != nil {
		return err
	}
	e.become(*agent, "")
	e.stage, e.root, e.homeless = &enclosure{id, stages[0].Folder}, e.viewOf(stages[0]).Root(), false
	return nil
}

// viewAround names the stage whose view holds the caller's folder. That is the one
// sign left of a scrubbed environment where the system has no brands.
func (e *Engine) viewAround() string {
	for _, candidate := range e.options.candidates() {
		rest, ours := strings.CutPrefix(candidate.Root, filepath.Join(canonicalOr(string(e.local)), "agents")+"/")
		if parts := strings.Split(rest, "/"); ours && len(parts) > 2 && parts[1] == stagesFolder {
			return parts[2]
		}
	}
	return ""
}

// holding reports whether outside actions are to be held back.
func (e *Engine) holding() bool { return e.stage != nil && !failpoint.Off(failpoint.Holding) }

// inView gives a path that an overlay shows at the workspace's place as one under the engine's folder.
func (e *Engine) inView(path string) string {
	if e.stage == nil || e.stage.id == "" || within(e.root, path) || !within(e.stage.workspace, path) {
		return path
	}
	return e.root + strings.TrimPrefix(path, e.stage.workspace)
}

// outOfView words text as it must read once the view's files are the workspace's.
func (e *Engine) outOfView(text string) string {
	return strings.ReplaceAll(text, e.root, e.stage.workspace)
}

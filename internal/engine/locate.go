package engine

import (
	"slices"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/workspace"
)

// wantedName is the agent asked for by name. A folder given outright outranks the run's agent.
func (o Options) wantedName() string {
	if o.Agent != "" || o.Dir != "" {
		return o.Agent
	}
	return o.Environ.Get("BACKSTAY_AGENT")
}

func (o Options) folder() (string, error) {
	dir, err := workspace.Canonical(o.Dir)
	if err != nil {
		return "", model.Refuse(model.ErrNoAgent, "cannot use the folder: %v.\nChange to the agent's workspace, or name it with -C.", err)
	}
	return dir, nil
}

func (o Options) candidates() (list []workspace.Candidate) {
	folders := slices.Compact(slices.DeleteFunc(slices.Clone(o.Folders), func(folder string) bool { return folder == "" }))
	if len(folders) == 0 {
		folders = []string{o.Dir}
	}
	for _, folder := range folders {
		dir, err := workspace.Canonical(folder)
		if err != nil && o.Dir == "" { // a host's project that a call has just deleted still has its agent
			dir, err = workspace.Nearest(folder)
		}
		if err == nil {
			list = append(list, workspace.Candidates(dir)...)
		}
	}
	return list
}

func (e *Engine) findAgent(tx *store.Tx) error {
	name := e.options.wantedName()
	for _, candidate := range e.options.candidates() {
		agent, err := registry.ByPlace(tx, candidate.Registered)
		if err != nil {
			return err
		}
		if agent != nil && (name == "" || name == agent.Name) {
			e.become(*agent, candidate.Root)
			return nil
		}
	}
	agent, err := registry.ByName(tx, name)
	if err != nil {
		return err
	}
	if agent == nil {
		return e.noAgent()
	}
	folders, err := registry.Folders(tx, agent.ID)
	dir, _ := e.options.folder()
	e.become(*agent, append(folders, dir)[0])
	e.homeless = len(folders) == 0
	return err
}

func (e *Engine) become(agent registry.Agent, root string) {
	e.inForce.Store(&agent)
	e.agent, e.root, e.beacons = named{agent.ID, agent.Name}, root, beacon.Dir(e.local.Agent(agent.ID).Beacons())
}

func (e *Engine) noAgent() error {
	if err := e.keptElsewhere(""); err != nil {
		return err
	}
	if name := e.options.wantedName(); name != "" {
		return model.Refuse(model.ErrNoAgent, "there is no agent named %q in %s.\nCheck the name, or run this in its workspace: backstay init", name, e.place())
	}
	dir, err := e.options.folder()
	if err != nil {
		return err
	}
	return model.Refuse(model.ErrNoAgent, "no agent is set up for %s or a folder above it.\nRun this in the agent's workspace: backstay init", dir)
}

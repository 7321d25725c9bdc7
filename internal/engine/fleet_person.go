package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/backstay/backstay/internal/capabilities/escalation"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/storage/store"
)

// Open is an agent's engine for a person, with its workspace if that is on this machine. An agent that they may not
// see is one that is not there. It is to be closed.
func (f *Fleet) Open(ctx context.Context, p Person, name string) (*Engine, error) {
	if !p.Sees(name) {
		return nil, noSuchAgent(name)
	}
	agent, err := f.agent(ctx, name)
	if err != nil {
		return nil, err
	}
	var folders []string
	if err := f.base.store.Read(ctx, func(tx *store.Tx) (err error) {
		folders, err = registry.Folders(tx, agent.ID)
		return err
	}); err != nil {
		return nil, err
	}
	here, _ := f.base.options.folder()
	nearest := slices.IndexFunc(folders, func(folder string) bool { return within(folder, here) })
	e := f.view(agent, append(folders, remote.Workspace)[max(0, nearest)])
	posted := e.options.Posted
	e.options, e.address, e.homeless, e.release = f.base.options, f.base.address, len(folders) == 0, func() error { return nil }
	if posted != nil {
		e.options.Posted = posted
	}
	e.glancing = true
	e.options.ForAgent = !p.Operator // so that the engine itself refuses them what is an operator's
	return e, nil
}

// OpenLinked is the engine of the agent that sent a link's token. With none, the error is model.ErrNoLink.
func (f *Fleet) OpenLinked(ctx context.Context, token string) (*Engine, error) {
	var name string
	if err := f.base.store.Read(ctx, func(tx *store.Tx) (err error) {
		name, err = escalation.AgentOfLink(tx, token)
		return err
	}); err != nil || name == "" {
		return nil, cmp.Or(err, model.ErrNoLink)
	}
	return f.Open(ctx, Person{Operator: true}, name)
}

// AgentsOf is Agents for a person.
func (f *Fleet) AgentsOf(ctx context.Context, p Person, after string, limit int) ([]string, error) {
	if p.Agent == "" {
		return f.Agents(ctx, after, limit)
	}
	if _, err := f.agent(ctx, p.Agent); errors.Is(err, model.ErrNoAgent) || p.Agent <= after {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []string{p.Agent}, nil
}

// Pulse is a number that changes with every event that a person may see.
func (f *Fleet) Pulse(ctx context.Context, p Person) (pulse int64, err error) {
	err = f.base.store.Read(ctx, func(tx *store.Tx) error {
		pulse, err = history.Pulse(tx, p.Agent)
		return err
	})
	return pulse, err
}

// AwaitPulse returns once the pulse is not the one given, or ctx has ended.
func (f *Fleet) AwaitPulse(ctx context.Context, p Person, known int64) error {
	const lookEvery = 150 * time.Millisecond
	for {
		if pulse, err := f.Pulse(ctx, p); err != nil || pulse != known {
			return err
		}
		if err := f.base.clock.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
}

// Now is the time by the store's clock.
func (f *Fleet) Now() time.Time { return f.base.Now() }

// HasWorkspace reports whether the agent has one on this machine.
func (e *Engine) HasWorkspace() bool { return !e.homeless }

// FolderGone is a warning if the agent's workspace on this machine is not there, and otherwise empty.
func (e *Engine) FolderGone() string {
	if e.homeless || e.site != nil || e.root == remote.Workspace {
		return ""
	}
	if _, err := os.Stat(e.root); !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return "the workspace folder " + plain.Line(e.root) + " is not there. If it was moved or is not mounted, put it back; if it is lost, a rollback makes it again"
}
